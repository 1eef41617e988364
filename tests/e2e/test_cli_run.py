"""run, submit, logs and wait."""

import base64
import http.server
import signal
import threading

import pytest

from cli_support import execution, executions, messages, refusal, submit, until
from harness import eventually

NUMBERS = "".join(f"{number}\n" for number in range(1, 50_001))


def test_run_feels_local(server):
    result = server.cli("run", "-c", "echo out; printf err >&2; exit 3", status=3)
    assert (result.stdout, result.stderr) == ("out\n", "err")


def test_arguments_and_bytes_pass_untouched(server):
    words = ["a b", "", "$HOME", "--json", "--", "[x,y]"]
    result = server.cli("run", "--", "printf", "[%s]", *words)
    assert (result.stdout, result.stderr) == ("".join(f"[{word}]" for word in words), "")
    data = b"\xff\x00\xfe\r\n"
    assert server.cli("run", "--input", "-", "--", "cat", input=data, text=False).stdout == data


def test_only_the_variables_that_are_named_are_sent(server):
    result = server.cli("run", "--env", "A=1=2", "--cwd", "/usr", "-c", 'echo "$A:$SECRET:$PWD"',
                        env={"SECRET": "mine"})
    assert result.stdout == "1=2::/usr\n"


@pytest.mark.parametrize("args, status, words", [
    (["-c", "kill -KILL $$"], 137, "signal"),
    (["--timeout", "50ms", "--", "sleep", "300"], 124, "timed out"),
    (["--", "no-such-program"], 127, "no-such-program"),
    (["--cwd", "/no/such/place", "--", "true"], 126, "/no/such/place"),
])
def test_exit_code_and_a_line_say_how_it_ended(server, args, status, words):
    assert words in server.cli("run", *args, status=status).stderr


def test_every_option_reaches_the_task(server):
    first = submit(server, "--", "true")
    id = submit(server, *"""--queue q --name n --key k --priority -5 --timeout 1h30m --stop-grace 2s
        --retries 3 --backoff 500ms --multiplier 1.5 --max-backoff 1m --idempotency-key once
        --tz Asia/Tokyo --at 2099-01-31T09:00 --after""".split(), first, "--handler", "h")
    stored = execution(server, id)
    assert stored["queue"] == "q"
    assert stored["task"] == {
        "handler": {"name": "h"}, "name": "n", "key": "k", "priority": -5, "timeout": "5400s",
        "stopGrace": "2s", "startTime": "2099-01-31T00:00:00Z", "after": [str(first)],
        "retry": {"maxAttempts": 4, "initialBackoff": "0.500s", "maxBackoff": "60s",
                  "multiplier": 1.5},
        "idempotencyKey": "once"}


