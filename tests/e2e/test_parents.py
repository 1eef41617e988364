"""Workflows and handlers that wait, on the real programs."""

import pytest

from calls import (HANDLED, Code, add, call, configure, finish, get, listing, outcomes, refused, sh,
                   states, wait)
from pipeline import Pipeline
from raw_worker import RawWorker


def test_a_workflow_completes_through_ten_kills(server):
    pipeline = Pipeline(server)

    for _ in range(10):
        pipeline.await_another_item(server)
        server.kill()
        server.start()

    pipeline.finish(server)


def test_a_workflow_holds_no_slot_of_a_queue_or_a_worker(start_server):
    server = start_server("--max-commands", 0)
    configure(server, concurrency=1)
    for queue in "default", "sums":
        server.popen("worker", "--queue", queue, "--commands", "--slots", 1)

    Pipeline(server).finish(server)


def test_a_retry_resumes_from_what_failed(server):
    [failed] = finish(server, {"workflow": {"steps": [
        {"name": "extract", "task": sh("echo rows; echo noise >&2")},
        {"name": "load", "input_from": ["extract"], "task": sh("test -e up && cat || ! touch up")},
        {"name": "report", "needs": ["load"], "task": sh("true")}]}})
    extract, load, report = get(server, failed.id).steps
    assert failed.message == "step load failed"
    assert report.skipped
    refused(Code.FAILED_PRECONDITION, "retry its parent", server, "Retry", ids=load.execution_ids)

    [successor] = wait(server, call(server, "Retry", filter={"queue": "default"}).ids)

    assert states([successor]) == ["SUCCEEDED"]
    assert get(server, successor.id).steps[0] == extract
    assert {one.step for one in listing(server, parent_id=successor.id)} == {"load", "report"}
    [second_load] = get(server, successor.id).steps[1].execution_ids
    assert get(server, second_load).task.command.input == b"rows\n"
    assert call(server, "DeleteExecutions", ids=[failed.id, successor.id]).count == 6


def test_steps_cannot_take_more_than_twice_the_store(start_server):
    server = start_server("--max-store-size", "1MiB", "--max-commands", 1)
    [ended] = finish(server, {"workflow": {"steps": [
        {"name": "a", "task": sh("seq 100")},
        {"name": "b", "for_each": "a", "task": sh("true # " + "x" * 100_000)}]}})

    assert ended.message.startswith("step b failed: ") and "--max-store-size" in ended.message


@pytest.mark.parametrize("script, link, cause", [
    ("head -c 2000000 /dev/zero", {"input_from": ["a"]}, "more than 1 MiB"),
    ("seq 10001", {"for_each": "a"}, "more than 10,000 lines"),
    (r"printf 'a\0b'", {"for_each": "a"}, "cannot be in TASKLOOP_ITEM")])
def test_a_step_whose_input_cannot_be_given_fails_and_says_why(server, script, link, cause):
    [ended] = finish(server, {"workflow": {"steps": [
        {"name": "a", "task": sh(script)}, {"name": "b", "task": sh("true"), **link}]}})

    assert ended.message.startswith("step b failed: ") and cause in ended.message


def test_what_a_handler_has_gathered_outlives_a_crash(server):
    [id] = add(server, HANDLED)
    worker = RawWorker(server)
    attempt = worker.take()
    for value in b"first", b"second":
        worker.report(attempt, checkpoint={"name": "account", "value": value})
    worker.report(attempt, completion={"suspension": {"children": [
        {"name": "mail", "queue": "other", "task": sh("echo sent", retry={"max_attempts": 2})}]}})
    worker.report(worker.take(), completion={"suspension": {"signals": ["confirmed"]}})
    worker.sync()
    server.kill()
    server.start()

    assert get(server, id).message == "the signal confirmed"
    call(server, "Signal", id=id, name="confirmed", value=b"yes")
    worker = RawWorker(server)
    while not worker.assignments:
        worker.read()

    [given] = worker.assignments
    assert (given.checkpoints, given.signals) == ({"account": b"first"}, {"confirmed": b"yes"})
    assert given.children["mail"].result == b"sent\n"
    worker.succeed(given.id)
    assert outcomes(*wait(server, [id])) == ["SUSPENDED", "SUSPENDED", "SUCCEEDED"]


def test_too_many_checkpoints_fail_a_handler_for_good(server):
    [id] = add(server, {**HANDLED, "retry": {"max_attempts": 5}})
    worker = RawWorker(server)
    attempt = worker.take()

    for name in "abc":
        worker.report(attempt, checkpoint={"name": name, "value": bytes(800_000)})

    [ended] = wait(server, [id])
    assert outcomes(ended) == ["FAILED"] and "2 MiB" in ended.message
    assert get(server, id).checkpoints == ["a", "b"]
