#pragma once

#include <absl/status/status.h>

#include "server/daemon/options.h"

namespace taskloop::server {

// `taskloopd migrate`. It prints what it did; an error says what to change.
absl::Status Migrate(const Migration& migration);

}  // namespace taskloop::server
