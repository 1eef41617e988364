#include "core/timer_queue.h"

#include "core/exceptions.h"

namespace taskloop::internal {
namespace {

using Phase = TimerEntry::Phase;

absl::Status RunTimerTask(LoopTask& task) {
  try {
    task();
    return absl::OkStatus();
  } catch (...) {
    LogCurrentException();
    return CurrentExceptionStatus();
  }
}

}  // namespace

Timer TimerQueue::Add(TimePoint deadline, const Repetition& repetition, LoopTask&& task) {
  Timer timer = NewTimer();
  TimerEntry& entry = *timer.entry_;
  entry.repetition = repetition;
  entry.task = std::move(task);
  if (Lock lock(lock_); closed_) {
    Finish(entry, absl::CancelledError(), lock);
  } else {
    Arm(entry, deadline);
  }
  return timer;
}

// No other thread has a handle yet, and the loop is here, so the task can follow its entry in.
Timer TimerQueue::AddInLoop(TimePoint deadline, const Repetition& repetition, LoopTask&& task) {
  if (closed_) return Add(deadline, repetition, std::move(task));
  Lock lock(lock_);
  Timer timer = NewTimerLocked();
  Arm(*timer.entry_, deadline);
  lock.unlock();
  timer.entry_->repetition = repetition;
  timer.entry_->task = std::move(task);
  return timer;
}

Timer TimerQueue::Refuse(absl::Status reason) {
  Timer timer = NewTimer();
  timer.entry_->outcome = std::move(reason);
  return timer;
}

// The handle gives up its entry now, while that is in the cache, rather than when it is dropped.
bool TimerQueue::Cancel(Timer& handle) {
  Timer timer;  // It outlasts the lock, which its destructor takes.
  Lock lock(lock_);
  if (handle.entry_ == nullptr) return false;
  TimerEntry& entry = *handle.entry_;
  if (entry.phase == Phase::kPending) {
    Attach(timer, nullptr);
    std::swap(timer.entry_, handle.entry_);
    heap_.Erase(&entry);
    Finish(entry, absl::CancelledError(), lock);
    return true;
  }
  if (entry.phase == Phase::kRunning && entry.repetition.kind != Repetition::kOnce) {
    entry.phase = Phase::kCancelledWhileRunning;
    return true;
  }
  return false;
}

Future<void> TimerQueue::FutureOf(const Timer& handle) {
  const Lock lock(lock_);
  TimerEntry* entry = handle.entry_;
  if (entry == nullptr || entry->phase == Phase::kOver) {
    Promise<void> finished(loop_);
    finished.Complete(entry == nullptr ? absl::CancelledError() : entry->outcome);
    return finished.future();
  }
  if (entry->promise == nullptr) entry->promise = std::make_unique<Promise<void>>(loop_);
  return entry->promise->future();
}

void TimerQueue::CopyHandle(const Timer& handle, Timer& empty) {
  const Lock lock(lock_);
  Attach(empty, handle.entry_);
}

void TimerQueue::DropHandle(const Timer& handle) {
  std::shared_ptr<TimerQueue> self;  // It may destroy the queue, so it outlasts the lock.
  const Lock lock(lock_);
  TimerEntry* entry = handle.entry_;
  if (entry != nullptr && --entry->handles == 0 && entry->phase == Phase::kOver) {
    spares_.Give(std::unique_ptr<TimerEntry>(entry));
  }
  if (--handles_ == 0) self = std::move(self_);
}

std::optional<TimePoint> TimerQueue::NextDeadline() const {
  const Lock lock(lock_);
  if (heap_.empty()) return std::nullopt;
  return heap_.first_deadline();
}

size_t TimerQueue::size() const {
  const Lock lock(lock_);
  return heap_.size();
}

void TimerQueue::ShedSpares() {
  const Lock lock(lock_);
  spares_.Shed();
}

bool TimerQueue::RunOneDue(TimePoint now, LoopClock clock) {
  Timer timer;
  Lock lock(lock_);
  if (heap_.empty() || heap_.first_deadline() > now) return false;
  const TimePoint deadline = heap_.first_deadline();
  TimerEntry& entry = TakeFirst(timer);
  entry.phase = Phase::kRunning;

  lock.unlock();
  absl::Status outcome = RunTimerTask(entry.task);
  lock.lock();

  const auto [kind, period] = entry.repetition;
  if (!outcome.ok() || kind == Repetition::kOnce) {
    Finish(entry, outcome, lock);
  } else if (entry.phase == Phase::kCancelledWhileRunning) {
    Finish(entry, absl::CancelledError(), lock);
  } else {
    Arm(entry, After(kind == Repetition::kFixedRate ? deadline : clock.Now(), period));
  }
  return true;
}

void TimerQueue::Close() {
  while (true) {
    Timer timer;
    Lock lock(lock_);
    closed_ = true;
    if (heap_.empty()) return;
    Finish(TakeFirst(timer), absl::CancelledError(), lock);
  }
}

Timer TimerQueue::NewTimer() {
  const Lock lock(lock_);
  return NewTimerLocked();
}

inline void TimerQueue::Attach(Timer& empty, TimerEntry* entry) {
  empty.queue_ = this;
  empty.entry_ = entry;
  if (entry != nullptr) ++entry->handles;
  if (handles_++ == 0) self_ = shared_from_this();
}

inline void TimerQueue::Arm(TimerEntry& entry, TimePoint deadline) {
  entry.phase = Phase::kPending;
  heap_.Insert(&entry, deadline);
}

inline Timer TimerQueue::NewTimerLocked() {
  Timer timer;
  Attach(timer, spares_.Take().release());
  return timer;
}

TimerEntry& TimerQueue::TakeFirst(Timer& empty) {
  auto& entry = static_cast<TimerEntry&>(*heap_.first());
  heap_.Erase(&entry);
  Attach(empty, &entry);
  return entry;
}

// The caller holds a handle of its own, since the task may own all the others. Nobody else touches
// the task of an entry that is over.
inline void TimerQueue::Finish(TimerEntry& entry, const absl::Status& outcome, Lock& lock) {
  entry.phase = Phase::kOver;
  entry.outcome = outcome;
  const std::unique_ptr<Promise<void>> promise = std::move(entry.promise);
  lock.unlock();
  entry.task.Reset();
  if (promise != nullptr) promise->Complete(outcome);
}

}  // namespace taskloop::internal
