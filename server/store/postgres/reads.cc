#include "server/store/postgres/reads.h"

#include <algorithm>
#include <utility>

#include <absl/strings/str_cat.h>

#include "common/proto_time.h"

namespace taskloop::server::postgres {
namespace {

// How many rows to fetch at once, by how large one can be.
constexpr int kSmallRowsInPage = 4000;
constexpr int kSummariesInPage = 128;
constexpr int kSchedulesInPage = 32;

constexpr const char* kSummaryColumns = R"sql(
    id, state, queue, name, key, schedule, message, cancel_cause, output_size, create_time,
    due_time, end_time, fire_time,
    CASE WHEN attempts > 1 THEN ARRAY(SELECT attempt FROM earlier_attempts
                                      WHERE execution_id = id AND number < attempts
                                      ORDER BY number) END,
    attempts, attempt)sql";

v1::Execution ReadSummary(Row& row) {
  v1::Execution summary;
  summary.set_id(row.Integer());
  summary.set_state(static_cast<State>(row.Integer()));
  summary.set_queue(row.Bytes());
  summary.set_name(row.Bytes());
  summary.set_key(row.Bytes());
  summary.set_schedule(row.Bytes());
  summary.set_message(row.Bytes());
  summary.set_cancel_cause(static_cast<v1::Execution::CancelCause>(row.Integer()));
  summary.set_output_size(row.Integer());
  *summary.mutable_create_time() = ToProto(row.Time());
  *summary.mutable_due_time() = ToProto(row.Time());
  if (const auto end = row.OptionalTime()) *summary.mutable_end_time() = ToProto(*end);
  if (const auto fire = row.OptionalTime()) *summary.mutable_fire_time() = ToProto(*fire);
  row.ParseEach(*summary.mutable_attempts());
  const bool has_started = row.Integer() > 0;
  v1::Attempt latest;
  row.Parse(latest);
  if (has_started) *summary.add_attempts() = std::move(latest);
  return summary;
}

Location ReadLocation(Row& row) {
  return {row.Integer(), row.Bytes(), row.Bytes(), static_cast<State>(row.Integer())};
}

// A cursor is planned for its values, so a condition that is not set costs nothing.
void ScanMatches(Connection& db, const char* columns, const v1::ExecutionFilter& filter,
                 ExecutionId before, int page, absl::FunctionRef<bool(Row&)> visit) {
  Array states;
  for (const int state : filter.states()) states.Add(state);
  db.Scan(absl::StrCat("SELECT ", columns, R"sql( FROM executions
              WHERE id < $1 AND (cardinality($2) = 0 OR state = ANY($2))
                AND ($3 = 0 OR queue = $4) AND ($5 = 0 OR key = $6) AND ($7 = 0 OR schedule = $8)
              ORDER BY id DESC)sql"),
          Parameters(before, states, filter.has_queue(), filter.queue(), filter.has_key(),
                     filter.key(), filter.has_schedule(), filter.schedule()),
          page, visit);
}

}  // namespace

void ReadInventory(Connection& db, Inventory& inventory) {
  db.Run(R"sql(
      SELECT greatest(max(id), (SELECT last_deleted_id FROM counters)), count(*)
      FROM executions)sql")
      .ForEachRow([&](Row& row) {
        inventory.last_id = row.Integer();
        inventory.executions = row.Integer();
      });
  db.Run("SELECT config, last_start FROM queues ORDER BY name").ForEachRow([&](Row& row) {
    auto& [config, last_start] = inventory.queues.emplace_back();
    row.Parse(config);
    last_start = row.Time();
  });
  db.Run(R"sql(
      SELECT spec, status, origin, next, previous, waiting, owed, used_up FROM schedules
      WHERE spec IS NOT NULL ORDER BY name)sql")
      .ForEachRow([&](Row& row) {
        auto& [spec, state] = inventory.schedules.emplace_back();
        row.Parse(spec);
        row.Parse(state.status);
        state.origin = row.Time();
        state.next = row.OptionalTime().value_or(absl::InfiniteFuture());
        state.previous = row.Integer();
        state.waiting = row.OptionalTime();
        for (const int64_t time : row.Numbers()) state.owed.push_back(absl::FromUnixMicros(time));
        state.used_up = row.OptionalTime();
      });
}

void ForEachEnded(Connection& db, ExecutionId after, int64_t max_output,
                  absl::FunctionRef<bool(const EndedExecution&)> visit) {
  db.Scan(R"sql(
      SELECT id, create_time, end_time,
             500 + length(task) + least(output_size, $1)
                 + coalesce((SELECT length(result) FROM results WHERE execution_id = id), 0)
      FROM executions WHERE id > $2 AND state > $3 ORDER BY id)sql",
          Parameters(max_output, after, v1::Execution::STATE_RUNNING), kSmallRowsInPage,
          [&](Row& row) { return visit({row.Integer(), row.Time(), row.Time(), row.Integer()}); });
}

