"""How taskloopd is configured, starts, refuses to start, and stops."""

import json
import os
import re
import shutil
import signal
import sqlite3
import stat
import subprocess
import time
from contextlib import closing
from pathlib import Path

import grpc
import pytest
from harness import BIN_DIR, PATIENCE, eventually, health_pb2
from taskloop.v1 import admin_service_pb2, admin_service_pb2_grpc, task_pb2, task_service_pb2

FAILURE = 1
USAGE_ERROR = 2
STATUS = admin_service_pb2.GetServerStatusRequest()
Health = health_pb2.HealthCheckResponse


def refusal(server, code):
    """Starts a server that must exit with `code`, and returns what it said."""
    said_before = len(server.log())
    server.launch()
    assert server.wait() == code
    return server.log()[said_before:]


def loop_count(server):
    loops = server.admin.GetServerStatus(STATUS).loops
    return sum(loop.name.startswith("queues-") for loop in loops)


def accepts(channel, authorization):
    metadata = [("authorization", authorization)] if authorization else []
    try:
        admin_service_pb2_grpc.AdminServiceStub(channel).GetServerStatus(STATUS, metadata=metadata)
    except grpc.RpcError as error:
        assert error.code() == grpc.StatusCode.UNAUTHENTICATED
        return False
    return True


def health(server):
    return server.health.Check(health_pb2.HealthCheckRequest()).status


def submit(server, script):
    task = {"command": {"argv": ["sh", "-c", script]}}
    return server.tasks.Submit(task_service_pb2.SubmitRequest(task=task), timeout=PATIENCE)


def start_command(server, script):
    """Returns the execution's id once `script` is running."""
    events = submit(server, f"echo started; {script}")
    return next(event.output.execution_id for event in events if event.HasField("output"))


def outcome(server, id):
    execution = server.tasks.GetExecution(task_service_pb2.GetExecutionRequest(id=id))
    return execution.attempts[-1].outcome


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


# Settings


def test_help_has_examples_and_the_version_is_the_one_that_it_serves(server):
    def printed(flag):
        return subprocess.check_output([BIN_DIR / "taskloopd", flag], text=True)

    assert "Examples:" in printed("--help")
    assert printed("--version") == f"taskloopd {server.admin.GetServerStatus(STATUS).version}\n"


@pytest.mark.parametrize("flags, env, loops", [
    ([], {}, 3),
    ([], {"TASKLOOP_LOOPS": ""}, 3),
    ([], {"TASKLOOP_LOOPS": 4}, 4),
    (["--loops", 5], {"TASKLOOP_LOOPS": 4}, 5),
])
def test_a_flag_beats_the_variable_which_beats_the_file(start_server, tmp_path, flags, env, loops):
    config = tmp_path / "taskloop.toml"
    config.write_text("loops = 3\n")
    assert loop_count(start_server("--config", config, *flags, env=env)) == loops


def test_a_config_file_may_be_saved_on_windows(make_server, tmp_path):
    config = tmp_path / "taskloop.toml"
    config.write_bytes(b"\xef\xbb\xbf# Mine\r\n\r\ndata_dir = 'a #1'\r\n  Loops=3 # no newline")
    server = make_server(env={"TASKLOOP_CONFIG": config, "TASKLOOP_DATA_DIR": None})
    server.data_dir = server.directory / "a #1"
    assert loop_count(server.start()) == 3


@pytest.mark.parametrize("text, words", [
    ("loops = 1\nlops = 2\n", ":2: lops: unknown key"),
    ("[server]\nloops = 1\n", ":1: server: unknown key"),
    ("\nloops = 0\n", ":2: loops: expected a number from 1"),
    ("loops = [1, 2]\n", ":1: loops: expected one"),
    ("shutdown-timeout = 30\n", ":1: shutdown-timeout: '30' is not a duration"),
    ("log-level = debug\n", ":1: expected TOML"),
])
def test_a_bad_config_file_is_reported_by_line(make_server, tmp_path, text, words):
    config = tmp_path / "taskloop.toml"
    config.write_text(text)
    server = make_server("--config", config)
    assert f"{config}{words}" in refusal(server, USAGE_ERROR)
    assert not server.data_dir.exists()


@pytest.mark.parametrize("flags, env, words", [
    (["--lops", "2"], {}, "--lops"),
    (["--loops"], {}, "--loops"),
    (["--loops", "many"], {}, "--loops: expected a number"),
    (["--listen", "7717"], {}, "--listen: expected HOST:PORT"),
    (["--config", "missing.toml"], {}, "missing.toml"),
    ([], {"TASKLOOP_MAX_OUTPUT": "lots"}, "TASKLOOP_MAX_OUTPUT: 'lots' is not a size"),
])
def test_a_usage_error_is_one_line_that_names_the_setting(make_server, flags, env, words):
    [line] = refusal(make_server(*flags, env=env), USAGE_ERROR).splitlines()
    assert words in line


