#pragma once

#include <functional>
#include <memory>

#include "server/engine/wall_clock.h"

namespace taskloop::server {

// The machine's own clock. Each alarm holds a descriptor, and needs a loop with I/O.
class SystemWallClock final : public WallClock {
 public:
  absl::Time Now() const override;
  std::unique_ptr<Alarm> NewAlarm(EventLoop& loop, std::function<void()> ring) override;
};

}  // namespace taskloop::server
