// A postgresql:// URL may hold a password, so no message ever quotes one.
#pragma once

#include <string>
#include <string_view>

#include <absl/status/statusor.h>

namespace taskloop::server::postgres {

// Returns the URL without the white space around it. It refuses one in which libpq would take part
// of a password for the host, port or database, since libpq's errors name those.
absl::StatusOr<std::string> ParseUrl(const std::string& text);

// Such as "the database app at db:5432", for a URL that ParseUrl accepted.
std::string DescribeUrl(const std::string& url);

// `message`, cut short where it begins to quote a URL.
std::string WithoutUrl(std::string_view message);

}  // namespace taskloop::server::postgres
