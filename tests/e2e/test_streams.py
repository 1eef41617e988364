"""Submit, Watch, WaitAll and WatchExecutions as streams."""

import random

import pytest

from calls import (FALSE, HANDLED, MIB, TRUE, Code, add, await_file, call, configure, ending,
                   finish, get, listing, output_of, peak_memory, put_schedule, retries, sh,
                   slow_reader, start, states, wait)
from raw_worker import RawWorker
from taskloop.v1.task_pb2 import Execution, Output


def statuses(events):
    return states(event.execution for event in events if event.HasField("execution"))


def contiguous_output(events, offset):
    for event in events:
        if event.HasField("output"):
            assert event.output.offset == offset
            offset += len(event.output.data)
    return output_of(events)


def test_submit_shows_every_change_of_state_with_each_attempts_output_between(server):
    events = list(call(server, "Submit", task=sh('echo "$TASKLOOP_ATTEMPT" >&2; false',
                                                 retry=retries(2))))

    story = [event.output.data or states([event.execution])[0] for event in events]
    assert story[story.index("RUNNING"):] == [
        "RUNNING", b"1\n", "QUEUED", "RUNNING", b"2\n", "FAILED"]
    assert [(event.output.attempt, event.output.offset, event.output.stream)
            for event in events if event.output.data] == [
                (1, 0, Output.STREAM_STDERR), (2, 2, Output.STREAM_STDERR)]


def test_hanging_up_does_not_cancel(server):
    events = call(server, "Submit", task=sh(await_file("go")))
    id = next(events).execution.id
    events.cancel()
    (server.directory / "go").touch()

    assert states(wait(server, [id])) == ["SUCCEEDED"]


def test_watch_resumes_from_any_offset(server):
    data = random.Random(1).randbytes(3 * MIB)
    (server.directory / "random").write_bytes(data)
    [ended] = finish(server, sh("cat random"))

    for offset in [0, 1, 65535, 65536, MIB + 1, len(data) - 1, len(data), len(data) + 1, 2**63 - 1,
                   -1, -MIB - 1, -len(data), -len(data) - 1, -2**63]:
        events = list(call(server, "Watch", execution_id=ended.id, output_offset=offset))
        expected = data[offset:]
        assert contiguous_output(events, len(data) - len(expected)) == expected
        assert (statuses(events), events[-1].execution) == (["SUCCEEDED"], ended)


def test_watching_a_running_execution_starts_with_its_status(server):
    id = start(server, sh(f"printf 0123; {await_file('go')}; printf 4567"))

    snapshot = list(call(server, "Watch", execution_id=id, output_offset=1, snapshot=True))
    assert (statuses(snapshot[:1]), output_of(snapshot)) == (["RUNNING"], b"123")

    watches = {offset: call(server, "Watch", execution_id=id, output_offset=offset)
               for offset in (0, -1, 4, 6)}
    assert statuses(next(watch) for watch in watches.values()) == ["RUNNING"] * 4
    (server.directory / "go").touch()
    assert [output_of(watch) for watch in watches.values()] == [
        b"01234567", b"34567", b"4567", b"67"]


def test_watchers_that_join_during_a_flood_lose_and_repeat_nothing(server):
    expected = "".join(f"{number}\n" for number in range(1, 1_000_001)).encode()
    [id] = add(server, sh("seq 1000000"))

    received = b""
    while len(received) < len(expected):
        watch = call(server, "Watch", execution_id=id, output_offset=len(received))
        received += contiguous_output([event for _, event in zip(range(4), watch)], len(received))
        watch.cancel()

    assert received == expected


@pytest.mark.heavy
def test_a_watcher_that_never_reads_holds_back_nobody_and_costs_little_memory(server):
    size = 200_000_000
    reader = call(server, "Submit", task=sh(f"{await_file('go')}; head -c {size} /dev/zero"))
    id = next(reader).execution.id
    stalled = call(slow_reader(server), "Watch", execution_id=id)
    next(stalled)
    before = peak_memory(server)

    (server.directory / "go").touch()

    assert sum(len(event.output.data) for event in reader) == size
    assert states([get(server, id)]) == ["SUCCEEDED"]
    assert peak_memory(server) - before < 100 * MIB
    assert sum(len(event.output.data) for event in stalled) == size


