"""What the server has acknowledged outlives kill -9 and a full disk."""

import contextlib
import itertools
import os
import resource
import threading

import grpc
import pytest

from calls import (FALSE, HANDLED, HOUR, TRUE, Code, add, await_file, await_state, call, configure,
                   everything, finish, first_answer, get, is_serving, listed_ids, listing, ms,
                   outcomes, output_of, put_schedule, queues, refused, retries, sh, sqlite_file,
                   start, states, stored_output, wait)
from harness import eventually
from raw_worker import RawWorker
from taskloop.v1.task_pb2 import Execution


def test_a_kill_during_submits_loses_nothing_that_was_acknowledged(server):
    names = {}

    def submit_until_it_dies(thread):
        with contextlib.suppress(grpc.RpcError):
            for count in itertools.count():
                name = f"{thread}.{count}"
                event = first_answer(server, "Submit", queue=f"q{thread % 2}",
                                     task={**TRUE, "name": name})
                names[event.execution.id] = name

    for round in range(3):
        threads = [threading.Thread(target=submit_until_it_dies, args=[4 * round + i])
                   for i in range(4)]
        for thread in threads:
            thread.start()
        eventually(lambda: len(names) > 60 * (round + 1))
        server.kill()
        for thread in threads:
            thread.join()
        server.start()

    ended = wait(server, listed_ids(server))
    assert names.items() <= {one.id: one.name for one in ended}.items()
    assert {tuple(outcomes(one)) for one in ended} <= {("SUCCEEDED",), ("INTERRUPTED",)}


def test_executions_output_queues_and_schedules_are_the_same_after_a_kill(server):
    ended = finish(server, sh("echo out; echo err >&2"), sh("echo again; exit 3", retry=retries(2)))
    [waiting] = add(server, {**HANDLED, "key": "k", "priority": 3}, queue="other")
    add(server, {**TRUE, "delay": HOUR}, {**TRUE, "after": [waiting]})
    configure(server, "other", concurrency=2, rate_limit=0.5, workers_only=True, paused=True)
    put_schedule(server, "yearly", cron="@yearly", time_zone="Asia/Tokyo")
    put_schedule(server, "paused", delay=HOUR)
    call(server, "PauseSchedule", name="paused")

    def contents():
        executions, queues, schedules = everything(server)
        return ([get(server, one.id) for one in executions], schedules,
                [(queue.config, queue.queued) for queue in queues.values()],
                [list(call(server, "Watch", execution_id=one.id)) for one in ended])

    before = contents()
    server.restart()
    assert contents() == before
    assert add(server, TRUE)[0] > max(one.id for one in before[0])


def test_an_interrupted_attempt_counts_and_keeps_its_output(server):
    script = 'echo "try $TASKLOOP_ATTEMPT"; [ "$TASKLOOP_ATTEMPT" = 2 ] || sleep 300'
    ids = [start(server, sh(script, retry=retries(attempts))) for attempts in (1, 2)]

    server.restart()

    once, twice = wait(server, ids)
    assert states([once, twice]) == ["FAILED", "SUCCEEDED"]
    assert (outcomes(once), outcomes(twice)) == (["INTERRUPTED"], ["INTERRUPTED", "SUCCEEDED"])
    assert output_of(call(server, "Watch", execution_id=twice.id)) == b"try 1\ntry 2\n"


def test_an_acknowledged_cancel_is_not_undone_by_a_kill(server):
    id = start(server, sh("trap '' TERM; echo up; sleep 300", retry=retries(3), stop_grace=HOUR))
    call(server, "Cancel", ids=[id], reason="enough")

    server.restart()

    [ended] = wait(server, [id])
    assert (states([ended]), ended.message, len(ended.attempts)) == (["CANCELLED"], "enough", 1)


def test_a_retry_keeps_its_place_on_its_key_through_a_restart(server):
    def step(name, test="true", key="k"):
        return sh(f"printf {name} >> order-{key}; {test}", key=key, retry=retries(3, ms(400)))

    ids = add(server, step("A", '[ "$TASKLOOP_ATTEMPT" = 3 ]'), step("B"), step("C"))
    finish(server, step("D", key="other"))
    eventually(lambda: "FAILED" in outcomes(get(server, ids[0])))
    server.stop()
    server.start()

    assert states(wait(server, ids)) == ["SUCCEEDED"] * 3
    assert (server.directory / "order-k").read_text() == "AAABC"


