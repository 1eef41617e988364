#include "common/data_dir.h"

#include <algorithm>
#include <cstdlib>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include "common/status_macros.h"
#include "common/text_file.h"

namespace taskloop {

absl::StatusOr<std::filesystem::path> DefaultDataDir() {
  // The XDG specification says to ignore a relative path.
  if (const char* state = std::getenv("XDG_STATE_HOME"); state != nullptr && *state == '/') {
    return std::filesystem::path(state) / "taskloop";
  }
  if (const char* home = std::getenv("HOME"); home != nullptr && *home != '\0') {
    return std::filesystem::path(home) / ".local/state/taskloop";
  }
  return absl::FailedPreconditionError("HOME is not set; set it or TASKLOOP_DATA_DIR");
}

absl::StatusOr<std::string> ParseToken(std::string_view text, std::string_view source) {
  const auto invalid = [source](std::string_view problem) {
    return absl::InvalidArgumentError(fmt::format("{}: {}", source, problem));
  };
  const absl::StatusOr<std::vector<Line>> lines = SplitLines(text);
  if (!lines.ok()) return invalid(std::string(lines.status().message()));

  std::string token;
  for (const Line& line : *lines) {
    if (Trim(line.text).empty()) continue;
    if (!token.empty()) return invalid("the token must be one line");
    token = Trim(line.text);
  }
  if (token.empty()) return invalid("the token is empty");
  if (!std::ranges::all_of(token, absl::ascii_isprint)) {
    return invalid("the token may hold only printable ASCII characters");
  }
  return token;
}

absl::StatusOr<std::string> ReadTokenFile(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  return ParseToken(text, path.native());
}

}  // namespace taskloop
