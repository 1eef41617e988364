// Where a statement joins a table to its arrays, it also says `= ANY(...)`, so that the rows are
// found by index.

#include "server/store/postgres/writes.h"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_join.h>

#include "server/store/postgres/reads.h"

namespace taskloop::server::postgres {
namespace {

constexpr int32_t kAttemptsKept = 100;
constexpr size_t kChangesSentAtOnce = 50'000;
constexpr int64_t kBytesDeletedAtOnce = 4 * 1024 * 1024;

// A statement can change a row only once. So wave N has the Nth item of each row.
template <typename Item, typename Key>
std::vector<std::vector<Item*>> InWaves(std::span<Item> items, Key Item::* key) {
  std::vector<std::vector<Item*>> waves;
  absl::flat_hash_map<Key, size_t> seen(items.size());
  for (Item& item : items) {
    const size_t wave = seen[item.*key]++;
    if (wave == waves.size()) waves.emplace_back();
    waves[wave].push_back(&item);
  }
  return waves;
}

void Withdraw(Connection& db, std::span<const Withdrawal> withdrawals) {
  Array ids;
  for (const auto& [id, queue, key] : withdrawals) {
    ids.Add(id);
    if (key.empty()) continue;
    db.Run("DELETE FROM idempotency_keys WHERE queue = $1 AND key = $2 AND execution_id = $3",
           queue, key, id);
  }
  if (!ids.empty()) db.Run("DELETE FROM executions WHERE id = ANY($1)", ids);
}

void DropOutputBefore(Connection& db, ExecutionId id, int64_t offset) {
  db.Run(R"sql(
      WITH dropped AS (
          DELETE FROM output
          WHERE execution_id = $1 AND end_offset - length(data) < $2 AND end_offset <= (
              SELECT min(end_offset) FROM output WHERE execution_id = $1 AND end_offset >= $2)
          RETURNING *)
      INSERT INTO output
      SELECT execution_id, end_offset, attempt, stream,
             substr(data, (length(data) - (end_offset - $2) + 1)::integer)
      FROM dropped WHERE end_offset > $2)sql",
         id, offset);
}

void WriteOutput(Connection& db, std::span<const v1::Output> outputs, int64_t max_output) {
  if (outputs.empty()) return;
  Columns chunks;
  absl::flat_hash_map<ExecutionId, int64_t> ends;
  for (const v1::Output& chunk : outputs) {
    const int64_t end = ends[chunk.execution_id()] = chunk.offset() + std::ssize(chunk.data());
    chunks.Add(chunk.execution_id(), end, chunk.attempt(), chunk.stream(), chunk.data());
  }
  db.Run(R"sql(
      INSERT INTO output SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5)
      ON CONFLICT DO NOTHING)sql",
         chunks);

  Columns sizes;
  for (const auto& [id, end] : ends) {
    sizes.Add(id, end);
    if (end > max_output) DropOutputBefore(db, id, end - max_output);
  }
  db.Run(R"sql(
      UPDATE executions AS old SET output_size = new.size FROM unnest($1, $2) AS new (id, size)
      WHERE old.id = ANY($1) AND old.id = new.id)sql",
         sizes);
}

