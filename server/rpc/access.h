// What each call asks of its token. The engine checks the rest: the queue and the kind of each
// execution or schedule that a call names.
#pragma once

#include <string>

#include "server/engine/grant.h"

namespace taskloop::server {

enum class Need {
  kRead,
  kRun,  // Some kind of task.
  kWork,
  kAdmin,
  kWholeServer,  // Admin of every queue.
};

absl::Status CheckRole(const Grant& grant, Need need);
absl::Status CheckQueue(const Grant& grant, const std::string& queue);

// Whether it may add the tasks in a request.
absl::Status CheckTasks(const Grant& grant, const v1::SubmitRequest& request);
absl::Status CheckTasks(const Grant& grant, const v1::SubmitBatchRequest& request);
absl::Status CheckTasks(const Grant& grant, const v1::ScheduleRequest& request);
absl::Status CheckTasks(const Grant& /*grant*/, const auto& /*request*/) {
  return absl::OkStatus();
}

}  // namespace taskloop::server
