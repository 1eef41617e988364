#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include <absl/status/status.h>
#include <absl/time/time.h>

#include "core/clock.h"
#include "core/poller.h"
#include "core/task_list.h"
#include "core/task_queue.h"
#include "core/timer_queue.h"
#include "taskloop/core/event_loop.h"

namespace taskloop::internal {

// The loop itself: its life, its rounds and its shutdown. EventLoop owns it, and futures refer to
// it weakly. A thread of its own or a ManualLoop runs the rounds.
//
// No wake-up is lost, because the loop marks itself asleep and then looks for work, while everyone
// else publishes work and then looks at the mark.
class LoopBody {
 public:
  using State = EventLoop::State;

  // `clock` is null for the real one.
  static std::shared_ptr<LoopBody> Make(EventLoop::Options options, const ManualClock* clock);
  LoopBody(EventLoop::Options options, const ManualClock* clock);

  // The loop whose round this thread is in, if any.
  static const LoopBody* Current() { return current_; }
  bool InLoop() const { return Current() == this; }

  // Any thread. These are the workings of EventLoop's methods.
  absl::Status Execute(LoopTask& task);
  SlotClaim TryClaimSlot(size_t bytes) {
    if (!IsUnlimited()) return {};
    if (InLoop()) return tasks_.ClaimOwn(bytes);
    return launched_.load(std::memory_order_acquire) ? tasks_.TryClaimShared() : SlotClaim();
  }
  absl::Status ExecuteAfterRound(LoopTask& task);
  void ExpectTask(absl::Duration within);
  Timer Schedule(absl::Duration delay, const Repetition& repetition, LoopTask& task);
  absl::Status AddShutdownHook(LoopTask& hook);
  Future<void> ShutdownGracefully(absl::Duration quiet_period, absl::Duration timeout);
  TimePoint Now() const { return clock_.Now(); }
  const std::string& name() const { return options_.name; }
  State state() const { return state_.load(); }
  EventLoop::Stats stats() const;

  // Any thread. Queues a future's listeners even if the queue is full or closed. False, with `task`
  // left alone, once the loop will run nothing more.
  bool PostListeners(LoopTask& task);

  // Loop only.
  Poller& poller() { return *poller_; }

  // For the owner.
  void Join();
  void RunManualRound();
  // Terminates without running anything. No round may be running or follow.
  void Abandon(const absl::Status& outcome);
  bool HasWork() const;
  std::optional<TimePoint> NextDeadline() const;

 private:
  struct ShutdownPlan {
    absl::Duration quiet_period;
    TimePoint quiet_since;
    TimePoint deadline;
  };

  // A limit holds only if every task takes the queue's shared lane.
  bool IsUnlimited() const { return options_.max_pending_tasks == TaskQueue::kNoLimit; }
  absl::Status Enqueue(LoopTask& task, size_t limit);
  absl::Status Rejection(TaskQueue::Pushed pushed) const;
  void WakeIfAsleep();

  absl::Status EnsureStarted() {
    return launched_.load(std::memory_order_acquire) ? absl::OkStatus() : StartOnce();
  }
  absl::Status StartOnce();
  absl::Status Launch();
  bool LeaveNotStarted(State next);

  void RunUntilTerminated();
  void WaitForWork();
  bool IsExpectingTask() const;
  void ShedSpares();
  void RunRound();
  void RunDueTimers();
  bool RunTasks();
  void RecordRound(std::chrono::nanoseconds length);

  void AdvanceShutdown(bool ran_tasks);
  TimePoint ClosingTime() const;
  void CloseAndTerminate();

  static inline thread_local const LoopBody* current_ = nullptr;

  const EventLoop::Options options_;
  const LoopClock clock_;

  std::atomic<State> state_ = State::kNotStarted;
  std::atomic<bool> launched_ = false;  // `launch_` succeeded. It spares Execute the lock.
  Promise<void> launch_;
  Promise<void> termination_;
  std::thread thread_;
  std::unique_ptr<Poller> poller_;
  std::shared_ptr<TimerQueue> timers_;

  TaskQueue tasks_;
  TaskQueue tail_tasks_;
  std::atomic<TimePoint> expects_task_until_ = kAtOnce;
  TaskList hooks_;
  TaskList last_listeners_;  // Those that come between the closing of `tasks_` and termination.

  std::once_flag shutdown_requested_;
  ShutdownPlan plan_;  // Written before the state becomes kShuttingDown, and then the loop's.
  bool shutdown_begun_ = false;

  std::atomic<std::chrono::nanoseconds> busy_time_{};
  std::atomic<std::chrono::nanoseconds> longest_round_{};
};

}  // namespace taskloop::internal
