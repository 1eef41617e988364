#pragma once

#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

namespace taskloop::server {

struct ConfigEntry {
  std::string key;
  int line = 0;
  // As they would be written in flags: one, or an array's. Unset for a table, float or date.
  std::optional<std::vector<std::string>> values;
};

// The top-level keys of a TOML file. An error names the file, and the line if there is one.
absl::StatusOr<std::vector<ConfigEntry>> ReadConfigFile(const std::string& path);

}  // namespace taskloop::server
