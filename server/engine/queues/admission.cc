#include "server/engine/queues/admission.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include "common/status_macros.h"
#include "server/store/key_index.h"

namespace taskloop::server {
namespace {

Likeness LikenessOf(const Record& record) {
  const std::string_view key = record.line != nullptr ? record.line->key : std::string_view();
  return {record.id, record.lane().name, key, record.group().name,
          record.lane().crew == kLeaveRunningCrew};
}

bool MayJoinWorkflow(const PreparedTask& prepared) {
  return prepared.has_coalesce_key() && prepared.row->lane == kWorkflowLane;
}

}  // namespace

// A submission on its way through. It is lent to the store's thread for the lookup.
struct Admission::Candidate : Submission {
  // Of all its tasks, in their order.
  std::vector<uint64_t> key_hashes;  // Its idempotency keys, and then its workflows' coalesce keys.
  std::vector<ExecutionId> after;
  std::vector<Hold> holds;

  size_t bytes = 0;

  std::vector<std::string> doubtful_keys;   // Those that the store may have.
  std::vector<IdempotentExecution> stored;  // For each of them.
  std::vector<Location> dependencies;
  std::set<ExecutionId> workflows_to_join;  // If the caller may lack the right to a step.

  // The first task to have a key, in the store or among these.
  struct Original {
    ExecutionId id = 0;
    std::string_view task_hash;
    std::optional<State> final_state;
  };
  absl::flat_hash_map<std::string_view, Original> originals;

  absl::flat_hash_map<std::string_view, Likeness> joined;  // By coalesce key.
  bool joins_any = false;

  v1::SubmitBatchResponse response;
  std::vector<std::pair<ExecutionId, const NewExecution*>> accepted;  // The journal owns them.

  std::string Field(size_t index) const {
    return follower ? "task" : fmt::format("tasks[{}]", index);
  }

