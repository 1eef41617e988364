#include "cron/expression.h"

#include <algorithm>

#include <fmt/format.h>

#include "common/status_macros.h"
#include "common/utf8.h"

namespace taskloop::cron {
namespace {

using TimeInfo = absl::TimeZone::TimeInfo;

// The calendar repeats after this, so a date that has not come by then never will.
constexpr int kCycleYears = 400;

// The years of a Protobuf Timestamp.
constexpr absl::CivilYear kEndYear(10'000);
constexpr absl::Time kEarliest = absl::FromUnixSeconds(-62'135'596'800);
constexpr absl::Time kLatest = absl::FromUnixSeconds(253'402'300'799);

absl::Time WholeSecond(absl::Time time) {
  return absl::FromUnixSeconds(absl::ToUnixSeconds(std::clamp(time, kEarliest, kLatest)));
}

// A fixed time fires when the wall clock first reaches or passes it.
std::optional<absl::Time> NextFixed(const Pattern& pattern, absl::Time after, absl::TimeZone zone,
                                    absl::CivilYear end) {
  absl::CivilSecond from = zone.At(after).cs + 1;
  if (const TimeInfo now = zone.At(from - 1); now.pre < after) {
    from = zone.At(now.trans - absl::Seconds(1)).cs + 1;  // All of this repeat has had its turn.
  }
  const std::optional<absl::CivilSecond> match = pattern.First(from, end);
  if (!match) return std::nullopt;
  const TimeInfo info = zone.At(*match);
  return info.kind == TimeInfo::SKIPPED ? info.trans : info.pre;
}

// The first instant, from `from` on, at which the wall clock shows a match.
std::optional<absl::Time> NextOnWallClock(const Pattern& pattern, absl::Time from,
                                          absl::TimeZone zone, absl::CivilYear end) {
  while (true) {
    const absl::CivilSecond wall = zone.At(from).cs;
    const std::optional<absl::CivilSecond> match = pattern.First(wall, end);
    const TimeInfo now = zone.At(wall);
    const bool about_to_go_back = from < now.trans;
    if (about_to_go_back && (!match || zone.At(*match).pre >= now.trans)) {
      from = now.trans;
      continue;
    }
    if (!match) return std::nullopt;
    const TimeInfo info = zone.At(*match);
    if (info.kind != TimeInfo::SKIPPED) return info.pre >= from ? info.pre : info.post;
    from = info.trans;
  }
}

}  // namespace

absl::StatusOr<Expression> Expression::Parse(std::string_view text) {
  ASSIGN_OR_RETURN(const Pattern pattern, Pattern::Parse(text));
  const absl::CivilYear any_year(2000);
  if (!pattern.First(any_year, any_year + kCycleYears)) {
    return absl::InvalidArgumentError(
        fmt::format("'{}' never fires: its month has no such day of month", ValidUtf8(text, 60)));
  }
  return Expression(pattern);
}

std::optional<absl::Time> Expression::Next(absl::Time after, absl::TimeZone zone) const {
  after = WholeSecond(after);
  const absl::CivilYear end = std::min(absl::ToCivilYear(after, zone) + kCycleYears, kEndYear);
  const std::optional<absl::Time> next =
      pattern_.fixed_times ? NextFixed(pattern_, after, zone, end)
                           : NextOnWallClock(pattern_, after + absl::Seconds(1), zone, end);
  return next <= kLatest ? next : std::nullopt;
}

// From a firing up to the next clock change, every match of the pattern is one firing.
int64_t Expression::Count(absl::Time after, absl::Time until, absl::TimeZone zone) const {
  until = WholeSecond(until);
  int64_t count = 0;
  for (auto first = Next(after, zone); first && *first <= until; first = Next(after, zone)) {
    const absl::CivilSecond wall = zone.At(*first).cs;
    int64_t seconds = absl::ToInt64Seconds(until - *first);
    if (absl::TimeZone::CivilTransition change; zone.NextTransition(*first, &change)) {
      seconds = std::min<int64_t>(seconds, change.from - wall - 1);
    }
    count += 1 + pattern_.Count(wall + 1, wall + 1 + seconds);
    after = *first + absl::Seconds(seconds);
  }
  return count;
}

}  // namespace taskloop::cron
