"""The commands that look at and manage executions, queues and the server."""

import os
import re
import signal
import stat

from cli_support import Terminal, execution, executions, messages, refusal, submit, until
from harness import eventually


def ids(server, *filters):
    return [int(found["id"]) for found in executions(server, *filters)]


def test_list_filters_and_limits(server):
    assert "no executions" in server.cli("list").stderr
    failed = submit(server, "--key", "k", "--", "false")
    server.cli("wait", failed, status=1)
    server.cli("batch", "-", "--queue", "later", "--in", "1h", input="true\n" * 1005)

    assert ids(server, "--state", "FAILED,running") == ids(server, "--key", "k") == [failed]
    assert len(set(ids(server, "--queue", "later"))) == 1005
    newest = server.cli("list")
    assert len(newest.stdout.splitlines()) == 21 and "--limit 0" in newest.stderr
    assert "waiting for its start time" in server.cli("list", "--limit", 1).stdout


def test_tables_fit_the_terminal_and_names_cannot_control_it(server):
    server.cli("run", "--name", "\x1b[2J\n" + "long " * 30, "--", "false", status=1)
    plain = Terminal(server, "list", columns=70, env={"NO_COLOR": "1"}).finish()
    assert "\x1b" not in plain and "\\x1b[2J" in plain
    assert max(map(len, plain.splitlines())) == 70
    assert "\x1b[31mfailed" in Terminal(server, "list").finish()
    assert "\x1b" not in server.cli("list").stdout


def test_show_gives_each_attempt_and_the_end_of_the_output(server):
    id = submit(server, "--retries", 1, "--backoff", "1ms", "--env", "PASSWORD=hunter2", "-c",
                "seq 5000; exit 4")
    server.cli("wait", id, status=1)
    shown = server.cli("show", id).stdout
    assert len(re.findall(r"^ +[12] .* code 4$", shown, re.MULTILINE)) == 2
    assert shown.endswith("  4999\n  5000\n") and "4990" not in shown.split("End of")[1]
    assert "hunter2" not in shown


def test_show_says_why_it_waits(server):
    id = submit(server, "--queue", "images", "--handler", "resize")
    assert "waiting for a worker on the queue images" in server.cli("show", id).stdout


def test_cancel_and_rerun_take_ids_or_filters(server):
    one, two, three = (submit(server, "--queue", q, "--in", "1h", "--", "true") for q in "abb")
    assert "1 execution" in server.cli("cancel", one, "--reason", "wrong branch").stderr
    assert "wrong branch" in execution(server, one)["message"]
    assert "nothing to cancel" in server.cli("cancel", one).stderr
    assert "nothing to rerun" in server.cli("rerun", two).stderr
    assert messages(server.cli("cancel", "--queue", "b", "--json")) == [{"count": "2"}]

    again = server.cli("rerun", "--queue", "b", "--state", "cancelled").stdout.split()
    again += messages(server.cli("rerun", one, "--json"))[0]["ids"]
    assert len(again) == 3 and not {one, two, three} & set(map(int, again))
    server.cli("wait", *again)


def test_queue_settings_change_one_at_a_time(server):
    server.cli("queue", "set", "mail", "--concurrency", 8, "--rate", 0.5, "--workers-only")
    server.cli("queue", "pause", "mail")
    assert "paused, 8 at once, 0.5/s, workers only" in server.cli("queue", "list").stdout
    id = submit(server, "--queue", "mail", "--", "true")
    assert "mail" in refusal(server, "queue", "delete", "mail")

    [queue] = messages(server.cli("queue", "set", "mail", "--no-workers-only", "--json"))
    assert queue["config"]["concurrency"] == 8 and queue["queued"] == "1"
    server.cli("queue", "resume", "mail")
    server.cli("wait", id)
    server.cli("queue", "delete", "mail")
    assert "mail" not in server.cli("queue", "list", "--json").stdout
    assert "taskloop queue list" in refusal(server, "queue", "delete", "mail")


