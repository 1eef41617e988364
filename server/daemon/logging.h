#pragma once

#include "server/daemon/options.h"

namespace taskloop::server {

// Sends what spdlog and gRPC log to stderr. Each message is one line, whatever text it holds.
// Call it once, before any other thread starts.
void SetUpLogging(const Options& options);

}  // namespace taskloop::server
