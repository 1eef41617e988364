#include "server/store/sqlite/readback.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include <fmt/format.h>

#include "common/status_macros.h"
#include "server/store/sqlite/reader.h"

namespace taskloop::server::sqlite {
namespace {

void ReadForStart(Reader& reader, const Head& head, Change& start) {
  start.read.task = reader.TaskOf(start.id, head);
  start.read.traceparent = head.traceparent;
  if (start.attempts == 1) return;
  const Amendment& amendment = reader.AmendmentOf(start.id);
  start.read.output_size = amendment.output_size;
  start.read.unused_attempts = amendment.change.unused_attempts.value_or(0);
}

}  // namespace

absl::Status ReadWantedStatuses(Connection& db, std::span<Batch* const> batches) {
  absl::flat_hash_map<ExecutionId, v1::Execution> statuses;  // Of those that are wanted.
  std::vector<ExecutionId> stored;
  for (const Batch* batch : batches) {
    for (const Change& change : batch->changes) {
      if (!change.wants_status || !statuses.try_emplace(change.id).second) continue;
      if (!change.created) stored.push_back(change.id);
    }
  }
  if (statuses.empty()) return absl::OkStatus();
  if (!stored.empty()) {
    std::ranges::sort(stored);
    RETURN_IF_ERROR(db.Read([&] {
      Reader reader(db);
      for (const ExecutionId id : stored) {
        if (const auto found = reader.Find(id))
          statuses[id] = reader.Status(*found, Detail::kSummary);
      }
    }));
  }

  for (Batch* batch : batches) {
    for (const v1::Output& output : batch->outputs) {
      const auto status = statuses.find(output.execution_id());
      if (status == statuses.end()) continue;
      status->second.set_output_size(output.offset() + std::ssize(output.data()));
    }
    for (Change& change : batch->changes) {
      const auto status = statuses.find(change.id);
      if (status == statuses.end() || (status->second.id() == 0 && !change.created)) continue;
      Apply(change, status->second);
      if (change.wants_status) change.read.status = std::make_unique<v1::Execution>(status->second);
    }
  }
  return absl::OkStatus();
}

absl::Status ReadTasksToStart(Connection& db, std::span<Batch* const> batches) {
  std::vector<std::pair<ExecutionId, Change*>> starts;
  for (Batch* batch : batches) {
    for (Change& change : batch->changes) {
      if (!change.starts_attempt()) continue;
      if (!change.created) {
        starts.emplace_back(change.id, &change);
        continue;
      }
      change.read.task = change.created->task;
      change.read.traceparent = change.created->traceparent;
    }
  }
  if (starts.empty()) return absl::OkStatus();
  std::ranges::sort(starts);
  std::vector<ExecutionId> ids(starts.size());
  std::ranges::copy(std::views::keys(starts), ids.begin());

  return db.Read([&] {
    Reader reader(db);
    reader.ForEachHead(ids, [&](size_t index, const Head& head) {
      Change& start = *starts[index].second;
      if (db.Survives([&] { ReadForStart(reader, head, start); })) return;
      start.read.task.clear();  // It may be one that has been replaced.
      db.ReportDamage(fmt::format("execution {}: its task is lost", start.id));
    });
  });
}

}  // namespace taskloop::server::sqlite
