#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <type_traits>
#include <utility>

#include <absl/functional/any_invocable.h>
#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "taskloop/core/future.h"
#include "taskloop/core/loop_task.h"
#include "taskloop/core/timer.h"

namespace taskloop {

using TimePoint = std::chrono::steady_clock::time_point;

class ManualClock;

namespace internal {

// The T of the Future<T> for a task that returns R.
template <typename R>
struct ValueOf : std::type_identity<R> {};
template <typename T>
struct ValueOf<absl::StatusOr<T>> : std::type_identity<T> {};
template <>
struct ValueOf<absl::Status> : std::type_identity<void> {};

template <typename F>
using SubmitValue = typename ValueOf<std::decay_t<std::invoke_result_t<F&>>>::type;

// Describes the exception that is being handled.
absl::Status CurrentExceptionStatus();

}  // namespace internal

// One thread that works in rounds: I/O, timers that are due, queued tasks, then tail tasks. The
// thread starts with the first work that it is given. Any thread may call a method unless it says
// "loop only", and the loop must outlive the call. A callback that throws is logged, and the loop
// goes on.
class EventLoop {
 public:
  enum class Io { kEpoll, kNone };

  // Moves forward only. Tasks are accepted until kShutDown.
  enum class State { kNotStarted, kStarted, kShuttingDown, kShutDown, kTerminated };

  // Starts a thread with this name that runs `body`. The loop joins it.
  using ThreadFactory = std::function<absl::StatusOr<std::thread>(const std::string& name,
                                                                  std::function<void()> body)>;
  using IoCallback = absl::AnyInvocable<void(uint32_t ready)>;

  struct Options {
    std::string name = "loop";
    Io io = Io::kEpoll;
    // How many tasks may wait in the queue. Zero means no limit.
    size_t max_pending_tasks = 0;
    // How long a round spends on timers, and again on tasks. It is checked after every 64.
    absl::Duration time_budget = absl::Milliseconds(1);
    // A round that takes this long is logged.
    absl::Duration stall_threshold = absl::Milliseconds(500);
    // If empty, the loop makes a std::thread.
    ThreadFactory thread_factory = nullptr;
  };

  // Tail tasks count as tasks; timers and I/O callbacks do not. Times cover finished rounds.
  struct Stats {
    bool started = false;
    size_t pending_tasks = 0;
    size_t pending_timers = 0;
    uint64_t tasks_run = 0;
    absl::Duration busy_time;
    absl::Duration longest_round;
  };

  EventLoop();
  explicit EventLoop(Options options);
  EventLoop(const EventLoop&) = delete;
  EventLoop& operator=(const EventLoop&) = delete;
  // Shuts down with no quiet period, unless a shutdown has begun, and waits for the thread. Never
  // destroy a loop on its own thread.
  ~EventLoop();

  // Queues a task, in one FIFO order across all threads. OK means that it will run once. An error
  // means that it never will: RESOURCE_EXHAUSTED for a full queue, UNAVAILABLE for a closed one, or
  // the reason why the loop could not start.
  absl::Status Execute(LoopTask task);
  // The same. A small callable is built straight into the queue.
  template <typename F>
    requires std::is_nothrow_constructible_v<LoopTask, F>
  absl::Status Execute(F&& task);

  // Runs the task at once when called on the loop, and is Execute otherwise.
  absl::Status RunInLoop(LoopTask task);

  // Runs the task once, at the end of this round. If a tail task adds it, that is the next round,
  // which follows without sleeping. The queue's limit does not apply.
  absl::Status ExecuteAfterRound(LoopTask task);

  // Has the loop poll instead of sleeping, until its next task comes or `within` has passed. That
  // spares the task the time of a wake-up, and uses a core unless another thread wants it.
  void ExpectTask(absl::Duration within);

  // Execute, with a future for what the task returns or throws, or for its rejection. A task that
  // returns absl::Status gives Future<void>, and one that returns absl::StatusOr<T>, Future<T>.
  template <typename F>
  Future<internal::SubmitValue<F>> Submit(F task);

  // Timers never fire early, and equal deadlines keep their order. A period must be positive.
  Timer Schedule(absl::Duration delay, LoopTask task);
  // Counts from the last deadline, and makes up missed runs.
  Timer ScheduleAtFixedRate(absl::Duration initial_delay, absl::Duration period, LoopTask task);
  // Counts from the end of the last run.
  Timer ScheduleWithFixedDelay(absl::Duration initial_delay, absl::Duration delay, LoopTask task);

  // Calls `callback` in each round in which `fd` is ready for `epoll_events` (level-triggered). On
  // the loop it takes effect at once. The caller keeps `fd`, and unregisters it before closing it.
  Future<void> Register(int fd, uint32_t epoll_events, IoCallback callback);
  // Loop only, and safe inside any callback. Events that are no longer wanted are not delivered,
  // even if this round has already collected them. Unregister ignores an unknown descriptor.
  absl::Status Modify(int fd, uint32_t epoll_events);
  void Unregister(int fd);

  // Hooks run once, in order, when the queue first drains during shutdown or at its timeout.
  absl::Status AddShutdownHook(LoopTask hook);

  // Cancels the timers, and goes on accepting tasks until none has run for `quiet_period` or
  // `timeout` has passed. Then the queue closes, what it had accepted runs, and the future
  // completes. A later call returns the same future and changes nothing.
  Future<void> ShutdownGracefully(absl::Duration quiet_period = absl::Seconds(2),
                                  absl::Duration timeout = absl::Seconds(15));

  bool InEventLoop() const;
  // Aborts the program unless InEventLoop().
  void AssertInEventLoop() const;

  // A fresh reading of the clock that timers use.
  TimePoint Now() const;
  const std::string& name() const;
  State state() const;
  Stats stats() const;

 private:
  friend class ManualLoop;
  friend std::weak_ptr<internal::LoopBody> internal::BodyOf(EventLoop& loop);

  EventLoop(Options options, const ManualClock* clock);

  // For a callable of this size. Grants nothing unless it is simple to.
  internal::SlotClaim TryClaimSlot(size_t bytes);

  const std::shared_ptr<internal::LoopBody> body_;
};

template <typename F>
  requires std::is_nothrow_constructible_v<LoopTask, F>
absl::Status EventLoop::Execute(F&& task) {
  const internal::SlotClaim claim = TryClaimSlot(sizeof(std::decay_t<F>));
  if (!claim) return Execute(LoopTask(std::forward<F>(task)));
  claim.Fill(std::forward<F>(task));
  return absl::OkStatus();
}

template <typename F>
Future<internal::SubmitValue<F>> EventLoop::Submit(F task) {
  auto promise = std::make_shared<Promise<internal::SubmitValue<F>>>(*this);
  absl::Status accepted = Execute([promise, task = std::move(task)]() mutable {
    try {
      if constexpr (std::is_void_v<std::invoke_result_t<F&>>) {
        task();
        promise->Complete(absl::OkStatus());
      } else {
        promise->Complete(task());
      }
    } catch (...) {
      promise->Complete(internal::CurrentExceptionStatus());
    }
  });
  if (!accepted.ok()) promise->Complete(std::move(accepted));
  return promise->future();
}

}  // namespace taskloop
