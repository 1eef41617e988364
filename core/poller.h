#pragma once

#include <cstdint>
#include <memory>

#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include "taskloop/core/event_loop.h"

namespace taskloop::internal {

// Where a loop sleeps and learns of I/O. Loop only, except for Wake.
class Poller {
 public:
  virtual ~Poller() = default;

  // Collects events, and sleeps until there is one, Wake is called or `deadline` comes. The
  // deadline is kAtOnce, or one that had not passed when the last Wait returned. It may return
  // early.
  virtual void Wait(TimePoint deadline) = 0;
  // Ends the current Wait, or else the next one that sleeps. Harmless after Close.
  virtual void Wake() = 0;

  // Runs the callbacks for what Wait collected.
  virtual void Dispatch() = 0;
  virtual absl::Status Register(int fd, uint32_t events, EventLoop::IoCallback callback) = 0;
  virtual absl::Status Modify(int fd, uint32_t events) = 0;
  virtual void Unregister(int fd) = 0;
  // Destroys the callbacks.
  virtual void Close() = 0;
};

absl::StatusOr<std::unique_ptr<Poller>> MakeEpollPoller();
std::unique_ptr<Poller> MakeBlockingPoller();

}  // namespace taskloop::internal
