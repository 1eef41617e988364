#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <vector>

#include <absl/time/time.h>

#include "taskloop/core/event_loop.h"
#include "taskloop/core/future.h"

namespace taskloop {

// Owns a fixed number of loops. Any thread may call it.
class EventLoopGroup {
 public:
  // A size of zero means one loop for each core. They are named "NAME-0", "NAME-1" and so on.
  explicit EventLoopGroup(size_t size, const EventLoop::Options& options = {});
  // Every loop terminates before any is destroyed, so they may post to each other to the end.
  ~EventLoopGroup();

  // Round-robin.
  EventLoop& Next();
  EventLoop& operator[](size_t index) const { return *loops_[index]; }
  size_t size() const { return loops_.size(); }

  // Shuts all the loops down at once. The future completes when the last has terminated.
  Future<void> ShutdownGracefully(absl::Duration quiet_period = absl::Seconds(2),
                                  absl::Duration timeout = absl::Seconds(15));

 private:
  std::vector<std::unique_ptr<EventLoop>> loops_;
  std::atomic<size_t> next_ = 0;
};

}  // namespace taskloop
