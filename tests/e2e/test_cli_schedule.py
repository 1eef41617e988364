"""schedule, and the import of crontabs."""

import re

from cli_support import executions, messages, refusal

CRONTAB = """\
# m h dom mon dow command
MAILTO=ops@example.com
GREETING = "hello there"
0 1 1 1 *\techo "$GREETING $(echo 50\\%)" # nightly
CRON_TZ=Asia/Tokyo
@yearly cat%one%two
@reboot true
"""


def specs(server):
    return [found["spec"] for found in messages(server.cli("schedule", "list", "--json"))]


def run_now(server, name):
    id = server.cli("schedule", "trigger", name).stdout.strip()
    return server.cli("logs", "-f", id).stdout


def test_add_prints_the_zone_and_next_times(server):
    added = server.cli("schedule", "add", "new-year", "--cron", "30 2 1 1 *", "--", "true",
                       env={"TZ": "Europe/Berlin"}).stdout
    assert "Europe/Berlin" in added and added.count("-01-01 02:30:00 CET") == 3


def test_every_option_reaches_the_spec(server):
    [event] = messages(server.cli(*"""schedule add a --json --fixed-delay 90s --queue q --key k
        --tz Asia/Tokyo --start-time 2090-01-01 --end-time 2091-01-01T00:00:00Z --max-runs 4
        --jitter 5s --overlap Replace --catch-up all --handler h""".split()))
    assert event["schedule"]["spec"] == {
        "name": "a", "queue": "q", "task": {"handler": {"name": "h"}, "key": "k"},
        "fixedDelay": "90s", "startTime": "2089-12-31T15:00:00Z", "endTime": "2091-01-01T00:00:00Z",
        "maxRuns": "4", "jitter": "5s", "overlap": "OVERLAP_REPLACE", "catchUp": "CATCH_UP_ALL"}


def test_bad_expression_is_named_and_nothing_is_stored(server):
    said = refusal(server, "schedule", "add", "a", "--cron", "61 * * * *", "--", "true")
    assert "minute" in said and "61" in said
    assert specs(server) == []


def test_follow_shows_each_run_until_it_is_used_up(server):
    result = server.cli("schedule", "add", "ping", "--every", "20ms", "--max-runs", 3, "--follow",
                        "--", "echo", "pong")
    assert result.stdout == "pong\n" * 3 and result.stderr.count("succeeded") == 3


def test_follow_shows_the_steps_of_a_workflow(server):
    (server.directory / "flow.yaml").write_text(
        "steps:\n  get: {run: echo rows}\n  put: {needs: get, run: exit 3}\n")
    result = server.cli("schedule", "add", "flow", "--in", "1ms", "--follow", "--file", "flow.yaml")
    assert result.stdout == "get | rows\n"
    assert re.search(r"step put .*code 3.*\n.*execution 1 failed", result.stderr)


def test_follow_goes_through_a_restart_and_ends_on_delete(server):
    follow = server.popen("schedule", "add", "ping", "--every", "50ms", "-f", "--", "echo", "pong")
    follow.stdout.readline()
    server.restart()
    while "reconnected" not in (line := follow.stderr.readline()):
        assert line
    server.cli("schedule", "delete", "ping")
    assert follow.wait() == 0


def test_list_and_show_tell_which_job_is_failing(server):
    server.cli("schedule", "add", "broken", "--in", "1ms", "--follow", "-c", "exit 9")
    server.cli("schedule", "add", "later", "--at", "2099-01-01 09:00", "--", "true")
    listing = server.cli("schedule", "list").stdout
    assert re.search(r"broken +failed +never +no more runs", listing)
    assert re.search(r"later +never +never +in \d+d", listing)
    assert "exited with code 9" in server.cli("schedule", "show", "broken").stdout
    assert len(executions(server, "--schedule", "broken")) == 1


def test_pause_trigger_resume_and_delete(server):
    server.cli("schedule", "add", "job", "--cron", "@yearly", "--", "echo", "ran")
    assert messages(server.cli("schedule", "pause", "job", "--json"))[0]["paused"]
    assert "paused" in server.cli("schedule", "list").stdout
    assert run_now(server, "job") == "ran\n"
    server.cli("schedule", "resume", "job")
    assert "nextTime" in messages(server.cli("schedule", "show", "job", "--json"))[0]
    server.cli("schedule", "delete", "job")
    for command in "show", "pause", "resume", "trigger", "delete", "preview":
        assert "taskloop schedule list" in refusal(server, "schedule", command, "job")


