"""A copy of a running SQLite store, and restoring it."""

import threading

import pytest

from calls import (HANDLED, HOUR, MIB, Code, add, backup, call, code_of, configure, finish, listing,
                   outcomes, put_schedule, queues, refused, restore, sh, slow_reader, sqlite_file,
                   start, stored_output, wait)
from harness import eventually


@pytest.fixture(autouse=True)
def only_on_sqlite(server):
    sqlite_file(server)


def test_a_restored_copy_is_the_server_as_it_was(server, make_server):
    [ended] = finish(server, sh("seq 500000"))
    running = start(server, sh("echo up; sleep 300"))
    config = configure(server, "q", concurrency=2).config
    schedule = put_schedule(server, "job", delay=HOUR)

    copy = backup(server)
    add(server, HANDLED)
    restored = restore(make_server(), copy)

    assert outcomes(wait(restored, [running])[0]) == ["INTERRUPTED"]
    assert listing(restored)[1:] == [ended]
    assert stored_output(restored, ended.id) == stored_output(server, ended.id)
    assert queues(restored)["q"].config == config
    assert call(restored, "GetSchedule", name="job") == schedule


def test_a_copy_taken_during_writes_holds_only_whole_batches(server, make_server):
    acknowledged, enough = [], threading.Event()

    def keep_adding():
        while not enough.is_set():
            acknowledged.extend(add(server, *[HANDLED] * 50))

    writer = threading.Thread(target=keep_adding)
    writer.start()
    try:
        before = eventually(lambda: len(acknowledged))
        copy = backup(server)
    finally:
        enough.set()
        writer.join()

    queued = queues(restore(make_server(), copy))["default"].queued
    assert queued >= before and queued % 50 == 0


def test_one_backup_is_sent_at_a_time_and_none_leaves_a_file(server):
    finish(server, sh(f"head -c {10 * MIB} /dev/zero"))
    files = set(server.data_dir.iterdir())
    stalled = call(slow_reader(server), "Backup")
    next(stalled)

    refused(Code.FAILED_PRECONDITION, "another backup", server, "Backup")
    add(server, HANDLED)
    stalled.cancel()

    eventually(lambda: code_of(backup, server) == Code.OK)
    assert set(server.data_dir.iterdir()) == files
