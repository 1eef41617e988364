"""The Shutdown call, in both modes."""

import contextlib
import itertools
from concurrent.futures import ThreadPoolExecutor

import grpc

from calls import (HANDLED, HOUR, MIB, TRUE, Code, add, await_file, call, ending, finish,
                   first_answer, get, is_serving, listed_ids, listing, ms, outcomes, put_schedule,
                   refused, retries, sh, slow_reader, start, states, wait)
from harness import eventually
from raw_worker import RawWorker


def begin(server, **request):
    reports = call(server, "Shutdown", **request)
    return next(reports), reports


def conclude(server, reports):
    """Returns the last report."""
    last = list(reports)[-1]
    assert last.done and server.wait() == 0
    return last


def test_running_work_may_finish_while_nothing_new_is_accepted_or_started(server):
    running = call(server, "Submit", task=sh(await_file("go"), key="k"))
    id = next(running).execution.id
    behind, unwanted = add(server, *[{**TRUE, "key": "k"}] * 2)

    first, reports = begin(server)

    assert (first.running, first.queued, first.done) == (1, 2, False)
    assert not is_serving(server) and call(server, "GetServerStatus").shutting_down
    refused(Code.UNAVAILABLE, "shutting down", server, "Submit", task=TRUE)
    refused(Code.UNAVAILABLE, "shutting down", server, "Schedule",
            spec={"name": "job", "task": TRUE, "delay": HOUR})
    assert states([get(server, id)]) == ["RUNNING"]
    assert call(server, "Cancel", ids=[unwanted]).count == 1

    (server.directory / "go").touch()
    last = conclude(server, reports)
    assert (last.running, last.queued, last.interrupted) == (0, 1, 0)
    assert states([list(running)[-1].execution]) == ["SUCCEEDED"]
    server.start()
    assert states(wait(server, [behind, unwanted])) == ["SUCCEEDED", "CANCELLED"]


def test_a_drain_runs_all_that_can_run_and_still_accepts_tasks(server):
    start(server, sh(f"echo up; {await_file('go')}", key="k"))
    ids = add(server, *[{**TRUE, "key": "k"}] * 3)
    not_waited_for = add(server, {**TRUE, "delay": HOUR}, HANDLED)

    _, reports = begin(server, drain=True, quiet_period=ms(50))
    assert is_serving(server)
    ids += add(server, {**TRUE, "key": "k"})
    (server.directory / "go").touch()

    assert conclude(server, reports).queued == 2
    server.flags = ["--max-commands", "0"]
    server.start()
    assert states(get(server, id) for id in ids + not_waited_for) == [
        *["SUCCEEDED"] * 4, "QUEUED", "QUEUED"]


def test_a_schedule_cannot_hold_a_drain_open_and_goes_on_after_the_next_start(server):
    put_schedule(server, "busy", fixed_rate=ms(10))

    conclude(server, call(server, "Shutdown", drain=True, quiet_period=ms(200), timeout=HOUR))

    server.start()
    runs = call(server, "GetSchedule", name="busy").runs
    eventually(lambda: call(server, "GetSchedule", name="busy").runs > runs)


def test_a_later_call_brings_the_timeout_forward_and_the_attempt_counts(server):
    id = start(server, sh('echo up; [ "$TASKLOOP_ATTEMPT" = 2 ] || sleep 300', retry=retries(2)))
    worker = RawWorker(server)
    [handled] = add(server, {**HANDLED, "stop_grace": HOUR})
    attempt = worker.take()
    _, patient = begin(server, drain=True, timeout=HOUR)

    _, hurried = begin(server, timeout=ms(1))

    assert worker.take_stop().id == attempt
    worker.fail(attempt)
    assert list(patient)[-1] == conclude(server, hurried)
    server.start()
    assert [outcomes(one) for one in wait(server, [id, handled])] == [
        ["INTERRUPTED", "SUCCEEDED"], ["INTERRUPTED"]]


def test_a_workers_report_is_served_until_the_end(server):
    [id] = add(server, HANDLED)
    worker = RawWorker(server)
    attempt = worker.take()
    _, reports = begin(server)

    worker.succeed(attempt, b"in time")

    assert conclude(server, reports).interrupted == 0
    assert get(server.start(), id).result == b"in time"


def test_a_clean_stop_logs_no_error(server):
    for _ in range(5):
        server.stop()
        server.start()
    assert " error " not in server.log()


def test_idle_and_stalled_streams_do_not_hold_up_the_exit(server):
    [large] = finish(server, sh(f"head -c {10 * MIB} /dev/zero"))
    [waiting] = add(server, {**TRUE, "delay": HOUR})
    put_schedule(server, "job", delay=HOUR)
    streams = [call(slow_reader(server), "Watch", execution_id=large.id),
               call(server, "Watch", execution_id=waiting), call(server, "Watch", schedule="job"),
               call(server, "WaitAll", ids=[waiting]), call(server, "WatchExecutions")]
    for stream in streams:
        next(stream)
    streams.append(RawWorker(server).responses)

    conclude(server, call(server, "Shutdown"))

    assert [ending(stream) for stream in streams] == [Code.UNAVAILABLE] * 6


def test_each_task_submitted_during_a_shutdown_is_refused_or_kept(server):
    def submit_until_refused(thread):
        accepted = []
        with contextlib.suppress(grpc.RpcError):
            for count in itertools.count():
                task = {**TRUE, "name": f"{thread}.{count}"}
                first_answer(server, "Submit", queue=f"q{thread % 3}", task=task)
                accepted.append(task["name"])
        return accepted

    with ThreadPoolExecutor(8) as pool:
        results = pool.map(submit_until_refused, range(8))
        eventually(lambda: len(listing(server)) > 100)
        conclude(server, call(server, "Shutdown"))
        accepted = sum(results, [])

    server.start()
    ended = wait(server, listed_ids(server))
    assert sorted(one.name for one in ended) == sorted(accepted)
    assert {tuple(outcomes(one)) for one in ended} == {("SUCCEEDED",)}
