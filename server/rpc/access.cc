#include "server/rpc/access.h"

#include <fmt/format.h>

#include "common/status_macros.h"
#include "server/engine/draft.h"

namespace taskloop::server {

absl::Status CheckRole(const Grant& grant, Need need) {
  const auto require = [&](bool has, const char* role) {
    if (has) return absl::OkStatus();
    return absl::PermissionDeniedError(fmt::format("token {} lacks the role {}", grant.name, role));
  };
  switch (need) {
    case Need::kRead:
      return require(grant.reads, "read");
    case Need::kRun:
      return require(grant.commands || grant.http || grant.handlers, "command, http or handler");
    case Need::kWork:
      return require(grant.works, "work");
    case Need::kAdmin:
      return require(grant.admin, "admin");
    default:
      return require(grant.admin && !grant.queues, "admin for every queue");
  }
}

absl::Status CheckQueue(const Grant& grant, const std::string& queue) {
  if (grant.Sees(QueueOrDefault(queue))) return absl::OkStatus();
  return absl::PermissionDeniedError(
      fmt::format("token {} may not use queue {}", grant.name, QueueOrDefault(queue)));
}

absl::Status CheckTasks(const Grant& grant, const v1::SubmitRequest& request) {
  RETURN_IF_ERROR(grant.MayRun(LaneOf(request.task())));
  return CheckQueue(grant, request.queue());
}

absl::Status CheckTasks(const Grant& grant, const v1::SubmitBatchRequest& request) {
  for (const v1::Task& task : request.tasks()) RETURN_IF_ERROR(grant.MayRun(LaneOf(task)));
  return CheckQueue(grant, request.queue());
}

absl::Status CheckTasks(const Grant& grant, const v1::ScheduleRequest& request) {
  RETURN_IF_ERROR(grant.MayRun(LaneOf(request.spec().task())));
  return CheckQueue(grant, request.spec().queue());
}

}  // namespace taskloop::server
