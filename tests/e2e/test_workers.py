"""The Work protocol, and workers that stall, vanish and come back."""

import math
import signal
import time

import grpc
import pytest

from calls import (DIRECT, HANDLED, HOUR, TRUE, Client, Code, add, await_state, call, configure,
                   ending, get, ms, outcomes, output_of, queues, retries, states, stored_output,
                   wait)
from harness import PATIENCE, eventually, health_pb2, health_pb2_grpc
from idle_proxy import IdleProxy
from raw_worker import RawWorker
from taskloop.v1.task_pb2 import Execution, Output, Task
from taskloop.v1.worker_service_pb2 import WorkRequest

LEASE = {"instance_id": "one", "reconnect_grace": HOUR}


def worker_count(server):
    return sum(queue.worker_count for queue in queues(server).values())


def test_a_worker_gets_the_task_and_its_completion_is_the_result(server):
    task = {"handler": {"name": "job", "payload": b"\0in"}, "timeout": HOUR}
    worker = RawWorker(server, name="alice")
    events = call(server, "Submit", task=task)

    [assignment] = worker.read().assignments
    assert (assignment.task, assignment.id.attempt) == (Task(**task), 1)
    worker.report(assignment.id,
                  completion={"result": b"\0out", "cpu_time": ms(5), "peak_memory_bytes": 7})

    ended = list(events)[-1].execution
    [attempt] = ended.attempts
    assert (states([ended]), ended.result) == (["SUCCEEDED"], b"\0out")
    assert (attempt.worker, attempt.cpu_time.nanos, attempt.peak_memory_bytes) == (
        "alice", 5_000_000, 7)


def test_slots_bound_what_it_holds_and_both_ways_go_in_batches(server):
    ids = add(server, *[HANDLED] * 5)
    worker = RawWorker(server, slots=3)
    worker.sync()
    assert [one.id.execution_id for one in worker.assignments] == ids[:3]
    [status] = queues(server)["default"].workers
    assert (status.handlers, status.slots, status.running) == (["job"], 3, 3)

    worker.send(reports=[{"id": worker.take(), "completion": {"result": b""}} for _ in range(2)])

    assert [one.id.execution_id for one in worker.read().assignments] == ids[3:]


def test_it_gets_only_what_it_offers_and_the_rest_holds_nothing_up(server):
    configure(server, workers_only=True)
    add(server, HANDLED, queue="other")
    _, command, offered = add(server, {"handler": {"name": "unknown"}}, TRUE, HANDLED)

    handlers = RawWorker(server, slots=9)
    handlers.sync()
    assert [one.id.execution_id for one in handlers.assignments] == [offered]
    commands = RawWorker(server, handlers=[], commands=True)
    commands.fail(commands.take(), exit_code=127, start_failed=True)
    [ended] = wait(server, [command])
    assert (outcomes(ended), ended.attempts[0].exit_code) == (["START_FAILED"], 127)


def test_work_is_spread_over_the_workers_with_free_slots(server):
    workers = [RawWorker(server, slots=slots) for slots in (1, 10, 10)]

    add(server, *[HANDLED] * 9)

    for worker in workers:
        worker.sync()
    assert [len(worker.assignments) for worker in workers] == [1, 4, 4]


def test_a_failure_is_retried_unless_it_is_permanent(server):
    [id] = add(server, {**HANDLED, "retry": retries(5)})
    worker = RawWorker(server)
    worker.fail(worker.take(), message="not yet")
    worker.fail(worker.take(), message="never", permanent=True)

    [ended] = wait(server, [id])
    assert [attempt.message for attempt in ended.attempts] == ["not yet", "never"]
    assert (states([ended]), ended.message) == (["FAILED"], "never")


