#pragma once

#include <prometheus/metric_family.h>

#include <vector>

#include "server/engine/engine.h"

namespace taskloop::server {

// The gauges and counters as they are now. It waits for each loop in turn, so it is not for one.
std::vector<prometheus::MetricFamily> TakeSnapshot(Engine& engine,
                                                   const std::vector<EventLoop*>& loops);

}  // namespace taskloop::server