void ForEachUnfinished(Connection& db, absl::FunctionRef<void(UnfinishedExecution)> visit) {
  db.Scan(R"sql(
      SELECT id, queue, key, lane, schedule, priority, length(task), place, due_time, attempts,
             cancel_cause, dependencies, state = $1, attempt, CASE WHEN state = $1 THEN task END,
             lease_holder, lease_grace, attempt_offset, output_size
      FROM executions WHERE state <= $1 ORDER BY id)sql",
          Parameters(v1::Execution::STATE_RUNNING), kSmallRowsInPage, [&](Row& row) {
            UnfinishedExecution execution{
                .id = row.Integer(),
                .queue = row.Bytes(),
                .key = row.Bytes(),
                .lane = row.Bytes(),
                .schedule = row.Bytes(),
                .priority = row.Integer32(),
                .task_size = row.Integer32(),
                .place = row.Integer(),
                .due_time = row.Time(),
                .attempts = row.Integer32(),
                .cancel_cause = static_cast<v1::Execution::CancelCause>(row.Integer()),
                .after = row.Numbers()};
            if (row.Integer() != 0) {
              UnfinishedExecution::Running running;
              row.Parse(running.attempt);
              row.Parse(running.task);
              running.lease = {row.Bytes(), absl::Microseconds(row.Integer())};
              running.attempt_offset = row.Integer();
              running.output_size = row.Integer();
              execution.running = std::move(running);
            }
            visit(std::move(execution));
            return true;
          });
}

void Locate(Connection& db, std::span<const ExecutionId> ids, std::vector<Location>& found) {
  Array wanted;
  for (const ExecutionId id : ids) wanted.Add(id);
  db.Run(R"sql(
      SELECT id, queue, lane, state FROM unnest($1) WITH ORDINALITY AS wanted (id, position)
      LEFT JOIN (SELECT * FROM executions WHERE id = ANY($1)) AS known USING (id)
      ORDER BY position)sql",
         wanted)
      .ForEachRow([&](Row& row) { found.push_back(ReadLocation(row)); });
}

void FindByIdempotencyKey(Connection& db, std::string_view queue, std::span<const std::string> keys,
                          std::vector<IdempotentExecution>& found) {
  Array wanted;
  for (const std::string& key : keys) wanted.Add(key);
  db.Run(R"sql(
      SELECT execution_id, task_hash, final_state
      FROM unnest($2) WITH ORDINALITY AS wanted (key, position)
      LEFT JOIN LATERAL (SELECT * FROM idempotency_keys WHERE queue = $1 AND key = wanted.key
                         LIMIT 1) AS known ON true
      ORDER BY position)sql",
         queue, wanted)
      .ForEachRow([&](Row& row) {
        found.push_back({row.Integer(), row.Bytes()});
        if (const int64_t state = row.Integer()) found.back().final_state = State(state);
      });
}

void ReadExecutions(Connection& db, const Array& ids, Detail detail,
                    std::function<void(v1::Execution)> take) {
  db.Run(absl::StrCat("SELECT ", kSummaryColumns, R"sql(,
             CASE WHEN $2 = 1 THEN (SELECT result FROM results WHERE execution_id = id) END,
             CASE WHEN $3 = 1 THEN task END
             FROM executions WHERE id = ANY($1))sql"),
         ids, detail >= Detail::kResult, detail == Detail::kTask)
      .ForEachRow([detail, take = std::move(take)](Row& row) {
        v1::Execution execution = ReadSummary(row);
        execution.set_result(row.Bytes());
        if (detail == Detail::kTask) row.Parse(*execution.mutable_task());
        take(std::move(execution));
      });
}

void ReadOutput(Connection& db, ExecutionId id, int64_t offset, Replay& replay) {
  Array ids;
  ids.Add(id);
  ReadExecutions(db, ids, Detail::kResult, [&replay, offset](v1::Execution status) {
    replay.offset = offset < 0 ? std::max<int64_t>(0, status.output_size() + offset) : offset;
    replay.status = std::move(status);
  });
  db.Run(R"sql(
      SELECT end_offset - length(data), attempt, stream, data FROM (
          SELECT *, sum(length(data)) OVER (ORDER BY end_offset ROWS UNBOUNDED PRECEDING) AS total
          FROM output
          WHERE execution_id = $1 AND end_offset > $2 + CASE WHEN $2 >= 0 THEN 0 ELSE (
              SELECT output_size FROM executions WHERE id = $1) END
          ORDER BY end_offset LIMIT 1000) AS chunks
      WHERE total - length(data) < $3)sql",
         id, offset, int64_t{kPageBytes})
      .ForEachRow([&replay, id](Row& row) {
        v1::Output& chunk = replay.outputs.emplace_back();
        chunk.set_execution_id(id);
        chunk.set_offset(row.Integer());
        chunk.set_attempt(row.Integer32());
        chunk.set_stream(static_cast<v1::Output::Stream>(row.Integer()));
        chunk.set_data(row.Bytes());
      });
}

void Select(Connection& db, const v1::ExecutionFilter& filter, ExecutionId before,
            absl::FunctionRef<bool(Location)> visit) {
  ScanMatches(db, "id, queue, lane, state", filter, before, kSmallRowsInPage,
              [&](Row& row) { return visit(ReadLocation(row)); });
}

void ListExecutions(Connection& db, const v1::ExecutionFilter& filter, ExecutionId before,
                    absl::FunctionRef<bool(v1::Execution)> visit) {
  ScanMatches(db, kSummaryColumns, filter, before, kSummariesInPage,
              [&](Row& row) { return visit(ReadSummary(row)); });
}

void ListSchedules(Connection& db, std::string_view from,
                   absl::FunctionRef<bool(v1::ScheduleStatus)> visit) {
  db.Scan("SELECT status, spec FROM schedules WHERE name >= $1 AND spec IS NOT NULL ORDER BY name",
          Parameters(from), kSchedulesInPage, [&](Row& row) {
            v1::ScheduleStatus status;
            row.Parse(status);
            row.Parse(*status.mutable_spec());
            return visit(std::move(status));
          });
}

}  // namespace taskloop::server::postgres
