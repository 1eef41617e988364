"""The cases that drive the dashboard in Chromium."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .lab import Lab
from .own_cases import column
from .programs import PATIENCE, Round, Taskloop, free_port, require, rounds_in
from .rows import RATE, BesideItself, Figure, Row, Target, at_most

MEASURE = Path(__file__).resolve().parents[2] / "browser/measure.mjs"
MIB = 1 << 20
COUNT_UP = "seq -f 'line %.0f of a log that is as wide as a terminal usually is' 1e12"


@contextmanager
def serving(lab: Lab) -> Iterator[tuple[Taskloop, str]]:
    address = f"127.0.0.1:{free_port()}"
    with lab.taskloop("--http-listen", address, "--max-finished", 2_000_000) as server:
        yield server, f"http://{address}/"


def in_browser(lab: Lab, server: Taskloop, *arguments: object) -> list[Round]:
    """Each repeat has a new browser."""
    return [rounds_in(server.run("node", MEASURE, *arguments))[0] for _ in range(lab.repeats)]


def dashboard(lab: Lab) -> Iterator[Row]:
    """the dashboard's size, first screen and searches among 1,000,000 real executions"""
    with serving(lab) as (server, url):
        tasks = lab.size(1_000_000)
        server.load("throughput", tasks=tasks, real=True, fail_one_in=tasks // 100)
        server.wait_until_idle()
        rounds = in_browser(lab, server, "screens", url)
    yield Figure("The dashboard's files, compressed", "kB",
                 [size / 1000 for size in column(rounds, "bytes")], at_most(250))
    for name, title in (("first_ms", "overview"), ("label_ms", "search for a label"),
                        ("text_ms", "search for text that none has")):
        yield Figure(f"The dashboard's {title}, among 1,000,000", "ms", column(rounds, name),
                     at_most(1000))


def log_view(lab: Lab) -> Iterator[Row]:
    """the dashboard on a log of 256 MiB, and on one that is written at full speed"""
    with serving(lab) as (server, url):
        full = server.run(server.cli, "submit", "-c",
                          f"{COUNT_UP} | head -c {lab.size(256 * MIB)}").strip()
        server.run(server.cli, "wait", full)
        opened = in_browser(lab, server, "log", url, full)
        endless = server.run(server.cli, "submit", "-c", COUNT_UP).strip()
        flooded = in_browser(lab, server, "flood", url, endless)
        server.run(server.cli, "cancel", endless)
    require(min(column(flooded, "views")) > 2, "the page did not follow the log")
    yield Figure("The dashboard opens a log of 256 MiB", "ms", column(opened, "open_ms"),
                 at_most(1000))
    yield Figure("The dashboard's tab beside a task that writes at full speed", "MiB",
                 [peak / MIB for peak in column(flooded, "peak_bytes")], at_most(200))


def open_tab(lab: Lab) -> Iterator[Row]:
    """real tasks with and without an open dashboard"""
    def alone(share: float) -> float:
        with serving(lab) as (server, _):
            server.wait_until_idle()  # Or only this side would reuse memory that was just freed.
            return lab.throughput(server, 250_000, real=True)(share)

    def watched(share: float) -> float:
        with serving(lab) as (server, url):
            tab = server.spawn("node", MEASURE, "stay", url, stdout=subprocess.PIPE)
            require(tab.stdout and tab.stdout.readline(), "the dashboard did not open")
            server.wait_until_idle()
            rate = lab.throughput(server, 250_000, real=True)(share)
            tab.terminate()
            tab.wait(PATIENCE)
            return rate

    with_tab, without = lab.repeated(watched, alone)
    yield BesideItself("Real tasks with the dashboard's overview open", RATE, with_tab,
                       "no dashboard", without, Target(0.95))