def test_every_line_of_a_json_log_is_json_and_none_has_the_token(start_server):
    server = start_server("--log-format", "json", "--log-level", "debug")
    list(submit(server, 'echo "two\nlines"'))
    server.stop()
    entries = [json.loads(line) for line in server.log().splitlines()]
    assert entries and all({"time", "level", "message"} <= entry.keys() for entry in entries)
    assert server.token not in server.log()


# The token and the data directory


@pytest.mark.parametrize("state_home, data_dir", [
    (None, ".local/state/taskloop"), ("state", "state/taskloop")])
def test_the_first_start_makes_a_private_directory_and_token(make_server, state_home, data_dir):
    server = make_server(env={"TASKLOOP_DATA_DIR": None})
    server.env["XDG_STATE_HOME"] = state_home and server.directory / state_home
    server.data_dir = server.directory / data_dir
    token = server.start().token
    assert (mode(server.data_dir), mode(server.data_dir / "token")) == (0o700, 0o600)

    server.restart()
    assert accepts(server.channel, f"Bearer {token}")


def test_only_its_own_token_is_accepted(start_server):
    server, other = start_server(), start_server()
    token = server.token
    assert accepts(server.channel, f"Bearer {token}")
    for wrong in [None, "Bearer", f"Bearer {token[:-1]}", f"Bearer {token}0",
                  f"Bearer {other.token}"]:
        assert not accepts(server.channel, wrong)


def test_a_token_from_the_variable_is_neither_stored_nor_passed_to_tasks(start_server):
    server = start_server(env={"TASKLOOP_TOKEN": "s3cret"}, token="s3cret")
    output = b"".join(event.output.data for event in submit(server, "env"))
    assert b"PATH=" in output and b"s3cret" not in output
    assert not (server.data_dir / "token").exists()


def test_a_token_file_beats_the_variable_and_may_be_saved_on_windows(start_server, tmp_path):
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbffrom-file\r\n\r\n")
    server = start_server("--token-file", tmp_path / "token", token="from-file",
                          env={"TASKLOOP_TOKEN": "from-variable"})
    assert accepts(server.channel, "Bearer from-file")
    assert not accepts(server.channel, "Bearer from-variable")


@pytest.mark.parametrize("text, cause", [
    (None, "No such file"), ("\n", "empty"), ("s3cret\nmore\n", "one line")])
def test_a_bad_token_file_stops_the_start(make_server, tmp_path, text, cause):
    file = tmp_path / "token"
    if text is not None:
        file.write_text(text)
    said = refusal(make_server("--token-file", file), FAILURE)
    assert str(file) in said and cause in said and "s3cret" not in said


def test_a_data_directory_that_is_a_file_stops_the_start(make_server):
    server = make_server()
    server.data_dir.touch()
    assert f"{server.data_dir}: Not a directory" in refusal(server, FAILURE)


def claim_a_newer_format(file):
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA user_version = 1000")


def overwrite_all_but_the_header(file):
    contents = file.read_bytes()
    file.write_bytes(contents[:100].ljust(len(contents), b"\xaa"))


