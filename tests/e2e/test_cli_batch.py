"""batch, in its three forms."""

import signal

from cli_support import Terminal, execution, executions, messages, refusal, until


def outputs(server, result):
    return [server.cli("logs", id).stdout for id in result.stdout.split()]


def test_shell_lines_as_windows_saves_them(server):
    (server.directory / "jobs").write_bytes(b"\xef\xbb\xbfecho a\r\n\r\n# note\r\necho b | tr b c")
    result = server.cli("batch", "jobs", "--wait")
    assert outputs(server, result) == ["a\n", "c\n"]
    assert result.stderr.startswith("taskloop: 2 tasks succeeded")


def test_each_line_is_one_argument_that_no_shell_reads(server):
    lines = "a b\n#$(date)\n"
    inside = server.cli("batch", "-", "--wait", "--", "printf", "%s", "<{}>", input=lines)
    last = server.cli("batch", "-", "--wait", "--", "printf", "[%s]", input=lines)
    assert outputs(server, inside) == ["<a b>", "<#$(date)>"]
    assert outputs(server, last) == ["[a b]", "[#$(date)]"]


def test_json_lines_beat_the_flags(server):
    lines = '{"handler": {"name": "a"}}\n{"handler": {"name": "b"}, "key": "own"}\n'
    ids = server.cli("batch", "--jsonl", "-", "--key", "flag", input=lines).stdout.split()
    assert [execution(server, id)["key"] for id in ids] == ["flag", "own"]


def test_bad_line_is_reported_by_number_and_nothing_is_submitted(server):
    good = '{"handler": {"name": "a"}}\n\n'
    for bad in '{"handler": ', '{"handlr": {}}', '{"handler": {"name": "a"}, "timeout": "-1s"}':
        said = refusal(server, "batch", "--jsonl", "-", input=good + bad)
        assert "line 3: " in said and "nothing was submitted" in said
    assert executions(server) == []


def test_large_batch_goes_in_several_calls_and_can_be_sent_again(start_server):
    server = start_server("--max-queued", "10001")
    send = ["batch", "--jsonl", "-", "--idempotency-key", "night", "--json"]
    lines = '{"handler": {"name": "a"}}\n' * 10_002
    cut_short = server.cli(*send, input=lines, status=125)
    assert "up to line 10000 were submitted" in cut_short.stderr

    server.flags = []
    server.restart()
    first, second = messages(server.cli(*send, input=lines))

    assert first == {**messages(cut_short)[0], "duplicates": 10_000}
    assert execution(server, second["ids"][1])["task"]["idempotencyKey"] == "night:10002"


def test_wait_ends_with_a_list_of_what_failed(server):
    result = server.cli("batch", "-", "--wait", input="true\n\nexit 7\n", status=1)
    summary, _, row = result.stderr.splitlines()
    assert "1 of 2 tasks succeeded" in summary
    assert row.split()[:4] == ["3", result.stdout.split()[1], "exit", "7"]


def test_wait_with_json_prints_each_execution(server):
    accepted, ended = messages(server.cli("batch", "-", "--wait", "--json", input="true"))
    assert accepted["ids"] == [ended["id"]] and ended["state"] == "STATE_SUCCEEDED"


def test_progress_bar_shows_on_a_terminal_and_ctrl_c_only_stops_watching(server):
    (server.directory / "jobs").write_text(f"false\n{until('go')}\n")
    terminal = Terminal(server, "batch", "jobs", "--wait")
    terminal.read_until("1/2 done, 1 failed")
    terminal.process.send_signal(signal.SIGINT)
    assert "1 of 2 have not ended" in terminal.finish(130)
    (server.directory / "go").touch()
    server.cli("wait", executions(server)[1]["id"])


def test_empty_file_is_not_an_error(server):
    assert "no tasks" in server.cli("batch", "-", input="# nothing\n").stderr
