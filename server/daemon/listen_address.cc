#include "server/daemon/listen_address.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <algorithm>
#include <charconv>
#include <cstdint>

#include <absl/strings/ascii.h>
#include <fmt/format.h>

namespace taskloop::server {
namespace {

constexpr std::string_view kUnixScheme = "unix:";
constexpr size_t kMaxSocketPathBytes = sizeof(sockaddr_un::sun_path) - 1;

bool ReadIpv6Host(const std::string& host, in6_addr& address) {
  return host.starts_with('[') && host.ends_with(']') &&
         inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &address) == 1;
}

bool IsListenHost(const std::string& host) {
  const auto in_name = [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
  };
  in6_addr ipv6;
  return ReadIpv6Host(host, ipv6) || (!host.empty() && std::ranges::all_of(host, in_name));
}

bool IsListenPort(std::string_view text) {
  uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), port);
  return error == std::errc() && end == text.end();
}

}  // namespace

absl::StatusOr<std::string> ParseListenAddress(const std::string& text) {
  if (text.starts_with(kUnixScheme)) {
    const size_t bytes = text.size() - kUnixScheme.size();
    if (bytes > 0 && bytes <= kMaxSocketPathBytes) return text;
    return absl::InvalidArgumentError(
        fmt::format("the path in '{}' must have 1 to {} bytes", text, kMaxSocketPathBytes));
  }
  const size_t colon = text.rfind(':');
  if (colon != std::string::npos && IsListenHost(text.substr(0, colon)) &&
      IsListenPort(text.substr(colon + 1))) {
    return text;
  }
  return absl::InvalidArgumentError(fmt::format("expected HOST:PORT or unix:PATH, not '{}'", text));
}

bool IsLocalAddress(const std::string& address) {
  if (address.starts_with(kUnixScheme)) return true;
  const std::string host = address.substr(0, address.rfind(':'));
  if (in_addr ipv4; inet_pton(AF_INET, host.c_str(), &ipv4) == 1) {
    return ntohl(ipv4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  if (in6_addr ipv6; ReadIpv6Host(host, ipv6)) return IN6_IS_ADDR_LOOPBACK(&ipv6);
  return absl::AsciiStrToLower(host) == "localhost";
}

}  // namespace taskloop::server
