// Where the server keeps its data, and so where a local client finds the token.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include <absl/status/statusor.h>

namespace taskloop {

// The name of the token's file in the data directory.
inline constexpr std::string_view kTokenFileName = "token";

// $XDG_STATE_HOME/taskloop, else ~/.local/state/taskloop. An error if neither is known.
absl::StatusOr<std::filesystem::path> DefaultDataDir();

// The token in `text`, without the white space or byte order mark that an editor may add. It is an
// error if it is empty or cannot go in a header; the error names `source` and never the token.
absl::StatusOr<std::string> ParseToken(std::string_view text, std::string_view source);

// ParseToken of a file's contents.
absl::StatusOr<std::string> ReadTokenFile(const std::filesystem::path& path);

}  // namespace taskloop
