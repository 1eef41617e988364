// The queries behind Store's reads. Each runs inside the caller's transaction, and what it fills in
// is complete once that has ended.
#pragma once

#include <functional>

#include "server/store/postgres/connection.h"
#include "server/store/store.h"

namespace taskloop::server::postgres {

void ReadInventory(Connection& db, Inventory& inventory);
void ForEachEnded(Connection& db, ExecutionId after, int64_t max_output,
                  absl::FunctionRef<bool(const EndedExecution&)> visit);
void ForEachUnfinished(Connection& db, absl::FunctionRef<void(UnfinishedExecution)> visit);

void Locate(Connection& db, std::span<const ExecutionId> ids, std::vector<Location>& found);
void FindByIdempotencyKey(Connection& db, std::string_view queue, std::span<const std::string> keys,
                          std::vector<IdempotentExecution>& found);

// Those of `ids` that exist, in any order.
void ReadExecutions(Connection& db, const Array& ids, Detail detail,
                    std::function<void(v1::Execution)> take);
// Leaves the status empty for an unknown id.
void ReadOutput(Connection& db, ExecutionId id, int64_t offset, Replay& replay);

void Select(Connection& db, const v1::ExecutionFilter& filter, ExecutionId before,
            absl::FunctionRef<bool(Location)> visit);
void ListExecutions(Connection& db, const v1::ExecutionFilter& filter, ExecutionId before,
                    absl::FunctionRef<bool(v1::Execution)> visit);
void ListSchedules(Connection& db, std::string_view from,
                   absl::FunctionRef<bool(v1::ScheduleStatus)> visit);

}  // namespace taskloop::server::postgres
