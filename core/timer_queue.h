#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include <absl/status/status.h>
#include <absl/time/time.h>

#include "core/clock.h"
#include "core/spares.h"
#include "core/spin_lock.h"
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

// One timer. It is in use until it is over and has no handle. Its queue's lock guards it, except
// that the loop has `task` to itself during a run.
struct TimerEntry : TimerHeap::Node {
  enum class Phase { kPending, kRunning, kCancelledWhileRunning, kOver };

  uint32_t handles = 0;
  Phase phase = Phase::kOver;  // It is in the heap exactly when pending.
  Repetition repetition;
  LoopTask task;
  std::unique_ptr<Promise<void>> promise;  // Made on demand: few timers are asked for a future.
  absl::Status outcome;                    // Set when it is over.
};

// The timers of one loop. Any thread adds and cancels, so neither waits behind queued tasks. No
// user's code runs under the lock, not even a move or a destructor. The queue lives while it has
// any handle, which lets them outlive the loop.
class TimerQueue : public std::enable_shared_from_this<TimerQueue> {
 public:
  explicit TimerQueue(std::weak_ptr<LoopBody> loop) : loop_(std::move(loop)) {}

  Timer Add(TimePoint deadline, const Repetition& repetition, LoopTask&& task);
  // Loop only. The same, but it takes the lock once rather than twice.
  Timer AddInLoop(TimePoint deadline, const Repetition& repetition, LoopTask&& task);
  // A timer that is already over, for this reason.
  Timer Refuse(absl::Status reason);

  // For a handle of this queue.
  bool Cancel(Timer& handle);
  Future<void> FutureOf(const Timer& handle);
  void CopyHandle(const Timer& handle, Timer& empty);
  void DropHandle(const Timer& handle);

  std::optional<TimePoint> NextDeadline() const;
  size_t size() const;
  void ShedSpares();

  // Loop only. Runs the earliest timer if it is due by `now`, and says whether it was.
  bool RunOneDue(TimePoint now, LoopClock clock);
  // Loop only. Cancels every timer, including those added later.
  void Close();

 private:
  using Lock = std::unique_lock<SpinLock>;

  Timer NewTimer();
  // These four are under the lock.
  void Attach(Timer& empty, TimerEntry* entry);
  void Arm(TimerEntry& entry, TimePoint deadline);
  Timer NewTimerLocked();
  // Takes the earliest out of the heap, and attaches a handle to it.
  TimerEntry& TakeFirst(Timer& empty);
  static void Finish(TimerEntry& entry, const absl::Status& outcome, Lock& lock);  // Unlocks.

  const std::weak_ptr<LoopBody> loop_;
  mutable SpinLock lock_;
  TimerHeap heap_;
  Spares<TimerEntry> spares_;
  size_t handles_ = 0;
  std::shared_ptr<TimerQueue> self_;  // Set while there is any.
  bool closed_ = false;
};

}  // namespace taskloop::internal
