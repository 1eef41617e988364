#include "server/engine/workflows/kin.h"

#include <algorithm>
#include <functional>

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include "common/status_macros.h"
#include "server/engine/base/gathering.h"
#include "server/engine/base/webhook_id.h"
#include "server/engine/workflows/progress.h"

namespace taskloop::server {
namespace {

constexpr size_t kMostLabelsInherited = 32;
constexpr int kMostCheckpointsShown = 100;

absl::Status ForEachWithResult(Store& store, std::span<const ExecutionId> ids,
                               const std::function<absl::Status(const v1::Execution&)>& visit) {
  while (!ids.empty()) {
    ASSIGN_OR_RETURN(const auto page, store.GetExecutions(ids, Detail::kResult));
    ids = ids.subspan(page.size());
    for (const v1::Execution& execution : page) RETURN_IF_ERROR(visit(execution));
  }
  return absl::OkStatus();
}

std::vector<ExecutionId> ChildrenIn(const std::vector<Note>& notes) {
  std::vector<ExecutionId> ids;
  for (const Note& note : notes) {
    if (note.kind == Note::kChild) ids.push_back(note.child);
  }
  return ids;
}

WorkflowProgress LatestProgress(const Kin& kin, const v1::Execution& workflow) {
  const int32_t attempts = AttemptsStarted(workflow);
  return {workflow.task().workflow(), LatestNotedAttempt(kin.notes).value_or(attempts), kin.notes,
          std::bind_front(&Kin::StateOf, &kin)};
}

}  // namespace

absl::Status Heritage::Read(Store& store, ExecutionId id, Detail detail) {
  ASSIGN_OR_RETURN(parent, store.GetExecution(id, detail));
  original = id;
  for (ExecutionId earlier = parent.retry_of(); earlier != 0;) {
    original = earlier;
    ASSIGN_OR_RETURN(const auto found, store.GetExecutions({&original, 1}, Detail::kSummary));
    earlier = found.front().retry_of();
  }
  lines = {{parent.queue(), parent.key()}};
  for (id = parent.parent_id(); id != 0 && lines.size() <= kMostAncestors;) {
    ASSIGN_OR_RETURN(const v1::Execution ancestor, store.GetExecution(id, Detail::kSummary));
    lines.emplace_back(ancestor.queue(), ancestor.key());
    id = ancestor.parent_id();
  }
  return absl::OkStatus();
}

absl::StatusOr<PreparedTask> Heritage::Prepare(const std::string& step, int item,
                                               const std::string& queue, v1::Task task,
                                               const UrlRedactor& redact_url) const {
  if (lines.size() > kMostAncestors) {
    return absl::OutOfRangeError(fmt::format("it would be more than {} deep", kMostAncestors));
  }
  if (!task.key().empty() && std::ranges::count(lines, std::pair(QueueOf(queue), task.key())) > 0) {
    return absl::OutOfRangeError(
        "it has the queue and key of an ancestor, for which it would wait for ever");
  }
  for (const auto& label : parent.labels()) {
    if (task.labels().size() < kMostLabelsInherited) task.mutable_labels()->insert(label);
  }
  if (task.group().empty()) task.set_group(parent.group());
  if (task.priority() == 0) task.set_priority(parent.priority());
  if (task.has_http()) KeepWebhookId(task, original, fmt::format("{}/{}", step, item));
  PreparedTask child = PrepareTask(QueueOf(queue), task, redact_url);
  child.row->submitter = parent.submitter();
  child.row->traceparent = parent.traceparent();
  child.row->parent_id = parent.id();
  child.row->step = step;
  return child;
}

absl::Status Kin::Read(Store& store, ExecutionId id) {
  ASSIGN_OR_RETURN(notes, store.ReadNotes(id));
  const std::vector<ExecutionId> ids = ChildrenIn(notes);
  if (ids.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(std::vector<Location> found, store.Locate(ids));
  for (size_t i = 0; i < ids.size(); ++i) children[ids[i]] = std::move(found[i]);
  return absl::OkStatus();
}

State Kin::StateOf(ExecutionId child) const {
  const Location& location = children.at(child);
  return location.found() ? location.state : v1::Execution::STATE_FAILED;
}

absl::StatusOr<std::string> ReadProduct(Store& store, const v1::Execution& execution,
                                        size_t limit) {
  if (execution.state() != v1::Execution::STATE_SUCCEEDED || execution.attempts().empty())
    return "";
  if (execution.kind() == v1::Execution::KIND_HANDLER) return execution.result();
  const int32_t attempt = execution.attempts().rbegin()->number();
  std::string product;
  for (int64_t offset = 0; offset < execution.output_size() && product.size() <= limit;) {
    ASSIGN_OR_RETURN(const Replay page, store.ReadOutput(execution.id(), offset));
    if (page.outputs.empty() ||
        (page.outputs.front().offset() > offset && page.outputs.front().attempt() == attempt)) {
      return absl::OutOfRangeError(
          fmt::format("the start of the output of execution {} is no longer kept (--max-output)",
                      execution.id()));
    }
    for (const v1::Output& chunk : page.outputs) {
      if (chunk.attempt() == attempt && chunk.stream() == v1::Output::STREAM_STDOUT) {
        product.append(chunk.data(), std::max<int64_t>(0, offset - chunk.offset()));
      }
      offset = chunk.offset() + std::ssize(chunk.data());
    }
  }
  return product;
}

absl::StatusOr<std::string> ReadProducts(Store& store, std::span<const ExecutionId> ids,
                                         bool as_lines, size_t limit) {
  std::string joined;
  RETURN_IF_ERROR(ForEachWithResult(store, ids, [&](const v1::Execution& one) -> absl::Status {
    ASSIGN_OR_RETURN(const std::string product, ReadProduct(store, one, limit));
    joined += product;
    if (as_lines && !product.empty() && !product.ends_with('\n')) joined += '\n';
    if (joined.size() <= limit) return absl::OkStatus();
    return absl::OutOfRangeError(fmt::format("its input is more than {} MiB", limit >> 20));
  }));
  return joined;
}

absl::Status ReadGathered(Store& store, ExecutionId id, v1::Assignment& assignment) {
  ASSIGN_OR_RETURN(std::vector<Note> notes, store.ReadNotes(id));
  absl::flat_hash_map<ExecutionId, const std::string*> names;
  for (Note& note : notes) {
    if (note.kind == Note::kChild) names[note.child] = &note.name;
    if (note.kind == Note::kSignal) (*assignment.mutable_signals())[note.name] = note.value;
    if (note.kind == Note::kCheckpoint) (*assignment.mutable_checkpoints())[note.name] = note.value;
  }
  Gathering total = Gathering::Of(assignment);
  RETURN_IF_ERROR(total.Check());
  return ForEachWithResult(store, ChildrenIn(notes), [&](const v1::Execution& child) {
    if (!IsFinal(child.state())) return absl::OkStatus();
    absl::StatusOr<std::string> product = ReadProduct(store, child, Gathering::kMostBytes);
    if (!product.ok()) return product.status();
    const std::string& name = *names.at(child.id());
    total.Add(name, product->size() + child.message().size());
    v1::Execution& outcome = (*assignment.mutable_children())[name];
    outcome.set_id(child.id());
    outcome.set_state(child.state());
    outcome.set_message(child.message());
    outcome.set_result(*std::move(product));
    return total.Check();
  });
}

void Describe(const Kin& kin, v1::Execution& execution) {
  if (execution.task().has_workflow()) return LatestProgress(kin, execution).Describe(execution);
  auto& names = *execution.mutable_checkpoints();
  for (const Note& note : kin.notes) {
    if (note.kind == Note::kCheckpoint) *names.Add() = note.name;
  }
  names.DeleteSubrange(0, std::max(0, names.size() - kMostCheckpointsShown));
}

std::vector<Note> KeptForRetry(Kin kin, const v1::Execution& execution) {
  if (execution.task().has_workflow()) return LatestProgress(kin, execution).Kept(/*attempt=*/0);
  std::erase_if(kin.notes, [&](const Note& note) {
    return note.kind == Note::kChild ? kin.StateOf(note.child) != v1::Execution::STATE_SUCCEEDED
                                     : note.replaces();
  });
  return std::move(kin.notes);
}

}  // namespace taskloop::server
