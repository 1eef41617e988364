"""What every case is given: the programs, the sizes and the way to repeat."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from .programs import Beanstalkd, Taskloop

# Does this share of a run's work, and returns its figure.
Contestant = Callable[[float], float]
Figures = TypeVar("Figures")

WARM_UP_SHARE = 0.2
QUICK_SHARE = 0.02


@dataclass(frozen=True)
class Lab:
    bin_dir: Path
    repeats: int
    quick: bool

    def size(self, full: float) -> int:
        return max(1, round(full * (QUICK_SHARE if self.quick else 1)))

    def seconds(self, full: float) -> float:
        return full / 5 if self.quick else full

    def in_turn(self, *contestants: Callable[[float], Figures]) -> list[list[Figures]]:
        self.warm_up(*contestants)
        return self.repeated(*contestants)

    def warm_up(self, *contestants: Callable[[float], object]) -> None:
        for contestant in contestants:
            contestant(WARM_UP_SHARE)

    def repeated(self, *contestants: Callable[[float], Figures]) -> list[list[Figures]]:
        """Runs them one after another in each repeat, and returns each one's figures."""
        repeats = [[contestant(1) for contestant in contestants] for _ in range(self.repeats)]
        return [list(figures) for figures in zip(*repeats)]

    def throughput(self, server: Taskloop | Beanstalkd, tasks: int = 100_000,
                   **options: object) -> Contestant:
        return lambda share: server.load(
            "throughput", tasks=self.size(tasks * share), **options)[0]["per_second"]

    @contextmanager
    def taskloop(self, *options: object, parent: str | None = None) -> Iterator[Taskloop]:
        with Taskloop(self.bin_dir, *options, parent=parent) as server:
            server.serve()
            yield server

    @contextmanager
    def beanstalkd(self, *options: object) -> Iterator[Beanstalkd]:
        with Beanstalkd(self.bin_dir) as server:
            server.start("beanstalkd", "-l", "127.0.0.1", "-p", server.port, *options)
            yield server
