#include "core/exceptions.h"

#include <exception>
#include <string>

#include <spdlog/spdlog.h>

#include "core/loop_body.h"
#include "taskloop/core/event_loop.h"

namespace taskloop::internal {

absl::Status CurrentExceptionStatus() {
  try {
    throw;
  } catch (const std::exception& exception) {
    return absl::UnknownError(fmt::format("a task threw: {}", exception.what()));
  } catch (...) {
    return absl::UnknownError("a task threw something that is not a std::exception");
  }
}

void LogCurrentException() {
  const LoopBody* loop = LoopBody::Current();
  spdlog::error("{}: {}", loop == nullptr ? "outside any loop" : loop->name(),
                std::string(CurrentExceptionStatus().message()));
}

}  // namespace taskloop::internal
