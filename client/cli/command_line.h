#pragma once

#include <string>
#include <vector>

#include <absl/status/statusor.h>

#include "client/cli/command.h"
#include "client/cli/invocation.h"

namespace taskloop::cli {

// Fills in `call`, and returns the command that `words` name. That has subcommands only if the
// words stop short of one, or ask for help.
absl::StatusOr<const Command*> ParseCommandLine(const Command& root, std::vector<std::string> words,
                                                Invocation& call);

}  // namespace taskloop::cli