void Insert(Connection& db, std::span<Change* const> changes) {
  Columns rows;
  Columns keys;
  ExecutionId lowest = kPastLastId;
  for (Change* change : changes) {
    if (!change->created) continue;
    lowest = std::min(lowest, change->id);
    const NewExecution& row = *change->created;
    rows.Add(change->id, row.create_time, change->due_time, change->end_time, row.fire_time,
             change->place.value_or(0), change->lease.grace, row.priority,
             change->attempts.value_or(0), change->state,
             change->cancel_cause.value_or(v1::Execution::CANCEL_CAUSE_UNSPECIFIED), row.queue,
             row.key, row.schedule, row.lane, row.name, absl::StrJoin(row.after, ","),
             row.idempotency_key, change->lease.instance_id, change->message.value_or(""),
             change->attempt, row.task);
    if (change->starts_attempt()) change->task = row.task;
    if (row.idempotency_key.empty()) continue;
    keys.Add(row.queue, row.idempotency_key, change->id, row.create_time, row.task_hash);
  }
  if (rows.empty()) return;
  // The batch may have been applied before. This is much cheaper than ON CONFLICT.
  db.Run("DELETE FROM executions WHERE id = ANY($1) AND $2 <= (SELECT max(id) FROM executions)",
         rows.arrays[0], lowest);
  db.Run(R"sql(
      INSERT INTO executions
      SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5), unnest($6), 0, 0,
             unnest($7), unnest($8), unnest($9), unnest($10), unnest($11), unnest($12), unnest($13),
             unnest($14), unnest($15), unnest($16), unnest($17), unnest($18), unnest($19),
             unnest($20), unnest($21), unnest($22))sql",
         rows);
  if (keys.empty()) return;
  db.Run(R"sql(
      INSERT INTO idempotency_keys
      SELECT DISTINCT ON (queue, key) * FROM unnest($1, $2, $3, $4, $5) AS new (queue, key, id)
      ORDER BY queue, key, id DESC
      ON CONFLICT (queue, key) DO UPDATE
      SET execution_id = excluded.execution_id, create_time = excluded.create_time,
          task_hash = excluded.task_hash, final_state = NULL)sql",
         keys);
}

// The row holds only the latest attempt, which for most executions is the only one.
void ArchiveAttempts(Connection& db, std::span<Change* const> starts) {
  Columns latest;
  for (const Change* start : starts) {
    const int32_t number = *start->attempts;
    if (number > 1) latest.Add(start->id, number - 1);
    if (number <= kAttemptsKept) continue;
    db.Run("DELETE FROM earlier_attempts WHERE execution_id = $1 AND number <= $2", start->id,
           number - kAttemptsKept);
  }
  if (latest.empty()) return;
  db.Run(R"sql(
      INSERT INTO earlier_attempts
      SELECT id, attempts, attempt
      FROM executions JOIN unnest($1, $2) AS latest (id, attempts) USING (id, attempts)
      WHERE executions.id = ANY($1) ON CONFLICT DO NOTHING)sql",
         latest);
}

void Start(Connection& db, std::span<Change* const> starts) {
  if (starts.empty()) return;
  ArchiveAttempts(db, starts);
  Columns rows;
  absl::flat_hash_map<ExecutionId, Change*> by_id(starts.size());
  for (Change* start : starts) {
    rows.Add(start->id, *start->attempts, *start->attempt, start->lease.instance_id,
             start->lease.grace);
    by_id[start->id] = start;
  }
  db.Run(R"sql(
      UPDATE executions AS old
      SET state = $6, attempts = new.attempts, attempt = new.attempt, attempt_offset = output_size,
          lease_holder = new.holder, lease_grace = new.grace
      FROM (SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5))
          AS new (id, attempts, attempt, holder, grace)
      WHERE old.id = ANY($1) AND old.id = new.id RETURNING old.id, task, output_size)sql",
         rows, v1::Execution::STATE_RUNNING)
      .ForEachRow([by_id = std::move(by_id)](Row& row) {
        Change& start = *by_id.at(row.Integer());
        start.task = row.Bytes();
        start.output_size = row.Integer();
      });
}

