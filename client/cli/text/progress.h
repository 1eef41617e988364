#pragma once

#include <cstdint>
#include <string>

#include <absl/time/time.h>

namespace taskloop::cli {

struct BatchProgress {
  int64_t total = 0;
  int64_t ended = 0;
  int64_t failed = 0;  // Of those that ended.
  absl::Duration elapsed;
};

// Such as "██████░░░░  120/200 done, 3 failed, 40/s, 2s left", in at most `width` columns.
std::string ProgressLine(const BatchProgress& progress, int width);

// Such as "0.5/s" or "1,200/s".
std::string FormatRate(int64_t count, absl::Duration elapsed);

}  // namespace taskloop::cli
