#pragma once

#include <atomic>
#include <optional>

#include <absl/time/time.h>

#include "taskloop/core/event_loop.h"

namespace taskloop {

// A clock that moves only when it is told to, and never back. It starts at TimePoint(). One thread
// moves it, and any may read it.
class ManualClock {
 public:
  TimePoint Now() const { return now_.load(); }
  void Advance(absl::Duration duration);
  void AdvanceTo(TimePoint time);

 private:
  std::atomic<TimePoint> now_ = TimePoint();
};

// The real loop with no thread, for tests and simulations: the caller runs its rounds, and
// InEventLoop() is true only inside one. Several may share a thread and a clock.
class ManualLoop {
 public:
  // The clock must outlive the loop. `options.thread_factory` is not used.
  explicit ManualLoop(ManualClock& clock, EventLoop::Options options = {});
  // A simulated crash: what is pending is destroyed without being run.
  ~ManualLoop();

  EventLoop& loop() { return loop_; }

  // Runs one round. It polls descriptors, and never blocks.
  void RunRound();
  // Runs rounds while HasWork(). The clock stays where it is.
  void RunUntilIdle();

  // Whether a task, a tail task, a due timer or a step of shutdown is waiting.
  bool HasWork() const;
  // When the earliest timer is due, or a shutdown will close the queue.
  std::optional<TimePoint> NextDeadline() const;

 private:
  EventLoop loop_;
};

}  // namespace taskloop
