// Turns the lines of a batch file into tasks.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <absl/status/statusor.h>

#include "common/text_file.h"
#include "taskloop/v1/task.pb.h"

namespace taskloop::cli {

struct BatchOptions {
  enum class Form {
    kShell,     // Each line is a shell command, or a comment.
    kArgument,  // Each line replaces "{}" in the arguments of `base`, or else follows them.
    kScript,    // Each line is the $1 of `script`.
    kPayload,   // Each line is the payload of the handler of `base`.
    kJson,      // Each line is a Task, whose fields beat those of `base`.
  };

  Form form = Form::kShell;
  bool nul = false;  // Lines end with NUL, and may hold anything else.
  std::string script;
  // What the tasks have in common. Its idempotency key K becomes K:LINE.
  v1::Task base;
};

// The lines that are tasks; blank ones are not. The error is that of the first bad line, and starts
// with its number. The tasks are only shown to `on_task`, since each has a copy of `base`.
absl::StatusOr<std::vector<Line>> CheckBatch(
    std::string_view text, const BatchOptions& options,
    const std::function<void(v1::Task&)>& on_task = [](v1::Task&) {});

// A warning about the first of those lines that may not mean what it seems to, or empty.
std::string DoubtAbout(std::span<const Line> lines, const BatchOptions& options);

// It cannot fail for a line that CheckBatch gave.
absl::StatusOr<v1::Task> TaskOfLine(const Line& line, const BatchOptions& options);

// Makes `task` run `script` in /bin/sh, and names it after the script unless it has a name.
void SetShellCommand(std::string_view script, v1::Task& task);

}  // namespace taskloop::cli
