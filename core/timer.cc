#include "taskloop/core/timer.h"

#include "core/timer_queue.h"

namespace taskloop {

Timer::Timer(const Timer& other) noexcept {
  if (other.queue_ != nullptr) other.queue_->CopyHandle(other, *this);
}

void Timer::Release() { queue_->DropHandle(*this); }

bool Timer::Cancel() { return queue_ != nullptr && queue_->Cancel(*this); }

Future<void> Timer::future() const {
  if (queue_ != nullptr) return queue_->FutureOf(*this);
  Promise<void> nothing;
  nothing.Complete(absl::CancelledError("the timer is empty"));
  return nothing.future();
}

}  // namespace taskloop
