#pragma once

#include <absl/status/status.h>

namespace taskloop {

// Call it first in main(), before any thread starts. Does nothing unless this is PID 1, as it is in
// a container. Then it returns in a child, while PID 1 stays behind to reap orphans and pass
// signals on. PID 1 exits with the child's exit code, or with 128 plus the signal that killed it.
absl::Status LeaveInitBehind();

}  // namespace taskloop
