#include "server/store/postgres/schema.h"

#include <string>

#include <fmt/format.h>

namespace taskloop::server::postgres {
namespace {

constexpr int64_t kFormatVersion = 1;

// The columns mean what they do in SQLite. Half of each page of `executions` is left free, so that
// a start and an end can each rewrite the row in its page and leave the indexes alone.
constexpr const char* kTables = R"sql(
  CREATE TABLE executions (
    id              bigint PRIMARY KEY,
    create_time     bigint NOT NULL,
    due_time        bigint NOT NULL,
    end_time        bigint,
    fire_time       bigint,
    place           bigint NOT NULL,
    attempt_offset  bigint NOT NULL,
    output_size     bigint NOT NULL,
    lease_grace     bigint NOT NULL,
    priority        integer NOT NULL,
    attempts        integer NOT NULL,
    state           smallint NOT NULL,
    cancel_cause    smallint NOT NULL,
    queue           bytea NOT NULL,
    key             bytea NOT NULL,
    schedule        bytea NOT NULL,
    lane            bytea NOT NULL,
    name            bytea NOT NULL,
    dependencies    bytea NOT NULL,
    idempotency_key bytea NOT NULL,
    lease_holder    bytea NOT NULL,
    message         bytea NOT NULL,
    attempt         bytea,
    task            bytea NOT NULL
  ) WITH (fillfactor = 45);
  CREATE INDEX executions_by_schedule ON executions (schedule, id) WHERE schedule <> '';

  CREATE TABLE results (execution_id bigint PRIMARY KEY, result bytea NOT NULL);

  CREATE TABLE earlier_attempts (
    execution_id bigint,
    number       bigint,
    attempt      bytea NOT NULL,
    PRIMARY KEY (execution_id, number)
  );

  CREATE TABLE output (
    execution_id bigint,
    end_offset   bigint,
    attempt      integer NOT NULL,
    stream       smallint NOT NULL,
    data         bytea NOT NULL,
    PRIMARY KEY (execution_id, end_offset)
  );

  -- Compressing these would hold up the commit.
  ALTER TABLE executions ALTER task SET STORAGE EXTERNAL;
  ALTER TABLE results ALTER result SET STORAGE EXTERNAL;
  ALTER TABLE output ALTER data SET STORAGE EXTERNAL;

  CREATE TABLE idempotency_keys (
    queue        bytea,
    key          bytea,
    execution_id bigint NOT NULL,
    create_time  bigint NOT NULL,
    task_hash    bytea NOT NULL,
    final_state  smallint,
    PRIMARY KEY (queue, key)
  );
  CREATE INDEX leftover_keys ON idempotency_keys (create_time) WHERE final_state IS NOT NULL;

  CREATE TABLE queues (name bytea PRIMARY KEY, config bytea NOT NULL, last_start bigint NOT NULL);

  CREATE TABLE schedules (
    name     bytea PRIMARY KEY,
    status   bytea NOT NULL,
    origin   bigint NOT NULL,
    next     bigint,
    previous bigint NOT NULL,
    waiting  bigint,
    owed     bytea NOT NULL,
    used_up  bigint,
    spec     bytea
  );

  CREATE TABLE counters AS SELECT 0::bigint AS last_deleted_id, 0::bigint AS bytes_in_use;

  CREATE TABLE lease AS
    SELECT 0::bigint AS epoch, ''::bytea AS holder, '-infinity'::timestamptz AS expires;

  CREATE FUNCTION check_epoch(own bigint) RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    IF own IS DISTINCT FROM (SELECT epoch FROM taskloop.lease) THEN
      RAISE 'another server has taken over';
    END IF;
  END $$;

  -- A database that publishes its changes refuses to update a table that has no key.
  ALTER TABLE counters REPLICA IDENTITY FULL;
  ALTER TABLE lease REPLICA IDENTITY FULL;
)sql";

// PostgreSQL's own sizes do not fall when rows are deleted, so the store keeps count.
std::string CountBytesOf(const char* table, const char* bytes_in_row) {
  return fmt::format(R"sql(
      CREATE FUNCTION count_{0}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        UPDATE taskloop.counters SET bytes_in_use = bytes_in_use + TG_ARGV[0]::integer * bytes
        FROM (SELECT sum({1}) AS bytes FROM changed) AS total WHERE bytes > 0;
        RETURN NULL;
      END $$;
      CREATE TRIGGER added AFTER INSERT ON {0} REFERENCING NEW TABLE AS changed
        EXECUTE FUNCTION count_{0}('1');
      CREATE TRIGGER deleted AFTER DELETE ON {0} REFERENCING OLD TABLE AS changed
        EXECUTE FUNCTION count_{0}('-1');)sql",
                     table, bytes_in_row);
}

std::string CreationScript() {
  return fmt::format(R"sql(
      DO $script$ BEGIN
        IF to_regnamespace('taskloop') IS NULL THEN CREATE SCHEMA taskloop; END IF;
        CREATE TABLE format AS SELECT {} AS version;
        {} {} {} {} {}
      END $script$)sql",
                     kFormatVersion, kTables, CountBytesOf("executions", "500 + length(task)"),
                     CountBytesOf("results", "100 + length(result)"),
                     CountBytesOf("earlier_attempts", "100 + length(attempt)"),
                     CountBytesOf("output", "100 + length(data)"));
}

}  // namespace

absl::Status PrepareSchema(const std::string& url) {
  Connection db(url, absl::Seconds(30));
  return db.Write([&] {
    int64_t tables = 0;
    bool has_format = false;
    db.Run("SELECT pg_advisory_xact_lock(x'544c4f50'::integer, 1)");
    db.Run(R"sql(
        SELECT count(*), bool_or(tablename = 'format') FROM pg_tables
        WHERE schemaname = 'taskloop')sql")
        .ForEachRow([&](Row& row) {
          tables = row.Integer();
          has_format = row.Integer() != 0;
        });
    if (!db.Await()) return;
    if (tables == 0) {
      db.Run(CreationScript());
    } else if (!has_format) {
      db.Fail(absl::FailedPreconditionError("its schema taskloop is not a taskloop store"));
    }
    CheckFormat(db);
  });
}

void CheckFormat(Connection& db) {
  int64_t version = 0;
  db.Run("SELECT version FROM format").ForEachRow([&](Row& row) { version = row.Integer(); });
  if (!db.Await() || version == kFormatVersion) return;
  db.Fail(absl::FailedPreconditionError(fmt::format(
      "it has format version {} and this server reads version {}; run a newer taskloopd", version,
      kFormatVersion)));
}

}  // namespace taskloop::server::postgres