def test_http_response_is_the_output_and_a_bad_status_exits_1(server):
    class Echo(http.server.BaseHTTPRequestHandler):
        def do_PUT(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(int(self.headers["X-Status"]))
            self.end_headers()
            self.wfile.write(body)

    with http.server.HTTPServer(("127.0.0.1", 0), Echo) as web:
        threading.Thread(target=web.serve_forever, args=(0.02,), daemon=True).start()
        put = ["run", "--http", f"http://127.0.0.1:{web.server_port}/", "--method", "PUT",
               "--input", "-"]
        assert server.cli(*put, "-H", "X-Status: 200", input="body").stdout == "body"
        assert "404" in server.cli(*put, "-H", "X-Status: 404", input="body", status=1).stderr
        web.shutdown()


def test_each_retry_is_announced_between_the_attempts_output(server):
    script = 'echo "try $TASKLOOP_ATTEMPT" >&2; [ "$TASKLOOP_ATTEMPT" = 3 ]'
    live = server.cli("run", "--retries", 5, "--backoff", "10ms", "-c", script)
    replayed = server.cli("logs", executions(server)[0]["id"])
    for result in live, replayed:
        lines = result.stderr.splitlines()
        assert lines[::2] == ["try 1", "try 2", "try 3"]
        assert [line[:19] for line in lines[1::2]] == ["taskloop: attempt 1", "taskloop: attempt 2"]


def test_run_says_what_it_waits_for(start_server):
    server = start_server("--max-commands", "1")
    submit(server, "--key", "acme", "-c", until("go"))
    keyed = server.popen("run", "--key", "acme", "--", "true")
    assert "the key acme" in keyed.stderr.readline()
    other = server.popen("run", "--", "true")
    assert "a free slot" in other.stderr.readline()
    (server.directory / "go").touch()
    assert keyed.wait() == other.wait() == 0


def test_output_lost_to_the_cap_is_said_and_fails_run_but_not_logs(start_server):
    server = start_server("--max-output", "64KiB")
    task = ["--idempotency-key", "big", "--", "head", "-c", "3000000", "/dev/zero"]
    id = submit(server, *task)
    server.cli("wait", id)
    assert "was lost" in server.cli("run", *task, status=125).stderr
    assert "was lost" in server.cli("logs", id).stderr


def test_output_that_cannot_be_written_is_a_failure(server):
    with open("/dev/full", "w") as full:
        assert "No space" in server.cli("run", "--", "echo", stdout=full, status=125).stderr


def test_json_is_the_events_of_the_stream(server):
    events = messages(server.cli("run", "--json", "-c", "echo hi; exit 3", status=3))
    assert [base64.b64decode(e["output"]["data"]) for e in events if "output" in e] == [b"hi\n"]
    assert events[-1]["execution"]["state"] == "STATE_FAILED"
    id = events[0]["execution"]["id"]
    assert messages(server.cli("--json", "logs", id))[-1]["execution"]["id"] == id
    assert messages(server.cli("wait", "--json", id, status=1))[0]["state"] == "STATE_FAILED"
    assert messages(server.cli("submit", "--json", "--", "true"))[0]["execution"]["id"] != id


def test_ctrl_c_cancels_the_task(server):
    run = server.popen("run", "-c", "echo up; sleep 300")
    run.stdout.readline()
    run.send_signal(signal.SIGINT)
    assert run.wait() == 130
    assert executions(server)[0]["state"] == "STATE_CANCELLED"


def test_second_ctrl_c_leaves_without_waiting(server):
    script = f"trap '' TERM; echo up; {until('go')}"
    run = server.popen("run", "--stop-grace", "5m", "-c", script)
    run.stdout.readline()
    run.send_signal(signal.SIGINT)
    eventually(lambda: "cancelCause" in executions(server)[0])
    run.send_signal(signal.SIGINT)
    assert run.wait() == 130
    assert executions(server)[0]["state"] == "STATE_RUNNING"
    (server.directory / "go").touch()


def test_ctrl_c_while_the_server_is_away_cancels_when_it_is_back(server):
    run = server.popen("run", "--in", "1h", "--", "true")
    assert "start time" in run.stderr.readline()
    server.kill()
    run.send_signal(signal.SIGINT)
    server.start()
    assert run.wait() == 130
    assert executions(server)[0]["state"] == "STATE_CANCELLED"


def test_ctrl_c_in_logs_only_stops_watching(server):
    id = submit(server, "-c", f"echo up; {until('go')}")
    logs = server.popen("logs", "-f", id,
                        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    logs.stdout.readline()
    logs.send_signal(signal.SIGINT)
    assert logs.wait() == -signal.SIGINT
    (server.directory / "go").touch()
    server.cli("wait", id)


def test_run_logs_and_wait_go_through_a_crash_with_no_byte_lost_or_repeated(server):
    script = 'seq 50000; [ "$TASKLOOP_ATTEMPT" = 2 ] || sleep 300'
    run = server.popen("run", "--retries", 1, "--backoff", "10ms", "-c", script)
    assert run.stdout.read(1000) == NUMBERS[:1000]  # The rest is on its way when the server dies.
    id = executions(server)[0]["id"]
    logs = server.popen("logs", "-f", id)
    assert logs.stdout.read(len(NUMBERS)) == NUMBERS
    done = submit(server, "--", "true")
    wait = server.popen("wait", id, done)
    assert wait.stdout.readline() == f"{done} succeeded\n"

    server.restart()

    assert run.stdout.read() == NUMBERS[1000:] + NUMBERS
    assert logs.stdout.read() == NUMBERS
    assert wait.stdout.read() == f"{id} succeeded\n"
    for client in run, logs, wait:
        assert client.wait() == 0
        assert "reconnected" in client.stderr.read()


def test_logs_prints_what_is_there_and_exits_0_whatever_the_outcome(server):
    id = submit(server, "-c", f"echo 123456; {until('go')}; exit 9")
    eventually(lambda: server.cli("logs", id).stdout == "123456\n")
    assert server.cli("logs", id, "--output-offset", -3).stdout == "56\n"
    (server.directory / "go").touch()
    assert server.cli("logs", "-f", id, "--output-offset", 2).stdout == "3456\n"


def test_wait_exits_1_unless_all_succeeded(server):
    good, bad = submit(server, "--", "true"), submit(server, "--", "false")
    assert server.cli("wait", good, good).stdout == f"{good} succeeded\n"
    assert f"{bad} failed" in server.cli("wait", good, bad, status=1).stdout


def test_unknown_id_is_a_failure_of_taskloop(server):
    for command in "logs", "wait", "show", "cancel", "rerun":
        assert "4242" in refusal(server, command, 4242)
