"""A queue's settings, counts and reasons for waiting."""

from calls import (FALSE, HANDLED, HOUR, TRUE, Code, add, await_file, call, configure, finish, get,
                   outcomes, pages, put_schedule, queues, refused, retries, sh, start, states, wait)
from harness import eventually
from raw_worker import RawWorker
from taskloop.v1.admin_service_pb2 import QueueConfig
from taskloop.v1.task_pb2 import Execution


def reason(server, id):
    return Execution.WaitReason.Name(get(server, id).waiting_for).removeprefix("WAIT_REASON_")


def start_seconds(executions):
    return sorted(one.attempts[0].start_time.ToNanoseconds() / 1e9 for one in executions)


def test_an_update_changes_only_the_fields_that_are_set_and_is_stored(server):
    configure(server, "q", concurrency=3, rate_limit=2.5, paused=True)
    config = configure(server, "q", paused=False, workers_only=True).config

    assert config == QueueConfig(name="q", concurrency=3, rate_limit=2.5, paused=False,
                                 workers_only=True)
    server.restart()
    assert queues(server)["q"].config == config


def test_a_queued_execution_says_what_it_waits_for(start_server):
    server = start_server("--max-commands", "1")
    [backing_off] = add(server, {**FALSE, "retry": retries(2, HOUR)})
    eventually(lambda: outcomes(get(server, backing_off)) == ["FAILED"])
    running = start(server, sh("echo up; sleep 300", key="k"))
    configure(server, "paused", paused=True)
    configure(server, "remote", workers_only=True)
    configure(server, "slow", rate_limit=0.001)
    worker = RawWorker(server, queue="slow", slots=2)

    waits = [
        ("START_TIME", "paused", {**TRUE, "delay": HOUR, "after": [running]}),
        ("DEPENDENCY", "paused", {**TRUE, "after": [running]}),
        ("KEY_BUSY", "default", {**TRUE, "key": "k"}),
        ("QUEUE_PAUSED", "paused", HANDLED),
        ("NO_WORKER", "default", HANDLED),
        ("NO_WORKER", "remote", TRUE),
        ("NO_FREE_SLOT", "default", TRUE),
        ("UNSPECIFIED", "slow", HANDLED),
        ("RATE_LIMIT", "slow", HANDLED),
    ]
    for expected, queue, task in waits:
        assert reason(server, add(server, task, queue=queue)[0]) == expected
    assert reason(server, backing_off) == "RETRY_BACKOFF"
    worker.hang_up()


def test_a_paused_queue_accepts_tasks_and_runs_them_when_resumed(server):
    configure(server, paused=True)
    [id] = add(server, TRUE)
    finish(server, TRUE, queue="other")
    assert states([get(server, id)]) == ["QUEUED"]

    configure(server, paused=False)
    assert states(wait(server, [id])) == ["SUCCEEDED"]


def test_concurrency_holds_over_commands_and_workers_and_can_be_raised(server):
    configure(server, concurrency=2)
    start(server, sh("echo up; sleep 300"))
    worker = RawWorker(server, slots=10)
    ids = add(server, *[HANDLED] * 3)
    assert states(get(server, id) for id in ids) == ["RUNNING", "QUEUED", "QUEUED"]

    configure(server, concurrency=0)
    assert [worker.take().execution_id for _ in ids] == ids


def test_a_rate_limit_spaces_the_starts(server):
    configure(server, rate_limit=20)

    ended = finish(server, *[TRUE] * 6)

    created = ended[0].create_time.ToNanoseconds() / 1e9
    assert all(start - created > 0.049 * turn for turn, start in enumerate(start_seconds(ended))
               if turn)


def test_a_busy_queue_does_not_starve_another(start_server):
    server = start_server("--max-commands", "1")
    start(server, sh(f"echo up; {await_file('go')}"), queue="busy")
    busy = add(server, *[TRUE] * 20, queue="busy")
    quiet = add(server, TRUE, queue="quiet")

    (server.directory / "go").touch()

    assert start_seconds(wait(server, quiet))[0] < start_seconds(wait(server, busy))[2]


def test_a_queue_counts_its_executions_and_knows_its_oldest(server):
    finish(server, TRUE, TRUE, FALSE)
    start(server, sh("echo up; sleep 300"))
    add(server, {**TRUE, "delay": HOUR})
    assert not queues(server)["default"].HasField("oldest_queued_time")
    [cancelled] = add(server, HANDLED)
    [oldest] = add(server, HANDLED)
    add(server, HANDLED)
    call(server, "Cancel", ids=[cancelled])

    queue = queues(server)["default"]
    assert (queue.queued, queue.running) == (3, 1)
    assert (queue.succeeded, queue.failed, queue.cancelled) == (2, 1, 1)
    assert queue.oldest_queued_time == get(server, oldest).due_time


def test_queues_are_listed_by_name_over_all_loops(start_server):
    server = start_server("--loops", "3")
    for name in "gBacfde":
        configure(server, name)

    assert ["".join(queue.config.name for queue in page.queues)
            for page in pages(server, "ListQueues", page_size=3)] == ["Bac", "def", "g"]


def test_a_queue_can_be_deleted_only_when_nothing_uses_it(server):
    def still_has(what):
        refused(Code.FAILED_PRECONDITION, what, server, "DeleteQueue", name="default")

    configure(server, concurrency=7)
    [id] = add(server, HANDLED)
    still_has("unfinished executions")
    call(server, "Cancel", ids=[id])
    put_schedule(server, "later", delay=HOUR)
    still_has("schedules")
    call(server, "DeleteSchedule", name="later")
    worker = RawWorker(server)
    still_has("workers")
    worker.close()
    assert worker.ending() == Code.OK

    assert call(server, "DeleteQueue", name="default").config.concurrency == 7
    server.restart()
    assert not queues(server)
    assert states([get(server, id)]) == ["CANCELLED"]
    assert configure(server).config.concurrency == 0
