#include "common/units.h"

#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

namespace taskloop {
namespace {

constexpr absl::Duration kDay = absl::Hours(24);

// Removes a number such as "12" or "1.5" from the front of `text`. It has no sign or exponent.
std::optional<double> ConsumeDecimal(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  double value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
  if (error != std::errc() || end != digits.end()) return std::nullopt;
  text.remove_prefix(digits.size());
  return value;
}

// Abseil knows no days, and accepts signs and "inf".
std::optional<absl::Duration> ReadDuration(std::string_view text) {
  std::string_view rest = text;
  const std::optional<double> number = ConsumeDecimal(rest);
  if (!number) return std::nullopt;
  absl::Duration days;
  if (rest.starts_with('d')) {
    days = *number * kDay;
    text = rest.substr(1);
    if (text.empty()) return days;
    if (!absl::ascii_isdigit(text.front())) return std::nullopt;
  }
  absl::Duration time;
  if (!absl::ParseDuration(std::string(text), &time)) return std::nullopt;
  return days + time;
}

std::optional<double> BytesInUnit(std::string_view unit) {
  if (unit.empty() || unit == "b") return 1;
  const size_t index = std::string_view("kmgt").find(unit.front());
  if (index == std::string_view::npos) return std::nullopt;
  unit.remove_prefix(1);
  if (unit.empty() || unit == "ib") return std::pow(1024, index + 1);
  if (unit == "b") return std::pow(1000, index + 1);
  return std::nullopt;
}

}  // namespace

absl::StatusOr<absl::Duration> ParseDuration(std::string_view text) {
  const std::optional<absl::Duration> duration = ReadDuration(text);
  if (!duration || *duration == absl::InfiniteDuration()) {
    return absl::InvalidArgumentError(
        fmt::format("'{}' is not a duration such as 500ms, 90s, 1h30m or 7d", text));
  }
  return *duration;
}

std::string FormatDuration(absl::Duration duration) {
  if (duration == absl::ZeroDuration()) return "0s";
  if (duration < kDay || duration == absl::InfiniteDuration()) {
    return absl::FormatDuration(duration);
  }
  absl::Duration rest;
  const int64_t days = absl::IDivDuration(duration, kDay, &rest);
  return fmt::format("{}d{}", days, rest == absl::ZeroDuration() ? "" : absl::FormatDuration(rest));
}

absl::StatusOr<int64_t> ParseSize(std::string_view text) {
  std::string_view rest = text;
  const std::optional<double> number = ConsumeDecimal(rest);
  if (rest.starts_with(' ')) rest.remove_prefix(1);
  const std::optional<double> unit = BytesInUnit(absl::AsciiStrToLower(std::string(rest)));
  if (!number || !unit) {
    return absl::InvalidArgumentError(
        fmt::format("'{}' is not a size such as 4096, 64KiB or 256MiB", text));
  }
  const double bytes = *number * *unit;
  if (bytes >= 0x1p63) return absl::InvalidArgumentError(fmt::format("'{}' is too large", text));
  return std::llround(bytes);
}

std::string FormatSize(int64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB"};
  auto value = static_cast<double>(bytes);
  size_t unit = 0;
  for (; std::round(value * 10) >= 10240 && unit + 1 < kUnits.size(); ++unit) value /= 1024;
  return fmt::format("{}{}", std::round(value * 10) / 10, kUnits[unit]);
}

}  // namespace taskloop
