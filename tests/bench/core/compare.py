#!/usr/bin/python3
"""Measures the event loop beside Netty and Asio, and the process pool beside xargs.

Needs a Release build with -DTASKLOOP_BENCHMARKS=ON, and Debian's libnetty-java and
default-jdk-headless. Each repeat runs every contestant in turn, in a new process that warms up and
then fails unless all of its work was done. A ratio compares two runs of the same repeat.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

NETTY_JARS = [f"/usr/share/java/{name}.jar"
              for name in ("netty-common", "netty-buffer", "netty-transport", "jctools-core")]
# The collector with the highest throughput, and a heap that meets no page fault. Those would
# outlast the warm-up, and halve the rate of Netty's timers.
JVM_FLAGS = ["-XX:+UseParallelGC", "-Xms2g", "-Xmx2g", "-XX:+AlwaysPreTouch"]
WARM_UP_SECONDS = 1.0
MEASURED_SECONDS = 0.5


@dataclass(frozen=True)
class Work:
    kind: str
    burst: int
    peers: tuple[str, ...]


WORKS = [Work(kind, burst, ("Netty", "Asio"))
         for kind in ("FromAnotherThread", "FromTheLoop", "Timers")
         for burst in (10_000, 1_000_000)] + [Work("Commands", 1000, ("xargs",))]


def output_of(*command: object) -> str:
    return subprocess.run([str(word) for word in command], check=True, text=True,
                          stdout=subprocess.PIPE).stdout


class Contestants:
    def __init__(self, core_bench: Path, classes: str) -> None:
        self.core_bench = core_bench
        self.class_path = ":".join([classes, *NETTY_JARS])
        output_of("javac", "-cp", self.class_path, "-d", classes,
                  Path(__file__).with_name("NettyBench.java"))

    def rate(self, name: str, work: Work) -> float:
        if name == "Netty":
            return float(output_of("java", *JVM_FLAGS, "-cp", self.class_path, "NettyBench",
                                   work.kind, work.burst, WARM_UP_SECONDS, MEASURED_SECONDS))
        [result] = json.loads(output_of(
            self.core_bench, f"--benchmark_filter=^{work.kind}<{name}>/{work.burst}/",
            f"--benchmark_min_warmup_time={WARM_UP_SECONDS}",
            f"--benchmark_min_time={MEASURED_SECONDS}", "--benchmark_format=json"))["benchmarks"]
        if "error_message" in result:
            raise SystemExit(f"{result['name']}: {result['error_message']}")
        return float(result["items_per_second"])


def print_comparison(contestants: Contestants, work: Work, repeats: int) -> None:
    runs = [{name: contestants.rate(name, work) for name in ("Taskloop", *work.peers)}
            for _ in range(repeats)]
    for peer in work.peers:
        ours, theirs = (statistics.median(run[name] for run in runs) for name in ("Taskloop", peer))
        ratios = [run["Taskloop"] / run[peer] for run in runs]
        print(f"| {work.kind} | {work.burst:,} | {ours:,.0f} | {peer} | {theirs:,.0f} "
              f"| {statistics.median(ratios):.2f} | {min(ratios):.2f} to {max(ratios):.2f} |",
              flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bin_dir", type=Path, help="the directory that holds core_bench")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", choices=sorted({work.kind for work in WORKS}))
    args = parser.parse_args()
    core_bench = args.bin_dir / "core_bench"
    if not core_bench.exists():
        parser.error(f"{core_bench} is missing; build it with -DTASKLOOP_BENCHMARKS=ON")

    with tempfile.TemporaryDirectory() as classes:
        contestants = Contestants(core_bench, classes)
        print("| Work | Burst | taskloop, per s | Peer | Peer, per s | Median ratio | Spread |")
        print("|---|--:|--:|---|--:|--:|--:|")
        for work in WORKS:
            if args.only in (None, work.kind):
                print_comparison(contestants, work, args.repeats)


if __name__ == "__main__":
    main()