def test_output_is_live_and_what_is_sent_again_is_dropped(server):
    worker = RawWorker(server)
    events = call(server, "Submit", task={**HANDLED, "retry": retries(2)})
    first = worker.take()
    worker.write(first, b"abc")
    live = next(event.output for event in events if event.output.data)
    assert (live.stream, live.data) == (Output.STREAM_STDERR, b"abc")
    worker.write(first, b"abc", offset=0)
    worker.write(first, b"cde", offset=2)
    worker.fail(first)
    second = worker.take()
    worker.write(second, b"XY", offset=0, stream=Output.STREAM_STDOUT)
    worker.succeed(second)

    assert [(event.output.attempt, event.output.offset, event.output.data)
            for event in events if event.output.data] == [(1, 3, b"de"), (2, 5, b"XY")]


def test_progress_reaches_watchers_and_readers(server):
    worker = RawWorker(server)
    events = call(server, "Submit", task=HANDLED)
    attempt = worker.take()

    worker.report(attempt, progress={"fraction": 0.5, "message": "half"})

    seen = next(event.execution for event in events if event.execution.HasField("progress"))
    assert (seen.progress.fraction, seen.progress.message) == (0.5, "half")
    assert get(server, seen.id).progress == seen.progress


def test_a_cancel_sends_a_stop_and_the_completion_ends_it(server):
    [id] = add(server, {**HANDLED, "retry": retries(3), "stop_grace": HOUR})
    worker = RawWorker(server)
    attempt = worker.take()

    call(server, "Cancel", ids=[id])

    assert worker.take_stop().id == attempt
    assert states([get(server, id)]) == ["RUNNING"]
    worker.fail(attempt)
    assert outcomes(wait(server, [id])[0]) == ["CANCELLED"]


def test_an_ignored_stop_ends_the_attempt_but_the_slot_stays_taken(server):
    late, following = add(server, {**HANDLED, "timeout": ms(20), "stop_grace": ms(20)}, HANDLED)
    worker = RawWorker(server)
    attempt = worker.take()

    assert "timed out" in worker.take_stop().reason
    [ended] = wait(server, [late])
    assert outcomes(ended) == ["TIMED_OUT"]
    assert get(server, following).waiting_for == Execution.WAIT_REASON_NO_FREE_SLOT

    worker.succeed(attempt, b"late")
    assert worker.take().execution_id == following
    assert wait(server, [late]) == [ended]


def test_a_draining_worker_gets_nothing_more_and_is_let_go_when_it_has_reported(server):
    ids = add(server, HANDLED, HANDLED)
    worker = RawWorker(server)
    attempt = worker.take()
    worker.send(drain=True)
    worker.sync()

    worker.succeed(attempt)

    responses = list(worker.responses)
    assert responses[-1].acknowledged == worker.sent
    assert not any(response.assignments for response in responses)
    assert states(get(server, id) for id in ids) == ["SUCCEEDED", "QUEUED"]


def test_one_that_closes_its_side_has_its_reports_applied(server):
    ids = add(server, HANDLED, HANDLED)
    worker = RawWorker(server, slots=2)

    worker.succeed(worker.take())
    worker.close()

    assert worker.ending() == Code.OK
    assert [outcomes(one) for one in wait(server, ids)] == [["SUCCEEDED"], ["INTERRUPTED"]]


@pytest.mark.parametrize("outage", ["hang up", "kill", "shutdown", "none"])
def test_a_worker_comes_back_and_claims_what_it_still_holds(server, outage):
    kept, dropped = add(server, HANDLED, HANDLED)
    before = RawWorker(server, slots=2, **LEASE)
    attempt, _ = before.take(), before.take()
    before.write(attempt, b"one ", offset=0)
    before.sync()
    if outage == "hang up":
        before.hang_up()
        eventually(lambda: worker_count(server) == 0)
    elif outage != "none":
        server.kill() if outage == "kill" else server.stop()
        server.start()
    assert states([get(server, kept), get(server, dropped)]) == ["RUNNING"] * 2

    after = RawWorker(server, slots=2, claims=[attempt], **LEASE)
    after.write(attempt, b"one two", offset=0)
    after.succeed(attempt)

    assert [outcomes(one) for one in wait(server, [kept, dropped])] == [
        ["SUCCEEDED"], ["INTERRUPTED"]]
    assert stored_output(server, kept) == b"one two"
    assert before.ending() == {"hang up": Code.CANCELLED, "none": Code.ABORTED}.get(
        outage, Code.UNAVAILABLE)
    after.sync()
    assert not after.assignments and not after.stops


