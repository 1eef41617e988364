// The interface to whatever keeps executions, output, queues and schedules on disk.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include "server/store/batch.h"
#include "taskloop/v1/task_service.pb.h"

namespace taskloop::server {

// What a restart needs to know of an unfinished execution.
struct UnfinishedExecution {
  ExecutionId id = 0;
  std::string queue;
  std::string key;
  std::string lane;
  std::string schedule;
  int32_t priority = 0;
  int32_t task_size = 0;
  int64_t place = 0;  // Zero if it has not joined its line.
  absl::Time due_time;
  int32_t attempts = 0;
  v1::Execution::CancelCause cancel_cause = v1::Execution::CANCEL_CAUSE_UNSPECIFIED;
  std::vector<ExecutionId> after;

  struct Running {
    v1::Attempt attempt;
    v1::Task task;
    Lease lease;
    int64_t attempt_offset = 0;  // Where this attempt's output begins.
    int64_t output_size = 0;
  };
  std::optional<Running> running;
};

struct EndedExecution {
  ExecutionId id = 0;
  absl::Time create_time;
  absl::Time end_time;
  int64_t bytes = 0;  // Roughly what deleting it would free.
};

struct StoredSchedule {
  v1::ScheduleSpec spec;
  ScheduleState state;
};

struct Inventory {
  ExecutionId last_id = 0;  // Even if that execution has been deleted.
  int64_t executions = 0;
  std::vector<StoredQueue> queues;
  std::vector<StoredSchedule> schedules;
};

struct Location {
  ExecutionId id = 0;
  std::string queue;
  std::string lane;
  State state = v1::Execution::STATE_UNSPECIFIED;  // Which stands for an unknown id.

  bool found() const { return state != v1::Execution::STATE_UNSPECIFIED; }
};

struct IdempotentExecution {
  ExecutionId id = 0;  // Zero if the key is unused.
  std::string task_hash;
  std::optional<State> final_state;  // Set once the execution itself has been deleted.
};

// A piece of an execution's output, and its status as of the same moment.
struct Replay {
  v1::Execution status;
  int64_t offset = 0;  // The one asked for, counted from the start.
  std::vector<v1::Output> outputs;
};

// How much of an execution to read. Each level includes those before it.
enum class Detail { kSummary, kResult, kTask };

// Keeps a message well under the 4 MiB that every gRPC client accepts: a page is closed once it
// holds this much, and no item is much over 2 MiB.
inline constexpr size_t kPageBytes = 1024 * 1024;

inline constexpr ExecutionId kPastLastId = std::numeric_limits<ExecutionId>::max();

// One connection, for one thread at a time. Every call blocks, and sees one consistent state that
// includes every commit that had returned before it.
class Store {
 public:
  virtual ~Store() = default;

  // Applies all the batches or none, and returns once they are synced.
  virtual absl::Status Commit(std::span<Batch* const> batches) = 0;

  virtual absl::StatusOr<Inventory> ReadInventory() = 0;
  virtual absl::StatusOr<int64_t> BytesInUse() = 0;

  // In the order of their ids. The second stops when `visit` returns false.
  virtual absl::Status ForEachUnfinished(absl::FunctionRef<void(UnfinishedExecution)> visit) = 0;
  virtual absl::Status ForEachEnded(ExecutionId after,
                                    absl::FunctionRef<bool(const EndedExecution&)> visit) = 0;

  // One for each id, or key, in the same order.
  virtual absl::StatusOr<std::vector<Location>> Locate(std::span<const ExecutionId> ids) = 0;
  virtual absl::StatusOr<std::vector<IdempotentExecution>> FindByIdempotencyKey(
      std::string_view queue, std::span<const std::string> keys) = 0;

  // NOT_FOUND for an unknown id.
  virtual absl::StatusOr<v1::Execution> GetExecution(ExecutionId id, Detail detail) = 0;
  // About kPageBytes from `offset`, which counts from the end if it is negative.
  virtual absl::StatusOr<Replay> ReadOutput(ExecutionId id, int64_t offset) = 0;

  // Visit until `visit` returns false: executions newest first, and schedules by name.
  virtual absl::Status Select(const v1::ExecutionFilter& filter, ExecutionId before,
                              absl::FunctionRef<bool(Location)> visit) = 0;
  virtual absl::Status ListExecutions(const v1::ExecutionFilter& filter, ExecutionId before,
                                      absl::FunctionRef<bool(v1::Execution)> visit) = 0;
  virtual absl::Status ListSchedules(std::string_view from,
                                     absl::FunctionRef<bool(v1::ScheduleStatus)> visit) = 0;
};

inline absl::Status UnknownExecution(ExecutionId id) {
  return absl::NotFoundError("there is no execution " + std::to_string(id));
}

}  // namespace taskloop::server
