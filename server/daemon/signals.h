#pragma once

#include <functional>

#include "taskloop/core/event_loop.h"
#include "taskloop/core/unique_fd.h"

namespace taskloop::server {

// Receives SIGTERM, SIGINT and SIGHUP on a loop of its own, and makes a closed pipe or a file size
// limit an error rather than a signal. Create it before any other thread.
class Signals {
 public:
  explicit Signals(std::function<void(int signal)> on_signal);

 private:
  UniqueFd fd_;
  EventLoop loop_;
};

}  // namespace taskloop::server
