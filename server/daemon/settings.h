#pragma once

#include <functional>
#include <string>
#include <vector>

#include <absl/status/status.h>

#include "server/daemon/options.h"

namespace taskloop::server {

// One field of Options, which a flag, a variable or a key in the config file can set.
struct Setting {
  std::string name;        // Such as "data-dir".
  std::string value_name;  // Such as "DIR". Empty if the flag takes no value.
  std::string help;
  // Checks the values and replaces the field. Unless it is repeatable, the last value counts.
  std::function<absl::Status(const std::vector<std::string>& values, Options& options)> assign;
  bool repeatable = false;
};

const std::vector<Setting>& Settings();

}  // namespace taskloop::server
