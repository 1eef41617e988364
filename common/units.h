// Durations and sizes as people write them in flags and read them in tables.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>
#include <absl/time/time.h>

namespace taskloop {

// Reads "500ms", "1.5s", "1h30m", "7d" or "0". The result is finite and not negative.
absl::StatusOr<absl::Duration> ParseDuration(std::string_view text);

// Exact, such as "1d2h0.5s": round first what a person is to read. Call it as
// taskloop::FormatDuration, since argument-dependent lookup also finds the one in Abseil.
std::string FormatDuration(absl::Duration duration);

// Reads bytes from "4096", "256MiB", "1.5G" or "10 MB", in any letter case. KB, MB, GB and TB are
// powers of 1000; the other units are powers of 1024.
absl::StatusOr<int64_t> ParseSize(std::string_view text);

// Rounded to one decimal, such as "17B", "1.5KiB" or "256MiB".
std::string FormatSize(int64_t bytes);

}  // namespace taskloop
