// run, submit, logs and wait.

#include <atomic>
#include <csignal>

#include <absl/time/clock.h>
#include <fmt/format.h>

#include "client/cli/background.h"
#include "client/cli/console.h"
#include "client/cli/execution_printer.h"
#include "client/cli/task_flags.h"
#include "client/cli/text/describe.h"
#include "common/status_macros.h"

namespace taskloop::cli {
namespace {

constexpr Operands kProgram{.usage = "-- PROGRAM [ARGUMENT...]", .program = true};

// The first Ctrl-C cancels the execution, as soon as its id is known and the server can be reached.
// The second leaves.
class CancelOnInterrupt {
 public:
  explicit CancelOnInterrupt(client::Client client) : client_(std::move(client)) {}

  void set_id(int64_t id) { id_ = id; }

 private:
  void OnInterrupt(int count) {
    if (count > 1) Exit(kInterrupted);
    canceller_.emplace(absl::Milliseconds(20), [this] { return !TryToCancel(); });
    Say("cancelling; press Ctrl-C again to leave without waiting");
  }

  bool TryToCancel() const {
    if (id_ == 0) return false;
    v1::CancelRequest request;
    request.add_ids(id_);
    request.set_reason("Ctrl-C");
    const absl::Status status = client_.Cancel(request).status();
    if (absl::IsUnavailable(status)) return false;
    if (!status.ok()) Say(fmt::format("cannot cancel: {}", std::string(status.message())));
    return true;
  }

  const client::Client client_;
  std::atomic<int64_t> id_ = 0;
  std::optional<Ticker> canceller_;
  SignalWatcher watcher_{{SIGINT}, [this](int count) { OnInterrupt(count); }};
};

absl::StatusOr<v1::SubmitRequest> SubmitRequestFrom(const Invocation& call) {
  v1::SubmitRequest request;
  request.set_queue(call.Text("--queue"));
  ASSIGN_OR_RETURN(*request.mutable_task(), TaskFrom(call));
  RETURN_IF_ERROR(ApplyStartFlags(call, *request.mutable_task()));
  return request;
}

// As in a shell, an exit code speaks for itself.
bool NeedsExplaining(const v1::Execution& ended) {
  if (ended.state() == v1::Execution::STATE_SUCCEEDED) return false;
  return ended.state() != v1::Execution::STATE_FAILED || ended.attempts_size() != 1 ||
         ended.attempts(0).outcome() != v1::Attempt::OUTCOME_FAILED ||
         !ended.attempts(0).has_exit_code();
}

absl::StatusOr<int> RunTask(Invocation& call) {
  ASSIGN_OR_RETURN(const v1::SubmitRequest request, SubmitRequestFrom(call));
  ASSIGN_OR_RETURN(const client::Client client, call.Connect());
  CancelOnInterrupt interrupt(client);
  ExecutionPrinter printer({.json = call.json()});
  ASSIGN_OR_RETURN(const v1::Execution ended, client.Run(request, [&](const v1::Event& event) {
    if (event.has_execution()) interrupt.set_id(event.execution().id());
    printer.Show(event);
    return absl::OkStatus();
  }));
  if (!call.json()) Print(ended.result());
  if (!call.json() && NeedsExplaining(ended)) {
    Say(fmt::format("execution {} {}", ended.id(), DescribeEnd(ended)));
  }
  return printer.lost_output() ? kOwnFailure : ExitCodeFor(ended);
}

absl::StatusOr<int> SubmitTask(Invocation& call) {
  ASSIGN_OR_RETURN(const v1::SubmitRequest request, SubmitRequestFrom(call));
  ASSIGN_OR_RETURN(const client::Client client, call.Connect());
  v1::Event first;
  ASSIGN_OR_RETURN(*first.mutable_execution(), client.Submit(request));
  call.json() ? PrintJson(first) : Print(fmt::format("{}\n", first.execution().id()));
  return 0;
}

absl::StatusOr<int> PrintLogs(Invocation& call) {
  ASSIGN_OR_RETURN(const std::vector<int64_t> ids, call.Ids(call.operands));
  ASSIGN_OR_RETURN(const client::Client client, call.Connect());
  v1::WatchRequest request;
  request.set_execution_id(ids.front());
  request.set_output_offset(call.Integer("--output-offset").value_or(0));
  request.set_snapshot(!call.Has("--follow"));
  ExecutionPrinter printer({.json = call.json(), .first_offset = request.output_offset()});
  RETURN_IF_ERROR(client.Watch(request, [&](const v1::Event& event) {
    printer.Show(event);
    return absl::OkStatus();
  }));
  return 0;
}

absl::StatusOr<int> WaitForExecutions(Invocation& call) {
  ASSIGN_OR_RETURN(const std::vector<int64_t> ids, call.Ids(call.operands));
  ASSIGN_OR_RETURN(const client::Client client, call.Connect());
  int code = 0;
  RETURN_IF_ERROR(client.Wait(ids, [&](const v1::Execution& ended) {
    if (ended.state() != v1::Execution::STATE_SUCCEEDED) code = 1;
    call.json() ? PrintJson(ended)
                : Print(fmt::format("{} {}\n", ended.id(), Escape(DescribeEnd(ended))));
    return absl::OkStatus();
  }));
  return code;
}

}  // namespace

Command RunCommand() {
  return {
      .name = "run",
      .summary = "Run a task, show its output live, and exit with its code",
      .operands = kProgram,
      .flags = {ActionFlags(), TaskFlags(), StartFlags()},
      .notes =
          "Ctrl-C cancels the task. Beside the command's own codes, it exits with 128+N for "
          "signal N, 124 for a timeout, 126 or 127 if the command could not start, 130 if it "
          "was cancelled, 1 for any other failure of the task, and 125 if taskloop failed.",
      .examples = {"taskloop run -- make -j8 test", "taskloop run -c 'pg_dump app | gzip' > app.gz",
                   "taskloop run --key acme --retries 3 --timeout 10m -- ./deploy.sh acme",
                   "taskloop run --handler resize --input photo.jpg > small.jpg"},
      .run = RunTask};
}

Command SubmitCommand() {
  return {.name = "submit",
          .summary = "Submit a task and print its id, without waiting",
          .operands = kProgram,
          .flags = {ActionFlags(), TaskFlags(), StartFlags()},
          .examples = {"build=$(taskloop submit -- ./build.sh)",
                       "taskloop submit --after \"$build\" -- ./publish.sh",
                       "taskloop submit --http https://example.com/hook --input body.json"},
          .run = SubmitTask};
}

Command LogsCommand() {
  return {.name = "logs",
          .summary = "Print an execution's output",
          .operands = {"ID", 1, 1},
          .flags = {{"Options",
                     {{"--follow", kSwitch, "Go on until it ends", "-f"},
                      {"--output-offset", kInteger,
                       "Start at this byte; negative counts from the end"}}}},
          .examples = {"taskloop logs 42", "taskloop logs -f --output-offset -1000 42"},
          .run = PrintLogs};
}

Command WaitCommand() {
  return {.name = "wait",
          .summary = "Wait for executions to end; exit 1 unless all succeeded",
          .operands = {"ID...", 1, kAnyNumber},
          .examples = {"taskloop wait 42 43"},
          .run = WaitForExecutions};
}

}  // namespace taskloop::cli
