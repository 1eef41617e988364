#include "client/endpoint.h"

#include <arpa/inet.h>

#include <cstdlib>
#include <filesystem>

#include <absl/strings/numbers.h>
#include <fmt/format.h>

#include "common/data_dir.h"
#include "common/status_macros.h"

namespace taskloop::client {
namespace {

constexpr std::string_view kDefaultAddress = "127.0.0.1:7717";
constexpr std::string_view kUnixPrefix = "unix:";

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool IsAddress(const std::string& address) {
  if (address.starts_with(kUnixPrefix)) return address.size() > kUnixPrefix.size();
  const size_t colon = address.rfind(':');
  int port = 0;
  return colon != std::string::npos && colon > 0 &&
         address.find_first_of("/, ") == std::string::npos &&
         absl::SimpleAtoi(address.substr(colon + 1), &port) && port > 0 && port <= UINT16_MAX;
}

absl::StatusOr<std::filesystem::path> LocalTokenFile() {
  std::filesystem::path directory = Variable("TASKLOOP_DATA_DIR");
  if (directory.empty()) {
    ASSIGN_OR_RETURN(directory, DefaultDataDir());
  }
  return directory / kTokenFileName;
}

absl::Status UseLocalToken(Endpoint& endpoint) {
  ASSIGN_OR_RETURN(const std::filesystem::path file, LocalTokenFile());
  ASSIGN_OR_RETURN(endpoint.token, ReadTokenFile(file));
  endpoint.token_origin = fmt::format("the token in {}", file.string());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Endpoint> ResolveEndpoint(const ConnectOptions& options) {
  Endpoint endpoint{.address = options.address};
  if (endpoint.address.empty()) endpoint.address = Variable("TASKLOOP_SERVER");
  if (endpoint.address.empty()) endpoint.address = kDefaultAddress;
  if (!IsAddress(endpoint.address)) {
    return absl::InvalidArgumentError(
        fmt::format("'{}' is not a server's address; write HOST:PORT, such as {}, or unix:PATH",
                    endpoint.address, kDefaultAddress));
  }

  if (!options.token.empty()) {
    endpoint.token_origin = "the token that was given";
    ASSIGN_OR_RETURN(endpoint.token, ParseToken(options.token, "ConnectOptions"));
  } else if (const std::string token = Variable("TASKLOOP_TOKEN"); !token.empty()) {
    endpoint.token_origin = "the token in TASKLOOP_TOKEN";
    ASSIGN_OR_RETURN(endpoint.token, ParseToken(token, "TASKLOOP_TOKEN"));
  } else if (!IsLocalAddress(endpoint.address)) {
    endpoint.token_origin = "a call without a token";
  } else if (const absl::Status read = UseLocalToken(endpoint); !read.ok()) {
    // Not an error yet: most often no server has been started, which is the thing to say.
    endpoint.token_origin = fmt::format("a call without a token ({})", std::string(read.message()));
  }
  return endpoint;
}

bool IsLocalAddress(std::string_view address) {
  if (address.starts_with(kUnixPrefix)) return true;
  const std::string host(address.substr(0, address.rfind(':')));
  in_addr ip{};
  if (inet_pton(AF_INET, host.c_str(), &ip) == 1) {
    return ntohl(ip.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  return host == "localhost" || host == "[::1]";
}

}  // namespace taskloop::client