@pytest.mark.heavy
def test_keys_keep_their_order_through_failures_and_ten_kills(server):
    def step(number):
        # The shell holds the lock until it is gone, so one that cannot take it has overlapped.
        key = number % 20
        fails = int(number % 7 == 0)
        return sh(f"exec >> log-{key}; flock -n 1 || echo overlap; echo {number}; "
                  f'[ "$TASKLOOP_ATTEMPT" -gt {fails} ]', key=str(key), retry=retries(13))

    ids = add(server, *map(step, range(2000)))
    for kill in range(1, 11):
        wait(server, [ids[170 * kill]])
        server.restart()

    ended = wait(server, ids)
    assert set(states(ended)) == {"SUCCEEDED"}
    assert any("INTERRUPTED" in outcomes(one) for one in ended)
    for key in range(20):
        log = (server.directory / f"log-{key}").read_text().split()
        runs = [(line, len(list(same))) for line, same in itertools.groupby(log)]
        assert [line for line, _ in runs] == [str(number) for number in range(key, 2000, 20)]
        assert all(count <= len(ended[int(line)].attempts) for line, count in runs)


@contextlib.contextmanager
def full_disk(server):
    """No file of the server can be written beyond its first kilobytes, which its log is within."""
    sqlite_file(server)
    limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (4096, limits[1]))
    yield
    if server.process:
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)


def test_a_full_disk_refuses_new_work_and_outcomes_are_saved_when_space_returns(server):
    [earlier] = finish(server, FALSE)
    put_schedule(server, "later", delay=HOUR)
    id = start(server, sh(f"echo up; echo ran >> runs; {await_file('go')}; echo done", key="k"))
    [behind] = add(server, {**TRUE, "key": "k"})

    with full_disk(server):
        (server.directory / "go").touch()
        eventually(lambda: not is_serving(server))
        refused(Code.UNAVAILABLE, "cannot save", server, "Submit", task=TRUE)
        refused(Code.UNAVAILABLE, "cannot save", server, "Cancel", ids=[behind])
        refused(Code.UNAVAILABLE, "cannot save", server, "DeleteSchedule", name="later")
        assert states(listing(server)) == ["QUEUED", "RUNNING", "FAILED"]
        assert stored_output(server, id) == b"up\n"
        assert wait(server, [earlier.id]) == [earlier]
        assert call(server, "GetSchedule", name="later").HasField("next_time")
        assert "default" in queues(server)

    assert [outcomes(one) for one in wait(server, [id, behind])] == [["SUCCEEDED"]] * 2
    assert stored_output(server, id) == b"up\ndone\n"
    assert (server.directory / "runs").read_text() == "ran\n"
    assert is_serving(server)
    assert listed_ids(server) == [earlier.id, id, behind]
    assert states(finish(server, TRUE)) == ["SUCCEEDED"]


def test_the_submission_that_meets_a_full_disk_is_refused_and_never_runs(server):
    task = sh("echo ran >> runs", idempotency_key="once")
    finish(server, TRUE)

    with full_disk(server):
        refused(Code.UNAVAILABLE, "cannot save", server, "SubmitBatch", tasks=[task])

    eventually(lambda: is_serving(server))
    assert len(listing(server)) == 1
    assert states(finish(server, task)) == ["SUCCEEDED"]
    assert (server.directory / "runs").read_text() == "ran\n"


def test_a_workers_report_is_not_acknowledged_until_it_can_be_saved(server):
    [id] = add(server, HANDLED)
    worker = RawWorker(server)
    attempt = worker.take()

    with full_disk(server):
        worker.succeed(attempt, b"result")
        eventually(lambda: not is_serving(server))
        assert states([get(server, id)]) == ["RUNNING"]

    worker.sync()
    assert get(server, id).result == b"result"


def test_a_shutdown_that_cannot_save_fails(server):
    id = start(server, sh("echo up; sleep 300"))

    with full_disk(server):
        with pytest.raises(grpc.RpcError, match="cannot save"):
            list(call(server, "Shutdown", timeout=ms(1)))
        assert server.wait() == 1

    server.start()
    await_state(server, id, Execution.STATE_FAILED)


@pytest.mark.heavy
def test_100000_waiting_tasks_need_no_descriptors(start_server):
    server = start_server("--loops", "2", wrapper=["prlimit", "--nofile=256"])
    configure(server, "held", paused=True)
    for task in [TRUE] * 9 + [{**TRUE, "delay": HOUR}]:
        add(server, *[task] * 10_000, queue="held")

    assert queues(server)["held"].queued == 100_000
    assert states(finish(server, TRUE)) == ["SUCCEEDED"]
    assert len(os.listdir(f"/proc/{server.process.pid}/fd")) < 64
