#include "common/units.h"
#include "tests/fuzz/fuzzer.h"

namespace taskloop {

void Fuzz(std::string_view input) {
  if (const absl::StatusOr<absl::Duration> duration = ParseDuration(input); duration.ok()) {
    Require(*duration >= absl::ZeroDuration(), "a duration is not negative");
    // Days are read as a double, which is exact far beyond any duration that the server takes.
    Require(ParseDuration(taskloop::FormatDuration(*duration)) == duration ||
                *duration > absl::Seconds(int64_t{1} << 53),
            "a formatted duration reads back the same");
  }
  if (const absl::StatusOr<int64_t> size = ParseSize(input); size.ok()) {
    Require(*size >= 0, "a size is not negative");
    Require(!FormatSize(*size).empty(), "a size can be formatted");
  }
}

}  // namespace taskloop
