"""Submitting, finding, cancelling and rerunning executions."""

import time
from concurrent.futures import ThreadPoolExecutor

from calls import (FALSE, HANDLED, HOUR, TRUE, Code, add, await_file, call, configure, finish, get,
                   listed_ids, listing, ms, outcomes, output_of, pages, refused, retries, sh, start,
                   states, stored_output, wait)
from raw_worker import RawWorker
from taskloop.v1.task_pb2 import Execution, Task


def nanos(time):
    return time.ToNanoseconds()


def test_only_get_execution_gives_the_task(server):
    task = sh("exit 3", name="three", key="k")
    [ended] = finish(server, task, queue="q")

    assert (ended.queue, ended.name, ended.key) == ("q", "three", "k")
    assert ended.attempts[0].exit_code == 3 and "3" in ended.message
    assert listing(server) == [ended] and not ended.HasField("task")
    assert get(server, ended.id).task == Task(**task)


def test_a_default_name_shows_no_credentials_and_is_cut_at_a_character(start_server):
    server = start_server("--max-commands", "0", "--max-http-calls", "0")
    ids = add(server, HANDLED, {"http": {"url": "http://me:secret@127.0.0.1:1/path?key=secret"}},
              {"command": {"argv": ["echo", "€" * 100]}})

    assert [get(server, id).name for id in ids] == [
        "job", "http://127.0.0.1:1/path", "echo " + "€" * 83]


def test_labels_are_kept_and_matched_as_they_are(server):
    keys = ["a", "A", "a ", "a\0b", "a\0c", "%", "';--", "\\", "ключ"]
    ids = add(server, *[{**HANDLED, "name": key, "key": key, "idempotency_key": key}
                        for key in keys])
    call(server, "Cancel", ids=ids[:1], reason="a\0b")
    server.restart()

    for id, key in zip(ids, keys):
        assert [(one.id, one.name) for one in listing(server, key=key)] == [(id, key)]
    assert get(server, ids[0]).message == "a\0b"


def test_a_timeout_beats_the_exit_code_and_is_retried(server):
    [ended] = finish(server, sh("trap 'exit 0' TERM; sleep 300 & wait", timeout=ms(100),
                                retry=retries(2)))

    assert (states([ended]), outcomes(ended)) == (["FAILED"], ["TIMED_OUT"] * 2)


def test_only_the_latest_100_attempts_are_kept(server):
    [ended] = finish(server, {**FALSE, "retry": retries(103, {"nanos": 1})})

    assert [attempt.number for attempt in ended.attempts] == list(range(4, 104))


