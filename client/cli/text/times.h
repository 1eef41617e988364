// Times as people write and read them.
#pragma once

#include <string>
#include <string_view>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

namespace taskloop::cli {

// Reads RFC 3339, or "2027-01-31 09:00[:00]" or a date alone in the zone with this IANA name. A
// time that a change of the clocks skips or repeats is an error.
absl::StatusOr<absl::Time> ParseTime(std::string_view text, std::string_view zone_name);

// Such as "Sun 2027-01-31 09:00:00 CET".
std::string FormatClock(absl::Time time, absl::TimeZone zone);

// Rounded, such as "0.4ms", "35ms", "1.2s", "4m10s", "3h5m" or "12d".
std::string FormatRough(absl::Duration duration);

// Such as "now", "in 40s" or "3h ago".
std::string FormatRelative(absl::Time time, absl::Time now);

// Such as "Sun 2027-01-31 09:00:00 CET (in 3h)".
std::string FormatMoment(absl::Time time, absl::TimeZone zone, absl::Time now);

}  // namespace taskloop::cli
