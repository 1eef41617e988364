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

Timer TimerQueue::Add(TimePoint deadline, Repetition repetition, LoopTask&& task) {
  auto entry = std::make_shared<TimerEntry>(repetition, std::move(task));
  if (Lock lock(mutex_); closed_) {
    Finish(*entry, absl::CancelledError(), std::move(lock));
  } else {
    heap_.Insert(entry.get(), deadline);
    entry->self = entry;
  }
  return HandleFor(std::move(entry));
}

Timer TimerQueue::Refuse(absl::Status reason) {
  auto entry = std::make_shared<TimerEntry>(Repetition(), LoopTask());
  Finish(*entry, std::move(reason), Lock(mutex_));
  return HandleFor(std::move(entry));
}

bool TimerQueue::Cancel(TimerEntry& entry) {
  Lock lock(mutex_);
  if (entry.phase == Phase::kPending) {
    heap_.Erase(&entry);
    Finish(entry, absl::CancelledError(), std::move(lock));
    return true;
  }
  if (entry.phase == Phase::kRunning && entry.repetition.kind != Repetition::kOnce) {
    entry.phase = Phase::kCancelledWhileRunning;
    return true;
  }
  return false;
}

Future<void> TimerQueue::FutureOf(TimerEntry& entry) {
  const Lock lock(mutex_);
  if (entry.phase == Phase::kOver) {
    Promise<void> finished(loop_);
    finished.Complete(entry.outcome);
    return finished.future();
  }
  if (!entry.promise.has_value()) entry.promise.emplace(loop_);
  return entry.promise->future();
}

std::optional<TimePoint> TimerQueue::NextDeadline() const {
  const Lock lock(mutex_);
  if (heap_.empty()) return std::nullopt;
  return heap_.first_deadline();
}

size_t TimerQueue::size() const {
  const Lock lock(mutex_);
  return heap_.size();
}

bool TimerQueue::RunOneDue(TimePoint now, LoopClock clock) {
  Lock lock(mutex_);
  if (heap_.empty() || heap_.first_deadline() > now) return false;
  const TimePoint deadline = heap_.first_deadline();
  auto& entry = static_cast<TimerEntry&>(*heap_.first());
  heap_.Erase(&entry);
  entry.phase = Phase::kRunning;

  lock.unlock();
  absl::Status outcome = RunTimerTask(entry.task);
  lock.lock();

  const auto [kind, period] = entry.repetition;
  if (!outcome.ok() || kind == Repetition::kOnce) {
    Finish(entry, std::move(outcome), std::move(lock));
  } else if (entry.phase == Phase::kCancelledWhileRunning) {
    Finish(entry, absl::CancelledError(), std::move(lock));
  } else {
    entry.phase = Phase::kPending;
    heap_.Insert(&entry, After(kind == Repetition::kFixedRate ? deadline : clock.Now(), period));
  }
  return true;
}

void TimerQueue::Close() {
  while (true) {
    Lock lock(mutex_);
    closed_ = true;
    if (heap_.empty()) return;
    auto& entry = static_cast<TimerEntry&>(*heap_.first());
    heap_.Erase(&entry);
    Finish(entry, absl::CancelledError(), std::move(lock));
  }
}

Timer TimerQueue::HandleFor(std::shared_ptr<TimerEntry> entry) {
  Timer timer;
  timer.queue_ = shared_from_this();
  timer.entry_ = std::move(entry);
  return timer;
}

// Destroying the task may destroy the last handle, so `self` holds the entry to the end. Nobody
// else touches the task or the promise of an entry that is over.
void TimerQueue::Finish(TimerEntry& entry, absl::Status outcome, Lock lock) {
  const std::shared_ptr<TimerEntry> self = std::move(entry.self);
  entry.phase = Phase::kOver;
  entry.outcome = std::move(outcome);
  lock.unlock();
  entry.task.Reset();
  if (entry.promise.has_value()) entry.promise->Complete(entry.outcome);
}

}  // namespace taskloop::internal
