// Works out which servers to call, and with which credentials.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "taskloop/client/client.h"

namespace taskloop::client {

struct Endpoint {
  // In PEM. Each may be empty.
  struct Tls {
    std::string authorities;
    std::string certificate;
    std::string key;
  };

  std::vector<std::string> addresses;  // At least one.
  std::string token;                   // Empty if there is none, which is enough to ask for health.
  // What to say if the server refuses it: where it came from, or why there is none.
  std::string token_origin;
  std::optional<Tls> tls;
};

// Fills in the defaults that ConnectOptions describes, and reads the files that it names.
absl::StatusOr<Endpoint> ResolveEndpoint(const ConnectOptions& options);

}  // namespace taskloop::client
