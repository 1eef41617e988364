#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include <absl/status/status.h>
#include <absl/time/time.h>

#include "core/clock.h"
#include "core/timer_heap.h"
#include "taskloop/core/future.h"
#include "taskloop/core/loop_task.h"
#include "taskloop/core/timer.h"

namespace taskloop::internal {

struct Repetition {
  enum Kind { kOnce, kFixedRate, kFixedDelay };
  Kind kind = kOnce;
  absl::Duration period;
};

// One timer. Its queue's mutex guards it, except that the loop has `task` to itself during a run.
struct TimerEntry : TimerHeap::Node {
  enum class Phase { kPending, kRunning, kCancelledWhileRunning, kOver };

  TimerEntry(Repetition repetition, LoopTask&& task)
      : repetition(repetition), task(std::move(task)) {}

  Phase phase = Phase::kPending;  // It is in the heap exactly when pending.
  const Repetition repetition;
  LoopTask task;
  std::shared_ptr<TimerEntry> self;      // Keeps it alive until it is over.
  std::optional<Promise<void>> promise;  // Made on demand: few timers are asked for a future.
  absl::Status outcome;                  // Set when it is over.
};

// The timers of one loop. Any thread adds and cancels, so neither waits behind queued tasks. No
// user's code runs under the mutex, not even a destructor. Handles share the queue, which lets them
// outlive the loop.
class TimerQueue : public std::enable_shared_from_this<TimerQueue> {
 public:
  explicit TimerQueue(std::weak_ptr<LoopBody> loop) : loop_(std::move(loop)) {}

  Timer Add(TimePoint deadline, Repetition repetition, LoopTask&& task);
  // A timer that is already over, for this reason.
  Timer Refuse(absl::Status reason);
  bool Cancel(TimerEntry& entry);
  Future<void> FutureOf(TimerEntry& entry);

  std::optional<TimePoint> NextDeadline() const;
  size_t size() const;

  // Loop only. Runs the earliest timer if it is due by `now`, and says whether it was.
  bool RunOneDue(TimePoint now, LoopClock clock);
  // Loop only. Cancels every timer, including those added later.
  void Close();

 private:
  using Lock = std::unique_lock<std::mutex>;

  Timer HandleFor(std::shared_ptr<TimerEntry> entry);
  static void Finish(TimerEntry& entry, absl::Status outcome, Lock lock);

  const std::weak_ptr<LoopBody> loop_;
  mutable std::mutex mutex_;
  TimerHeap heap_;
  bool closed_ = false;
};

}  // namespace taskloop::internal
