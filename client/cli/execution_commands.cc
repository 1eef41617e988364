// list, cancel and rerun, which choose executions in the same way.

#include <limits>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "client/cli/console.h"
#include "client/cli/invocation.h"
#include "client/cli/listings.h"
#include "common/status_macros.h"

namespace taskloop::cli {
namespace {

constexpr int64_t kDefaultListLimit = 20;

FlagGroup FilterFlags() {
  return {"Filters",
          {{"--state", Texts("STATE"), "queued, running, succeeded, failed or cancelled"},
           {"--queue", Text("NAME"), "Only in this queue"},
           {"--key", Text("KEY"), "Only with this key"},
           {"--schedule", Text("NAME"), "Only from this schedule"}}};
}

absl::StatusOr<v1::ExecutionFilter> FilterFrom(const Invocation& call) {
  v1::ExecutionFilter filter;
  if (call.Has("--queue")) filter.set_queue(call.Text("--queue"));
  if (call.Has("--key")) filter.set_key(call.Text("--key"));
  if (call.Has("--schedule")) filter.set_schedule(call.Text("--schedule"));
  for (const std::string& name : call.CommaList("--state")) {
    ASSIGN_OR_RETURN(const int state,
                     call.Choice("--state", name, *v1::Execution::State_descriptor(), "STATE_"));
    filter.add_states(static_cast<v1::Execution::State>(state));
  }
  return filter;
}

template <typename Request>
absl::StatusOr<Request> ChooseExecutions(const Invocation& call) {
  ASSIGN_OR_RETURN(const std::vector<int64_t> ids, call.Ids(call.operands));
  ASSIGN_OR_RETURN(const v1::ExecutionFilter filter, FilterFrom(call));
  if (ids.empty() == (filter.ByteSizeLong() == 0)) {
    return call.UsageError("give either ids, or filters such as --queue NAME");
  }
  Request request;
  request.mutable_ids()->Assign(ids.begin(), ids.end());
  if (ids.empty()) *request.mutable_filter() = filter;
  return request;
}

absl::StatusOr<int> ListExecutions(Invocation& call) {
  ASSIGN_OR_RETURN(const v1::ExecutionFilter filter, FilterFrom(call));
  int64_t limit = call.Integer("--limit").value_or(kDefaultListLimit);
  if (limit == 0) limit = std::numeric_limits<int32_t>::max();
  ASSIGN_OR_RETURN(const client::Client client, call.Connect());
  ASSIGN_OR_RETURN(std::vector<v1::Execution> executions,
                   NewestExecutions(client, filter, limit + 1));
  const bool has_more = std::ssize(executions) > limit;
  if (has_more) executions.resize(limit);

  if (call.json()) {
    for (const v1::Execution& execution : executions) PrintJson(execution);
  } else if (executions.empty()) {
    Say(filter.ByteSizeLong() == 0 ? "no executions yet" : "no executions match");
  } else {
    Print(ExecutionTable(executions).Render(OutputScreen()));
  }
  if (has_more && !call.Has("--limit")) {
    Say(fmt::format("these are the newest {}; --limit 0 lists them all", limit));
  }
  return 0;
}

absl::StatusOr<int> CancelExecutions(Invocation& call) {
  ASSIGN_OR_RETURN(auto request, ChooseExecutions<v1::CancelRequest>(call));
  request.set_reason(call.Text("--reason"));
  ASSIGN_OR_RETURN(const client::Client client, call.Connect());
  ASSIGN_OR_RETURN(const v1::CancelResponse response, client.Cancel(request));
  if (call.json()) {
    PrintJson(response);
  } else if (response.count() > 0) {
    Say("cancelled " + Plural(response.count(), "execution"));
  } else {
    Say(request.has_filter() ? "nothing to cancel: no unfinished execution matches"
                             : "nothing to cancel: already ended");
  }
  return 0;
}

absl::StatusOr<int> RerunExecutions(Invocation& call) {
  ASSIGN_OR_RETURN(const auto request, ChooseExecutions<v1::RerunRequest>(call));
  ASSIGN_OR_RETURN(const client::Client client, call.Connect());
  ASSIGN_OR_RETURN(const v1::RerunResponse response, client.Rerun(request));
  if (call.json()) {
    PrintJson(response);
  } else if (!response.ids().empty()) {
    Print(fmt::format("{}\n", fmt::join(response.ids(), "\n")));
  } else {
    Say(request.has_filter() ? "nothing to rerun: no execution that has ended matches"
                             : "nothing to rerun: not ended yet");
  }
  return 0;
}

}  // namespace

Command ListCommand() {
  return {
      .name = "list",
      .summary = "List executions, newest first",
      .flags = {FilterFlags(),
                {"Options", {{"--limit", kCount, "At most this many; 0 for all (default 20)"}}}},
      .examples = {"taskloop list --state failed", "taskloop list --queue import --limit 0 --json"},
      .run = ListExecutions};
}

Command CancelCommand() {
  return {.name = "cancel",
          .summary = "Cancel executions that are queued or running",
          .operands = {"[ID...]", 0, kAnyNumber},
          .flags = {FilterFlags(),
                    {"Options", {{"--reason", Text("TEXT"), "Why, for whoever looks later"}}}},
          .examples = {"taskloop cancel 42 --reason 'wrong branch'",
                       "taskloop cancel --queue import --state queued"},
          .run = CancelExecutions};
}

Command RerunCommand() {
  return {.name = "rerun",
          .summary = "Submit the tasks of ended executions again, and print the new ids",
          .operands = {"[ID...]", 0, kAnyNumber},
          .flags = {FilterFlags()},
          .examples = {"taskloop rerun 42", "taskloop rerun --queue import --state failed"},
          .run = RerunExecutions};
}

}  // namespace taskloop::cli
