#pragma once

#include <string>

#include <absl/status/statusor.h>

namespace taskloop::server {

// Returns `text` if it is HOST:PORT, [IPV6]:PORT or unix:PATH.
absl::StatusOr<std::string> ParseListenAddress(const std::string& text);

// Whether only this machine can reach an address that ParseListenAddress accepted. No name is
// looked up, so the only name that counts is "localhost".
bool IsLocalAddress(const std::string& address);

}  // namespace taskloop::server