def test_preview_shows_times_in_the_schedules_zone(server):
    timetable = ["--cron", "30 2 * * *", "--tz", "Europe/Berlin"]
    window = ["--after", "2024-03-30T00:00:00Z", "--count", 2]
    lines = server.cli("schedule", "preview", *timetable, *window).stdout.splitlines()
    assert [line.split(" (")[0] for line in lines] == [
        "Sat 2024-03-30 02:30:00 CET", "Sun 2024-03-31 03:00:00 CEST"]
    assert messages(server.cli("schedule", "preview", *timetable, *window, "--json")) == [
        {"times": ["2024-03-30T01:30:00Z", "2024-03-31T01:00:00Z"]}]


def test_preview_of_a_stored_schedule_starts_at_its_next_time(server):
    for name, trigger in ("rate", ["--every", "1h"]), ("once", ["--in", "1h"]):
        server.cli("schedule", "add", name, *trigger, "--", "true")
    server.cli("wait", *server.cli("schedule", "trigger", "rate").stdout.split())
    for name, count in ("rate", 5), ("once", 1):
        [stored] = messages(server.cli("schedule", "show", name, "--json"))
        [preview] = messages(server.cli("schedule", "preview", name, "--json"))
        assert preview["times"][0] == stored["nextTime"] and len(preview["times"]) == count


def test_imported_jobs_behave_as_in_cron(server):
    result = server.cli("schedule", "import", "-", input="\ufeff" + CRONTAB.replace("\n", "\r\n"))
    assert "line 2: MAILTO" in result.stderr and "line 7: left out" in result.stderr
    jobs = {spec["timeZone"]: spec for spec in specs(server)}
    assert run_now(server, jobs["UTC"]["name"]) == "hello there 50%\n"
    assert run_now(server, jobs["Asia/Tokyo"]["name"]) == "one\ntwo\n"
    assert (jobs["UTC"]["overlap"], jobs["UTC"]["catchUp"]) == ("OVERLAP_ALLOW", "CATCH_UP_NONE")


def test_importing_twice_changes_nothing(server):
    server.cli("schedule", "import", "-", input=CRONTAB)
    server.cli("schedule", "pause", specs(server)[0]["name"])
    before = messages(server.cli("schedule", "list", "--json"))
    assert "0 jobs added, 2 kept" in server.cli("schedule", "import", "-", input=CRONTAB).stderr
    assert messages(server.cli("schedule", "list", "--json")) == before


def test_prune_deletes_only_what_this_prefix_imported(server):
    server.cli("schedule", "add", "cron-mine", "--cron", "@yearly", "--", "true")
    server.cli("schedule", "import", "-", "--prefix", "cron-web", input="@yearly web")
    server.cli("schedule", "import", "-", input="@yearly stays\n@yearly goes")
    edited = {"input": "@yearly stays"}

    assert "goes" in server.cli("schedule", "import", "-", **edited).stdout
    server.cli("schedule", "import", "-", "--prune", "--dry-run", **edited)
    assert len(specs(server)) == 4
    server.cli("schedule", "import", "-", "--prune", **edited)

    assert {spec["task"]["command"]["argv"][-1] for spec in specs(server)} == {
        "true", "web", "stays"}


def test_dry_run_needs_no_server(make_server):
    absent = make_server(token="unused")
    shown = absent.cli("schedule", "import", "-", "--dry-run", input=CRONTAB).stdout
    assert "@yearly (Asia/Tokyo)" in shown and shown.count("-01-01 00:00:00 JST") == 3


def test_bad_line_is_reported_by_number_and_nothing_is_imported(server):
    said = refusal(server, "schedule", "import", "-", input="@daily true\n0 25 * * * true\n")
    assert "line 2" in said and "25" in said
    assert specs(server) == []


def test_system_crontab_needs_its_flag(server):
    line = {"input": "HOME=/usr\n@yearly root pwd\n"}
    assert "--system" in refusal(server, "schedule", "import", "-", **line)
    assert "server's user" in server.cli("schedule", "import", "-", "--system", **line).stderr
    assert run_now(server, specs(server)[0]["name"]) == "/usr\n"