@pytest.mark.parametrize("damage", [
    pytest.param(lambda file: file.write_text("not a database\n" * 1000), id="replaced"),
    pytest.param(lambda file: os.truncate(file, 0), id="emptied"),
    pytest.param(lambda file: os.truncate(file, file.stat().st_size // 2), id="cut"),
    overwrite_all_but_the_header,
    claim_a_newer_format,
])
def test_a_damaged_or_newer_store_is_refused_and_left_untouched(server, damage):
    list(submit(server, "echo hi"))
    server.stop()
    file = server.data_dir / "taskloop.db"
    damage(file)
    before = file.read_bytes()

    assert str(file) in refusal(server, FAILURE)
    assert file.read_bytes() == before


def test_a_second_server_on_the_same_data_exits_and_the_first_goes_on(server, make_server):
    said = refusal(make_server("--data-dir", server.data_dir), FAILURE)
    assert f"{server.data_dir} is in use" in said
    assert list(submit(server, "true"))[-1].execution.state == task_pb2.Execution.STATE_SUCCEEDED


# Addresses


def test_a_second_server_on_the_same_port_exits(server, make_server):
    said = refusal(make_server("--listen", server.address), FAILURE)
    assert server.address in said and "in use" in said
    assert health(server) == Health.SERVING


def test_a_unix_socket_needs_the_token_and_works_again_after_a_crash(make_server):
    server = make_server()
    server.flags = ["--listen", server.address, "--listen", "unix:socket"]
    for start in [server.start, server.restart]:
        start()
        with grpc.insecure_channel(f"unix:{server.directory}/socket") as channel:
            assert accepts(channel, f"Bearer {server.token}")
            assert not accepts(channel, None)


def test_a_second_server_does_not_take_over_a_unix_socket(make_server):
    first = make_server()
    address = f"unix:{first.directory}/socket"
    first.flags = ["--listen", first.address, "--listen", address]
    first.start()

    said = refusal(make_server("--listen", address), FAILURE)
    assert f"{address}: another program is using it" in said
    with grpc.insecure_channel(address) as channel:
        assert accepts(channel, f"Bearer {first.token}")


def test_an_address_beyond_loopback_needs_tls_or_consent_to_plaintext(make_server):
    server = make_server()
    server.flags = ["--listen", f"0.0.0.0:{server.port}"]
    said = refusal(server, USAGE_ERROR)
    assert "--allow-plaintext" in said and "--tls-cert" in said

    server.env["TASKLOOP_ALLOW_PLAINTEXT"] = 1
    assert health(server.start()) == Health.SERVING


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="grpcurl is not on the PATH")
def test_grpcurl_finds_the_api_by_reflection_and_runs_a_task(server):
    def grpcurl(*args):
        return subprocess.check_output(["grpcurl", "-plaintext", *args], timeout=PATIENCE,
                                       text=True)

    services = grpcurl(server.address, "list").split()
    assert {"grpc.health.v1.Health", "taskloop.v1.AdminService", "taskloop.v1.ScheduleService",
            "taskloop.v1.TaskService", "taskloop.v1.WorkerService"} <= set(services)
    assert '"SERVING"' in grpcurl(server.address, "grpc.health.v1.Health/Check")

    events = grpcurl("-H", f"authorization: Bearer {server.token}",
                     "-d", '{"task": {"command": {"argv": ["echo", "hi"]}}}',
                     server.address, "taskloop.v1.TaskService/Submit")
    assert '"data": "aGkK"' in events and '"state": "STATE_SUCCEEDED"' in events


# Signals


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_refuses_new_work_and_lets_running_work_finish(server, number):
    id = start_command(server, "until [ -e finish ]; do sleep 0.02; done")

    server.process.send_signal(number)
    eventually(lambda: health(server) == Health.NOT_SERVING)
    with pytest.raises(grpc.RpcError) as refused:
        next(submit(server, "true"))
    assert refused.value.code() == grpc.StatusCode.UNAVAILABLE

    (server.directory / "finish").touch()
    assert server.wait() == 0
    assert outcome(server.start(), id) == task_pb2.Attempt.OUTCOME_SUCCEEDED


def test_work_that_outlasts_the_shutdown_timeout_is_interrupted(start_server):
    server = start_server("--shutdown-timeout", "100ms")
    id = start_command(server, "sleep 300")
    server.stop()
    assert outcome(server.start(), id) == task_pb2.Attempt.OUTCOME_INTERRUPTED


def test_a_second_signal_stops_it_at_once(start_server):
    server = start_server("--shutdown-timeout", "1h")
    id = start_command(server, "trap '' TERM; sleep 300")

    server.process.terminate()
    eventually(lambda: health(server) == Health.NOT_SERVING)
    server.process.terminate()

    assert server.wait() == FAILURE
    assert outcome(server.start(), id) == task_pb2.Attempt.OUTCOME_INTERRUPTED


def children(pid):
    return subprocess.run(["pgrep", "--parent", str(pid)], capture_output=True).stdout.split()


@pytest.mark.skipif(subprocess.run(["unshare", "--pid", "true"], capture_output=True).returncode,
                    reason="this user may not make a PID namespace")
def test_as_pid_1_it_reaps_orphans_and_stops_gracefully(start_server):
    server = start_server(wrapper=["unshare", "--pid", "--kill-child", "--mount-proc"])
    [init] = map(int, children(server.process.pid))
    id = start_command(server, "until [ -e finish ]; do sleep 0.02; done")

    # As `docker exec` would.
    before = children(init)
    subprocess.run(["nsenter", f"--target={init}", "--pid", "sh", "-c", "sleep 0.1 &"], check=True)
    eventually(lambda: children(init) == before)

    os.kill(init, signal.SIGTERM)
    eventually(lambda: health(server) == Health.NOT_SERVING)
    (server.directory / "finish").touch()
    assert server.wait() == 0
    assert outcome(server.start(), id) == task_pb2.Attempt.OUTCOME_SUCCEEDED


# Idling


def cpu_ticks(server):
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
    return int(fields[11]) + int(fields[12])


def context_switches(server, thread_names):
    threads = subprocess.check_output(
        ["ps", "-Lo", "tid=,comm=", str(server.process.pid)], text=True)
    return {
        name: re.findall(r"ctxt_switches:\s+(\d+)", Path(f"/proc/{id}/status").read_text())
        for id, name in map(str.split, threads.splitlines()) if name in thread_names}


def test_an_idle_server_uses_no_cpu(server):
    list(submit(server, "true"))
    server.cli("submit", "--in", "1h", "--", "true")
    server.cli("schedule", "add", "later", "--cron", "0 0 29 2 *", "--", "true")
    loops = {loop.name for loop in server.admin.GetServerStatus(STATUS).loops if loop.started}
    assert context_switches(server, loops).keys() == loops

    # gRPC's own threads wake about once a second, which now and then adds up to a tick.
    def sleeps_through_a_spell():
        before = context_switches(server, loops), cpu_ticks(server)
        time.sleep(1.5)
        return (context_switches(server, loops), cpu_ticks(server)) == before

    eventually(sleeps_through_a_spell)
