"""Ended executions are deleted by age, count and size."""

import time

import pytest

from calls import (FALSE, HANDLED, HOUR, MIB, TRUE, Code, add, call, code_of, configure, finish,
                   get, listed_ids, ms, output_of, put_schedule, refused, sh, slow_reader,
                   sqlite_file, states, stored_output)
from harness import eventually


def zeros(size):
    return sh(f"head -c {size} /dev/zero")


def await_only(server, ids):
    eventually(lambda: listed_ids(server) == ids)


def test_what_has_ended_goes_when_it_is_old(start_server):
    server = start_server("--retention", "1500ms")
    unfinished = add(server, HANDLED)
    put_schedule(server, "kept", delay=HOUR)
    put_schedule(server, "used-up", delay=ms(1))
    ended = list(call(server, "Submit", task=TRUE))[-1].execution

    eventually(lambda: code_of(get, server, ended.id) == Code.NOT_FOUND)

    assert time.time_ns() >= ended.end_time.ToNanoseconds() + 1_500_000_000
    await_only(server, unfinished)
    eventually(lambda: code_of(call, server, "GetSchedule", name="used-up") == Code.NOT_FOUND)
    assert call(server, "GetSchedule", name="kept").HasField("next_time")
    assert next(call(server, "WaitAll", ids=[ended.id])).missing_ids == [ended.id]


def test_the_oldest_go_when_there_are_too_many(start_server):
    server = start_server("--max-finished", "3")
    unfinished = add(server, HANDLED)
    ids = add(server, *[HANDLED] * 1200)
    call(server, "Cancel", ids=ids[:-3])
    for id in ids[-3:]:
        call(server, "Cancel", ids=[id])
    await_only(server, unfinished + ids[-3:])

    server.restart()
    [latest] = finish(server, TRUE)
    await_only(server, unfinished + ids[-2:] + [latest.id])


def test_the_oldest_go_when_the_store_is_too_large(start_server):
    server = start_server("--max-store-size", "10MiB")

    ids = [finish(server, zeros(4 * MIB))[0].id for _ in range(4)]

    await_only(server, ids[-2:])
    assert [len(stored_output(server, id)) for id in ids[-2:]] == [4 * MIB] * 2


def test_an_open_stream_or_an_unfinished_dependant_keeps_an_execution(start_server):
    server = start_server("--max-finished", "0")
    configure(server, paused=True)
    stalled = call(slow_reader(server), "Submit", task=zeros(10 * MIB))
    watched = next(stalled).execution.id
    [needed] = add(server, {**TRUE, "after": [watched]})
    [dependant] = add(server, {**HANDLED, "after": [needed]})
    add(server, {**TRUE, "after": [needed]})
    configure(server, paused=False)

    await_only(server, [watched, needed, dependant])

    assert len(output_of(stalled)) == 10 * MIB
    call(server, "Cancel", ids=[dependant])
    await_only(server, [])


def test_an_idempotency_key_and_its_id_outlive_their_execution(start_server):
    server = start_server("--max-finished", "0")
    task = {**FALSE, "idempotency_key": "once"}
    [id] = add(server, task)
    await_only(server, [])
    server.restart()

    [event] = call(server, "Submit", task=task)

    assert (event.execution.id, states([event.execution])) == (id, ["FAILED"])
    refused(Code.ALREADY_EXISTS, f"execution {id}", server, "Submit", task={**task, "name": "new"})
    assert add(server, HANDLED)[0] > id


@pytest.mark.heavy
def test_the_space_of_deleted_executions_is_used_again(start_server):
    server = start_server("--max-finished", "0")
    store = sqlite_file(server)
    task = zeros(MIB)
    task["command"]["input"] = bytes(MIB // 2)

    for _ in range(3):
        add(server, *[task] * 10)
        await_only(server, [])
    server.stop()

    assert store.stat().st_size < 20 * MIB  # One round writes 15 MiB.
