"""Runs mixed work under small caps, and fails unless the server's use of resources levels off."""

import contextlib
import http.server
import itertools
import os
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

from calls import (FALSE, HANDLED, HOUR, TRUE, Client, Code, add, call, code_of, first_answer, ms,
                   output_of, process_figure, put_schedule, retries, sh, states, wait)
from harness import Server
from raw_worker import RawWorker

CAPS = ["--max-finished", "2000", "--max-store-size", "16MiB", "--max-output", "256KiB",
        "--retention", "1m"]
ROUND_SECONDS = 0.5
PERIODS = 10

# How far the last period may be above the middle one: a share of it, and an amount.
SLACK = {"memory MiB": (0.05, 2), "descriptors": (0, 8), "threads": (0, 2), "store MiB": (0.1, 1)}


class Site(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(bytes(1000))


def run_round(server, number, url):
    queue = f"round-{number}"
    feed = call(server, "WatchExecutions", filter={"key": queue})
    next(feed)

    worker = RawWorker(server, queue=queue, slots=50, instance_id=queue, reconnect_grace=ms(10))
    handled = add(server, *[{**HANDLED, "key": f"{number}.{i % 10}"} for i in range(50)],
                  queue=queue)
    others = add(server, {**FALSE, "retry": retries(2), "key": queue}, {"http": {"url": url}},
                 {**TRUE, "after": handled[-1:]}, sh("sleep 9", timeout=ms(20)),
                 {**TRUE, "delay": HOUR})
    first_answer(server, "Watch", execution_id=others[-1])
    call(server, "Cancel", ids=others[-1:])
    for _ in handled:
        attempt = worker.take()
        worker.write(attempt, b"working\n")
        worker.succeed(attempt, bytes(100))
    assert output_of(call(server, "Submit", task=sh("head -c 300000 /dev/zero")))

    assert states(wait(server, handled + others)) == [
        *["SUCCEEDED"] * 50, "FAILED", "SUCCEEDED", "SUCCEEDED", "FAILED", "CANCELLED"]
    worker.close()
    assert worker.ending() == Code.OK
    feed.cancel()
    call(server, "DeleteQueue", name=queue)
    put_schedule(server, queue, delay=ms(1))
    call(server, "ListExecutions")
    assert code_of(add, Client(server, token="wrong"), TRUE) == Code.UNAUTHENTICATED


def measure(server):
    store = sum(file.stat().st_size for file in server.data_dir.glob("taskloop.db*"))
    return (process_figure(server, "VmRSS") / 1024,
            len(os.listdir(f"/proc/{server.process.pid}/fd")),
            process_figure(server, "Threads"), store / 2**20)


def run_periods(server, url, seconds):
    """Prints and yields the median of each measure for each period."""
    put_schedule(server, "tick", fixed_rate=ms(250))
    print("seconds", "rounds", *SLACK, sep="\t")
    began, rounds = time.monotonic(), itertools.count(1)
    for period in range(1, PERIODS + 1):
        samples = []
        while not samples or time.monotonic() < began + seconds * period / PERIODS:
            number = next(rounds)
            run_round(server, number, url)
            time.sleep(max(0, began + number * ROUND_SECONDS - time.monotonic()))
            samples.append(measure(server))
        medians = [statistics.median(column) for column in zip(*samples)]
        print(f"{time.monotonic() - began:.0f}", number, *(f"{value:.1f}" for value in medians),
              sep="\t", flush=True)
        yield medians


def main(seconds=600):
    site = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Site)
    threading.Thread(target=site.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as home:
        with contextlib.closing(Server(Path(home), *CAPS, "--log-level", "warning")) as server:
            url = f"http://127.0.0.1:{site.server_port}"
            periods = list(run_periods(server.start(), url, float(seconds)))

    growing = [name for (name, (share, amount)), middle, last
               in zip(SLACK.items(), periods[PERIODS // 2 - 1], periods[-1])
               if last > middle * (1 + share) + amount]
    if growing:
        sys.exit(f"Still growing: {', '.join(growing)}")
    print("All have levelled off.")


if __name__ == "__main__":
    main(*sys.argv[1:])
