#pragma once

#include <atomic>
#include <thread>

namespace taskloop::internal {

// For short sections that one thread enters often and others seldom. It costs one atomic
// instruction where a mutex costs two. A waiter yields, since the holder may need its core.
class SpinLock {
 public:
  void lock() {
    while (held_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_ = false;
};

}  // namespace taskloop::internal
