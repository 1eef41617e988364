#include "client/cli/text/times.h"

#include <algorithm>
#include <optional>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "common/status_macros.h"
#include "common/text_file.h"
#include "common/units.h"
#include "cron/time_zone.h"

namespace taskloop::cli {
namespace {

constexpr absl::Duration kOneDay = absl::Hours(24);

// Abseil also reads "infinite-future" and years of any length.
bool StartsWithYear(std::string_view text) {
  return text.find_first_not_of("0123456789") == 4 && !text.starts_with("0000");
}

std::optional<absl::Time> ReadTime(const std::string& text,
                                   std::initializer_list<const char*> formats) {
  absl::Time time;
  for (const char* format : formats) {
    if (absl::ParseTime(format, text, &time, nullptr)) return time;
  }
  return std::nullopt;
}

absl::StatusOr<absl::Time> PlaceInZone(absl::Time as_utc, std::string_view text,
                                       std::string_view zone_name) {
  ASSIGN_OR_RETURN(const absl::TimeZone zone, cron::LoadZone(zone_name));
  const absl::TimeZone::CivilInfo civil = absl::UTCTimeZone().At(as_utc);
  const absl::TimeZone::TimeInfo found = zone.At(civil.cs);
  if (found.kind == absl::TimeZone::TimeInfo::UNIQUE) return found.pre + civil.subsecond;
  return absl::InvalidArgumentError(fmt::format(
      "'{}' {} in {}, as the clocks change; give it with an offset, such as {}", text,
      found.kind == absl::TimeZone::TimeInfo::SKIPPED ? "does not exist" : "comes twice", zone_name,
      absl::FormatTime(found.pre, zone)));
}

absl::Duration RoundTo(absl::Duration duration, absl::Duration unit) {
  return absl::Trunc(duration + unit / 2, unit);
}

}  // namespace

absl::StatusOr<absl::Time> ParseTime(std::string_view text, std::string_view zone_name) {
  std::string plain = absl::AsciiStrToUpper(std::string(Trim(text)));
  std::ranges::replace(plain, 'T', ' ');
  if (StartsWithYear(plain)) {
    if (const auto time = ReadTime(plain, {"%Y-%m-%d %H:%M:%E*S %Ez", "%Y-%m-%d %H:%M %Ez"})) {
      return *time;
    }
    if (const auto time = ReadTime(plain, {"%Y-%m-%d %H:%M:%E*S", "%Y-%m-%d %H:%M", "%Y-%m-%d"})) {
      return PlaceInZone(*time, text, zone_name);
    }
  }
  return absl::InvalidArgumentError(
      fmt::format("'{}' is not a time such as '2027-01-31 09:00' or 2027-01-31T08:00:00Z", text));
}

std::string FormatClock(absl::Time time, absl::TimeZone zone) {
  return absl::FormatTime("%a %Y-%m-%d %H:%M:%S %Z", time, zone);
}

std::string FormatRough(absl::Duration duration) {
  duration = std::max(duration, absl::ZeroDuration());
  if (duration < absl::Milliseconds(10)) {
    return fmt::format("{:.2g}ms",
                       absl::ToDoubleMilliseconds(RoundTo(duration, absl::Microseconds(10))));
  }
  const absl::Duration unit = duration < absl::Seconds(1)    ? absl::Milliseconds(1)
                              : duration < absl::Seconds(10) ? absl::Milliseconds(100)
                              : duration < absl::Hours(1)    ? absl::Seconds(1)
                              : duration < kOneDay           ? absl::Minutes(1)
                              : duration < 10 * kOneDay      ? absl::Hours(1)
                                                             : kOneDay;
  return taskloop::FormatDuration(RoundTo(duration, unit));
}

std::string FormatRelative(absl::Time time, absl::Time now) {
  const absl::Duration distance = absl::AbsDuration(time - now);
  // What is about to happen is told to the second.
  const absl::Duration unit = distance < absl::Minutes(time > now ? 10 : 1) ? absl::Seconds(1)
                              : distance < absl::Hours(6)                   ? absl::Minutes(1)
                              : distance < 3 * kOneDay                      ? absl::Hours(1)
                                                                            : kOneDay;
  const absl::Duration rounded = RoundTo(distance, unit);
  if (rounded == absl::ZeroDuration()) return "now";
  const std::string span = taskloop::FormatDuration(rounded);
  return time > now ? "in " + span : span + " ago";
}

std::string FormatMoment(absl::Time time, absl::TimeZone zone, absl::Time now) {
  return fmt::format("{} ({})", FormatClock(time, zone), FormatRelative(time, now));
}

}  // namespace taskloop::cli
