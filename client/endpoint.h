// Works out which server to call, and with which token.
#pragma once

#include <string>
#include <string_view>

#include <absl/status/statusor.h>

#include "taskloop/client/client.h"

namespace taskloop::client {

struct Endpoint {
  std::string address;
  std::string token;  // Empty if there is none, which is enough to ask for health.
  // What to say if the server refuses it: where it came from, or why there is none.
  std::string token_origin;
};

// Fills in the defaults that ConnectOptions describes, from the environment and the data directory.
absl::StatusOr<Endpoint> ResolveEndpoint(const ConnectOptions& options);

// Whether `address` can only be on this machine.
bool IsLocalAddress(std::string_view address);

}  // namespace taskloop::client
