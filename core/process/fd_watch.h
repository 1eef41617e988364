#pragma once

#include <cstdint>
#include <functional>
#include <utility>

#include <absl/status/status.h>

#include "taskloop/core/event_loop.h"

namespace taskloop {

// A callback that is registered with a loop for one descriptor or none. Loop thread only. It must
// be cleared or destroyed before the descriptor is closed; the callback may do either.
class FdWatch {
 public:
  FdWatch(EventLoop& loop, std::function<void(uint32_t ready)> callback)
      : loop_(loop), callback_(std::move(callback)) {}
  FdWatch(const FdWatch&) = delete;
  FdWatch& operator=(const FdWatch&) = delete;
  ~FdWatch() { Clear(); }

  // Costs nothing if it changes nothing. Fails only when the kernel is out of resources.
  absl::Status Set(int fd, uint32_t epoll_events) {
    if (fd == fd_ && epoll_events == events_) return absl::OkStatus();
    events_ = epoll_events;
    if (fd == fd_) return loop_.Modify(fd, epoll_events);
    Clear();
    fd_ = fd;
    return loop_.Register(fd, epoll_events, callback_).Wait();
  }

  void Clear() {
    if (fd_ >= 0) loop_.Unregister(std::exchange(fd_, -1));
  }

 private:
  EventLoop& loop_;
  const std::function<void(uint32_t ready)> callback_;
  int fd_ = -1;
  uint32_t events_ = 0;
};

}  // namespace taskloop
