#pragma once

#include <utility>

#include "taskloop/core/future.h"

namespace taskloop {

namespace internal {
class TimerQueue;
struct TimerEntry;
}  // namespace internal

// A handle to a scheduled task. Destroying or overwriting it does not cancel the task. Any thread
// may use it, and it may outlive its loop.
class Timer {
 public:
  Timer() = default;
  Timer(const Timer& other) noexcept;
  Timer(Timer&& other) noexcept
      : queue_(std::exchange(other.queue_, nullptr)),
        entry_(std::exchange(other.entry_, nullptr)) {}
  Timer& operator=(Timer other) noexcept {
    std::swap(queue_, other.queue_);
    std::swap(entry_, other.entry_);
    return *this;
  }
  ~Timer() {
    if (queue_ != nullptr) Release();
  }

  // Stops the task from starting again, and destroys it at once, on this thread. A run that has
  // begun is not interrupted; the loop destroys the task after it. Returns false if no run was left
  // to prevent, or the handle is empty.
  bool Cancel();

  // Done when the task will not run again: OK after its only run, CANCELLED after Cancel() or a
  // shutdown and for an empty handle, or else the reason why it threw or was refused.
  Future<void> future() const;

 private:
  friend class internal::TimerQueue;

  void Release();

  internal::TimerQueue* queue_ = nullptr;  // Null if the handle is empty.
  // The queue's lock guards it. Null once Cancel() has taken the timer out of the queue.
  internal::TimerEntry* entry_ = nullptr;
};

}  // namespace taskloop
