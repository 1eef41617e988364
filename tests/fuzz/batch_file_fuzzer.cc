#include "client/cli/text/batch_file.h"
#include "tests/fuzz/fuzzer.h"

namespace taskloop {

void Fuzz(std::string_view input) {
  using enum cli::BatchOptions::Form;
  for (const auto form : {kShell, kArgument, kJson}) {
    cli::BatchOptions options = {.form = form};
    options.base.set_idempotency_key("batch");
    if (form == kArgument) options.base.mutable_command()->add_argv("echo{}");

    const absl::StatusOr<std::vector<cli::BatchTask>> tasks = cli::ParseBatch(input, options);
    if (!tasks.ok()) {
      Require(tasks.status().message().find('\n') == absl::string_view::npos,
              "an error is one line");
      continue;
    }
    int previous_line = 0;
    for (const auto& [line, task] : *tasks) {
      Require(line > previous_line, "each task has a line of its own");
      Require(task.action_case() != v1::Task::ACTION_NOT_SET, "a task has an action");
      Require(v1::Task().ParseFromString(task.SerializeAsString()), "a server can read the task");
      previous_line = line;
    }
  }
}

}  // namespace taskloop