void Update(Connection& db, std::span<Change* const> changes) {
  if (changes.empty()) return;
  Columns rows;
  Columns results;
  for (const Change* change : changes) {
    rows.Add(change->id, change->state, change->place, change->due_time, change->end_time,
             change->cancel_cause, change->message, change->attempts, change->attempt);
    if (!change->result.empty()) results.Add(change->id, change->result);
  }
  db.Run(R"sql(
      UPDATE executions AS old
      SET state = new.state, place = coalesce(new.place, old.place),
          due_time = coalesce(new.due_time, old.due_time), end_time = new.end_time,
          cancel_cause = coalesce(new.cancel_cause, old.cancel_cause),
          message = coalesce(new.message, old.message),
          attempts = coalesce(new.attempts, old.attempts),
          attempt = coalesce(new.attempt, old.attempt)
      FROM (SELECT unnest($1), unnest($2), unnest($3), unnest($4), unnest($5), unnest($6),
                   unnest($7), unnest($8), unnest($9))
          AS new (id, state, place, due_time, end_time, cancel_cause, message, attempts, attempt)
      WHERE old.id = ANY($1) AND old.id = new.id)sql",
         rows);
  if (results.empty()) return;
  db.Run("INSERT INTO results SELECT unnest($1), unnest($2) ON CONFLICT DO NOTHING", results);
}

void ReadWantedStatuses(Connection& db, std::span<Change* const> changes) {
  Array ids;
  absl::flat_hash_map<ExecutionId, Change*> by_id;
  for (Change* change : changes) {
    if (!change->wants_status) continue;
    ids.Add(change->id);
    by_id[change->id] = change;
  }
  if (ids.empty()) return;
  ReadExecutions(db, ids, Detail::kResult, [by_id = std::move(by_id)](v1::Execution status) {
    Change& change = *by_id.at(status.id());
    change.status = std::make_unique<v1::Execution>(std::move(status));
  });
}

void WriteChanges(Connection& db, std::span<Change* const> wave) {
  std::vector<Change*> starts;
  std::vector<Change*> updates;
  for (Change* change : wave) {
    if (!change->created) (change->starts_attempt() ? starts : updates).push_back(change);
  }
  Insert(db, wave);
  Start(db, starts);
  Update(db, updates);
  ReadWantedStatuses(db, wave);
}

void WriteQueues(Connection& db, std::span<QueueChange* const> wave) {
  Array deleted;
  Columns rows;
  for (const QueueChange* change : wave) {
    const auto& [name, queue] = *change;
    queue ? rows.Add(name, queue->config, queue->last_start) : deleted.Add(name);
  }
  if (!deleted.empty()) db.Run("DELETE FROM queues WHERE name = ANY($1)", deleted);
  if (rows.empty()) return;
  db.Run(R"sql(
      INSERT INTO queues SELECT * FROM unnest($1, $2, $3)
      ON CONFLICT (name) DO UPDATE SET config = excluded.config, last_start = excluded.last_start)sql",
         rows);
}

void WriteSchedules(Connection& db, std::span<ScheduleChange* const> wave) {
  Array deleted;
  Columns rows;
  for (const ScheduleChange* change : wave) {
    const auto& [name, state, spec] = *change;
    if (!state) {
      deleted.Add(name);
      continue;
    }
    std::vector<int64_t> owed(state->owed.size());
    std::ranges::transform(state->owed, owed.begin(), absl::ToUnixMicros);
    const bool has_next = state->next != absl::InfiniteFuture();
    rows.Add(name, state->status, state->origin,
             has_next ? std::optional(state->next) : std::nullopt, state->previous, state->waiting,
             absl::StrJoin(owed, ","), state->used_up,
             spec.empty() ? std::nullopt : std::optional(spec));
  }
  if (!deleted.empty()) db.Run("DELETE FROM schedules WHERE name = ANY($1)", deleted);
  if (rows.empty()) return;
  db.Run(R"sql(
      INSERT INTO schedules SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9)
      ON CONFLICT (name) DO UPDATE
      SET status = excluded.status, origin = excluded.origin, next = excluded.next,
          previous = excluded.previous, waiting = excluded.waiting, owed = excluded.owed,
          used_up = excluded.used_up, spec = coalesce(excluded.spec, schedules.spec))sql",
         rows);
}

