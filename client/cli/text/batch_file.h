// Turns the lines of a batch file into tasks.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

#include "taskloop/v1/task.pb.h"

namespace taskloop::cli {

struct BatchOptions {
  enum class Form {
    kShell,     // Each line is a shell command, or a comment.
    kArgument,  // Each line replaces "{}" in the arguments of `base`, or else follows them.
    kJson,      // Each line is a Task, whose fields beat those of `base`.
  };

  Form form = Form::kShell;
  // What the tasks have in common. Its idempotency key K becomes K:LINE.
  v1::Task base;
};

struct BatchTask {
  int line;
  v1::Task task;
};

// Blank lines are skipped. The error is that of the first bad line, and starts with its number.
absl::StatusOr<std::vector<BatchTask>> ParseBatch(std::string_view text,
                                                  const BatchOptions& options);

// Makes `task` run `script` in /bin/sh, and names it after the script unless it has a name.
void SetShellCommand(std::string_view script, v1::Task& task);

}  // namespace taskloop::cli
