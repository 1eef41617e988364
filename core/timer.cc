#include "taskloop/core/timer.h"

#include "core/timer_queue.h"

namespace taskloop {

Timer::Timer(const Timer& other) noexcept : entry_(other.entry_) {
  if (entry_ != nullptr) entry_->queue->AddHandle(*entry_);
}

void Timer::Release() { entry_->queue->DropHandle(*entry_); }

bool Timer::Cancel() { return entry_ != nullptr && entry_->queue->Cancel(*entry_); }

Future<void> Timer::future() const {
  if (entry_ != nullptr) return entry_->queue->FutureOf(*entry_);
  Promise<void> nothing;
  nothing.Complete(absl::CancelledError("the timer is empty"));
  return nothing.future();
}

}  // namespace taskloop
