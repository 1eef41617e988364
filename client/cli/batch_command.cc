#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <csignal>
#include <span>
#include <utility>

#include <absl/container/flat_hash_map.h>
#include <absl/time/clock.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "client/cli/background.h"
#include "client/cli/console.h"
#include "client/cli/output_tail.h"
#include "client/cli/progress_bar.h"
#include "client/cli/task_flags.h"
#include "client/cli/text/batch_file.h"
#include "client/cli/text/describe.h"
#include "client/cli/text/times.h"
#include "common/status_macros.h"
#include "common/text_file.h"

namespace taskloop::cli {
namespace {

constexpr int kMostTasksInOneCall = 10'000;
constexpr size_t kFullCallBytes = 14 * 1024 * 1024;  // One more task still fits in a request.
constexpr int64_t kMostBatchFileBytes = 1 << 30;
constexpr size_t kMostFailuresListed = 50;

// The tasks of one call.
struct Part {
  v1::SubmitBatchRequest request;
  size_t bytes = 0;

  bool is_full() const {
    return request.tasks_size() == kMostTasksInOneCall || bytes >= kFullCallBytes;
  }
  void Add(v1::Task& task) {
    bytes += task.ByteSizeLong();
    request.add_tasks()->Swap(&task);
  }
};

struct Batch {
  std::string file;
  BatchOptions options;
  std::string text;
  std::vector<Line> lines;   // One for each task. They point into `text`.
  Part first_part;           // Kept from the check, so that most files are parsed once.
  std::vector<int64_t> ids;  // Of the tasks that have been accepted so far.
  int64_t duplicates = 0;
};

bool UsesItsArgument(std::string_view script) {
  return std::ranges::any_of(
      std::array{"$1", "${1", "$@", "${@", "$*", "${*"},
      [&](const char* use) { return script.find(use) != std::string::npos; });
}

absl::StatusOr<BatchOptions> BatchOptionsFrom(Invocation& call) {
  using enum BatchOptions::Form;
  RETURN_IF_ERROR(call.AtMostOneOf({"--jsonl", "-c", "--handler"}));
  RETURN_IF_ERROR(call.AtMostOneOf({"--handler", "--input"}));
  BatchOptions options{.nul = call.Has("-0"), .script = call.Text("-c")};
  for (const auto& [flag, form] :
       {std::pair("--jsonl", kJson), std::pair("-c", kScript), std::pair("--handler", kPayload)}) {
    if (!call.Has(flag)) continue;
    if (!call.program.empty()) {
      return call.UsageError(fmt::format("give {} or a program, not both", flag));
    }
    options.form = form;
  }
  if (!call.program.empty()) options.form = kArgument;
  if (options.form == kScript && !UsesItsArgument(options.script)) {
    Say("each line is the script's \"$1\", which it does not use; put the script in single quotes");
  }
  ASSIGN_OR_RETURN(options.base, TaskOptionsFrom(call));
  RETURN_IF_ERROR(ApplyStartFlags(call, options.base));
  return options;
}

absl::Status ReadBatch(Invocation& call, Batch& batch) {
  const std::string& path = call.operands.front();
  if (path == "-" && call.Text("--input") == "-") {
    return call.UsageError("the file and --input cannot both be standard input");
  }
  batch.file = path == "-" ? "standard input" : path;
  ASSIGN_OR_RETURN(batch.options, BatchOptionsFrom(call));
  ASSIGN_OR_RETURN(batch.text, ReadFile(path, kMostBatchFileBytes));
  absl::StatusOr<std::vector<Line>> lines =
      CheckBatch(batch.text, batch.options, [&](v1::Task& task) {
        if (!batch.first_part.is_full()) batch.first_part.Add(task);
      });
  if (!lines.ok()) {
    return absl::InvalidArgumentError(fmt::format("{}: {}; nothing was submitted", batch.file,
                                                  std::string(lines.status().message())));
  }
  batch.lines = *std::move(lines);
  if (const std::string doubt = DoubtAbout(batch.lines, batch.options); !doubt.empty()) {
    Say(fmt::format("{}: {}", batch.file, doubt));
  }
  return absl::OkStatus();
}

// The server's "tasks[3].timeout ..." becomes "jobs.txt: line 12: timeout ...".
std::string WithLineNumber(std::string_view message, const Batch& batch) {
  constexpr std::string_view kPrefix = "tasks[";
  const size_t close = message.find(']');
  size_t index = 0;
  if (!message.starts_with(kPrefix) || close == std::string_view::npos) return std::string(message);
  std::from_chars(message.data() + kPrefix.size(), message.data() + close, index);
  index += batch.ids.size();
  if (index >= batch.lines.size()) return std::string(message);
  message.remove_prefix(close + 1);
  const std::string_view subject = message.starts_with(' ') ? "the task " : "";
  message.remove_prefix(std::min(message.find_first_not_of(".: "), message.size()));
  return fmt::format("{}: line {}: {}{}", batch.file, batch.lines[index].number, subject, message);
}

absl::Status SayHowFar(const absl::Status& failure, const Batch& batch, const Invocation& call,
                       int in_flight) {
  const size_t accepted = batch.ids.size();
  std::string message = WithLineNumber(call.Advise(failure), batch);
  if (accepted > 0) {
    message += fmt::format("; the {} up to line {} were submitted",
                           Plural(std::ssize(batch.ids), "task"), batch.lines[accepted - 1].number);
  }
  if (absl::IsUnavailable(failure) && !message.starts_with("cannot reach")) {
    message += fmt::format("; those up to line {} may have been submitted",
                           batch.lines[accepted + in_flight - 1].number);
  } else if (accepted == 0) {
    message += "; nothing was submitted";
  }
  return absl::AbortedError(message);
}

absl::Status SubmitInCalls(const client::Client& client, const Invocation& call, Batch& batch) {
  // Below a progress bar, a screenful of ids would be noise.
  const bool print_ids = !call.Has("--wait") || OutputScreen().width == 0;
  while (batch.ids.size() < batch.lines.size()) {
    Part part = std::exchange(batch.first_part, {});
    v1::SubmitBatchRequest& request = part.request;
    request.set_queue(call.Text("--queue"));
    for (const Line& line :
         std::span(batch.lines).subspan(batch.ids.size() + request.tasks_size())) {
      if (part.is_full()) break;
      ASSIGN_OR_RETURN(v1::Task task, TaskOfLine(line, batch.options));
      part.Add(task);
    }
    const absl::StatusOr<v1::SubmitBatchResponse> response = client.SubmitBatch(request);
    if (!response.ok()) return SayHowFar(response.status(), batch, call, request.tasks_size());
    batch.ids.insert(batch.ids.end(), response->ids().begin(), response->ids().end());
    batch.duplicates += response->duplicates();
    if (call.json()) {
      PrintJson(*response);
    } else if (print_ids) {
      Print(fmt::format("{}\n", fmt::join(response->ids(), "\n")));
    }
  }
  return absl::OkStatus();
}

void ListFailures(const client::Client& client, const Batch& batch,
                  const absl::flat_hash_map<int64_t, v1::Execution>& failures) {
  Table table({{"LINE", Table::kRight},
               {"ID", Table::kRight},
               {"NAME", Table::kElastic},
               {"OUTCOME", Table::kElastic}});
  size_t listed = 0;
  std::string advice;
  for (size_t i = 0; i < batch.ids.size() && listed < kMostFailuresListed; ++i) {
    const auto found = failures.find(batch.ids[i]);
    if (found == failures.end()) continue;
    v1::Execution ended = found->second;
    AddLastWords(client, {&ended, 1});
    table.Add({std::to_string(batch.lines[i].number),
               std::to_string(ended.id()),
               ended.name(),
               {DescribeEnd(ended), StateCell(ended.state()).style}});
    if (advice.empty()) advice = AdviseOnMissingProgram(ended, batch.options.base.command());
    ++listed;
  }
  PrintAside(table.Render(ScreenOf(STDERR_FILENO)));
  if (failures.size() > listed) {
    PrintAside(fmt::format("and {} more (see taskloop list --state failed,cancelled)\n",
                           FormatCount(static_cast<int64_t>(failures.size() - listed))));
  }
  if (!advice.empty()) Say("a program was not found; " + advice);
}

// Returns those that did not succeed.
absl::StatusOr<absl::flat_hash_map<int64_t, v1::Execution>> AwaitFailures(
    const client::Client& client, const Batch& batch, bool json, int64_t& ended) {
  const int64_t total = std::ssize(batch.ids);
  ProgressBar bar(total);
  const SignalWatcher interrupt({SIGINT}, [&](int) {
    SetStatusLine("");
    Say(fmt::format("stopped watching; {} of {} have not ended, and carry on",
                    FormatCount(total - bar.done()), FormatCount(total)));
    Exit(kInterrupted);
  });
  absl::flat_hash_map<int64_t, v1::Execution> failures;
  RETURN_IF_ERROR(client.Wait(batch.ids, [&](const v1::Execution& execution) {
    const bool failed = execution.state() != v1::Execution::STATE_SUCCEEDED;
    bar.Add(1, failed);
    if (failed) failures[execution.id()] = execution;
    if (json) PrintJson(execution);
    return absl::OkStatus();
  }));
  ended = bar.done();
  return failures;
}

absl::StatusOr<int> WaitForBatch(const client::Client& client, const Batch& batch, bool json) {
  const absl::Time start = absl::Now();
  int64_t ended = 0;
  ASSIGN_OR_RETURN(const auto failures, AwaitFailures(client, batch, json, ended));
  const int64_t failed = std::ssize(failures);
  const std::string took = FormatRough(absl::Now() - start);
  if (failures.empty()) {
    Say(fmt::format("{} succeeded in {}", Plural(ended, "task"), took));
    return 0;
  }
  Say(fmt::format("{} of {} succeeded in {}; {} did not:", FormatCount(ended - failed),
                  Plural(ended, "task"), took, FormatCount(failed)));
  ListFailures(client, batch, failures);
  return 1;
}

absl::StatusOr<int> SubmitBatchFile(Invocation& call) {
  Batch batch;
  RETURN_IF_ERROR(ReadBatch(call, batch));
  if (batch.lines.empty()) {
    Say(fmt::format("{} holds no tasks", batch.file));
    return 0;
  }
  ASSIGN_OR_RETURN(const client::Client client, call.Connect());
  RETURN_IF_ERROR(SubmitInCalls(client, call, batch));
  if (OutputIsLost()) Say("submitted all of the " + Plural(std::ssize(batch.ids), "task"));
  if (batch.duplicates > 0) {
    Say(fmt::format("{} of {} had already been submitted", FormatCount(batch.duplicates),
                    Plural(std::ssize(batch.ids), "task")));
  }
  return call.Has("--wait") ? WaitForBatch(client, batch, call.json()) : 0;
}

}  // namespace

Command BatchCommand() {
  return {.name = "batch",
          .summary = "Submit a task for each line of a file, and print their ids",
          .operands = {"FILE [-- PROGRAM [ARGUMENT...]]", 1, 1, true},
          .flags = {{"Options",
                     {{"--wait", kSwitch, "Wait for them all; exit 1 unless all succeeded"},
                      {"-0", kSwitch, "Lines end with NUL, as from find -print0"}}},
                    {"What a line is, in place of -- PROGRAM",
                     {{"-c", Text("SCRIPT"), "The $1 of this script for /bin/sh"},
                      {"--handler", Text("NAME"), "The payload for this handler"},
                      {"--jsonl", kSwitch, "A Task in JSON"}}},
                    TaskFlags(),
                    StartFlags()},
          .notes =
              "Each line is a shell command, unless a program is given: then the line replaces "
              "{} in its arguments, or else follows them. FILE may be - for standard input. "
              "With --idempotency-key, a batch is safe to send again.",
          .examples = {"taskloop batch jobs.txt --wait",
                       "find . -name '*.log' -print0 | taskloop batch -0 - --here -- gzip {}",
                       "ls *.wav | taskloop batch - --here -c 'lame \"$1\" \"${1%.*}.mp3\"'",
                       "taskloop batch urls.txt --handler fetch --label crawl=7",
                       "taskloop batch --jsonl tasks.jsonl"},
          .run = SubmitBatchFile,
          .outlasts_reader = true};
}

}  // namespace taskloop::cli