  absl::Status Read(Store& store) {
    if (!after.empty()) {
      ASSIGN_OR_RETURN(dependencies, store.Locate(after));
    }
    for (const ExecutionId id : workflows_to_join) {
      const absl::StatusOr<v1::Execution> workflow = store.GetExecution(id, Detail::kTask);
      if (absl::IsNotFound(workflow.status())) continue;  // It has ended since, and been deleted.
      RETURN_IF_ERROR(workflow.status());
      RETURN_IF_ERROR(caller->MayRun(workflow->task()));
    }
    if (doubtful_keys.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(stored, store.FindByIdempotencyKey(queue, doubtful_keys));
    for (size_t i = 0; i < stored.size(); ++i) {
      const auto& [id, task_hash, final_state] = stored[i];
      if (id != 0) originals[doubtful_keys[i]] = {id, task_hash, final_state};
    }
    return absl::OkStatus();
  }

  // Returns how many of its tasks are not duplicates, of a stored task or of each other, and
  // checks them against the caps. `home` is null if the queue is new.
  absl::StatusOr<int64_t> CountNew(Queue* home) {
    const bool is_capped = home != nullptr && (home->config().max_queued() > 0 ||
                                               home->config().group_max_queued() > 0);
    std::map<std::string, int64_t> by_group;
    int64_t count = 0;
    originals.reserve(key_hashes.size());
    std::span<const Location> unchecked = dependencies;
    for (size_t i = 0; i < tasks.size(); ++i) {
      const NewExecution& row = *tasks[i].row;
      const std::span<const Location> own = unchecked.first(row.after.size());
      unchecked = unchecked.subspan(own.size());
      if (!row.idempotency_key.empty()) {
        const auto [original, is_new] =
            originals.try_emplace(row.idempotency_key, Original{0, row.task_hash});
        if (original->second.task_hash != row.task_hash) return Conflict(i, original->second.id);
        if (!is_new) continue;
      }
      if (tasks[i].has_coalesce_key()) {
        ASSIGN_OR_RETURN(const bool joins, Joins(i, home));
        joins_any |= joins;
        if (joins) continue;
      }
      for (const Location& dependency : own) {
        // What a successor follows was checked when the first of its line was submitted.
        if (row.retry_of != 0 || caller->Sees(dependency)) continue;
        return absl::NotFoundError(
            fmt::format("{}.after: there is no execution {}", Field(i), dependency.id));
      }
      ++count;
      if (is_capped) ++by_group[row.group];
    }
    if (is_capped) RETURN_IF_ERROR(home->groups().CheckRoom(by_group));
    return count;
  }

  // Whether a task with a coalesce key joins an execution, or an earlier one of these tasks.
  absl::StatusOr<bool> Joins(size_t index, const Queue* home) {
    const NewExecution& row = *tasks[index].row;
    const std::string& key = tasks[index].terms->coalesce_key;
    const Likeness own{0, row.lane, row.key, row.group, tasks[index].terms->leaves_running};
    const Joinables::Joinable* waiting = home != nullptr ? home->joinables().Find(key) : nullptr;
    const auto [first, is_first] =
        joined.try_emplace(key, waiting != nullptr ? LikenessOf(*waiting->record) : own);
    const char* difference = own.DifferenceFrom(first->second);
    if (difference == nullptr) return waiting != nullptr || !is_first;
    return absl::AlreadyExistsError(
        fmt::format("{}.coalesce_key: it belongs to a task with another {}, {}", Field(index),
                    difference, Whereabouts(first->second.id)));
  }

  void AddDuplicate(ExecutionId id) {
    response.add_ids(id);
    response.set_duplicates(response.duplicates() + 1);
  }

  static std::string Whereabouts(ExecutionId id) {
    return id == 0 ? "earlier in this batch" : fmt::format("execution {}", id);
  }

  absl::Status Conflict(size_t index, ExecutionId original) const {
    return absl::AlreadyExistsError(
        fmt::format("{}.idempotency_key: it belongs to a different task, {}", Field(index),
                    Whereabouts(original)));
  }
};

void Admission::Submit(Submission submission) {
  context_.loop.AssertInEventLoop();
  context_.journal.committer().head_start().OnSubmission(context_.loop);
  auto candidate = std::make_shared<Candidate>(Candidate{std::move(submission)});
  for (const PreparedTask& prepared : candidate->tasks) {
    const NewExecution& row = *prepared.row;
    candidate->bytes += row.bytes();
    if (!row.idempotency_key.empty()) {
      candidate->key_hashes.push_back(KeyHash(row.queue, row.idempotency_key));
    }
    for (const ExecutionId id : row.after) {
      candidate->after.push_back(id);
      candidate->holds.push_back(context_.holds.Need(id));
    }
  }
  for (const PreparedTask& prepared : candidate->tasks) {
    if (!MayJoinWorkflow(prepared)) continue;
    candidate->key_hashes.push_back(KeyHash(candidate->queue, prepared.terms->coalesce_key));
  }
  LookUp(candidate);
}

void Admission::LookUp(const CandidatePtr& candidate) {
  const std::vector<uint64_t>& hashes = candidate->key_hashes;
  if (std::ranges::any_of(hashes, [&](uint64_t hash) { return claims_.contains(hash); })) {
    if (candidate->caller.gone.stop_requested()) return candidate->reply(absl::CancelledError());
    return parked_.push_back(candidate);
  }
  claims_.insert(hashes.begin(), hashes.end());
  auto hash = hashes.begin();
  for (const PreparedTask& prepared : candidate->tasks) {
    const std::string& key = prepared.row->idempotency_key;
    if (!key.empty() && context_.lookups.MayHaveKey(*hash++))
      candidate->doubtful_keys.push_back(key);
  }
  FindWorkflowsToJoin(*candidate);

  const auto accept = [this, candidate](const absl::Status& found) {
    if (!found.ok()) return Conclude(*candidate, found);
    context_.journal.WhenRoomForCall(candidate->bytes, [this, candidate](absl::Status status) {
      if (status.ok()) status = Accept(candidate);
      if (!status.ok()) Conclude(*candidate, status);
    });
  };
  // While the journal is failing, the store may hold a key that is about to be withdrawn.
  const absl::Status& health = context_.journal.status();
  if (!health.ok() || (candidate->doubtful_keys.empty() && candidate->after.empty() &&
                       candidate->workflows_to_join.empty())) {
    return accept(health);
  }
  context_.lookups.Read([candidate](Store& store) { return candidate->Read(store); }, context_.loop,
                        accept);
}

void Admission::FindWorkflowsToJoin(Candidate& candidate) const {
  if (candidate.caller->MayRunAnything()) return;
  const Queue* queue = context_.queues.Find(candidate.queue);
  if (queue == nullptr) return;
  for (const PreparedTask& prepared : candidate.tasks) {
    if (!MayJoinWorkflow(prepared)) continue;
    const Joinables::Joinable* waiting = queue->joinables().Find(prepared.terms->coalesce_key);
    if (waiting != nullptr && waiting->record->lane().name == kWorkflowLane) {
      candidate.workflows_to_join.insert(waiting->record->id);
    }
  }
}

absl::Status Admission::Accept(const CandidatePtr& candidate) {
  Candidate& batch = *candidate;
  Queue* queue = context_.queues.Find(batch.queue);
  ASSIGN_OR_RETURN(const int64_t count, batch.CountNew(queue));
  if (count > 0 || batch.joins_any) {
    ASSIGN_OR_RETURN(queue, context_.queues.Admit(batch.queue, count));
  }

  const absl::Time now = context_.clock.Stamp();
  ExecutionId next_id = context_.ids.Take(count);
  size_t next_dependency = 0;
  for (PreparedTask& prepared : batch.tasks) {
    const std::string& key = prepared.row->idempotency_key;
    const size_t first =
        std::exchange(next_dependency, next_dependency + prepared.row->after.size());
    if (!key.empty()) {
      Candidate::Original& original = batch.originals[key];
      if (original.id != 0) {
        batch.AddDuplicate(original.id);
        if (batch.follower) FollowDuplicate(batch, original.id, original.final_state);
        continue;
      }
      original.id = next_id;
    }
    if (prepared.has_coalesce_key() && Coalesce(batch, *queue, prepared, now)) continue;

    const ExecutionId id = next_id++;
    batch.response.add_ids(id);
    batch.accepted.emplace_back(id, prepared.row.get());
    if (batch.follower) context_.watchers.FollowFromCreation(id, batch.follower);
    const v1::When when = prepared.row->when;
    Record& record = queue->Accept(id, std::move(prepared), now);
    if (first == next_dependency) continue;
    const std::span holds = std::span(batch.holds).subspan(first, next_dependency - first);
    context_.dependencies.Add(record, when,
                              std::span(batch.dependencies).subspan(first, holds.size()),
                              {std::move_iterator(holds.begin()), std::move_iterator(holds.end())});
  }
  context_.journal.Acknowledge(
      [this, candidate](const absl::Status& status) { Conclude(*candidate, status); });
  return absl::OkStatus();
}

bool Admission::Coalesce(Candidate& candidate, Queue& queue, const PreparedTask& prepared,
                         absl::Time now) {
  const Joinables::Joinable* joinable = queue.joinables().Find(prepared.terms->coalesce_key);
  if (joinable == nullptr) return false;
  candidate.AddDuplicate(joinable->record->id);
  if (candidate.follower) candidate.holds.push_back(context_.holds.Keep(joinable->record->id));
  queue.Coalesce(*joinable, prepared, now);
  return true;
}

void Admission::FollowDuplicate(const Submission& submission, ExecutionId id,
                                std::optional<State> final_state) {
  if (!final_state) {
    return context_.watchers.Follow({id, submission.queue}, submission.follower, {});
  }
  v1::Event event;
  v1::Execution& status = *event.mutable_execution();
  status.set_id(id);
  status.set_queue(submission.queue);
  status.set_state(*final_state);
  status.set_message("it has ended, and its details are no longer kept");
  submission.follower->SendValue(std::move(event));
  submission.follower->Finish(absl::OkStatus());
}

void Admission::Conclude(Candidate& candidate, const absl::Status& status) {
  if (status.ok()) {
    // Its first status must not be sent before what it has brought is on disk.
    if (candidate.follower && candidate.joins_any) {
      FollowDuplicate(candidate, candidate.response.ids(0), std::nullopt);
    }
    candidate.reply(std::move(candidate.response));
  } else {
    candidate.reply(status);
    for (const auto& [id, row] : candidate.accepted) {
      Withdraw({id, row->queue, row->idempotency_key, row->retry_of});
    }
  }
  if (candidate.key_hashes.empty()) return;
  for (const uint64_t hash : candidate.key_hashes) claims_.erase(hash);
  for (CandidatePtr& parked : std::exchange(parked_, {})) {
    Post(context_.loop, [this, parked = std::move(parked)] { LookUp(parked); });
  }
}

void Admission::Withdraw(Withdrawal withdrawal) {
  if (Queue* queue = context_.queues.Find(withdrawal.queue)) queue->Withdraw(withdrawal.id);
  context_.quota.Adjust(-1, 0);
  context_.watchers.PublishWithdrawal(withdrawal.id);
  context_.journal.Withdraw(std::move(withdrawal));
}

}  // namespace taskloop::server
