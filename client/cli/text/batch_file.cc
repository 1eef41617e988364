#include "client/cli/text/batch_file.h"

#include <algorithm>
#include <utility>

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <google/protobuf/util/json_util.h>

#include "common/status_macros.h"
#include "common/utf8.h"

namespace taskloop::cli {
namespace {

constexpr size_t kMostTaskBytes = 1024 * 1024;
constexpr size_t kScriptNameBytes = 120;

absl::Status ReadShellLine(std::string_view line, v1::Task& task) {
  line = Trim(line);
  const size_t backslashes = line.size() - (line.find_last_not_of('\\') + 1);
  if (backslashes % 2 == 1) {
    return absl::InvalidArgumentError("it ends in a backslash; put each command on one line");
  }
  SetShellCommand(line, task);
  return absl::OkStatus();
}

void ReadArgumentLine(const std::string& line, v1::Command& command) {
  int replaced = 0;
  for (std::string& argument : *command.mutable_argv()) {
    replaced += absl::StrReplaceAll({{"{}", line}}, &argument);
  }
  if (replaced == 0) command.add_argv(line);
}

// Protobuf's message starts with a path that may be empty. A second line may quote the place.
std::string TidyJsonError(const std::string& message) {
  const std::vector<std::string> lines = absl::StrSplit(message, '\n');
  std::string_view problem = lines.front();
  if (problem.starts_with(": ")) problem.remove_prefix(2);
  if (problem.ends_with('.')) problem.remove_suffix(1);
  return fmt::format("not a Task in JSON: {}{}", problem,
                     lines.size() > 1 ? fmt::format(" near '{}'", ValidUtf8(lines[1])) : "");
}

absl::Status ReadJsonLine(const std::string& line, v1::Task& task) {
  if (Trim(line).starts_with('[')) {
    return absl::InvalidArgumentError(
        "expected an object on each line, not an array; jq -c '.[]' makes those");
  }
  if (!Trim(line).starts_with('{') || Trim(line) == "{") {
    return absl::InvalidArgumentError("expected one whole JSON object on each line");
  }
  v1::Task own;
  if (const auto parsed = google::protobuf::util::JsonStringToMessage(line, &own); !parsed.ok()) {
    return absl::InvalidArgumentError(TidyJsonError(std::string(parsed.message())));
  }
  if (own.command().argv().empty() && own.http().url().empty() && own.handler().name().empty()) {
    return absl::InvalidArgumentError("the task needs command.argv, http.url or handler.name");
  }
  // Merging would mix the seconds of one time with the nanoseconds of the other.
  if (own.has_timeout()) task.clear_timeout();
  if (own.has_stop_grace()) task.clear_stop_grace();
  if (own.has_retry()) task.clear_retry();
  if (own.start_case() != v1::Task::START_NOT_SET) task.clear_start();
  task.MergeFrom(own);
  return absl::OkStatus();
}

// Listings cut a name's end, so what differs between the lines comes first.
void ReadScriptLine(const std::string& line, const std::string& script, v1::Task& task) {
  if (task.name().empty()) task.set_name(ValidUtf8(line + ": " + script, kScriptNameBytes));
  SetShellCommand(script, task);
  task.mutable_command()->add_argv("sh");  // $0, which the shell's messages start with.
  task.mutable_command()->add_argv(line);
}

absl::StatusOr<std::vector<Line>> SplitAtNuls(std::string_view text) {
  if (text.find('\0') == std::string_view::npos && text.find('\n') != std::string_view::npos) {
    return absl::InvalidArgumentError("its lines end with newlines, not NUL; leave out -0");
  }
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) return SplitLines(text);
  std::vector<Line> lines;
  // An editor or `echo` may have added a newline after the last NUL.
  for (int number = 1; !text.empty() && text != "\n" && text != "\r\n"; ++number) {
    lines.push_back({number, text.substr(0, text.find('\0'))});
    text.remove_prefix(std::min(lines.back().text.size() + 1, text.size()));
  }
  return lines;
}

bool HoldsNoTask(std::string_view line, const BatchOptions& options) {
  using enum BatchOptions::Form;
  if (options.form == kShell && Trim(line).starts_with('#')) return true;
  const bool is_data = options.form != kShell && options.form != kJson;
  return (options.nul && is_data ? line : Trim(line)).empty();
}

}  // namespace

absl::StatusOr<v1::Task> TaskOfLine(const Line& line, const BatchOptions& options) {
  const std::string text(line.text);
  const bool may_be_binary = options.nul && options.form == BatchOptions::Form::kPayload;
  if (!may_be_binary && ValidUtf8(text) != text) {
    return absl::InvalidArgumentError("it is not UTF-8; save the file as UTF-8");
  }

  v1::Task task = options.base;
  if (!task.idempotency_key().empty()) {
    task.set_idempotency_key(fmt::format("{}:{}", task.idempotency_key(), line.number));
  }
  switch (options.form) {
    case BatchOptions::Form::kShell:
      RETURN_IF_ERROR(ReadShellLine(text, task));
      break;
    case BatchOptions::Form::kArgument:
      ReadArgumentLine(text, *task.mutable_command());
      break;
    case BatchOptions::Form::kScript:
      ReadScriptLine(text, options.script, task);
      break;
    case BatchOptions::Form::kPayload:
      task.mutable_handler()->set_payload(text);
      break;
    case BatchOptions::Form::kJson:
      RETURN_IF_ERROR(ReadJsonLine(text, task));
      break;
  }
  if (const size_t size = task.ByteSizeLong(); size > kMostTaskBytes) {
    return absl::InvalidArgumentError(
        fmt::format("the task is {} bytes; the limit is {}", size, kMostTaskBytes));
  }
  return task;
}

absl::StatusOr<std::vector<Line>> CheckBatch(std::string_view text, const BatchOptions& options,
                                             const std::function<void(v1::Task&)>& on_task) {
  if (!options.nul && text.ends_with('\0') && text.find('\n') == std::string_view::npos) {
    return absl::InvalidArgumentError("its lines end with NUL; add -0");
  }
  ASSIGN_OR_RETURN(std::vector<Line> lines, options.nul ? SplitAtNuls(text) : SplitLines(text));
  std::erase_if(lines, [&](const Line& line) { return HoldsNoTask(line.text, options); });
  for (const Line& line : lines) {
    absl::StatusOr<v1::Task> task = TaskOfLine(line, options);
    if (!task.ok()) {
      return absl::InvalidArgumentError(
          fmt::format("line {}: {}", line.number, std::string(task.status().message())));
    }
    on_task(*task);
  }
  return lines;
}

std::string DoubtAbout(std::span<const Line> lines, const BatchOptions& options) {
  if (options.nul || options.form == BatchOptions::Form::kJson) return "";
  for (const auto& [number, text] : lines) {
    if (options.form != BatchOptions::Form::kShell) {
      if (Trim(text) == text) continue;
      return fmt::format("line {} starts or ends with white space, which is kept", number);
    }
    if (const std::string_view odd = FindLookalike(text); !odd.empty()) {
      return fmt::format("line {} holds {}, which a shell takes as a letter", number, odd);
    }
  }
  return "";
}

void SetShellCommand(std::string_view script, v1::Task& task) {
  v1::Command& command = *task.mutable_command();
  command.add_argv("/bin/sh");
  command.add_argv("-c");
  command.add_argv(std::string(script));
  if (task.name().empty()) task.set_name(ValidUtf8(script, kScriptNameBytes));
}

}  // namespace taskloop::cli
