#pragma once

#include <algorithm>
#include <chrono>

#include <absl/time/time.h>

#include "taskloop/core/event_loop.h"
#include "taskloop/core/manual_loop.h"

namespace taskloop::internal {

inline constexpr TimePoint kAtOnce = TimePoint::min();
inline constexpr TimePoint kNever = TimePoint::max();

// A negative delay counts as none, and a huge one saturates at kNever.
inline TimePoint After(TimePoint time, absl::Duration delay) {
  const std::chrono::nanoseconds wanted(std::max<int64_t>(absl::ToInt64Nanoseconds(delay), 0));
  return time + std::min(wanted, kNever - time);
}

// The monotonic clock, unless it is given a manual one.
class LoopClock {
 public:
  explicit LoopClock(const ManualClock* manual) : manual_(manual) {}

  TimePoint Now() const {
    return manual_ == nullptr ? std::chrono::steady_clock::now() : manual_->Now();
  }

 private:
  const ManualClock* manual_;
};

}  // namespace taskloop::internal
