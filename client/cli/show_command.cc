#include <algorithm>
#include <span>
#include <utility>

#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/time/clock.h>
#include <fmt/format.h>

#include "client/cli/console.h"
#include "client/cli/invocation.h"
#include "client/cli/text/describe.h"
#include "client/cli/text/times.h"
#include "common/proto_time.h"
#include "common/status_macros.h"
#include "common/units.h"

namespace taskloop::cli {
namespace {

constexpr int64_t kTailBytes = 4096;
constexpr size_t kTailLines = 10;
constexpr int64_t kLongestResultShown = 200;

Details ExecutionDetails(const v1::Execution& execution, absl::Time now) {
  const auto moment = [now](const google::protobuf::Timestamp& time) {
    return FormatMoment(FromProto(time), absl::LocalTimeZone(), now);
  };
  Table::Cell state = StateCell(execution.state());
  if (HasEnded(execution)) {
    state.text = Escape(DescribeEnd(execution));
  } else if (const std::string news = DescribeNews(execution, now); !news.empty()) {
    state.text += ", " + Escape(news);
  }

  Details details;
  details.Add("Execution", std::to_string(execution.id()));
  details.Add("State", state);
  const auto& argv = execution.task().command().argv();
  if (argv.empty() || *argv.rbegin() != execution.name())
    details.Add("Name", execution.task().name());
  details.Add("Queue", execution.queue());
  details.Add("Schedule", execution.schedule());
  AddTaskDetails(execution.task(), details);
  details.Add("Created", moment(execution.create_time()));
  if (execution.has_end_time()) details.Add("Ended", moment(execution.end_time()));
  const int64_t result_size = std::ssize(execution.result());
  details.Add("Result",
              result_size <= kLongestResultShown ? execution.result() : FormatSize(result_size));
  return details;
}

Table AttemptTable(const v1::Execution& execution, absl::Time now) {
  Table table({{"ATTEMPT", Table::kRight},
               {"STARTED", Table::kRight},
               {"TOOK", Table::kRight},
               {"CPU", Table::kRight},
               {"MEMORY", Table::kRight},
               {"WORKER", Table::kElastic},
               {"OUTCOME", Table::kElastic}});
  for (const v1::Attempt& attempt : execution.attempts()) {
    table.Add({std::to_string(attempt.number()),
               FormatRelative(FromProto(attempt.start_time()), now),
               FormatRough(RunTime(attempt, now)),
               attempt.has_cpu_time() ? FormatRough(FromProto(attempt.cpu_time())) : "",
               attempt.peak_memory_bytes() > 0 ? FormatSize(attempt.peak_memory_bytes()) : "",
               attempt.worker(), DescribeAttempt(attempt)});
  }
  return table;
}

absl::StatusOr<std::string> EndOfOutput(const client::Client& client,
                                        const v1::Execution& execution) {
  v1::WatchRequest request;
  request.set_execution_id(execution.id());
  request.set_output_offset(-kTailBytes);
  request.set_snapshot(true);
  std::string tail;
  int attempt = 0;
  RETURN_IF_ERROR(client.Watch(request, [&](const v1::Event& event) {
    if (!event.has_output()) return absl::OkStatus();
    const bool next_attempt =
        std::exchange(attempt, event.output().attempt()) != event.output().attempt();
    if (next_attempt && !tail.empty() && !tail.ends_with('\n')) tail += '\n';
    tail += event.output().data();
    return absl::OkStatus();
  }));
  absl::StrReplaceAll({{"\r\n", "\n"}, {"\t", "    "}}, &tail);
  if (tail.ends_with('\n')) tail.pop_back();

  const std::vector<std::string> lines = absl::StrSplit(tail, '\n');
  const bool whole = execution.output_size() <= kTailBytes && lines.size() <= kTailLines;
  const std::string size = FormatSize(execution.output_size());
  const Screen screen = OutputScreen();
  const std::string title =
      whole
          ? "Output"
          : fmt::format("End of the output (taskloop logs {} prints all {})", execution.id(), size);
  std::string text = (screen.colour ? Styled(title, Style::kBold) : title) + '\n';
  for (const std::string& line : std::span(lines).last(std::min(lines.size(), kTailLines))) {
    text += fmt::format(
        "  {}\n", screen.width > 0 ? CutToWidth(Escape(line), screen.width - 2) : Escape(line));
  }
  return text;
}

absl::StatusOr<int> ShowExecution(Invocation& call) {
  ASSIGN_OR_RETURN(const std::vector<int64_t> ids, call.Ids(call.operands));
  ASSIGN_OR_RETURN(const client::Client client, call.Connect());
  ASSIGN_OR_RETURN(const v1::Execution execution, client.GetExecution(ids.front()));
  if (call.json()) {
    PrintJson(execution);
    return 0;
  }
  const absl::Time now = absl::Now();
  Print(ExecutionDetails(execution, now).Render(OutputScreen()));
  if (!execution.attempts().empty())
    Print('\n' + AttemptTable(execution, now).Render(OutputScreen()));
  if (execution.output_size() > 0) {
    ASSIGN_OR_RETURN(const std::string tail, EndOfOutput(client, execution));
    Print('\n' + tail);
  }
  return 0;
}

}  // namespace

Command ShowCommand() {
  return {.name = "show",
          .summary = "Show an execution: its attempts and last output, or why it waits",
          .operands = {"ID", 1, 1},
          .examples = {"taskloop show 42", "taskloop show 42 --json | jq -r .result | base64 -d"},
          .run = ShowExecution};
}

}  // namespace taskloop::cli
