#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

#include "cron/pattern.h"

namespace taskloop::cron {

// A cron expression that matches some date. A small value; it reads no clock.
//
// When the clocks change, one with fixed times (neither its minute nor its hour starts with "*")
// fires once for all of its times in a gap, at the first instant after it, and for a repeated time
// only the first time round. Any other follows the wall clock: not in a gap, and twice in a repeat.
class Expression {
 public:
  // Five fields, six with leading seconds, or a macro such as @daily. The error is
  // INVALID_ARGUMENT and names the field and value.
  static absl::StatusOr<Expression> Parse(std::string_view text);

  // The first firing strictly after `after`. There is none past the year 9999, or if every match
  // falls in one of the zone's gaps.
  std::optional<absl::Time> Next(absl::Time after, absl::TimeZone zone) const;

  // The number of firings in (after, until]. The cost grows with the months between, not with the
  // firings. Exact until the year 2400, where Abseil's list of clock changes ends.
  int64_t Count(absl::Time after, absl::Time until, absl::TimeZone zone) const;

 private:
  explicit Expression(const Pattern& pattern) : pattern_(pattern) {}

  Pattern pattern_;
};

}  // namespace taskloop::cron
