#include "server/engine/workflows/children.h"

#include <algorithm>
#include <utility>

#include "common/status_macros.h"

namespace taskloop::server {

absl::StatusOr<PreparedTask> Children::Admit(const Queue& queue,
                                             absl::StatusOr<PreparedTask> child) const {
  RETURN_IF_ERROR(child.status());
  RETURN_IF_ERROR(context_.quota.CheckRoomForChild(child->row->queue != queue.name()));
  return child;
}

ExecutionId Children::Start(Queue& queue, Record& parent, PreparedTask prepared, int32_t step,
                            int32_t item) {
  Journal& journal = context_.shard.journal();
  const absl::Time now = context_.clock.Stamp();
  Location child{.queue = prepared.row->queue};
  context_.quota.Adjust(1, 0);
  if (&context_.shards.Of(child.queue) == &context_.shard) {
    child.id = context_.ids.Take(1);
    context_.shard.queues().Ensure(child.queue).Accept(child.id, std::move(prepared), now);
  } else {
    prepared.row->create_time = now;
    const absl::Time due_time = std::max(now, prepared.start_time.value_or(now + prepared.delay));
    child.id = context_.shards.Create(journal, std::move(prepared.row), CeilToMicros(due_time),
                                      [](const Location&) {});
  }
  if (observers_.contains(parent.id)) {
    journal.AfterCommit([this, id = parent.id, child] { Announce(id, child); });
  }
  Add(queue, parent, child.id, {std::move(child.queue), step, item});
  return child.id;
}

void Children::Add(Queue& queue, Record& parent, ExecutionId id, Child child) {
  parent.has_children = true;
  Brood& brood = broods_.try_emplace(parent.id, Brood{&queue, &parent}).first->second;
  brood.unfinished[id] = std::move(child);
}

Children::Brood* Children::Find(ExecutionId parent) {
  const auto found = broods_.find(parent);
  return found == broods_.end() ? nullptr : &found->second;
}

void Children::Remove(Brood& brood, ExecutionId id) {
  brood.unfinished.erase(id);
  if (!brood.unfinished.empty()) return;
  brood.parent->has_children = false;
  broods_.erase(ExecutionId{brood.parent->id});
}

// The newest go first, so that cancelling one never lets a later one on its key start.
void Children::Cancel(ExecutionId parent, const std::function<bool(const Child&)>& which,
                      const std::string& reason) {
  Brood* brood = Find(parent);
  if (brood == nullptr) return;
  absl::btree_map<std::string, std::vector<ExecutionId>> by_queue;
  for (auto& [id, child] : brood->unfinished) {
    if (which(child) && !std::exchange(child.is_cancelled, true))
      by_queue[child.queue].push_back(id);
  }
  for (auto& [name, ids] : by_queue) {
    std::ranges::reverse(ids);
    const auto cancel = [name, ids = std::move(ids), reason](Shard& home) {
      for (const ExecutionId id : ids) {
        Record* record = home.queues().FindRecord({id, name});
        if (record != nullptr)
          record->owner().Cancel(*record, v1::Execution::CANCEL_CAUSE_PARENT, reason);
      }
    };
    context_.shard.journal().AfterCommit([&shards = context_.shards, name, cancel] {
      shards.PostTo(name, [cancel](Shard& home) {
        home.journal().WhenRoom([cancel, &home] { cancel(home); });
      });
    });
  }
}

void Children::Observe(ExecutionId parent, const std::shared_ptr<Observer>& observer) {
  observers_[parent].push_back(observer);
  constexpr size_t kObserversBetweenSweeps = 64;
  if (++observers_added_ % kObserversBetweenSweeps != 0) return;
  for (auto& [id, observers] : observers_) {
    std::erase_if(observers, [](const auto& one) { return one.expired(); });
  }
  absl::erase_if(observers_, [](const auto& entry) { return entry.second.empty(); });
}

void Children::Announce(ExecutionId parent, const Location& child) {
  const auto found = observers_.find(parent);
  if (found == observers_.end()) return;
  for (const std::weak_ptr<Observer>& weak : found->second) {
    if (const std::shared_ptr<Observer> observer = weak.lock()) (*observer)(child);
  }
}

}  // namespace taskloop::server
