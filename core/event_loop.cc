#include "taskloop/core/event_loop.h"

#include <cstdio>
#include <cstdlib>

#include "core/exceptions.h"
#include "core/loop_body.h"

namespace taskloop {
namespace {

using internal::Repetition;

[[noreturn]] void AbortForMisuse(const EventLoop& loop, const char* misuse) {
  std::fprintf(stderr, "%s: %s\n", loop.name().c_str(), misuse);
  std::abort();
}

}  // namespace

std::weak_ptr<internal::LoopBody> internal::BodyOf(EventLoop& loop) { return loop.body_; }

EventLoop::EventLoop() : EventLoop(Options()) {}

EventLoop::EventLoop(Options options) : EventLoop(std::move(options), nullptr) {}

EventLoop::EventLoop(Options options, const ManualClock* clock)
    : body_(internal::LoopBody::Make(std::move(options), clock)) {}

EventLoop::~EventLoop() {
  if (InEventLoop()) AbortForMisuse(*this, "a loop was destroyed on its own thread");
  ShutdownGracefully(absl::ZeroDuration(), absl::ZeroDuration());
  body_->Join();
}

absl::Status EventLoop::Execute(LoopTask task) { return body_->Execute(task); }

internal::SlotClaim EventLoop::TryClaimSlot(size_t bytes) { return body_->TryClaimSlot(bytes); }

absl::Status EventLoop::RunInLoop(LoopTask task) {
  if (!InEventLoop()) return body_->Execute(task);
  internal::RunAndLogException(task);
  return absl::OkStatus();
}

absl::Status EventLoop::ExecuteAfterRound(LoopTask task) { return body_->ExecuteAfterRound(task); }

Timer EventLoop::Schedule(absl::Duration delay, LoopTask task) {
  return body_->Schedule(delay, Repetition(), task);
}

Timer EventLoop::ScheduleAtFixedRate(absl::Duration initial_delay, absl::Duration period,
                                     LoopTask task) {
  return body_->Schedule(initial_delay, {Repetition::kFixedRate, period}, task);
}

Timer EventLoop::ScheduleWithFixedDelay(absl::Duration initial_delay, absl::Duration delay,
                                        LoopTask task) {
  return body_->Schedule(initial_delay, {Repetition::kFixedDelay, delay}, task);
}

Future<void> EventLoop::Register(int fd, uint32_t epoll_events, IoCallback callback) {
  auto add = [this, fd, epoll_events, callback = std::move(callback)]() mutable {
    return body_->poller().Register(fd, epoll_events, std::move(callback));
  };
  if (!InEventLoop()) return Submit(std::move(add));
  Promise<void> added(*this);
  added.Complete(add());
  return added.future();
}

absl::Status EventLoop::Modify(int fd, uint32_t epoll_events) {
  AssertInEventLoop();
  return body_->poller().Modify(fd, epoll_events);
}

void EventLoop::Unregister(int fd) {
  if (state() == State::kTerminated) return;  // Nothing is registered any more.
  AssertInEventLoop();
  body_->poller().Unregister(fd);
}

absl::Status EventLoop::AddShutdownHook(LoopTask hook) { return body_->AddShutdownHook(hook); }

Future<void> EventLoop::ShutdownGracefully(absl::Duration quiet_period, absl::Duration timeout) {
  return body_->ShutdownGracefully(quiet_period, timeout);
}

void EventLoop::ExpectTask(absl::Duration within) { body_->ExpectTask(within); }

bool EventLoop::InEventLoop() const { return body_->InLoop(); }

void EventLoop::AssertInEventLoop() const {
  if (!InEventLoop()) AbortForMisuse(*this, "a loop-only method was called from outside the loop");
}

TimePoint EventLoop::Now() const { return body_->Now(); }

const std::string& EventLoop::name() const { return body_->name(); }

EventLoop::State EventLoop::state() const { return body_->state(); }

EventLoop::Stats EventLoop::stats() const { return body_->stats(); }

}  // namespace taskloop
