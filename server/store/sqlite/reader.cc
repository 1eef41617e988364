#include "server/store/sqlite/reader.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "common/proto_time.h"
#include "server/store/sqlite/codec.h"
#include "server/store/sqlite/notes.h"

namespace taskloop::server::sqlite {
namespace {

constexpr size_t kMostEndPacksKept = 512;

Amendment ReadAmendment(Rows& row) {
  Amendment amendment;
  Change& change = amendment.change;
  row.Read(change.id, change.priority, change.place, change.due_time, change.cancel_cause,
           change.message, change.attempts, change.attempt, change.unused_attempts, change.standing,
           amendment.attempt_offset, amendment.output_size, amendment.retried_as);
  return amendment;
}

std::unique_ptr<NewExecution> CreationOf(const Head& head) {
  auto row = std::make_unique<NewExecution>();
  row->queue = head.queue;
  row->name = head.name;
  row->key = head.key;
  row->group = head.group;
  row->lane = head.lane;
  row->priority = head.priority;
  row->after = DependenciesOf(head);
  row->when = head.when;
  for (const auto& [name, value] : LabelsOf(head)) row->labels.emplace_back(name, value);
  row->idempotency_key = head.idempotency_key;
  row->task_hash = head.task_hash;
  row->create_time = absl::FromUnixMicros(head.create_time);
  row->schedule = head.schedule;
  if (head.fire_time) row->fire_time = absl::FromUnixMicros(*head.fire_time);
  row->submitter = head.submitter;
  row->traceparent = head.traceparent;
  row->retry_of = head.retry_of;
  row->sharing = head.sharing;
  row->parent_id = head.parent_id;
  row->step = head.step;
  return row;
}

void ApplyCreation(const NewExecution& row, v1::Execution& status) {
  status.set_queue(row.queue);
  status.set_name(row.name);
  status.set_key(row.key);
  status.set_group(row.group);
  SetLane(row.lane, status);
  status.set_priority(row.priority);
  for (const auto& [name, value] : row.labels) (*status.mutable_labels())[name] = value;
  *status.mutable_create_time() = ToProto(row.create_time);
  status.set_schedule(row.schedule);
  if (row.fire_time) *status.mutable_fire_time() = ToProto(*row.fire_time);
  status.set_submitter(row.submitter);
  status.set_traceparent(row.traceparent);
  status.set_retry_of(row.retry_of);
  status.set_parent_id(row.parent_id);
  status.set_step(row.step);
}

}  // namespace

std::optional<Reader::Found> Reader::Find(ExecutionId id) {
  std::optional<std::string_view> head;
  if (id > 0 && !db_.Survives([&] { head = heads_.Find(id); })) {
    db_.ReportDamage(fmt::format("execution {}: it is dropped", id));
  }
  return head ? Complete(id, *head) : std::nullopt;
}

void Reader::ForEachHead(std::span<const ExecutionId> ids,
                         absl::FunctionRef<void(size_t, const Head&)> visit) {
  for (size_t done = 0; done < ids.size() && db_.ok();) {
    const auto decode = [&](size_t index, std::string_view head) {
      visit(done + index, Decode<Head>(head));
    };
    if (!db_.Survives([&] { done += VisitInOnePack(db_, kHeads, ids.subspan(done), decode); })) {
      db_.ReportDamage(fmt::format("execution {}: it is dropped", ids[done - 1]));
    }
  }
}

bool Reader::ForEachIn(int64_t block, const v1::ExecutionFilter& filter, bool oldest_first,
                       Visit visit) {
  uint32_t wanted = 0;  // A bit for each state of a mark.
  for (int state = v1::Execution::STATE_QUEUED; state <= v1::Execution::State_MAX; ++state) {
    if (!MatchesState(filter, static_cast<State>(state))) continue;
    wanted |= 1U << state | (IsFinal(static_cast<State>(state)) ? 0 : 1);
  }
  const auto may_match = [&](ExecutionId id) { return (wanted >> marks_.Get(id).state & 1) != 0; };
  ExecutionId first = FirstIdOf(block);
  while (first <= LastIdOf(block) && !may_match(first)) ++first;
  if (first > LastIdOf(block)) return false;

  const std::vector<Pack> packs = HeadsIn(block);
  std::vector<Pack::Item> items;
  for (const Pack& pack : packs)
    items.insert(items.end(), pack.items().begin(), pack.items().end());
  if (!oldest_first) std::ranges::reverse(items);
  visited_block_ = block;
  for (const auto& [id, head] : items) {
    if (!may_match(id)) continue;
    const std::optional<Found> found = Complete(id, head);
    if (MatchesState(filter, found->state) && !visit(*found)) break;
  }
  return true;
}

const Amendment& Reader::AmendmentOf(ExecutionId id) {
  static const Amendment none;
  if (id < amended_range_.first || id > amended_range_.second) {
    amended_range_ = {id, id};
    if (BlockOf(id) == visited_block_) {
      amended_range_ = {FirstIdOf(visited_block_), LastIdOf(visited_block_)};
    }
    amendments_.clear();
    Rows rows = db_.Query("SELECT * FROM amendments WHERE id BETWEEN ? AND ?", amended_range_.first,
                          amended_range_.second);
    while (rows.Next()) {
      Amendment amendment = ReadAmendment(rows);
      amendments_[amendment.change.id] = std::move(amendment);
    }
  }
  const auto found = amendments_.find(id);
  return found == amendments_.end() ? none : found->second;
}

End Reader::EndOf(ExecutionId id, Mark mark) {
  if (ends_.size() > kMostEndPacksKept) ends_.clear();
  const auto [entry, is_new] = ends_.try_emplace(mark.step);
  if (is_new)
    db_.Survives([&, &pack = entry->second] { pack = Pack::Seek(db_, kSteps, mark.step); });
  if (const auto record = entry->second.Find(id)) return Decode<End>(*record);
  db_.ReportDamage(fmt::format("execution {}: the details of its end are lost", id));
  return {.message = "the details of its end are damaged"};
}

std::string Reader::TaskOf(ExecutionId id, const Head& head) {
  if (!head.sharing.empty()) {
    if (std::string task = ReadNewTask(db_, id); !task.empty()) return task;
  }
  std::optional<std::string_view> task = head.task;
  if (task->empty()) db_.Survives([&] { task = tasks_.Find(id); });
  if (!task) db_.ReportDamage(fmt::format("execution {}: its task is lost", id));
  return std::string(task.value_or(""));
}

WholeExecution Reader::Whole(const Found& found, Detail detail) {
  const Head& head = found.head;
  const auto& [later, attempt_offset, output_size, retried_as] = AmendmentOf(found.id);
  WholeExecution whole{
      {.id = found.id,
       .state = found.state,
       .created = CreationOf(head),
       .place = later.place.value_or(head.place),
       .due_time = later.due_time.value_or(absl::FromUnixMicros(head.create_time + head.due_after)),
       .cancel_cause = later.cancel_cause,
       .message = later.message,
       .attempts = later.attempts,
       .unused_attempts = later.unused_attempts,
       .attempt = later.attempt,
       .standing = later.standing},
      attempt_offset,
      output_size,
      retried_as};
  Change& change = whole.change;
  if (later.priority) change.created->priority = *later.priority;
  if (found.state == v1::Execution::STATE_RUNNING) AddStart(found, change);
  if (IsFinal(found.state)) AddEnd(found, detail, change);
  if (detail == Detail::kTask) change.created->task = TaskOf(found.id, found.head);
  return whole;
}

v1::Execution Reader::Status(const Found& found, Detail detail) {
  const WholeExecution whole = Whole(found, detail);
  v1::Execution status;
  if (whole.change.attempts > 1) {
    Rows rows = db_.Query(
        "SELECT attempt FROM earlier_attempts WHERE execution_id = ? ORDER BY number", found.id);
    while (rows.Next()) rows.Parse(*status.add_attempts());
  }
  Apply(whole.change, status);
  status.set_output_size(whole.output_size);
  status.set_retried_as(whole.retried_as);
  if (detail == Detail::kTask &&
      !status.mutable_task()->ParseFromString(whole.change.created->task)) {
    status.mutable_task()->Clear();
  }
  return status;
}

std::optional<Reader::Found> Reader::Complete(ExecutionId id, std::string_view head) {
  const Mark mark = marks_.Get(id);
  if (mark.state == Mark::kDropped) return std::nullopt;
  Found found{id, mark.state, mark, Decode<Head>(head)};
  if (found.state == v1::Execution::STATE_UNSPECIFIED) {
    found.state =
        found.head.start.empty() ? v1::Execution::STATE_QUEUED : v1::Execution::STATE_RUNNING;
  }
  return found;
}

std::vector<Pack> Reader::HeadsIn(int64_t block) {
  std::vector<Pack> packs;
  const auto read_from = [&](ExecutionId first) {
    Rows rows = db_.Query("SELECT * FROM heads WHERE last_id BETWEEN ? AND ? ORDER BY last_id",
                          first, LastIdOf(block));
    while (rows.Next()) packs.emplace_back(db_, rows);
  };
  // The only way past a damaged page is to seek each id in turn.
  std::vector<ExecutionId> lost;
  for (ExecutionId first = FirstIdOf(block);
       first <= LastIdOf(block) && !db_.Survives([&] { read_from(first); }); ++first) {
    if (!packs.empty()) first = std::max(first, packs.back().key() + 1);
    lost.push_back(first);
  }
  if (!lost.empty()) {
    db_.ReportDamage(
        fmt::format("executions from {} to {} are dropped", lost.front(), lost.back()));
  }
  return packs;
}

void Reader::AddStart(const Found& found, Change& change) {
  Rows step = db_.Query("SELECT data FROM steps WHERE number = ?", found.mark.step);
  const auto start = Decode<Start>(step.Next() ? step.Bytes() : found.head.start);
  change.attempts = start.number;
  change.attempt = start.attempt;
  change.lease = {std::string(start.lease_holder), absl::Microseconds(start.lease_grace),
                  std::string(start.gpus)};
}

void Reader::AddEnd(const Found& found, Detail detail, Change& change) {
  const End end = EndOf(found.id, found.mark);
  change.end_time = absl::FromUnixMicros(end.time);
  if (end.cancel_cause) {
    change.cancel_cause = static_cast<v1::Execution::CancelCause>(*end.cancel_cause);
  }
  if (end.message) change.message = *end.message;
  if (end.attempts > 0) {
    change.attempts = end.attempts;
    change.attempt = end.attempt;
  }
  if (detail == Detail::kSummary) return;
  change.result = end.result;
  if (end.result_size == std::ssize(end.result)) return;
  if (!db_.Survives([&] {
        change.result = Pack::Seek(db_, kResults, found.id).Find(found.id).value_or("");
      })) {
    change.message = "its result is damaged";
    db_.ReportDamage(fmt::format("execution {}: its result is lost", found.id));
  }
}

LabelViews LabelsOf(const Head& head) {
  LabelViews labels;
  for (Decoder decoder(head.labels); !decoder.at_end();) {
    auto& [name, value] = labels.emplace_back();
    decoder(name, value);
  }
  return labels;
}

std::vector<ExecutionId> DependenciesOf(const Head& head) {
  std::vector<ExecutionId> ids;
  for (Decoder decoder(head.after); !decoder.at_end();) decoder(ids.emplace_back());
  return ids;
}

void Apply(const Change& change, v1::Execution& status) {
  status.set_id(change.id);
  status.set_state(change.state);
  if (change.created) ApplyCreation(*change.created, status);
  if (change.priority) status.set_priority(*change.priority);
  if (change.due_time) *status.mutable_due_time() = ToProto(*change.due_time);
  status.clear_end_time();
  if (change.end_time) *status.mutable_end_time() = ToProto(*change.end_time);
  if (change.cancel_cause) status.set_cancel_cause(*change.cancel_cause);
  if (change.message) status.set_message(*change.message);
  status.set_result(change.result);
  if (!change.attempt) return;
  auto& attempts = *status.mutable_attempts();
  while (!attempts.empty() && attempts.rbegin()->number() >= change.attempts) attempts.RemoveLast();
  if (attempts.size() == kAttemptsKept) attempts.erase(attempts.begin());
  if (!attempts.Add()->ParseFromString(*change.attempt)) attempts.RemoveLast();
}

}  // namespace taskloop::server::sqlite
