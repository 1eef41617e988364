#pragma once

#include <optional>
#include <span>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include "server/store/filter.h"
#include "server/store/sqlite/dump.h"
#include "server/store/sqlite/marks.h"
#include "server/store/sqlite/pack.h"

namespace taskloop::server::sqlite {

// Puts executions together from their parts, within one transaction. It is quickest when asked for
// neighbours. An execution whose head is damaged is unknown, and a damaged task or end is empty.
class Reader {
 public:
  // Its views last until the reader is asked for another.
  struct Found {
    ExecutionId id = 0;
    State state = v1::Execution::STATE_UNSPECIFIED;
    Mark mark;
    Head head;
  };
  using Visit = absl::FunctionRef<bool(const Found&)>;

  explicit Reader(Connection& db) : db_(db) {}

  std::optional<Found> Find(ExecutionId id);
  // Quicker than Find, for `ids` that rise and have not been deleted. `visit` may not call Find,
  // and must survive any damage that it meets.
  void ForEachHead(std::span<const ExecutionId> ids,
                   absl::FunctionRef<void(size_t index, const Head&)> visit);
  // Visits those of a block that are in one of the filter's `states`, until `visit` returns false.
  // Returns false if the marks showed that there are none, which is quick.
  bool ForEachIn(int64_t block, const v1::ExecutionFilter& filter, bool oldest_first, Visit visit);

  Marks& marks() { return marks_; }
  const Amendment& AmendmentOf(ExecutionId id);  // It lasts until the next call.
  // Has AmendmentOf read all those of this id's block at once, as it does within ForEachIn.
  void ReadAmendmentsWith(ExecutionId id) { visited_block_ = BlockOf(id); }
  End EndOf(ExecutionId id, Mark mark);  // Its views last until the next call.
  std::string TaskOf(ExecutionId id, const Head& head);

  WholeExecution Whole(const Found& found, Detail detail);
  v1::Execution Status(const Found& found, Detail detail);

 private:
  std::optional<Found> Complete(ExecutionId id, std::string_view head);
  std::vector<Pack> HeadsIn(int64_t block);
  void AddStart(const Found& found, Change& change);
  void AddEnd(const Found& found, Detail detail, Change& change);

  Connection& db_;
  Marks marks_{db_};
  PackCursor heads_{db_, kHeads};
  PackCursor tasks_{db_, kTasks};
  absl::flat_hash_map<int64_t, Pack> ends_;  // By step.

  int64_t visited_block_ = -1;
  std::pair<ExecutionId, ExecutionId> amended_range_ = {0, -1};
  absl::flat_hash_map<ExecutionId, Amendment> amendments_;
};

LabelViews LabelsOf(const Head& head);
std::vector<ExecutionId> DependenciesOf(const Head& head);

// Brings a status up to date with a change, which it may have had already.
void Apply(const Change& change, v1::Execution& status);

}  // namespace taskloop::server::sqlite
