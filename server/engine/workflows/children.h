#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include "server/engine/queues/shards.h"

namespace taskloop::server {

// The unfinished children of one loop's parents. A child is written in the same commit as the note
// that names it, whichever loop its queue is on. Loop only, once that has started.
class Children {
 public:
  struct Context {
    Shard& shard;
    Shards& shards;
    const WallClock& clock;
    IdSource& ids;
    Quota& quota;
  };

  struct Child {
    std::string queue;
    // For its parent to tell it by.
    int32_t step = -1;
    int32_t item = 0;
    int32_t awaited_in = 0;  // The attempt whose suspension waits for it.
    bool is_cancelled = false;
  };

  struct Brood {
    Queue* queue = nullptr;  // The parent's.
    Record* parent = nullptr;
    absl::btree_map<ExecutionId, Child> unfinished;
    int64_t awaited = 0;
  };

  // Hears of each child once it is on disk, for as long as someone else keeps it.
  using Observer = std::function<void(const Location&)>;

  explicit Children(const Context& context) : context_(context) {}

  // Passes a task on, unless the server has no room even for a child of a parent in `queue`.
  absl::StatusOr<PreparedTask> Admit(const Queue& queue, absl::StatusOr<PreparedTask> child) const;
  // The caller must add its note to the parent, in the same batch.
  ExecutionId Start(Queue& queue, Record& parent, PreparedTask prepared, int32_t step = -1,
                    int32_t item = 0);
  // Also for one that a restart has found.
  void Add(Queue& queue, Record& parent, ExecutionId id, Child child);
  Brood* Find(ExecutionId parent);
  void Remove(Brood& brood, ExecutionId id);  // The brood goes with its last child.

  // Once all that has been written so far is on disk.
  void Cancel(ExecutionId parent, const std::function<bool(const Child&)>& which,
              const std::string& reason);

  void Observe(ExecutionId parent, const std::shared_ptr<Observer>& observer);

 private:
  void Announce(ExecutionId parent, const Location& child);

  const Context context_;
  absl::flat_hash_map<ExecutionId, Brood> broods_;
  absl::flat_hash_map<ExecutionId, std::vector<std::weak_ptr<Observer>>> observers_;
  size_t observers_added_ = 0;
};

}  // namespace taskloop::server
