// schedule add, edit and preview, which describe a timetable in the same way.

#include <algorithm>
#include <utility>

#include <absl/time/clock.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "client/cli/command_flags.h"
#include "client/cli/console.h"
#include "client/cli/file_flags.h"
#include "client/cli/listings.h"
#include "client/cli/schedule_flags.h"
#include "client/cli/task_flags.h"
#include "client/cli/text/describe.h"
#include "client/cli/text/entries.h"
#include "client/cli/text/times.h"
#include "client/cli/workflow_printer.h"
#include "common/proto_time.h"
#include "common/status_macros.h"
#include "cron/time_zone.h"

namespace taskloop::cli {
namespace {

constexpr int64_t kTimesShownOnAdding = 3;

absl::TimeZone ZoneToShow(const Invocation& call, const v1::ScheduleSpec& spec) {
  return cron::LoadZone(call.Text("--tz")).value_or(ZoneOf(spec));
}

// Asks for the firings that a stored schedule has still to come. The server does not say when a
// repeating one started, but its next firing is as good.
v1::PreviewScheduleRequest PreviewOfStored(const v1::ScheduleStatus& status) {
  v1::PreviewScheduleRequest request;
  v1::ScheduleSpec& spec = *request.mutable_spec() = status.spec();
  spec.clear_task();
  if (!status.has_next_time()) return request;
  if (spec.has_at() || spec.has_delay()) {
    *spec.mutable_at() = status.next_time();
  } else if (!spec.has_cron()) {
    *spec.mutable_start_time() = status.next_time();
  }
  if (spec.max_runs() > 0) spec.set_max_runs(std::max<int64_t>(1, spec.max_runs() - status.runs()));
  *request.mutable_after() = ToProto(FromProto(status.next_time()) - absl::Microseconds(1));
  return request;
}

std::string DescribeSaved(const client::Client& client, const v1::ScheduleStatus& status,
                          absl::TimeZone zone) {
  const absl::Time now = absl::Now();
  Details details;
  details.Add("Schedule", status.spec().name());
  details.Add("When", DescribeTrigger(status.spec(), zone));
  if (status.has_next_time()) {
    v1::PreviewScheduleRequest request = PreviewOfStored(status);
    request.set_count(kTimesShownOnAdding);
    // It is saved by now, so a preview that fails is no reason to report a failure.
    v1::PreviewScheduleResponse preview =
        client.PreviewSchedule(request).value_or(v1::PreviewScheduleResponse());
    if (preview.times().empty()) *preview.add_times() = status.next_time();
    for (const char* label = "Next"; const auto& time : preview.times()) {
      details.Add(std::exchange(label, ""), FormatMoment(FromProto(time), zone, now));
    }
  } else {
    details.Add("Next", DescribeNoNextTime(status));
  }
  return details.Render(OutputScreen());
}

// A schedule's stream has no steps, so those of a workflow are fetched when it has ended.
void ShowFiring(const client::Client& client, const v1::Event& event) {
  if (event.has_output()) PrintOutput(event.output());
  const v1::Execution& execution = event.execution();
  if (!HasEnded(execution)) return;
  if (execution.kind() == v1::Execution::KIND_WORKFLOW) {
    v1::WatchRequest watch;
    watch.set_execution_id(execution.id());
    const absl::Status shown = PrintSteps(client, watch, /*json=*/false,
                                          [](const v1::Event&) { return absl::OkStatus(); });
    if (!shown.ok()) Say("its steps cannot be shown: " + std::string(shown.message()));
  }
  Say(fmt::format("execution {} {}", execution.id(), DescribeEnd(execution)));
}

// `before` is what GetSchedule gave. A token that may not read, or sees blanked values, cannot tell
// all that changed.
void SayWhatChanged(const absl::StatusOr<v1::ScheduleStatus>& before, const v1::ScheduleSpec& sent,
                    const v1::ScheduleSpec& saved) {
  std::string verb = absl::IsNotFound(before.status()) ? "added" : "saved";
  std::vector<std::string> changes;
  if (before.ok()) {
    changes = Differences(EntryOf(before->spec()), EntryOf(saved));
    if (!changes.empty()) {
      verb = "replaced";
    } else if (Differences(EntryOf(sent), EntryOf(saved)).empty()) {
      verb = "kept";
    }
  }
  Say(fmt::format("{} the schedule {}{}{}", verb, sent.name(), changes.empty() ? "" : "; ",
                  fmt::join(changes, "; ")));
}

absl::StatusOr<int> AddSchedule(Invocation& call) {
  RETURN_IF_ERROR(ReadTaskFile(call, ScheduleKeys()));
  v1::ScheduleRequest request;
  ASSIGN_OR_RETURN(*request.mutable_spec(), ScheduleSpecFrom(call));
  request.set_detach(!call.Has("--follow"));
  ASSIGN_OR_RETURN(const client::Client client, call.Connect());
  const absl::StatusOr<v1::ScheduleStatus> before = client.GetSchedule(request.spec().name());
  bool described = false;
  const absl::Status end = client.Schedule(request, [&](const v1::Event& event) {
    if (call.json()) {
      PrintJson(event);
    } else if (event.has_schedule() && !std::exchange(described, true)) {
      SayWhatChanged(before, request.spec(), event.schedule().spec());
      (request.detach() ? Print : PrintAside)(
          DescribeSaved(client, event.schedule(), ZoneToShow(call, request.spec())));
    } else {
      ShowFiring(client, event);
    }
    return OutputIsLost() ? absl::CancelledError() : absl::OkStatus();
  });
  if (OutputIsLost() && request.detach()) return 0;
  if (OutputIsLost()) {
    Say("stopped following; the schedule carries on until: taskloop schedule delete " +
        ShellQuote(request.spec().name()));
    return kClosedPipe;
  }
  RETURN_IF_ERROR(Locate(end, call));
  return 0;
}

// The flags that would make the stored schedule, for those that were typed to replace.
absl::StatusOr<Invocation> FlagsOfStored(v1::ScheduleSpec spec, const Invocation& call) {
  if (call.Has("--file")) spec.clear_task();
  YamlFile file{.root = EntryOf(spec)};
  ASSIGN_OR_RETURN(Invocation stored, FlagsOfEntry(file, file.root, ScheduleKeys()));
  if (call.Has("--here")) stored.Erase({"--cwd", "--server-cwd"});
  if (!cron::SplitOffZone(call.Text("--cron")).zone.empty()) stored.Erase({"--tz"});
  return stored;
}

absl::StatusOr<int> EditSchedule(Invocation& call) {
  RETURN_IF_ERROR(ReadTaskFile(call, ScheduleKeys()));
  const std::string& name = call.operands.front();
  ASSIGN_OR_RETURN(const client::Client client, call.Connect());
  ASSIGN_OR_RETURN(const v1::ScheduleStatus before, client.GetSchedule(name));
  if (!call.Has("--file") && MayBeBlanked(before.spec().task())) {
    ASSIGN_OR_RETURN(const bool is_admin, CallsAsAdmin(client));
    if (!is_admin) {
      return absl::FailedPreconditionError(
          fmt::format("only an admin sees the variables, headers and secret of {}, so an edit "
                      "would erase them; "
                      "give it whole to taskloop schedule add",
                      name));
    }
  }
  ASSIGN_OR_RETURN(Invocation stored, FlagsOfStored(before.spec(), call));
  FillInFrom(std::move(stored), call);
  IgnoreTheDefaultOfHere(call);
  ASSIGN_OR_RETURN(const v1::ScheduleSpec spec, ScheduleSpecFrom(call));
  const std::vector<std::string> changes = Differences(EntryOf(before.spec()), EntryOf(spec));
  const absl::StatusOr<v1::ScheduleStatus> after =
      changes.empty() ? before : client.SaveSchedule(spec);
  if (!after.ok()) return Locate(after.status(), call);
  if (call.json()) {
    PrintJson(*after);
    return 0;
  }
  Say(changes.empty() ? fmt::format("kept the schedule {}; nothing differs", name)
                      : fmt::format("changed the schedule {}; {}", name, fmt::join(changes, "; ")));
  if (!changes.empty() && !spec.source().empty()) {
    Say(fmt::format("it comes from the file {}, whose next apply undoes this", spec.source()));
  }
  Print(DescribeSaved(client, *after, ZoneToShow(call, spec)));
  return 0;
}

absl::StatusOr<int> PreviewTimetable(Invocation& call) {
  v1::PreviewScheduleRequest request;
  ASSIGN_OR_RETURN(*request.mutable_spec(), TimetableFrom(call));
  const bool has_timetable = request.spec().trigger_case() != v1::ScheduleSpec::TRIGGER_NOT_SET;
  if (has_timetable && !call.operands.empty())
    return call.UsageError("give a schedule's name or a timetable, not both");
  const bool named =
      !call.operands.empty() && call.operands[0].find_first_of(" @*") == std::string::npos;
  if (!has_timetable && !named) return NoTimetable(call);

  ASSIGN_OR_RETURN(const client::Client client, call.Connect());
  if (named) {
    ASSIGN_OR_RETURN(const v1::ScheduleStatus stored, client.GetSchedule(call.operands.front()));
    request = PreviewOfStored(stored);
    if (!stored.has_next_time() && !call.json()) {
      Say(fmt::format("{} has no next time: {}", call.operands.front(),
                      DescribeNoNextTime(stored)));
      if (!stored.paused()) return 0;
    }
  }
  request.set_count(static_cast<int32_t>(call.Integer("--count").value_or(0)));
  if (call.Has("--after"))
    RETURN_IF_ERROR(ReadTimestamp(call, "--after", *request.mutable_after()));
  ASSIGN_OR_RETURN(const v1::PreviewScheduleResponse preview, client.PreviewSchedule(request));
  if (call.json()) {
    PrintJson(preview);
    return 0;
  }
  if (preview.times().empty()) Say("it has no times to come");
  const absl::TimeZone zone = ZoneToShow(call, request.spec());
  for (const auto& time : preview.times())
    Print(FormatMoment(FromProto(time), zone, absl::Now()) + '\n');
  return 0;
}

}  // namespace

Command ScheduleAddCommand() {
  return {
      .name = "add",
      .summary = "Create or replace a schedule",
      .operands = {"NAME -- PROGRAM [ARGUMENT...]", 1, 1, true},
      .flags = {TimetableFlags(),
                FiringFlags(),
                {"Options", {{"--follow", kSwitch, "Stay, and show the output of each run", "-f"}}},
                ActionFlags(),
                FileFlag(),
                TaskFlags()},
      .examples = {"taskloop schedule add ping --every 30s --follow -- ./ping.sh",
                   "taskloop schedule add nightly --cron '30 2 * * *' --tz Europe/Berlin -- ./job"},
      .run = AddSchedule,
      .outlasts_reader = true};
}

Command ScheduleEditCommand() {
  return {
      .name = "edit",
      .summary = "Change what is given of a schedule, and keep the rest",
      .operands = {"NAME [-- PROGRAM [ARGUMENT...]]", 1, 1, true},
      .flags = {TimetableFlags(), FiringFlags(), ActionFlags(), FileFlag(), TaskFlags()},
      .notes = "It keeps its pause and its last success. Its timetable and counts start afresh.",
      .examples = {"taskloop schedule edit nightly --cron '0 3 * * *' --retries 2",
                   "taskloop schedule edit nightly -- ./backup.sh --full"},
      .run = EditSchedule};
}

Command SchedulePreviewCommand() {
  return {.name = "preview",
          .summary = "Print the next times of a schedule, or of a timetable to try",
          .operands = {"[NAME]", 0, 1},
          .flags = {TimetableFlags(),
                    {"Options",
                     {{"--count", kCount, "How many (default 5)"},
                      {"--after", Text("TIME"), "As if it were this time now"}}}},
          .examples = {"taskloop schedule preview nightly",
                       "taskloop schedule preview --cron '0 9 * * 1#1' --tz Asia/Tokyo --count 12"},
          .run = PreviewTimetable};
}

}  // namespace taskloop::cli
