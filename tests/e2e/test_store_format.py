"""A store of format version 1, made by data/make_store.py, opens whole."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from calls import (FALSE, TRUE, add, call, configure, get, listing, outcomes, queues, restore, sh,
                   states, stored_output, wait)
from harness import eventually
from raw_worker import RawWorker

STORE = Path(__file__).parent / "data/store-v1.db"


@pytest.fixture
def server(make_server):
    return restore(make_server("--retention", "36500d"), STORE.read_bytes())


@pytest.fixture
def ids(server):
    return {one.name: one.id for one in listing(server)}


def test_the_file_has_a_row_in_every_table():
    with closing(sqlite3.connect(f"{STORE.as_uri()}?immutable=1", uri=True)) as db:
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        assert db.execute("PRAGMA user_version").fetchone() == (1,)
        assert tables and all(db.execute(f"SELECT 1 FROM {name}").fetchone() for name, in tables)


def test_ended_executions_keep_their_attempts_output_and_results(server, ids):
    ended = wait(server, [ids[name] for name in ("succeeded", "failed", "cancelled", "result")])
    _, failed, cancelled, result = ended

    assert states(ended) == ["SUCCEEDED", "FAILED", "CANCELLED", "SUCCEEDED"]
    assert [stored_output(server, one.id) for one in ended] == [b"out\xff", b"1\n2\n3\n", b"", b""]
    assert [(one.number, one.exit_code) for one in failed.attempts] == [(1, 3), (2, 3), (3, 3)]
    assert cancelled.message == "not wanted"
    assert (result.result, result.attempts[0].worker) == (b"\0result", "worker")


def test_idempotency_keys_still_hold_and_no_id_is_reused(server, ids):
    batch = call(server, "SubmitBatch", tasks=[
        sh("printf 'out\\377'", name="succeeded", idempotency_key="kept"),
        {**FALSE, "idempotency_key": "deleted"}])

    assert (batch.duplicates, batch.ids[0]) == (2, ids["succeeded"])
    assert add(server, TRUE)[0] > max(ids.values())


def test_queued_executions_run_in_their_order(server, ids):
    config = queues(server)["held"].config
    assert (config.paused, config.concurrency, config.rate_limit) == (True, 1, 1000)

    configure(server, "held", paused=False)

    ended = wait(server, [ids[name] for name in ("first", "second", "dependant")])
    starts = [one.attempts[0].start_time.ToNanoseconds() for one in ended]
    assert states(ended) == ["SUCCEEDED"] * 3 and starts == sorted(starts)
    assert stored_output(server, wait(server, [ids["large"]])[0].id) == b"5000\n"
    later = get(server, ids["later"])
    assert later.waiting_for == later.WAIT_REASON_START_TIME and later.task.HasField("http")


def test_running_attempts_are_interrupted_or_claimed(server, ids):
    attempt = {"execution_id": ids["leased"], "attempt": 1}
    worker = RawWorker(server, instance_id="lease", claims=[attempt])
    worker.write(attempt, b"so far, so good", offset=0)
    worker.succeed(attempt)

    ended = wait(server, [ids["running"], ids["leased"]])
    assert [outcomes(one) for one in ended] == [["INTERRUPTED"], ["SUCCEEDED"]]
    assert [stored_output(server, one.id) for one in ended] == [b"up\n", b"so far, so good"]


def test_schedules_keep_their_specs_counts_and_held_firings(server, ids):
    cron, owing, used_up, waiting = call(server, "ListSchedules").schedules
    assert (cron.spec.time_zone, cron.next_time.ToJsonString()) == (
        "Europe/Berlin", "9000-01-01T01:30:00Z")
    assert used_up.runs == 1 and not used_up.HasField("next_time")
    made = get(server, ids["leased"]).create_time.ToNanoseconds()

    for schedule in owing, waiting:
        name = schedule.spec.name
        assert schedule.paused
        call(server, "Cancel", ids=[schedule.last_execution_id])
        call(server, "ResumeSchedule", name=name)
        [held] = eventually(lambda: listing(server, schedule=name, states=["STATE_QUEUED"]))
        assert held.fire_time.ToNanoseconds() < made