def test_pausing_says_when_it_creates_a_queue(server):
    assert "created the new queue typo: paused" in server.cli("queue", "pause", "typo").stderr
    assert "created" not in server.cli("queue", "resume", "typo").stderr


def test_status(server):
    submit(server, "--in", "1h", "--", "true")
    assert "0 running and 1 queued" in server.cli("status").stdout
    assert messages(server.cli("status", "--json"))[0]["loops"]


def test_health_needs_no_token_and_exits_0_or_1(server):
    assert server.cli("health", env={"TASKLOOP_TOKEN": None}).stdout == "serving\n"
    assert messages(server.cli("health", "--json")) == [{"status": "SERVING"}]
    server.stop()
    assert "cannot reach" in server.cli("health", status=1).stderr


def test_shutdown_lets_what_runs_finish_and_refuses_more(server):
    run = server.popen("run", "-c", f"echo up; {until('go')}")
    run.stdout.readline()
    shutdown = server.popen("shutdown")
    assert "1 running" in shutdown.stderr.readline()
    eventually(lambda: server.cli("health", status=None).stdout == "not serving\n")
    assert "shutting down" in refusal(server, "run", "--", "true")
    (server.directory / "go").touch()
    assert run.wait() == shutdown.wait() == server.wait() == 0
    assert "has stopped" in shutdown.stderr.read()


def test_shutdown_timeout_interrupts(server):
    server.popen("run", "-c", "echo up; sleep 300").stdout.readline()
    news = messages(server.cli("shutdown", "--drain", "--quiet-period", "10ms", "--timeout", "50ms",
                               "--json"))
    assert news[-1]["done"] and news[-1]["interrupted"] == "1"
    assert server.wait() == 0


def test_top_shows_what_runs_and_what_failed(server):
    server.cli("run", "--name", "broken", "--", "false", status=1)
    server.popen("run", "--name", "busy", "-c", "echo up; sleep 300").stdout.readline()
    once = server.cli("top").stdout
    assert re.search(r"running +busy", once) and re.search(r"failed +broken", once)

    terminal = Terminal(server, "top", "--interval", "100ms")
    terminal.read_until("RATE")
    server.kill()
    terminal.read_until("cannot reach")
    server.start()
    terminal.read_until("the server stopped")
    os.write(terminal.fd, b"q")
    assert terminal.finish().endswith("\x1b[?25h\x1b[?1049l")


def test_backup_is_private_restorable_and_overwrites_nothing(server, make_server):
    server.cli("run", "--", "echo", "kept")
    restored = make_server()
    restored.data_dir.mkdir(mode=0o700)
    copy = restored.data_dir / "taskloop.db"

    server.cli("backup", copy)

    assert list(restored.data_dir.iterdir()) == [copy]
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    assert "exists" in refusal(server, "backup", copy)
    assert restored.start().cli("logs", ids(server)[0]).stdout == "kept\n"


def test_backup_that_fails_leaves_no_file(server, tmp_path):
    refusal(server, "backup", tmp_path / "copy", env={"TASKLOOP_TOKEN": "wrong"})
    assert list(tmp_path.iterdir()) == []


def test_bench_does_the_work_and_removes_its_queue(server):
    [result] = messages(server.cli("bench", "--tasks", 1500, "--samples", 5, "--json"))
    assert result["tasks"] == 1500 and result["tasksPerSecond"] > 0
    assert 0 < result["startMs"]["p50"] <= result["endMs"]["p50"] <= result["endMs"]["max"]
    assert "MEDIAN" in server.cli("bench", "--tasks", 1, "--samples", 1).stdout
    assert "bench" not in server.cli("queue", "list").stdout


def test_bench_removes_its_queue_after_ctrl_c(server):
    bench = server.popen("bench", "--samples", 100_000_000)
    eventually(lambda: "no-op" in server.cli("queue", "list").stdout)
    bench.send_signal(signal.SIGINT)
    assert bench.wait() == 130
    assert "bench" not in server.cli("queue", "list").stdout
