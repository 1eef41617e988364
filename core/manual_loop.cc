#include "taskloop/core/manual_loop.h"

#include <algorithm>
#include <utility>

#include "core/clock.h"
#include "core/loop_body.h"

namespace taskloop {
namespace {

EventLoop::Options WithoutThread(EventLoop::Options options) {
  options.thread_factory = [](const auto& /*name*/, const auto& /*body*/) { return std::thread(); };
  return options;
}

}  // namespace

void ManualClock::Advance(absl::Duration duration) { now_ = internal::After(Now(), duration); }

void ManualClock::AdvanceTo(TimePoint time) { now_ = std::max(Now(), time); }

ManualLoop::ManualLoop(ManualClock& clock, EventLoop::Options options)
    : loop_(WithoutThread(std::move(options)), &clock) {}

ManualLoop::~ManualLoop() { loop_.body_->Abandon(absl::AbortedError("the loop was destroyed")); }

void ManualLoop::RunRound() { loop_.body_->RunManualRound(); }

void ManualLoop::RunUntilIdle() {
  while (HasWork()) RunRound();
}

bool ManualLoop::HasWork() const { return loop_.body_->HasWork(); }

std::optional<TimePoint> ManualLoop::NextDeadline() const { return loop_.body_->NextDeadline(); }

}  // namespace taskloop
