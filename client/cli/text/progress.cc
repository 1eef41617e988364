#include "client/cli/text/progress.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "client/cli/text/display.h"
#include "client/cli/text/times.h"

namespace taskloop::cli {

std::string ProgressLine(const BatchProgress& progress, int width) {
  const auto& [total, ended, failed, elapsed] = progress;
  const int cells = std::min(width / 3, 40);
  std::string line;
  for (int cell = 1; cell <= cells; ++cell) line += cell * total <= ended * cells ? "█" : "░";

  line += fmt::format("  {}/{} done", FormatCount(ended), FormatCount(total));
  if (failed > 0) line += fmt::format(", {} failed", FormatCount(failed));
  if (ended > 0) {
    const absl::Duration left = absl::Ceil(elapsed * (total - ended) / ended, absl::Seconds(1));
    line += ", " + FormatRate(ended, elapsed);
    if (ended < total) line += fmt::format(", {} left", FormatRough(left));
  }
  return CutToWidth(line, width);
}

std::string FormatRate(int64_t count, absl::Duration elapsed) {
  const double rate =
      static_cast<double>(count) / absl::ToDoubleSeconds(std::max(elapsed, absl::Microseconds(1)));
  return rate < 10 ? fmt::format("{:.2g}/s", rate) : FormatCount(std::llround(rate)) + "/s";
}

}  // namespace taskloop::cli
