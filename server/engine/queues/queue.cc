#include "server/engine/queues/queue.h"

#include <algorithm>
#include <utility>

#include <spdlog/spdlog.h>

#include "common/proto_time.h"
#include "server/engine/base/invariant.h"

namespace taskloop::server {

Queue::Queue(const Context& context, StoredQueue stored, std::function<void()> wants_dispatch)
    : context_(context),
      wants_dispatch_(std::move(wants_dispatch)),
      limits_(std::move(stored), context.steady_clock.Now(), context.clock.Stamp()),
      workforce_(context.loop, context.journal,
                 [this](std::string_view lane) { dispatcher_.OnFreeSlot(lane); }),
      dispatcher_(context, order_, groups_, limits_, workforce_, *this) {}

void Queue::Configure(const v1::QueueConfig& config) {
  const std::string before = this->config().SerializeAsString();
  limits_.Update(config);
  SaveSettings();
  // That looks at every group, and clients send the same settings again and again.
  if (this->config().SerializeAsString() != before) dispatcher_.OnLimitsChanged();
}

void Queue::SaveSettings() {
  context_.journal.open_batch().queues.push_back({name(), limits_.stored()});
}

int64_t Queue::Dispatch(bool is_gate_open, int64_t budget) {
  NoteActive();
  const int64_t started = dispatcher_.Dispatch(is_gate_open, budget);
  if (started > 0 && limits_.stores_starts()) SaveSettings();
  return started + (is_gate_open ? StartWorkflows(budget) : 0);
}

Record* Queue::Find(ExecutionId id) const {
  const auto found = records_.find(id);
  return found == records_.end() ? nullptr : found->second.get();
}

Record& Queue::AddRecord(ExecutionId id, const auto& row,
                         const std::shared_ptr<const Terms>& terms) {
  Record& record = *records_.emplace_hint(records_.end(), id, std::make_unique<Record>())->second;
  INVARIANT(record.id == 0);
  record.id = id;
  record.priority = row.priority;
  record.is_workflow = row.lane == kWorkflowLane;
  record.is_child = row.parent_id != 0;
  if (record.is_child) parents_[id] = row.parent_id;
  context_.quota.AdjustTaskBytes(record.bytes());
  order_.Add(record, row.lane, terms.get(), groups_.Add(row.group));
  lines_.Add(record, row.key);
  if (terms) context_.expiries.Add(record, terms->Deadline(row.create_time));
  return record;
}

Record& Queue::Accept(ExecutionId id, PreparedTask prepared, absl::Time now) {
  NewExecution& row = *prepared.row;
  row.create_time = now;
  Record& record = AddRecord(id, row, prepared.terms);
  SetTaskSize(record, row.task.size());
  if (prepared.has_coalesce_key()) joinables_.Add({&record, prepared.terms, now});
  record.is_blocked = record.has_dependencies = !row.after.empty();
  const absl::Time due_time = std::max(now, prepared.start_time.value_or(now + prepared.delay));
  record.due_micros = absl::ToUnixMicros(CeilToMicros(due_time));
  record.has_schedule = !row.schedule.empty();
  if (record.has_schedule) schedules_[id] = {row.schedule, /*retry_queue=*/name()};
  if (!row.labels.empty()) context_.hooks.labelled(id, row);
  context_.hooks.changed();

  // A feed is owed every state. Any other watcher has yet to see the first, so it can be skipped.
  const bool is_fed = context_.feeds.Wants({.state = v1::Execution::STATE_QUEUED,
                                            .queue = name(),
                                            .key = row.key,
                                            .group = row.group,
                                            .schedule = row.schedule,
                                            .handler = HandlerOf(row.lane)});
  Change& creation = context_.journal.Create(id, std::move(prepared.row), /*may_merge=*/!is_fed);
  creation.due_time = record.due_time();
  creation.is_news = true;
  for (Note& note : prepared.notes) AddNote(record, creation, std::move(note));
  creation.wants_status = is_fed || context_.watchers.IsFollowed(id);

  if (due_time > now) NoteActive();  // It will not be dispatched for a while.
  if (due_time == now) {
    OnDue(record);
  } else if (prepared.start_time) {
    WaitUntilDue(record);
  } else {
    record.phase = Phase::kDelayed;
    context_.steady_due.Insert(record, context_.steady_clock.Now() + prepared.delay);
  }
  return record;
}

void Queue::Coalesce(const Joinables::Joinable& joinable, const PreparedTask& later,
                     absl::Time now) {
  Record& record = *joinable.record;
  INVARIANT(record.attempts == 0);
  std::string task = joinable.terms->all_but_action + std::string(later.action());
  SetTaskSize(record, task.size());
  context_.journal.AddBytes(task.size());
  Change& change = Write(record, v1::Execution::STATE_QUEUED, /*is_news=*/false);
  change.ReplaceTask(std::move(task));

  const absl::Time due_time = CeilToMicros(joinable.DueTime(now));
  if (record.due_time() > now && due_time > record.due_time() && LeaveDueList(record)) {
    change.due_time = due_time;
    record.due_micros = absl::ToUnixMicros(due_time);
    record.phase = Phase::kDelayed;
    context_.steady_due.Insert(record, context_.steady_clock.Now() + (due_time - now));
  }
}

void Queue::Withdraw(ExecutionId id) {
  Record* record = Find(id);
  if (record == nullptr) return;
  if (record->phase == Phase::kRunning) context_.attempts.Remove(id);
  context_.hooks.left(*record, SubjectOf(*record, v1::Execution::STATE_UNSPECIFIED));
  Remove(*record);
}

Record& Queue::Adopt(const UnfinishedExecution& execution) {
  const std::shared_ptr<const Terms> terms = TermsOfStored(execution.sharing);
  Record& record = AddRecord(execution.id, execution, terms);
  SetTaskSize(record, execution.task_size);
  if (terms && !terms->coalesce_key.empty() && execution.attempts == 0) {
    joinables_.Add({&record, terms, execution.create_time});
  }
  record.due_micros = absl::ToUnixMicros(execution.due_time);
  record.attempts = execution.attempts;
  record.cancel_cause = execution.cancel_cause;
  record.standing = execution.standing;
  if (record.Has(Record::kWasSuspended)) context_.expiries.Remove(record);
  record.has_dependencies = !execution.after.empty();
  record.is_blocked = record.has_dependencies && execution.place == 0;
  record.has_schedule = !execution.schedule.empty();
  if (record.has_schedule) schedules_[record.id] = {execution.schedule};

  record.place = execution.place;
  last_ticket_ = std::max(last_ticket_, execution.place);
  if (execution.place != 0 && record.line != nullptr) record.line->behind.insert(&record);
  if (execution.place != 0) record.phase = execution.running ? Phase::kRunning : Phase::kBehind;
  if (execution.running) CountRunning(record, 1);
  return record;
}

void Queue::Release(ExecutionId id) {
  Record* record = Find(id);
  if (record == nullptr) return;
  INVARIANT(record->phase == Phase::kAdopted);
  if (record->due_time() > context_.clock.Stamp()) {
    WaitUntilDue(*record);
  } else {
    OnDue(*record);
  }
  Write(*record, v1::Execution::STATE_QUEUED, /*is_news=*/true);
  CancelIfExpired(*record, context_.clock.Stamp());
}

void Queue::Resume() {
  const absl::Time now = context_.clock.Stamp();
  for (const auto& [id, owner] : records_) {
    Record& record = *owner;
    if (record.phase == Phase::kAdopted) {
      WaitUntilDue(record);
      continue;
    }
    if (record.line != nullptr) record.line->Advance();
    if (record.phase != Phase::kBehind || (record.line && record.line->head != &record)) continue;
    if (record.Has(Record::kSuspended)) {
      AwaitWakening(record);
    } else if (record.attempts > 0 && record.due_time() > now) {
      record.phase = Phase::kBackoff;
      context_.steady_due.Insert(record, context_.steady_clock.Now() + (record.due_time() - now));
    } else {
      record.phase = Phase::kReady;
      record.ready_ticket = int64_t{record.place};
      EnterReadyOrder(record);
    }
  }
  dispatcher_.Wake();
}

void Queue::ResumeAttempt(Record& record, UnfinishedExecution::Running running) {
  std::unique_ptr<Slot> slot;
  if (record.is_workflow) slot = context_.parents.run_workflow(*this, record);
  if (const Lease& lease = running.lease; !lease.instance_id.empty()) {
    slot = workforce_.WorkerFor(lease.instance_id)
               .AwaitClaim({record.id, record.attempts}, lease,
                           running.output_size - running.attempt_offset, record.lane().needs);
  }
  Attempt& attempt =
      context_.attempts.Add(*this, record, v1::Attempt(running.attempt), std::move(slot));
  attempt.Recover(std::move(running));
}

void Queue::SetPriority(Record& record, int32_t priority) {
  INVARIANT(record.phase != Phase::kRunning);
  if (record.priority == priority) return;
  if (record.phase == Phase::kReady) LeaveReadyOrder(record);
  record.priority = priority;
  if (record.phase == Phase::kReady) EnterReadyOrder(record);
  Write(record, v1::Execution::STATE_QUEUED, /*is_news=*/false).priority = priority;
  dispatcher_.Wake();
}

void Queue::StartNow(Record& record) {
  if (record.phase == Phase::kSuspended) return;  // Its handler would only go back to sleep.
  const bool was_waiting = LeaveDueList(record);
  if (!was_waiting && record.phase != Phase::kAdopted) return;
  record.due_micros = std::min(record.due_micros, absl::ToUnixMicros(context_.clock.Stamp()));
  Write(record, v1::Execution::STATE_QUEUED, /*is_news=*/false).due_time = record.due_time();
  if (was_waiting) OnDue(record);
}

void Queue::OnDue(Record& record) {
  if (record.phase == Phase::kBackoff) return MakeReady(record);
  if (record.phase == Phase::kSuspended) return Wake(record);
  record.phase = Phase::kBlocked;
  if (!record.is_blocked) Join(record);
}

void Queue::Unblock(Record& record) {
  record.is_blocked = false;
  if (record.phase != Phase::kBlocked) return;
  record.due_micros = absl::ToUnixMicros(context_.clock.Stamp());
  Join(record);
}

void Queue::Start(Record& record, std::unique_ptr<Slot> slot, absl::Time now) {
  INVARIANT(record.phase == Phase::kReady && record.cancel_cause == 0);
  INVARIANT(record.line == nullptr || record.line->head == &record);
  record.phase = Phase::kRunning;
  CountRunning(record, 1);
  joinables_.Remove(record);
  Change& change = Write(record, v1::Execution::STATE_RUNNING, /*is_news=*/true);
  v1::Attempt attempt;
  attempt.set_number(++record.attempts);
  attempt.set_worker(slot->worker_name());
  *attempt.mutable_start_time() = ToProto(now);
  change.set_attempt(attempt);
  if (const Lease* lease = slot->lease()) {
    change.lease = {lease->instance_id, lease->grace, slot->gpus};
  }
  context_.attempts.Add(*this, record, std::move(attempt), std::move(slot));
  context_.meters.wait(std::max(now - record.due_time(), absl::ZeroDuration()));
}

void Queue::OnProgress(AttemptId id, const v1::Progress& progress) {
  context_.watchers.PublishProgress(id, progress);
}

void Queue::OnAttemptEnd(Record& record, Attempt::End&& end) {
  auto& [attempt, result, retry_delay, unused_attempts, suspension] = end;
  INVARIANT(record.phase == Phase::kRunning && attempt.number() == record.attempts);
  const absl::Time now = FromProto(attempt.end_time());
  context_.meters.run(now - FromProto(attempt.start_time()));
  context_.attempts.CountOutcome(attempt.outcome());
  context_.attempts.Remove(record.id);
  dispatcher_.Wake();

  if (suspension) {
    Change& change = Write(record, v1::Execution::STATE_QUEUED, /*is_news=*/true);
    change.unused_attempts = unused_attempts;
    change.set_attempt(attempt);
    return Suspend(record, change, *suspension);
  }
  if (retry_delay) {
    spdlog::debug("execution {}: attempt {} failed: {}", record.id, attempt.number(),
                  attempt.message());
    CountRunning(record, -1);
    record.phase = Phase::kBackoff;
    record.due_micros = absl::ToUnixMicros(CeilToMicros(now + *retry_delay));
    unused_attempts
        ? MakeReady(record)
        : context_.steady_due.Insert(record, context_.steady_clock.Now() + *retry_delay);
    Change& change = Write(record, v1::Execution::STATE_QUEUED, /*is_news=*/true);
    change.due_time = record.due_time();
    change.unused_attempts = unused_attempts;
    change.set_attempt(attempt);
    CancelIfExpired(record, now);
    return;
  }

  const State state = attempt.outcome() == v1::Attempt::OUTCOME_SUCCEEDED
                          ? v1::Execution::STATE_SUCCEEDED
                      : record.cancel_cause != 0 ? v1::Execution::STATE_CANCELLED
                                                 : v1::Execution::STATE_FAILED;
  End(record, {state, attempt.message(), std::move(result)}, &attempt);
}

void Queue::End(Record& record, Ending ending, const v1::Attempt* attempt) {
  const State state = record.has_children ? v1::Execution::STATE_QUEUED : ending.state;
  Change& change = Write(record, state, /*is_news=*/attempt != nullptr || IsFinal(state));
  if (attempt != nullptr) change.set_attempt(*attempt);
  if (record.has_children) return PutOffEnd(record, change, std::move(ending));

  if (state == v1::Execution::STATE_FAILED) {
    context_.attempts.failures().Warn("execution {}: failed in queue {}: {}", record.id, name(),
                                      ending.message);
  }
  context_.journal.AddBytes(ending.result.size() + 2 * ending.message.size());
  if (state != v1::Execution::STATE_CANCELLED) change.message = std::move(ending.message);
  change.result = std::move(ending.result);
  Finish(record, change,
         attempt != nullptr ? FromProto(attempt->end_time()) : context_.clock.Stamp());
}

void Queue::Cancel(Record& record, v1::Execution::CancelCause cause, const std::string& reason) {
  const bool is_running = record.phase == Phase::kRunning;
  if (record.cancel_cause != 0 && is_running && cause == v1::Execution::CANCEL_CAUSE_REQUESTED) {
    context_.attempts.Find(record.id)->CancelAgain();
  }
  if (record.cancel_cause != 0 || record.Has(Record::kEnding)) return;
  record.cancel_cause = cause;
  const State state = is_running            ? v1::Execution::STATE_RUNNING
                      : record.has_children ? v1::Execution::STATE_QUEUED
                                            : v1::Execution::STATE_CANCELLED;
  Change& change = Write(record, state, /*is_news=*/IsFinal(state));
  change.cancel_cause = cause;
  change.message = reason;
  if (IsFinal(state)) return Finish(record, change, context_.clock.Stamp());
  if (!is_running) return PutOffEnd(record, change, {v1::Execution::STATE_CANCELLED});
  context_.journal.AfterCommit([&attempts = context_.attempts, id = record.id] {
    if (Attempt* attempt = attempts.Find(id)) attempt->Cancel();
  });
}

// By the address that its attempts know.
void Queue::NoteActive() {
  context_.journal.committer().NoteActive(static_cast<Attempt::Listener*>(this));
}

void Queue::SetTaskSize(Record& record, size_t bytes) {
  const int64_t before = record.bytes();
  record.task_size = static_cast<uint16_t>(bytes / kTaskSizeUnit);
  if (record.bytes() != before) context_.quota.AdjustTaskBytes(record.bytes() - before);
}

void Queue::WaitUntilDue(Record& record) {
  record.phase = Phase::kScheduled;
  context_.wall_due.Insert(record, record.due_time());
}

bool Queue::LeaveDueList(Record& record) {
  const bool is_steady = record.phase == Phase::kDelayed || record.phase == Phase::kBackoff;
  if (!is_steady && record.phase != Phase::kScheduled && record.phase != Phase::kSuspended) {
    return false;
  }
  (is_steady ? context_.steady_due : context_.wall_due).Erase(record);
  return true;
}

void Queue::Join(Record& record) {
  INVARIANT(record.phase == Phase::kBlocked && !record.is_blocked);
  record.place = ++last_ticket_;
  Write(record, v1::Execution::STATE_QUEUED, /*is_news=*/false).place = record.place;
  if (record.line != nullptr && record.line->head != nullptr) {
    record.phase = Phase::kBehind;
    record.line->behind.insert(record.line->behind.end(), &record);
    return;
  }
  if (record.line != nullptr) record.line->head = &record;
  MakeReady(record);
}

void Queue::MakeReady(Record& record) {
  record.phase = Phase::kReady;
  record.ready_ticket = ++last_ticket_;
  EnterReadyOrder(record);
  dispatcher_.Wake();
}

void Queue::Finish(Record& record, Change& change, absl::Time now) {
  const ExecutionId id = record.id;
  const State state = change.state;
  INVARIANT(IsFinal(state));
  change.end_time = now;
  if (state == v1::Execution::STATE_SUCCEEDED) outcomes_.set_succeeded(outcomes_.succeeded() + 1);
  if (state == v1::Execution::STATE_FAILED) outcomes_.set_failed(outcomes_.failed() + 1);
  if (state == v1::Execution::STATE_CANCELLED) outcomes_.set_cancelled(outcomes_.cancelled() + 1);
  if (const std::string& lane = record.lane().name; !HandlerOf(lane).empty()) {
    context_.meters.handler_ended(lane, state);
  }
  context_.hooks.left(record, SubjectOf(record, state));
  if (record.is_child) context_.parents.child_ended(parents_.at(id), id, state);
  Remove(record);
  context_.dependencies.OnEnded(id, state);
}

void Queue::Remove(Record& record) {
  LeaveDueList(record);
  if (record.phase == Phase::kReady) LeaveReadyOrder(record);
  if (record.phase == Phase::kRunning) CountRunning(record, -1);
  if (Record* next = lines_.Remove(record)) MakeReady(*next);
  if (record.has_dependencies) context_.dependencies.Remove(record.id);
  if (record.has_schedule) schedules_.erase(record.id);
  if (record.is_child) parents_.erase(record.id);
  context_.expiries.Remove(record);
  joinables_.Remove(record);
  Group& group = record.group();
  order_.Remove(record);
  groups_.Remove(group);
  context_.quota.AdjustTaskBytes(-record.bytes());
  dispatcher_.Wake();
  records_.erase(ExecutionId{record.id});
}

Change& Queue::Write(const Record& record, State state, bool is_news) {
  Change& change = context_.journal.Edit(record.id);
  change.state = state;
  context_.hooks.changed();
  if (!is_news) return change;

  if (spdlog::should_log(spdlog::level::debug)) {
    spdlog::debug("execution {}: {} in queue {}", record.id, v1::Execution::State_Name(state),
                  name());
  }
  if (record.has_schedule) {
    const ScheduleLink& schedule = schedules_[record.id];
    context_.journal.AfterCommit([&listener = context_.listener, schedule, id = record.id, state] {
      listener.OnScheduledChange(schedule, id, state);
    });
  }
  change.is_news = true;
  change.wants_status |=
      context_.watchers.IsFollowed(record.id) ||
      (!context_.feeds.empty() && context_.feeds.Wants(SubjectOf(record, state)));
  return change;
}

}  // namespace taskloop::server
