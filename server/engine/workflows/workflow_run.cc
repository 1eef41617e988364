#include "server/engine/workflows/workflow_run.h"

#include <utility>

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include "common/status_macros.h"
#include "common/utf8.h"

namespace taskloop::server {
namespace {

constexpr size_t kMostLines = 10'000;
constexpr size_t kMostBytesOfLines = 16 * 1024 * 1024;
constexpr const char* kItemVariable = "TASKLOOP_ITEM";
constexpr size_t kLongestItem = 128 * 1024 - 15;  // With its name, Linux's limit for a variable.
constexpr int64_t kBytesAroundChild = 768;

absl::StatusOr<std::vector<std::string>> LinesOf(const std::string& product, bool for_commands) {
  std::vector<std::string> lines;
  for (absl::string_view line : absl::StrSplit(product, '\n')) {
    if (!line.empty() && line.back() == '\r') line.remove_suffix(1);
    if (line.empty()) continue;
    if (lines.size() == kMostLines) return absl::OutOfRangeError("it has more than 10,000 lines");
    const std::string& added = lines.emplace_back(line);
    if (for_commands &&
        (added.find('\0') != std::string::npos || ValidUtf8(added, kLongestItem) != added)) {
      return absl::OutOfRangeError(fmt::format(
          "item {} cannot be in {}, which takes UTF-8 without NUL, of less than 128 KiB",
          lines.size(), kItemVariable));
    }
  }
  return lines;
}

void SetInput(const std::string& input, v1::Task& task) {
  if (task.has_command()) task.mutable_command()->set_input(input);
  if (task.has_http()) task.mutable_http()->set_body(input);
  if (task.has_handler()) task.mutable_handler()->set_payload(input);
}

}  // namespace

void WorkflowRun::Begin(v1::Task&& /*task*/, const std::string& /*traceparent*/,
                        SlotListener& listener) {
  listener_ = &listener;
  context_.runs[record_.id] = this;
  heritage_ = std::make_shared<Heritage>();
  const auto kin = std::make_shared<Kin>();
  const auto read = [id = record_.id, has_notes = record_.Has(Record::kNotes), heritage = heritage_,
                     kin](Store& store) {
    RETURN_IF_ERROR(heritage->Read(store, id, Detail::kTask));
    if (!heritage->parent.task().has_workflow()) return absl::DataLossError("its task is damaged");
    return has_notes ? kin->Read(store, id) : absl::OkStatus();
  };
  context_.visits.Add(record_.id, read, [this, kin](const absl::Status& status) {
    if (status.ok()) return Load(*kin);
    End(v1::Attempt::OUTCOME_FAILED, std::string(status.message()), /*permanent=*/true);
  });
}

// Memory has the last word on a child, since the news of an end may be on its way.
void WorkflowRun::Load(Kin& kin) {
  Children::Brood* brood = context_.children.Find(record_.id);
  const auto state_of = [&](ExecutionId id) {
    if (brood != nullptr && brood->unfinished.contains(id)) return v1::Execution::STATE_QUEUED;
    const auto early = early_ends_.find(id);
    return early != early_ends_.end() ? early->second : kin.StateOf(id);
  };
  if (const auto noted = LatestNotedAttempt(kin.notes); noted && *noted < record_.attempts) {
    std::vector<Note> kept =
        WorkflowProgress(workflow(), *noted, kin.notes, state_of).Kept(record_.attempts);
    kin.notes.insert(kin.notes.end(), kept.begin(), kept.end());
    queue_.AddNotes(record_, std::move(kept));
  }
  progress_.emplace(workflow(), record_.attempts, kin.notes, state_of);
  early_ends_ = {};
  for (int step = 0; brood != nullptr && step < workflow().steps_size(); ++step) {
    const std::vector<WorkflowProgress::Item>& items = progress_->items(step);
    for (int item = 0; item < std::ssize(items); ++item) {
      const auto child = brood->unfinished.find(items[item].id);
      if (child != brood->unfinished.end()) child->second = {child->second.queue, step, item};
    }
  }
  halt_ = std::max(halt_, progress_->halt());
  ApplyHalt();
}

void WorkflowRun::Stop(absl::Duration /*grace*/, const std::string& reason) {
  HaltFor(Halt::kAllButAlways, reason);
}

void WorkflowRun::HaltFor(Halt halt, const std::string& reason) {
  if (halt <= halt_) return;
  halt_ = halt;
  queue_.AddNotes(record_, {HaltNote(record_.attempts, halt, reason)});
  if (progress_) ApplyHalt();
}

void WorkflowRun::ApplyHalt() {
  WantAdvance();
  if (halt_ == Halt::kNone) return;
  progress_->Stop(halt_);
  context_.children.Cancel(
      record_.id,
      [this](const Children::Child& child) {
        return child.step < 0 || progress_->IsStopped(child.step);
      },
      fmt::format("its workflow, execution {}, {}", record_.id,
                  record_.cancel_cause != 0 ? "was cancelled" : "timed out"));
}

void WorkflowRun::OnChildEnded(ExecutionId id, const Children::Child& child, State state) {
  if (!progress_) return void(early_ends_[id] = state);
  if (child.step >= 0) progress_->OnEnded(child.step, child.item, state);
  WantAdvance();
}

void WorkflowRun::WantAdvance() {
  if (!std::exchange(wants_advance_, true)) context_.wants_advance(record_.id);
}

void WorkflowRun::Advance(int64_t& budget) {
  // Stop comes only once the cancel is on disk, and nothing may start meanwhile.
  if (record_.cancel_cause != 0) HaltFor(Halt::kAllButAlways, "cancelled");
  wants_advance_ = false;
  while (true) {
    for (const int step : progress_->TakeReady()) unvisited_.insert(step);
    if (unvisited_.empty()) break;
    if (!StartItems(*unvisited_.begin(), budget)) return WantAdvance();
    unvisited_.erase(unvisited_.begin());
  }
  if (!progress_->is_over() || reads_ > 0) return;

  // After a restart, only the notes may know that it has timed out.
  if (const std::string& reason = progress_->halt_reason();
      !reason.empty() && record_.cancel_cause == 0) {
    return End(v1::Attempt::OUTCOME_TIMED_OUT, reason);
  }
  const std::optional<std::string> failure = progress_->Failure();
  End(!failure                    ? v1::Attempt::OUTCOME_SUCCEEDED
      : record_.cancel_cause != 0 ? v1::Attempt::OUTCOME_CANCELLED
                                  : v1::Attempt::OUTCOME_FAILED,
      failure.value_or(""));
}

bool WorkflowRun::StartItems(int step, int64_t& budget) {
  if (progress_->WantsMore(step) && !progress_->inputs(step).empty()) {
    const auto [input, is_new] = inputs_.try_emplace(step);
    if (is_new) ReadInput(step);
    if (!input->second) return true;
  }
  std::vector<Note> notes;
  for (std::optional<int> item; budget > 0 && (item = progress_->NextItem(step));) {
    absl::StatusOr<PreparedTask> prepared = Prepare(step, *item);
    if (!prepared.ok()) {
      notes.push_back(progress_->Fail(step, std::string(prepared.status().message())));
      break;
    }
    budget -= kBytesAroundChild + static_cast<int64_t>(prepared->row->bytes());
    const ExecutionId id =
        context_.children.Start(queue_, record_, *std::move(prepared), step, *item);
    notes.push_back(progress_->OnStarted(step, *item, id));
  }
  queue_.AddNotes(record_, std::move(notes));
  if (!progress_->WantsMore(step)) inputs_.erase(step);
  return budget > 0;
}

void WorkflowRun::ReadInput(int step) {
  const v1::Step& spec = workflow().steps(step);
  std::vector<ExecutionId> sources;
  bool are_several = progress_->inputs(step).size() > 1;
  for (const int source : progress_->inputs(step)) {
    are_several |= !workflow().steps(source).for_each().empty();
    for (const auto& [id, state] : progress_->items(source)) {
      if (state == v1::Execution::STATE_SUCCEEDED) sources.push_back(id);
    }
  }
  const bool splits = !spec.for_each().empty();
  const auto input = std::make_shared<std::vector<std::string>>();
  const auto read = [=, is_command = spec.task().has_command()](Store& store) -> absl::Status {
    ASSIGN_OR_RETURN(std::string product, ReadProducts(store, sources, are_several,
                                                       splits ? kMostBytesOfLines : kMaxTaskBytes));
    if (!splits) *input = {product};
    if (!splits) return absl::OkStatus();
    ASSIGN_OR_RETURN(*input, LinesOf(product, is_command));
    return absl::OkStatus();
  };
  ++reads_;
  context_.visits.Add(record_.id, read, [this, step, input](absl::Status status) {
    --reads_;
    WantAdvance();
    unvisited_.insert(step);
    if (!progress_->WantsMore(step)) return;
    if (status.ok() && progress_->has_total(step) &&
        input->size() != progress_->items(step).size()) {
      status = absl::DataLossError("the product that it runs for is no longer whole");
    }
    if (!status.ok()) {
      return queue_.AddNotes(record_, {progress_->Fail(step, std::string(status.message()))});
    }
    if (!progress_->has_total(step)) {
      queue_.AddNotes(record_, {progress_->SetTotal(step, static_cast<int>(input->size()))});
    }
    inputs_[step] = std::move(*input);
  });
}

absl::StatusOr<PreparedTask> WorkflowRun::Prepare(int step, int item) const {
  const v1::Step& spec = workflow().steps(step);
  v1::Task task = spec.task();
  if (const auto inputs = inputs_.find(step); inputs != inputs_.end()) {
    const std::string& input = (*inputs->second)[item];
    SetInput(input, task);
    if (!spec.for_each().empty() && task.has_command()) {
      (*task.mutable_command()->mutable_env())[kItemVariable] = input;
    }
    if (task.ByteSizeLong() > kMaxTaskBytes) {
      return absl::OutOfRangeError("its input would take its task past 1 MiB");
    }
  }
  absl::StatusOr<PreparedTask> prepared =
      heritage_->Prepare(spec.name(), item, spec.queue(), std::move(task), context_.redact_url);
  const bool cleans_up = spec.when() == v1::WHEN_ALWAYS || spec.when() == v1::WHEN_FAILED;
  if (cleans_up && spec.for_each().empty()) return prepared;
  return context_.children.Admit(queue_, std::move(prepared));
}

void WorkflowRun::End(v1::Attempt::Outcome outcome, const std::string& message, bool permanent) {
  context_.runs.erase(record_.id);
  RunResult result{.permanent = permanent};
  result.attempt.set_outcome(outcome);
  result.attempt.set_message(message);
  listener_->OnEnd(std::move(result));
}

}  // namespace taskloop::server
