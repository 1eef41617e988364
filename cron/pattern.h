#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <absl/status/statusor.h>
#include <absl/time/civil_time.h>

namespace taskloop::cron {

// The readings of a wall clock that a cron expression matches. It knows nothing of time zones.
// In each set, bit N says that the value N matches.
struct Pattern {
  // The bit of `days` for "L".
  static constexpr int kLastDay = 0;

  // The bit of `weekdays` for a weekday (0 is Sunday) and its place in the month, from 1 to 5.
  static constexpr int kEveryWeek = 0;
  static constexpr int kLastWeek = 6;
  static constexpr int WeekdayBit(int weekday, int week) { return 8 * week + weekday % 7; }

  // Checks only the syntax: the pattern may match no date.
  static absl::StatusOr<Pattern> Parse(std::string_view text);

  // The first match in [from, end).
  std::optional<absl::CivilSecond> First(absl::CivilSecond from, absl::CivilYear end) const;

  // The number of matches in [from, end).
  int64_t Count(absl::CivilSecond from, absl::CivilSecond end) const;

  uint64_t seconds = 0;
  uint64_t minutes = 0;
  uint64_t hours = 0;
  uint64_t days = 0;
  uint64_t months = 0;
  uint64_t weekdays = 0;
  bool either_day = false;   // A date need match only one of `days` and `weekdays`.
  bool fixed_times = false;  // Neither the minute nor the hour starts with "*".
};

}  // namespace taskloop::cron
