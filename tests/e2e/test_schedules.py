"""Schedules and their streams."""

import calendar
import time

import pytest

from calls import (FALSE, HANDLED, HOUR, TRUE, Code, call, ending, get, listed_ids, listing, ms,
                   outcomes, output_of, pages, put_schedule, refused, sh, states, wait)
from harness import eventually
from raw_worker import RawWorker
from taskloop.v1.task_pb2 import Execution


def follow(server, name, task=TRUE, **spec):
    return call(server, "Schedule", spec={"name": name, "task": task, **spec})


def status(server, name):
    return call(server, "GetSchedule", name=name)


def finals(events):
    return [event.execution for event in events if event.execution.HasField("end_time")]


def seconds(text):
    return calendar.timegm(time.strptime(text, "%Y-%m-%d %H:%M"))


@pytest.mark.parametrize("trigger", [{"delay": ms(50)}, {"at": {"seconds": 1}}])
def test_a_single_firing_is_followed_to_its_end(server, trigger):
    first, *events = follow(server, "once", sh("echo hi"), **trigger)

    assert (first.schedule.spec.name, first.schedule.spec.queue) == ("once", "default")
    assert output_of(events) == b"hi\n"
    assert finals(events) == [events[-1].execution] and events[-1].execution.schedule == "once"
    eventually(lambda: status(server, "once").HasField("last_success_time"))
    after = status(server, "once")
    assert (after.runs, after.HasField("next_time")) == (1, False)
    assert (after.last_execution_id, after.last_state) == (events[-1].execution.id,
                                                           Execution.STATE_SUCCEEDED)
    assert [event.schedule for event in call(server, "Watch", schedule="once")] == [after]


def test_a_fixed_rate_does_not_drift(server):
    ended = finals(follow(server, "tick", fixed_rate=ms(20), max_runs=5, overlap="OVERLAP_ALLOW"))

    times = sorted(one.fire_time.ToMicroseconds() for one in ended)
    assert [each - times[0] for each in times] == [0, 20_000, 40_000, 60_000, 80_000]


def test_a_fixed_delay_counts_from_the_end_even_of_a_failure(server):
    ended = finals(follow(server, "poll", FALSE, fixed_delay=ms(50), max_runs=3))

    assert states(ended) == ["FAILED"] * 3
    for before, after in zip(ended, ended[1:]):
        assert after.fire_time.ToMicroseconds() >= before.end_time.ToMicroseconds() + 50_000
    assert not status(server, "poll").HasField("last_success_time")


def test_cron_fires_on_the_second_that_it_announced(server):
    first, *events = follow(server, "cron", cron="* * * * * *", max_runs=1)

    [ended] = finals(events)
    assert ended.fire_time == first.schedule.next_time and ended.fire_time.nanos == 0
    assert ended.attempts[0].start_time.seconds >= ended.fire_time.seconds


def test_an_equal_spec_changes_nothing_but_a_delay_that_has_fired_starts_over(server):
    first = put_schedule(server, "later", delay=HOUR)
    assert put_schedule(server, "later", delay=HOUR) == first

    assert [len(finals(follow(server, "at", at={"seconds": 1}))) for _ in range(2)] == [1, 0]
    assert [len(finals(follow(server, "delay", delay=ms(1)))) for _ in range(2)] == [1, 1]


def test_a_different_spec_starts_the_counts_afresh_and_keeps_a_pause(server):
    put_schedule(server, "job", fixed_rate=HOUR)
    eventually(lambda: status(server, "job").runs == 1)
    assert not call(server, "PauseSchedule", name="job").HasField("next_time")

    replaced = put_schedule(server, "job", cron="@yearly")

    assert (replaced.runs, replaced.paused, replaced.spec.cron) == (0, True, "@yearly")
    resumed = call(server, "ResumeSchedule", name="job")
    assert not resumed.paused and resumed.next_time.seconds > time.time()


