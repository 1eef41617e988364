#include "server/store/postgres/url.h"

#include <libpq-fe.h>

#include <map>

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include "common/text_file.h"

namespace taskloop::server::postgres {
namespace {

// Empty if libpq refuses the URL.
std::map<std::string, std::string> UrlFields(const std::string& url) {
  std::map<std::string, std::string> fields;
  PQconninfoOption* options = PQconninfoParse(url.c_str(), nullptr);
  for (const PQconninfoOption* option = options; option && option->keyword; ++option) {
    fields[option->keyword] = option->val ? option->val : "";
  }
  PQconninfoFree(options);
  return fields;
}

}  // namespace

absl::StatusOr<std::string> ParseUrl(const std::string& text) {
  std::string url(Trim(text));
  const std::string expected = "expected a URL with the scheme postgresql, a host and a database";
  if (!url.starts_with("postgresql://") && !url.starts_with("postgres://")) {
    return absl::InvalidArgumentError(expected);
  }
  const size_t at = url.rfind('@');
  if (at != std::string::npos && url.find_first_of("@/?", url.find("//") + 2) < at) {
    return absl::InvalidArgumentError(
        "in a user name or password, write @ as %40, / as %2F and ? as %3F");
  }
  std::map<std::string, std::string> fields = UrlFields(url);
  if (fields.empty()) {
    return absl::InvalidArgumentError(expected +
                                      "; check the names of its parameters, and write % as %25");
  }
  if (fields["port"].find_first_not_of("0123456789,") != std::string::npos) {
    return absl::InvalidArgumentError("the URL's port is not a number");
  }
  return url;
}

std::string DescribeUrl(const std::string& url) {
  std::map<std::string, std::string> fields = UrlFields(url);
  const auto part = [&](const char* before, const char* name) {
    return fields[name].empty() ? "" : before + fields[name];
  };
  return absl::StrCat("the database", part(" ", "dbname"), part(" at ", "host"), part(":", "port"));
}

std::string WithoutUrl(std::string_view message) {
  const std::string lower = absl::AsciiStrToLower(std::string(message));
  const size_t end = lower.find("://", lower.find("postgres"));
  if (end == std::string::npos) return std::string(message);
  return std::string(message.substr(0, end)) + "://...";
}

}  // namespace taskloop::server::postgres