def test_wait_all_answers_at_once_and_sends_each_end_once(server):
    [done] = finish(server, FALSE)
    first, second = add(server, HANDLED, HANDLED, queue="other")

    assert next(call(server, "WaitAll", ids=[first])).ListFields() == []
    assert [page.ListFields() for page in call(server, "WaitAll")] == [[]]
    pages = call(server, "WaitAll", ids=[second, done.id, first, first, done.id, 2**53])
    page = next(pages)
    assert (list(page.executions), page.missing_ids) == ([done], [2**53])

    for id in second, first:
        call(server, "Cancel", ids=[id])
        assert [one.id for one in next(pages).executions] == [id]
    assert list(pages) == []


def test_wait_all_tells_of_early_ends_while_many_are_unfinished(server):
    ids = add(server, *[HANDLED] * 50)
    pages = call(server, "WaitAll", ids=ids)
    next(pages)

    for id in ids[:2]:
        call(server, "Cancel", ids=[id])
        assert [one.id for one in next(pages).executions] == [id]
    call(server, "Cancel", ids=ids[2:])
    assert sorted(one.id for page in pages for one in page.executions) == ids[2:]


def changes_until(feed, last_id):
    seen = []
    while not seen or seen[-1].id != last_id or not seen[-1].HasField("end_time"):
        seen += next(feed).executions
    return seen


def test_watch_executions_sends_every_change_that_matches(server):
    filters = [{}, {"queue": "q", "key": "k"}, {"states": ["STATE_FAILED"]}, {"schedule": "job"}]
    feeds = [call(server, "WatchExecutions", filter=filter) for filter in filters]
    assert [list(next(feed).executions) for feed in feeds] == [[]] * 4

    finish(server, {**TRUE, "key": "k"})
    put_schedule(server, "job", {**FALSE, "key": "k", "retry": retries(2)}, queue="q", delay={})
    failure = ["QUEUED", "RUNNING", "QUEUED", "RUNNING", "FAILED"]
    id = next(feeds[2]).executions[0].id

    assert states(changes_until(feeds[0], id)) == ["QUEUED", "RUNNING", "SUCCEEDED", *failure]
    assert states(changes_until(feeds[1], id)) == states(changes_until(feeds[3], id)) == failure


@pytest.mark.heavy
def test_a_feed_that_falls_too_far_behind_is_dropped(server):
    feed = call(slow_reader(server), "WatchExecutions")
    next(feed)
    configure(server, paused=True)

    for _ in range(2):
        call(server, "Cancel", reason="x" * 1024,
             ids=add(server, *[{**TRUE, "name": "n" * 256, "key": "k" * 256}] * 10_000))

    assert ending(feed) == Code.RESOURCE_EXHAUSTED


def test_large_executions_come_in_messages_that_a_default_client_accepts(server):
    worker = RawWorker(server, slots=100)
    large = add(server, *[{"handler": {"name": "job", "payload": bytes(MIB - 100)}}] * 6)
    for _ in large:
        worker.succeed(worker.take(), bytes(MIB))
    assert [len(one.result) for one in wait(server, large)] == [MIB] * 6
    assert get(server, large[0]).ByteSize() > 2 * MIB - 100

    retried = add(server, *[{**HANDLED, "retry": retries(50, {"nanos": 1})}] * 100)
    failure = {"failure": {"message": "x" * 1024}}
    for _ in range(50):
        worker.send(reports=[{"id": worker.take(), "completion": failure} for _ in retried])
    wait(server, retried)

    listed = listing(server)
    assert len(listed) == 106 and sum(one.ByteSize() for one in listed) > 4 * MIB
    assert not any(one.result for one in listed if one.state == Execution.STATE_SUCCEEDED)
