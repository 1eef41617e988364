#include "server/daemon/config_file.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include "common/status_macros.h"
#include "common/text_file.h"

namespace taskloop::server {
namespace {

std::optional<std::string> AsFlagValue(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* integer = node.as_integer()) return std::to_string(integer->get());
  if (const auto* boolean = node.as_boolean()) return boolean->get() ? "true" : "false";
  return std::nullopt;
}

std::optional<std::vector<std::string>> AsFlagValues(const toml::node& node) {
  if (const std::optional<std::string> value = AsFlagValue(node)) return std::vector{*value};
  if (!node.is_array()) return std::nullopt;
  std::vector<std::string> values;
  for (const toml::node& element : *node.as_array()) {
    const std::optional<std::string> value = AsFlagValue(element);
    if (!value) return std::nullopt;
    values.push_back(*value);
  }
  return values;
}

absl::StatusOr<toml::table> ParseToml(std::string_view text, const std::string& path) {
  const absl::StatusOr<std::vector<Line>> lines = SplitLines(text);
  if (!lines.ok()) {
    return absl::InvalidArgumentError(path + ": " + std::string(lines.status().message()));
  }
  std::string clean;
  for (const Line& line : *lines) clean += fmt::format("{}\n", line.text);
  try {
    return toml::parse(clean);
  } catch (const toml::parse_error& error) {
    return absl::InvalidArgumentError(
        fmt::format("{}:{}: expected TOML, such as key = \"text\": {}", path,
                    error.source().begin.line, error.description()));
  }
}

}  // namespace

absl::StatusOr<std::vector<ConfigEntry>> ReadConfigFile(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  ASSIGN_OR_RETURN(const toml::table table, ParseToml(text, path));
  std::vector<ConfigEntry> entries;
  for (const auto& [key, node] : table) {
    entries.push_back({.key = std::string(key.str()),
                       .line = static_cast<int>(key.source().begin.line),
                       .values = AsFlagValues(node)});
  }
  return entries;
}

}  // namespace taskloop::server