def test_the_reports_of_a_worker_that_was_given_up_on_are_ignored(server):
    [id] = add(server, {**HANDLED, "retry": retries(2)})
    lease = {**LEASE, "reconnect_grace": ms(20)}
    away = RawWorker(server, **lease)
    stale = away.take()
    away.hang_up()
    other = RawWorker(server)
    current = other.take()

    back = RawWorker(server, claims=[stale, current], **lease)
    assert [back.take_stop().id for _ in range(2)] == [stale, current]
    back.write(current, b"not its own")
    back.succeed(current, b"not its own")
    back.sync()
    other.write(current, b"fresh")
    other.succeed(current, b"fresh")
    [ended] = wait(server, [id])
    back.write(stale, b"stale")
    back.succeed(stale, b"stale")
    back.sync()

    assert (outcomes(ended), ended.result) == (["INTERRUPTED", "SUCCEEDED"], b"fresh")
    assert (wait(server, [id]), stored_output(server, id)) == ([ended], b"fresh")


def test_a_task_that_kills_its_worker_is_delivered_only_max_attempts_times(server):
    [id] = add(server, {**HANDLED, "retry": retries(3)})

    for number in 1, 2, 3:
        worker = RawWorker(server)
        assert worker.take().attempt == number
        worker.hang_up()

    [ended] = wait(server, [id])
    assert (states([ended]), outcomes(ended)) == (["FAILED"], ["INTERRUPTED"] * 3)
    assert "worker was lost" in ended.message


def test_a_key_goes_on_when_its_worker_hangs_up_as_it_is_assigned(server):
    configure(server, concurrency=1)
    ids = add(server, *[{**HANDLED, "key": "k"}] * 31)
    for _ in range(30):
        RawWorker(server).hang_up()
    eventually(lambda: worker_count(server) == 0)

    worker = RawWorker(server)
    while (attempt := worker.take()).execution_id != ids[-1]:
        worker.succeed(attempt)
    worker.succeed(attempt)

    assert {tuple(outcomes(one)) for one in wait(server, ids)} == {("INTERRUPTED",), ("SUCCEEDED",)}
    assert queues(server)["default"].running == 0


def test_a_key_goes_on_when_its_head_is_cancelled_while_the_worker_is_away(server):
    configure(server, concurrency=1)
    head, behind = add(server, *[{**HANDLED, "key": "k", "stop_grace": ms(20)}] * 2)
    away = RawWorker(server, **LEASE)
    attempt = away.take()
    away.hang_up()
    eventually(lambda: worker_count(server) == 0)

    call(server, "Cancel", ids=[head])

    assert states(wait(server, [head])) == ["CANCELLED"]
    back = RawWorker(server, claims=[attempt], **LEASE)
    back.fail(back.take_stop().id)
    assert back.take().execution_id == behind


HELLO = {"hello": {"handlers": ["offender"]}}
ATTEMPT = {"execution_id": 1, "attempt": 1}


def test_a_break_of_the_protocol_ends_only_that_stream(server):
    [id] = add(server, HANDLED)
    innocent = RawWorker(server)
    bad_hellos = [("hello.handlers", {}),
                  ("hello.handlers[1]", {"handlers": ["a", "b c"]}),
                  ("hello.queue", {"commands": True, "queue": "?"}),
                  ("hello.slots", {"commands": True, "slots": -1}),
                  ("hello.instance_id", {"commands": True, "reconnect_grace": HOUR})]
    bad_reports = [("reports[0]", {"id": ATTEMPT}),
                   ("reports[0].id", {"completion": {"result": b""}}),
                   ("reports[0].completion", {"id": ATTEMPT, "completion": {}}),
                   ("reports[0].output.offset", {"id": ATTEMPT, "output": {"offset": -1}}),
                   ("reports[0].progress.fraction",
                    {"id": ATTEMPT, "progress": {"fraction": math.nan}})]

    for field, requests in [("hello", []), ("hello", [{}]), ("hello", [HELLO, HELLO]),
                            *[(field, [{"hello": hello}]) for field, hello in bad_hellos],
                            *[(field, [HELLO, {"reports": [one]}]) for field, one in bad_reports]]:
        stream = server.workers.Work((WorkRequest(**one) for one in requests), timeout=PATIENCE)
        assert (ending(stream), stream.details().split(":")[0]) == (Code.INVALID_ARGUMENT, field)

    eventually(lambda: worker_count(server) == 1)
    innocent.succeed(innocent.take())
    assert states(wait(server, [id])) == ["SUCCEEDED"]


