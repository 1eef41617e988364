#include "server/store/postgres/postgres_store.h"

#include <utility>

#include "common/status_macros.h"
#include "server/store/postgres/reads.h"
#include "server/store/postgres/server_lease.h"
#include "server/store/postgres/writes.h"

namespace taskloop::server {
namespace {

class PostgresStore final : public Store {
 public:
  explicit PostgresStore(const PostgresOptions& options)
      : options_(options), db_(options.url, options.patience) {}

  absl::Status Commit(std::span<Batch* const> batches) override {
    return db_.Write([&] {
      if (std::exchange(locked_session_, db_.session()) != db_.session()) {
        postgres::TakeWriteLock(db_, options_.epoch);
        // Each failure leads here. A commit that changed nothing could pass for a recovery.
        db_.Run("UPDATE counters SET bytes_in_use = bytes_in_use");
      }
      postgres::CheckEpoch(db_, options_.epoch);
      for (Batch* batch : batches) postgres::WriteBatch(db_, *batch, options_.max_output);
    });
  }

  absl::StatusOr<Inventory> ReadInventory() override {
    return Fill<Inventory>([&](auto& inventory) { postgres::ReadInventory(db_, inventory); });
  }

  absl::StatusOr<int64_t> BytesInUse() override {
    return Fill<int64_t>([&](int64_t& bytes) {
      db_.Run("SELECT bytes_in_use FROM counters").ForEachRow([&](postgres::Row& row) {
        bytes = row.Integer();
      });
    });
  }

  absl::Status ForEachUnfinished(absl::FunctionRef<void(UnfinishedExecution)> visit) override {
    return db_.Read([&] { postgres::ForEachUnfinished(db_, visit); });
  }

  absl::Status ForEachEnded(ExecutionId after,
                            absl::FunctionRef<bool(const EndedExecution&)> visit) override {
    return db_.Read([&] { postgres::ForEachEnded(db_, after, options_.max_output, visit); });
  }

  absl::StatusOr<std::vector<Location>> Locate(std::span<const ExecutionId> ids) override {
    if (ids.empty()) return std::vector<Location>();
    return Fill<std::vector<Location>>([&](auto& found) { postgres::Locate(db_, ids, found); });
  }

  absl::StatusOr<std::vector<IdempotentExecution>> FindByIdempotencyKey(
      std::string_view queue, std::span<const std::string> keys) override {
    if (keys.empty()) return std::vector<IdempotentExecution>();
    return Fill<std::vector<IdempotentExecution>>(
        [&](auto& found) { postgres::FindByIdempotencyKey(db_, queue, keys, found); });
  }

  absl::StatusOr<v1::Execution> GetExecution(ExecutionId id, Detail detail) override {
    postgres::Array ids;
    ids.Add(id);
    absl::StatusOr<v1::Execution> found = UnknownExecution(id);
    RETURN_IF_ERROR(db_.Read([&] {
      postgres::ReadExecutions(db_, ids, detail,
                               [&](v1::Execution row) { found = std::move(row); });
    }));
    return found;
  }

  absl::StatusOr<Replay> ReadOutput(ExecutionId id, int64_t offset) override {
    auto replay = Fill<Replay>([&](Replay& page) { postgres::ReadOutput(db_, id, offset, page); });
    if (replay.ok() && replay->status.id() == 0) return UnknownExecution(id);
    return replay;
  }

  absl::Status Select(const v1::ExecutionFilter& filter, ExecutionId before,
                      absl::FunctionRef<bool(Location)> visit) override {
    return db_.Read([&] { postgres::Select(db_, filter, before, visit); });
  }

  absl::Status ListExecutions(const v1::ExecutionFilter& filter, ExecutionId before,
                              absl::FunctionRef<bool(v1::Execution)> visit) override {
    return db_.Read([&] { postgres::ListExecutions(db_, filter, before, visit); });
  }

  absl::Status ListSchedules(std::string_view from,
                             absl::FunctionRef<bool(v1::ScheduleStatus)> visit) override {
    return db_.Read([&] { postgres::ListSchedules(db_, from, visit); });
  }

 private:
  template <typename Result>
  absl::StatusOr<Result> Fill(absl::FunctionRef<void(Result&)> query) {
    Result result{};
    RETURN_IF_ERROR(db_.Read([&] { query(result); }));
    return result;
  }

  const PostgresOptions options_;
  postgres::Connection db_;
  int64_t locked_session_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<std::unique_ptr<Store>>> OpenPostgresStore(
    const PostgresOptions& options, int connections) {
  std::vector<std::unique_ptr<Store>> stores(connections);
  for (std::unique_ptr<Store>& store : stores) store = std::make_unique<PostgresStore>(options);
  RETURN_IF_ERROR(stores.front()->Commit({}));  // This takes the write lock.
  return stores;
}

}  // namespace taskloop::server
