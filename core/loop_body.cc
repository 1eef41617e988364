#include "core/loop_body.h"

#include <algorithm>
#include <utility>

#include <spdlog/spdlog.h>

#include "core/named_thread.h"

namespace taskloop::internal {
namespace {

using Pushed = TaskQueue::Pushed;

// Reading the clock costs more than a small task does.
constexpr size_t kRunsPerBudgetCheck = 64;

}  // namespace

std::shared_ptr<LoopBody> LoopBody::Make(EventLoop::Options options, const ManualClock* clock) {
  if (options.thread_factory == nullptr) options.thread_factory = StartNamedThread;
  auto body = std::make_shared<LoopBody>(std::move(options), clock);
  body->termination_ = Promise<void>(body);
  body->timers_ = std::make_shared<TimerQueue>(body);
  return body;
}

LoopBody::LoopBody(EventLoop::Options options, const ManualClock* clock)
    : options_(std::move(options)), clock_(clock) {}

// Accepting work

absl::Status LoopBody::Execute(LoopTask& task) {
  const SlotClaim claim = TryClaimSlot(LoopTask::kInlineBytes);
  if (!claim) return Enqueue(task, options_.max_pending_tasks);
  claim.Fill(std::move(task));
  return absl::OkStatus();
}

absl::Status LoopBody::Enqueue(LoopTask& task, size_t limit) {
  if (absl::Status started = EnsureStarted(); !started.ok()) return started;
  const Pushed pushed = tasks_.Push(task, limit);
  if (pushed == Pushed::kYesWakeConsumer) {
    poller_->Wake();
  } else if (pushed != Pushed::kYes) {
    return Rejection(pushed);
  }
  return absl::OkStatus();
}

absl::Status LoopBody::ExecuteAfterRound(LoopTask& task) {
  if (absl::Status started = EnsureStarted(); !started.ok()) return started;
  if (tail_tasks_.Push(task) == Pushed::kClosed) return Rejection(Pushed::kClosed);
  WakeIfAsleep();
  return absl::OkStatus();
}

void LoopBody::ExpectTask(absl::Duration within) {
  expects_task_until_ = After(Now(), within);
  WakeIfAsleep();
}

Timer LoopBody::Schedule(absl::Duration delay, const Repetition& repetition, LoopTask& task) {
  if (repetition.kind != Repetition::kOnce && repetition.period < absl::Nanoseconds(1)) {
    return timers_->Refuse(absl::InvalidArgumentError(
        fmt::format("the period is {}; it must be positive", FormatDuration(repetition.period))));
  }
  if (absl::Status started = EnsureStarted(); !started.ok()) return timers_->Refuse(started);
  const TimePoint deadline = After(Now(), delay);
  if (InLoop()) return timers_->AddInLoop(deadline, repetition, std::move(task));
  Timer timer = timers_->Add(deadline, repetition, std::move(task));
  if (timers_->NextDeadline() == deadline) WakeIfAsleep();
  return timer;
}

absl::Status LoopBody::AddShutdownHook(LoopTask& hook) {
  if (absl::Status started = EnsureStarted(); !started.ok()) return started;
  return hooks_.Add(hook) ? absl::OkStatus() : Rejection(Pushed::kClosed);
}

bool LoopBody::PostListeners(LoopTask& task) {
  return Enqueue(task, TaskQueue::kNoLimit).ok() || last_listeners_.Add(task);
}

absl::Status LoopBody::Rejection(Pushed pushed) const {
  if (pushed == Pushed::kClosed) return absl::UnavailableError(name() + " has shut down");
  return absl::ResourceExhaustedError(
      fmt::format("{} is full: its limit is {} tasks", name(), options_.max_pending_tasks));
}

void LoopBody::WakeIfAsleep() {
  if (tasks_.ClearAsleep()) poller_->Wake();
}

// Starting

absl::Status LoopBody::StartOnce() {
  if (LeaveNotStarted(State::kStarted)) {
    if (const absl::Status launched = Launch(); launched.ok()) {
      launched_ = true;
      launch_.Complete(launched);
    } else {
      Abandon(launched);
    }
  }
  return launch_.future().Wait();
}

bool LoopBody::LeaveNotStarted(State next) {
  State expected = State::kNotStarted;
  return state_.compare_exchange_strong(expected, next);
}

absl::Status LoopBody::Launch() {
  auto poller = options_.io == EventLoop::Io::kEpoll ? MakeEpollPoller() : MakeBlockingPoller();
  if (!poller.ok()) return poller.status();
  poller_ = *std::move(poller);
  try {
    auto thread = options_.thread_factory(name(), [this] { RunUntilTerminated(); });
    if (!thread.ok()) return thread.status();
    thread_ = *std::move(thread);
    return absl::OkStatus();
  } catch (...) {
    return CurrentExceptionStatus();
  }
}

// Rounds

void LoopBody::RunUntilTerminated() {
  current_ = this;
  while (state() != State::kTerminated) {
    WaitForWork();
    RunRound();
  }
  current_ = nullptr;
}

void LoopBody::RunManualRound() {
  if (!EnsureStarted().ok() || state() == State::kTerminated) return;
  const LoopBody* outer = std::exchange(current_, this);
  poller_->Wait(kAtOnce);
  RunRound();
  current_ = outer;
}

void LoopBody::WaitForWork() {
  // The first look keeps the mark off a busy loop, and the second closes the race.
  const auto is_idle = [this] { return !HasWork() && !IsExpectingTask(); };
  const bool sleep = is_idle() && tasks_.TrySleep() && is_idle();
  if (sleep) ShedSpares();
  if (IsExpectingTask() && !HasWork()) std::this_thread::yield();
  poller_->Wait(sleep ? NextDeadline().value_or(kNever) : kAtOnce);
  tasks_.ClearAsleep();
}

bool LoopBody::IsExpectingTask() const {
  const TimePoint until = expects_task_until_;
  return until != kAtOnce && Now() < until;
}

void LoopBody::ShedSpares() {
  tasks_.ShedSpares();
  tail_tasks_.ShedSpares();
  timers_->ShedSpares();
}

bool LoopBody::HasWork() const {
  if (tasks_.size() > 0 || tail_tasks_.size() > 0) return true;
  if (state() == State::kShuttingDown && !shutdown_begun_) return true;
  const std::optional<TimePoint> deadline = NextDeadline();
  return deadline.has_value() && *deadline <= Now();
}

std::optional<TimePoint> LoopBody::NextDeadline() const {
  return state() == State::kShuttingDown ? ClosingTime() : timers_->NextDeadline();
}

void LoopBody::RunRound() {
  const TimePoint start = Now();
  poller_->Dispatch();
  RunDueTimers();
  const bool ran_tasks = RunTasks();
  const bool ran_tail_tasks = tail_tasks_.RunQueued() > 0;
  RecordRound(Now() - start);
  if (state() == State::kShuttingDown) AdvanceShutdown(ran_tasks || ran_tail_tasks);
}

void LoopBody::RunDueTimers() {
  const TimePoint start = Now();
  for (size_t ran = 1; state() == State::kStarted && timers_->RunOneDue(start, clock_); ++ran) {
    if (ran % kRunsPerBudgetCheck == 0 && Now() >= After(start, options_.time_budget)) return;
  }
}

// Producers are busy with the end of the queue, so its size is read only when the tasks that were
// last seen there have all run.
bool LoopBody::RunTasks() {
  size_t seen = tasks_.size();
  if (seen == 0) return false;
  expects_task_until_.store(kAtOnce, std::memory_order_relaxed);
  const TimePoint stop = After(Now(), options_.time_budget);
  for (size_t ran = 0; seen > 0;) {
    const size_t batch = std::min(seen, kRunsPerBudgetCheck - ran % kRunsPerBudgetCheck);
    if (tasks_.Run(batch) < batch) break;
    ran += batch;
    if (ran % kRunsPerBudgetCheck == 0 && Now() >= stop) break;
    seen -= batch;
    if (seen == 0) seen = IsUnlimited() ? tasks_.Gather() : tasks_.size();
  }
  return true;
}

void LoopBody::RecordRound(std::chrono::nanoseconds length) {
  busy_time_.store(busy_time_.load() + length, std::memory_order_relaxed);
  if (length > longest_round_.load()) longest_round_ = length;
  if (const absl::Duration took = absl::FromChrono(length); took >= options_.stall_threshold) {
    spdlog::warn("{} stalled: one round took {}", name(), FormatDuration(took));
  }
}

EventLoop::Stats LoopBody::stats() const {
  return {.started = launched_.load(),
          .pending_tasks = tasks_.size() + tail_tasks_.size(),
          .pending_timers = timers_->size(),
          .tasks_run = tasks_.taken() + tail_tasks_.taken(),
          .busy_time = absl::FromChrono(busy_time_.load()),
          .longest_round = absl::FromChrono(longest_round_.load())};
}

// Shutting down

Future<void> LoopBody::ShutdownGracefully(absl::Duration quiet_period, absl::Duration timeout) {
  if (quiet_period <= absl::ZeroDuration() && LeaveNotStarted(State::kShutDown)) {
    Abandon(absl::OkStatus());  // It has no work and would accept none, so it needs no thread.
  } else if (EnsureStarted().ok() && state() == State::kStarted) {
    std::call_once(shutdown_requested_, [&] {
      const TimePoint now = Now();
      plan_ = {.quiet_period = quiet_period, .quiet_since = now, .deadline = After(now, timeout)};
      state_ = State::kShuttingDown;
      WakeIfAsleep();
    });
  }
  return termination_.future();
}

void LoopBody::AdvanceShutdown(bool ran_tasks) {
  if (!std::exchange(shutdown_begun_, true)) timers_->Close();
  const auto drained = [this] { return tasks_.size() == 0 && tail_tasks_.size() == 0; };
  const bool ran_hooks = drained() && hooks_.Run();
  const TimePoint now = Now();
  if (ran_tasks || ran_hooks) plan_.quiet_since = now;
  // The deadline binds a busy loop too, or a task that keeps posting itself would hold shutdown
  // open for ever.
  if (now >= (drained() ? ClosingTime() : plan_.deadline)) CloseAndTerminate();
}

TimePoint LoopBody::ClosingTime() const {
  return std::min(After(plan_.quiet_since, plan_.quiet_period), plan_.deadline);
}

// The tail closes second, so that the last tasks can still have their batch flushed.
void LoopBody::CloseAndTerminate() {
  hooks_.RunAndClose();
  tasks_.Close();
  state_ = State::kShutDown;
  tasks_.RunQueued();
  tail_tasks_.Close();
  tail_tasks_.RunQueued();
  poller_->Close();
  last_listeners_.RunAndClose();
  state_ = State::kTerminated;
  termination_.Complete(absl::OkStatus());
}

void LoopBody::Abandon(const absl::Status& outcome) {
  // Only a crash loses listeners. Those of a loop that never launched run on their callers.
  if (!launched_) last_listeners_.DiscardAndClose();
  tasks_.Close();
  tail_tasks_.Close();
  state_ = State::kTerminated;
  launch_.Complete(outcome.ok() ? Rejection(Pushed::kClosed) : outcome);
  hooks_.DiscardAndClose();
  tasks_.Discard();
  tail_tasks_.Discard();
  timers_->Close();
  if (poller_ != nullptr) poller_->Close();
  termination_.Complete(outcome);
  last_listeners_.DiscardAndClose();
}

void LoopBody::Join() {
  if (thread_.joinable()) thread_.join();
}

}  // namespace taskloop::internal
