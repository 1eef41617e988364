"""taskloop worker."""

import os
import signal
from pathlib import Path

import pytest

from cli_support import execution, executions, submit, until


def start_worker(server, *args):
    worker = server.popen("worker", *args)
    assert "working on the queue" in worker.stderr.readline()
    return worker


@pytest.fixture
def server(server):
    server.cli("queue", "set", "default", "--workers-only")
    return server


def test_handler_turns_its_payload_into_a_result(server):
    start_worker(server, "--handler", "upper=echo busy >&2; tr a-z A-Z", "--handler", "bad=exit 3",
                 "--handler", "big=head -c 3000000 /dev/zero")
    result = server.cli("run", "--handler", "upper", "--input", "-", input=b"a\0\xff", text=False)
    assert (result.stdout, result.stderr) == (b"A\0\xff", b"busy\n")
    assert "code 3" in server.cli("run", "--handler", "bad", status=1).stderr
    assert "1 MiB" in server.cli("run", "--handler", "big", status=1).stderr


def test_commands_end_as_they_do_on_the_server(server):
    start_worker(server, "--commands", "--name", "builder")
    script = 'echo "$TASKLOOP_ATTEMPT:$A:$TASKLOOP_TOKEN"; echo err >&2; exit 3'
    result = server.cli("run", "--env", "A=a", "-c", script, status=3)
    assert (result.stdout, result.stderr) == ("1:a:\n", "err\n")
    server.cli("run", "-c", "kill -KILL $$", status=137)
    server.cli("run", "--", "no-such-program", status=127)
    server.cli("run", "--timeout", "50ms", "--", "sleep", "300", status=124)
    server.cli("run", "--", "true")
    assert {found["attempts"][0]["worker"] for found in executions(server)} == {"builder"}
    assert "builder" in server.cli("queue", "list").stdout


def test_it_warns_if_the_server_runs_the_commands_too(server):
    worker = server.popen("worker", "--commands", "--queue", "builds")
    assert "taskloop queue set builds --workers-only" in worker.stderr.readline()


@pytest.mark.parametrize("stop", ["kill", "stop"])
def test_command_goes_through_a_restart_with_no_byte_lost_or_repeated(server, stop):
    start_worker(server, "--commands")
    # More than the worker holds for a server that is away, so the command is held back.
    script = f"seq 1000; {until('go')}; seq 1001 1500000"
    run = server.popen("run", "-c", script)
    first = run.stdout.readline()

    getattr(server, stop)()
    (server.directory / "go").touch()
    server.start()
    second = run.stdout.read(1_000_000)
    server.restart()

    output = first + second + run.stdout.read()
    assert output.split() == [str(number) for number in range(1, 1_500_001)]
    assert run.wait() == 0
    assert len(executions(server)[0]["attempts"]) == 1


def test_worker_and_client_follow_the_server_to_another_address(server, make_server):
    standby = make_server("--data-dir", server.data_dir, token=server.token)
    both = ["--server", f"{server.address},{standby.address}"]
    start_worker(server, "--commands", *both)
    run = server.popen("run", *both, "-c", f"echo before; {until('go')}; echo after")
    assert run.stdout.readline() == "before\n"

    server.kill()
    standby.start()
    (server.directory / "go").touch()

    assert run.stdout.read() == "after\n"
    assert run.wait() == 0


def test_sigterm_drains(server):
    worker = start_worker(server, "--commands", "--slots", 2)
    run = server.popen("run", "-c", f"echo up; {until('go')}")
    run.stdout.readline()
    worker.terminate()
    assert "draining" in worker.stderr.readline()
    (server.directory / "go").touch()
    assert run.wait() == worker.wait() == 0
    assert execution(server, submit(server, "--", "true"))["waitingFor"] == "WAIT_REASON_NO_WORKER"


def test_second_signal_stops_what_is_running(server):
    worker = start_worker(server, "--commands", "--reconnect-grace", "1h")
    run = server.popen("run", "-c", "echo $$; exec sleep 300")
    command = Path("/proc", run.stdout.readline().strip())
    behind = submit(server, "--", "true")
    worker.send_signal(signal.SIGINT)
    worker.stderr.readline()
    worker.send_signal(signal.SIGINT)
    assert run.wait() == 1
    assert not command.exists()
    assert worker.wait() == 0
    assert executions(server)[0]["attempts"][0]["outcome"] == "OUTCOME_INTERRUPTED"
    assert "attempts" not in execution(server, behind)


def test_run_as_changes_the_user_or_is_refused(server):
    if os.geteuid() != 0:
        assert "root" in server.cli("worker", "--commands", "--run-as", "nobody", status=125).stderr
        return
    start_worker(server, "--commands", "--run-as", "nobody")
    assert server.cli("run", "--cwd", "/", "--", "id", "-un").stdout == "nobody\n"
