#include "cron/pattern.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace taskloop::cron {
namespace {

bool Has(uint64_t set, int value) { return (set >> value & 1) != 0; }

// The first member that is not below `value`; at least 64 if there is none.
int FirstFrom(uint64_t set, int value) { return value + std::countr_zero(set >> value); }

int CountBelow(uint64_t set, int value) {
  return std::popcount(set & ((uint64_t{1} << value) - 1));
}

// The set of the month's days that match.
uint64_t MatchingDays(const Pattern& pattern, absl::CivilMonth month) {
  if (!Has(pattern.months, month.month())) return 0;
  const int length = (absl::CivilDay(month + 1) - 1).day();
  const int first_weekday = static_cast<int>(absl::GetWeekday(month)) + 1;  // Abseil's Monday is 0.

  uint64_t days = 0;
  for (int day = 1; day <= length; ++day) {
    const auto in_week = [&](int week) {
      return Has(pattern.weekdays, Pattern::WeekdayBit(first_weekday + day - 1, week));
    };
    const bool by_weekday = in_week(Pattern::kEveryWeek) || in_week((day + 6) / 7) ||
                            (day + 7 > length && in_week(Pattern::kLastWeek));
    const bool by_date =
        Has(pattern.days, day) || (day == length && Has(pattern.days, Pattern::kLastDay));
    if (pattern.either_day ? by_date || by_weekday : by_date && by_weekday) {
      days |= uint64_t{1} << day;
    }
  }
  return days;
}

// The first match from `time` to the end of its month, whose matching days are `days`.
std::optional<absl::CivilSecond> FirstInMonth(const Pattern& pattern, uint64_t days,
                                              absl::CivilSecond time) {
  const absl::CivilMonth month(time);
  while (absl::CivilMonth(time) == month) {
    const int day = FirstFrom(days, time.day());
    const int hour = FirstFrom(pattern.hours, time.hour());
    const int minute = FirstFrom(pattern.minutes, time.minute());
    const int second = FirstFrom(pattern.seconds, time.second());
    if (day > 31) break;
    // The largest field that does not match moves on, at most to where it carries over.
    if (day != time.day()) {
      time = absl::CivilDay(time) + (day - time.day());
    } else if (hour != time.hour()) {
      time = absl::CivilHour(time) + (std::min(hour, 24) - time.hour());
    } else if (minute != time.minute()) {
      time = absl::CivilMinute(time) + (std::min(minute, 60) - time.minute());
    } else if (second != time.second()) {
      time += std::min(second, 60) - time.second();
    } else {
      return time;
    }
  }
  return std::nullopt;
}

// The matches that come before `time` in its month.
int64_t CountEarlierInMonth(const Pattern& pattern, absl::CivilSecond time) {
  int64_t count = 0;
  bool matches_so_far = true;
  for (const auto& [set, value] :
       {std::pair(MatchingDays(pattern, absl::CivilMonth(time)), time.day()),
        std::pair(pattern.hours, time.hour()), std::pair(pattern.minutes, time.minute()),
        std::pair(pattern.seconds, time.second())}) {
    // Each set is one digit of a number, in the base of its size.
    count = count * std::popcount(set) + (matches_so_far ? CountBelow(set, value) : 0);
    matches_so_far = matches_so_far && Has(set, value);
  }
  return count;
}

}  // namespace

std::optional<absl::CivilSecond> Pattern::First(absl::CivilSecond from, absl::CivilYear end) const {
  for (; from < end; from = absl::CivilMonth(from) + 1) {
    const uint64_t matching_days = MatchingDays(*this, absl::CivilMonth(from));
    if (const auto match = FirstInMonth(*this, matching_days, from)) return match;
  }
  return std::nullopt;
}

int64_t Pattern::Count(absl::CivilSecond from, absl::CivilSecond end) const {
  const int64_t each_day = std::popcount(hours) * std::popcount(minutes) * std::popcount(seconds);
  int64_t count = CountEarlierInMonth(*this, end) - CountEarlierInMonth(*this, from);
  for (absl::CivilMonth month(from); month < absl::CivilMonth(end); ++month) {
    count += each_day * std::popcount(MatchingDays(*this, month));
  }
  return count;
}

}  // namespace taskloop::cron