@pytest.mark.heavy
def test_quiet_streams_stay_open_and_a_frozen_worker_is_dropped(server):
    """One test, because each part must wait out the same half minute."""
    [stuck] = add(server, HANDLED, queue="frozen")
    frozen = server.popen("worker", "--queue", "frozen", "--handler", "job=sleep 300",
                          "--reconnect-grace", "0s")
    await_state(server, stuck, Execution.STATE_RUNNING)
    frozen.send_signal(signal.SIGSTOP)
    frozen_at = time.time()

    with IdleProxy(server.port, limit=33) as proxy:
        channels = [grpc.insecure_channel(proxy.address, DIRECT) for _ in range(4)]
        channels.append(grpc.insecure_channel(server.address, [
            *DIRECT, ("grpc.keepalive_time_ms", 1000), ("grpc.http2.max_pings_without_data", 0)]))
        watcher, waiter, working, _, pinging = (Client(server, channel=one) for one in channels)
        [id] = add(server, HANDLED)
        worker = RawWorker(working)
        attempt = worker.take()
        streams = [call(watcher, "Watch", execution_id=id), call(pinging, "Watch", execution_id=id),
                   call(waiter, "WaitAll", ids=[id])]
        for stream in streams:
            next(stream)

        # Health has no heartbeats, so this shows that the proxy does cut streams.
        health = health_pb2_grpc.HealthStub(channels[3]).Watch(health_pb2.HealthCheckRequest())
        assert ending(health) == Code.UNAVAILABLE

        assert [next(stream).ListFields() for stream in streams] == [[]] * 3
        assert worker.read().acknowledged == 1
        worker.write(attempt, b"at last")
        worker.succeed(attempt)
        assert [output_of(stream) for stream in streams[:2]] == [b"at last"] * 2
        assert ending(streams[2]) == Code.OK

    lost = get(server, stuck)
    assert outcomes(lost) == ["INTERRUPTED"] and lost.end_time.seconds < frozen_at + 30


@pytest.mark.heavy
def test_a_killed_worker_a_frozen_one_and_a_restart_lose_nothing(server):
    ids = add(server, *[{"handler": {"name": "job", "payload": b"%d\n" % number},
                         "retry": retries(10)} for number in range(10_000)])
    killed, frozen, _ = (
        server.popen("worker", "--handler", 'job=read n; echo "$n"', "--slots", "8", "--name", name,
                     "--reconnect-grace", "1s") for name in ("killed", "frozen", "steady"))
    eventually(lambda: worker_count(server) == 3)

    wait(server, [ids[2000]])
    killed.kill()
    wait(server, [ids[4000]])
    frozen.send_signal(signal.SIGSTOP)
    wait(server, [ids[5000]])
    server.restart()
    wait(server, ids[:6000])
    frozen.send_signal(signal.SIGCONT)

    ended = wait(server, ids)
    assert [one.result for one in ended] == [b"%d\n" % number for number in range(10_000)]
    assert all(outcomes(one)[-1] == "SUCCEEDED" and set(outcomes(one)[:-1]) <= {"INTERRUPTED"}
               for one in ended)
    lost = {attempt.worker for one in ended for attempt in one.attempts[:-1]}
    assert {"killed", "frozen"} <= lost
