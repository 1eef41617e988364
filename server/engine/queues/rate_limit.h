#pragma once

#include <algorithm>

#include <absl/time/time.h>

namespace taskloop::server {

// Spaces starts evenly. Times are on a steady clock.
class RateLimit {
 public:
  // Zero is no limit.
  void SetRate(double per_second) {
    interval_ = per_second == 0 ? absl::ZeroDuration()
                                : std::min(absl::Seconds(1 / per_second), kLongestInterval);
  }

  absl::Duration interval() const { return interval_; }
  bool is_set() const { return interval_ > absl::ZeroDuration(); }

  // Positive while a start would be too soon.
  absl::Duration Wait(absl::Time now) const { return last_start_ + interval_ - now; }

  // Starts wait for timers and commits, which are too coarse for a high rate. So it may make up
  // for a little lateness, or it could never be reached. The first start is never late, so a new
  // limit is as strict as one whose wait is over.
  void NoteStart(absl::Time now) {
    const bool makes_up = interval_ < kLongestMadeUpFor && last_start_ != absl::InfinitePast();
    last_start_ = makes_up ? std::max(last_start_ + interval_, now - kMadeUp) : now;
  }

 private:
  static constexpr absl::Duration kLongestInterval = absl::Hours(24 * 365 * 100);
  static constexpr absl::Duration kMadeUp = absl::Milliseconds(20);
  static constexpr absl::Duration kLongestMadeUpFor = absl::Milliseconds(10);

  absl::Duration interval_;
  absl::Time last_start_ = absl::InfinitePast();
};

}  // namespace taskloop::server