def test_a_trigger_runs_outside_the_timetable_and_is_seen_by_watchers(server):
    before = put_schedule(server, "job", sh("echo hi"), delay=HOUR, max_runs=1)
    events = call(server, "Watch", schedule="job")
    assert next(events).schedule == before

    ids = [call(server, "TriggerSchedule", name="job").id for _ in range(2)]
    after = call(server, "DeleteSchedule", name="job")

    events = list(events)
    assert (sorted(one.id for one in finals(events)), output_of(events)) == (ids, b"hi\nhi\n")
    assert (after.runs, after.last_execution_id) == (0, ids[1])
    assert listed_ids(server, schedule="job") == ids


def test_a_deleted_schedules_stream_lasts_until_its_executions_end(server):
    worker = RawWorker(server)
    put_schedule(server, "job", HANDLED, fixed_rate=HOUR)
    attempt = worker.take()
    events = call(server, "Watch", schedule="job")
    assert next(events).schedule.runs == 1
    assert states([next(events).execution]) == ["RUNNING"]

    call(server, "DeleteSchedule", name="job")
    refused(Code.NOT_FOUND, "job", server, "GetSchedule", name="job")
    worker.succeed(attempt, b"result")

    assert [one.result for one in finals(events)] == [b"result"]


def test_hanging_up_does_not_delete_it(server):
    events = follow(server, "job", delay=ms(100))
    next(events)
    events.cancel()

    assert ending(events) == Code.CANCELLED
    assert states(wait(server, eventually(lambda: listed_ids(server)))) == ["SUCCEEDED"]


def test_firings_are_skipped_during_a_run_and_go_on_after_a_crash_in_it(server):
    put_schedule(server, "job", sh("[ -e ran ] && exit; touch ran; sleep 300"), fixed_rate=ms(20),
                 max_runs=2)
    eventually(lambda: (server.directory / "ran").exists() and status(server, "job").skipped > 2)

    server.restart()

    eventually(lambda: status(server, "job").HasField("last_success_time"))
    assert [outcomes(one) for one in listing(server)] == [["SUCCEEDED"], ["INTERRUPTED"]]


def test_replace_cancels_the_previous_execution(server):
    put_schedule(server, "job", HANDLED, fixed_rate=ms(20), max_runs=2, overlap="OVERLAP_REPLACE")

    first, second = eventually(lambda: len(ids := listed_ids(server)) == 2 and ids)
    assert get(server, first).cancel_cause == Execution.CANCEL_CAUSE_REPLACED
    assert states([get(server, first), get(server, second)]) == ["CANCELLED", "QUEUED"]


def test_schedules_are_listed_by_name(server):
    for name in "cBa":
        put_schedule(server, name, delay=HOUR)

    assert [[one.spec.name for one in page.schedules]
            for page in pages(server, "ListSchedules", page_size=2)] == [["B", "a"], ["c"]]


def test_a_preview_follows_the_zone_and_the_bounds(server):
    def preview(count=0, **spec):
        times = call(server, "PreviewSchedule", spec=spec, count=count,
                     after={"seconds": seconds("2021-03-26 12:00")}).times
        return [time.strftime("%d %H:%M", time.gmtime(each.seconds)) for each in times]

    assert preview(3, cron="30 2 * * *", time_zone="Europe/Berlin") == [
        "27 01:30", "28 01:00", "29 00:30"]
    assert preview(fixed_rate=HOUR, start_time={"seconds": seconds("2021-03-27 00:00")},
                   end_time={"seconds": seconds("2021-03-27 01:00")}) == ["27 00:00", "27 01:00"]
    assert preview(cron="@daily", max_runs=2) == ["27 00:00", "28 00:00"]
    assert preview(delay=HOUR) == ["26 13:00"]
    assert len(preview(fixed_delay=HOUR)) == 5


def test_a_bad_expression_or_zone_is_quoted(server):
    for words, spec in [("61", {"cron": "61 * * * *"}),
                        ("Europe/Berlim", {"cron": "@daily", "time_zone": "Europe/Berlim"})]:
        refused(Code.INVALID_ARGUMENT, words, server, "Schedule",
                spec={"name": "job", "task": TRUE, **spec})