def test_nothing_starts_before_its_time(server):
    soon = time.time_ns() // 1000 * 1000 + 300_000_000
    at = {"seconds": soon // 10**9, "nanos": soon % 10**9}
    never = add(server, *[{**TRUE, "delay": {"seconds": days * 86400}} for days in (25, 50, 36500)],
                {**TRUE, "start_time": {"seconds": 253402300799, "nanos": 999_999_999}})

    delayed, timed, past = finish(server, {**TRUE, "delay": ms(300)}, {**TRUE, "start_time": at},
                                  {**TRUE, "start_time": {"seconds": 1}})

    assert nanos(delayed.attempts[0].start_time) >= nanos(delayed.create_time) + 300_000_000
    assert nanos(timed.attempts[0].start_time) >= soon
    assert states([past]) == ["SUCCEEDED"]
    assert states(get(server, id) for id in never) == ["QUEUED"] * 4
    assert all(get(server, id).due_time.seconds <= 253402300799 for id in never)


def test_priority_goes_first_but_never_within_a_key(server):
    low, first, second, high = add(server, HANDLED, {**HANDLED, "key": "k", "priority": -1},
                                   {**HANDLED, "key": "k", "priority": 9},
                                   {**HANDLED, "priority": 5})
    worker = RawWorker(server)

    for id in high, low, first, second:
        attempt = worker.take()
        assert attempt.execution_id == id
        worker.succeed(attempt)


def test_a_duplicate_gets_the_first_execution_with_its_output(server):
    task = {"command": {"argv": ["echo", "hi"], "env": {str(n): "x" for n in range(20)}},
            "idempotency_key": "once"}
    first = list(call(server, "Submit", task=task))
    server.restart()
    task["command"]["env"] = dict(reversed(task["command"]["env"].items()))

    again = list(call(server, "Submit", task=task))

    assert (again[-1], output_of(again)) == (first[-1], b"hi\n")
    refused(Code.ALREADY_EXISTS, "task.idempotency_key", server, "Submit",
            task={**task, "priority": 1})
    assert add(server, task, queue="other") != [first[0].execution.id]


def test_a_batch_counts_its_duplicates_and_a_conflict_refuses_it_whole(server):
    old, new = ({**HANDLED, "idempotency_key": key} for key in ("old", "new"))
    [id] = add(server, old)

    for tasks in [new, {**old, "name": "changed"}], [new, {**new, "name": "changed"}]:
        refused(Code.ALREADY_EXISTS, "tasks[1].idempotency_key", server, "SubmitBatch", tasks=tasks)
    assert listed_ids(server) == [id]

    batch = call(server, "SubmitBatch", tasks=[new, old, new])
    assert (batch.ids[1], batch.ids[2], batch.duplicates) == (id, batch.ids[0], 2)


def test_concurrent_duplicates_make_one_execution(server):
    tasks = [{**HANDLED, "idempotency_key": str(number // 8)} for number in range(200)]

    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(lambda task: add(server, task)[0], tasks))

    assert ids == [id for id in ids[::8] for _ in range(8)]
    assert sorted(ids[::8]) == listed_ids(server)


def test_after_works_across_queues_and_a_restart(start_server):
    server = start_server("--loops", "4")
    configure(server, "first", paused=True)
    good, bad = add(server, TRUE, FALSE, queue="first")
    chains = {good: [good], bad: [bad]}
    for queue in "abcde":
        for chain in chains.values():
            chain += add(server, {**TRUE, "after": [good, chain[-1]]}, queue=queue)
    server.restart()
    configure(server, "first", paused=False)

    followed = wait(server, chains[good])
    assert states(followed) == ["SUCCEEDED"] * 6
    for before, after in zip(followed, followed[1:]):
        assert nanos(after.attempts[0].start_time) >= nanos(before.end_time)
    for before, after in zip(chains[bad], wait(server, chains[bad][1:])):
        assert (after.cancel_cause, outcomes(after)) == (Execution.CANCEL_CAUSE_DEPENDENCY, [])
        assert f"execution {before}" in after.message
    late = finish(server, {**TRUE, "after": [good]}, {**TRUE, "after": [good, bad]})
    assert states(late) == ["SUCCEEDED", "CANCELLED"]


def test_a_listing_is_newest_first_and_meets_every_field_of_its_filter(server):
    [done] = finish(server, {**TRUE, "key": "k"}, queue="a")
    keyed, keyless = add(server, {**HANDLED, "key": "k"}, HANDLED, queue="a")
    [other] = add(server, {**HANDLED, "key": "k"}, queue="b")

    assert [[one.id for one in page.executions]
            for page in pages(server, "ListExecutions", page_size=2)] == [
                [other, keyless], [keyed, done.id]]
    assert listed_ids(server, queue="a", key="k") == [done.id, keyed]
    assert listed_ids(server, key="k", states=["STATE_QUEUED", "STATE_FAILED"]) == [keyed, other]
    assert listed_ids(server, key="") == [keyless]
    assert listed_ids(server, schedule="none") == []


def test_cancel_counts_the_unfinished_and_lets_the_key_go_on(server):
    [done] = finish(server, TRUE)
    running = start(server, sh("echo up; sleep 300", key="k", retry=retries(3)))
    queued, spared = add(server, *[{**TRUE, "key": "k"}] * 2)

    assert call(server, "Cancel").count == 0
    assert call(server, "Cancel", ids=[done.id, running, queued, queued], reason="why").count == 2

    ended = wait(server, [done.id, running, queued, spared])
    assert states(ended) == ["SUCCEEDED", "CANCELLED", "CANCELLED", "SUCCEEDED"]
    assert [(one.message, outcomes(one)) for one in ended[1:3]] == [
        ("why", ["CANCELLED"]), ("why", [])]


def test_an_attempt_that_succeeds_in_spite_of_a_cancel_counts(server):
    id = start(server, sh("trap 'exit 0' TERM; echo up; while :; do sleep 0.02; done"))
    call(server, "Cancel", ids=[id])

    [ended] = wait(server, [id])
    assert (states([ended]), ended.cancel_cause) == (["SUCCEEDED"], ended.CANCEL_CAUSE_REQUESTED)


def test_cancel_by_filter_takes_all_that_match_and_starts_none_of_them(server):
    head = start(server, sh(f"echo up; {await_file('go')}", key="k"))
    other_key = add(server, {**HANDLED, "key": "other"})
    other_queue = add(server, {**HANDLED, "key": "k"}, queue="other")
    add(server, *[sh("touch started", key="k")] * 5001)

    assert call(server, "Cancel", filter={"key": "k", "queue": "default"}).count == 5002

    wait(server, [head])
    assert listed_ids(server, states=["STATE_QUEUED", "STATE_RUNNING"]) == other_key + other_queue
    assert not (server.directory / "started").exists()


def test_rerun_copies_ended_tasks_without_their_waits(server):
    [first] = finish(server, FALSE, queue="z")
    [second] = add(server, sh("echo hi", key="k", delay=HOUR, after=[first.id],
                              idempotency_key="once"), queue="a")
    [unfinished] = add(server, HANDLED)

    copies = wait(server, call(server, "Rerun", ids=[unfinished, second, first.id]).ids)

    assert [(one.queue, *states([one])) for one in copies] == [("z", "FAILED"), ("a", "SUCCEEDED")]
    assert get(server, copies[1].id).task == Task(**sh("echo hi", key="k"))
    assert stored_output(server, copies[1].id) == b"hi\n"
    assert len(call(server, "Rerun", filter={"states": ["STATE_FAILED"]}).ids) == 2
    assert not call(server, "Rerun").ids
