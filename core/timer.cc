#include "taskloop/core/timer.h"

#include "core/timer_queue.h"

namespace taskloop {

bool Timer::Cancel() { return entry_ != nullptr && queue_->Cancel(*entry_); }

Future<void> Timer::future() const {
  if (entry_ != nullptr) return queue_->FutureOf(*entry_);
  Promise<void> nothing;
  nothing.Complete(absl::CancelledError("the timer is empty"));
  return nothing.future();
}

}  // namespace taskloop
