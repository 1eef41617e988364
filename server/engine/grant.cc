#include "server/engine/grant.h"

#include <fmt/format.h>

#include "server/engine/draft.h"

namespace taskloop::server {

absl::Status Grant::MayRun(std::string_view lane) const {
  const auto [allowed, role] = lane == kCommandLane ? std::pair(commands, "command")
                               : lane == kHttpLane  ? std::pair(http, "http")
                                                    : std::pair(handlers, "handler");
  if (allowed) return absl::OkStatus();
  return absl::PermissionDeniedError(fmt::format("token {} lacks the role {}", name, role));
}

void Grant::Redact(v1::Task& task) const {
  if (admin || !(task.has_command() || task.has_http())) return;
  auto& secrets = task.has_command() ? *task.mutable_command()->mutable_env()
                                     : *task.mutable_http()->mutable_headers();
  for (auto& secret : secrets) secret.second.clear();
}

}  // namespace taskloop::server