// Deletes as much output as one commit should, and returns the first of `ids` that has to wait.
ExecutionId MakeRoomToDelete(Connection& db, const Array& ids) {
  ExecutionId first_kept = kPastLastId;
  db.Run(R"sql(
      SELECT id + 1 FROM (
          SELECT id, sum(length(task) + coalesce(
                             (SELECT length(result) FROM results WHERE execution_id = id), 0))
                         OVER (ORDER BY id ROWS UNBOUNDED PRECEDING) AS total
          FROM executions WHERE id = ANY($1)) AS sizes
      WHERE total >= $2 LIMIT 1)sql",
         ids, kBytesDeletedAtOnce)
      .ForEachRow([&](Row& row) { first_kept = row.Integer(); });
  std::optional<int64_t> end;
  db.Run(R"sql(
      SELECT execution_id, end_offset FROM (
          SELECT execution_id, end_offset, sum(100 + length(data))
                     OVER (ORDER BY execution_id, end_offset ROWS UNBOUNDED PRECEDING) AS total
          FROM output WHERE execution_id = ANY($1)) AS sizes
      WHERE total >= $2 LIMIT 1)sql",
         ids, kBytesDeletedAtOnce)
      .ForEachRow([&](Row& row) {
        const ExecutionId id = row.Integer();
        if (id >= first_kept) return;
        first_kept = id;
        end = row.Integer();
      });
  db.Await();
  if (end) DropOutputBefore(db, first_kept, *end);
  return first_kept;
}

void Expire(Connection& db, Expiry& expiry) {
  Array asked;
  for (const ExecutionId id : expiry.ids) asked.Add(id);
  const ExecutionId first_kept = MakeRoomToDelete(db, asked);
  Array ids;
  expiry.deleted = 0;
  while (expiry.deleted < expiry.ids.size() && expiry.ids[expiry.deleted] < first_kept) {
    ids.Add(expiry.ids[expiry.deleted++]);
  }
  db.Run("DELETE FROM output WHERE execution_id = ANY($1)", ids);
  db.Run("DELETE FROM results WHERE execution_id = ANY($1)", ids);
  db.Run("DELETE FROM earlier_attempts WHERE execution_id = ANY($1)", ids);
  // The key's row always exists. An upsert is the way to reach it that cannot miss the index.
  db.Run(R"sql(
      WITH gone AS (DELETE FROM executions WHERE id = ANY($1)
                    RETURNING queue, idempotency_key, id, create_time, state)
      INSERT INTO idempotency_keys
      SELECT DISTINCT ON (1, 2) queue, idempotency_key, id, create_time, '', state
      FROM gone WHERE idempotency_key <> ''
      ON CONFLICT (queue, key) DO UPDATE SET final_state = excluded.final_state)sql",
         ids);
  db.Run("UPDATE counters SET last_deleted_id = greatest(last_deleted_id, $1)", expiry.ids.back());
  // Keys go faster than executions can leave them behind.
  db.Run(R"sql(
      DELETE FROM idempotency_keys WHERE ctid = ANY(ARRAY(
          SELECT ctid FROM idempotency_keys WHERE final_state IS NOT NULL AND create_time < $1
          LIMIT $2)))sql",
         expiry.keys_before, 2 * std::ssize(expiry.ids) + 100);
}

}  // namespace

void WriteBatch(Connection& db, Batch& batch, int64_t max_output) {
  Withdraw(db, batch.withdrawals);
  WriteOutput(db, batch.outputs, max_output);
  for (std::span<Change> rest = batch.changes; !rest.empty();) {
    const std::span part = rest.first(std::min(rest.size(), kChangesSentAtOnce));
    for (const auto& wave : InWaves(part, &Change::id)) WriteChanges(db, wave);
    rest = rest.subspan(part.size());
    if (!rest.empty()) db.Await();  // Or a huge batch would look like a dead connection.
  }
  for (const auto& wave : InWaves(std::span(batch.queues), &QueueChange::name))
    WriteQueues(db, wave);
  for (const auto& wave : InWaves(std::span(batch.schedules), &ScheduleChange::name))
    WriteSchedules(db, wave);
  if (!batch.expiry.ids.empty()) Expire(db, batch.expiry);
}

}  // namespace taskloop::server::postgres
