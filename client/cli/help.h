#pragma once

#include <string>
#include <string_view>

#include "client/cli/command.h"

namespace taskloop::cli {

// `path` is how the command is typed, such as "taskloop schedule add".
std::string HelpFor(const Command& command, std::string_view path);

}  // namespace taskloop::cli
