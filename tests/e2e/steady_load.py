"""Work that goes on through an outage, and what must be true of it afterwards."""

import itertools
import threading
import time

import grpc

from calls import add, call, listing, ms, outcomes, put_schedule, retries, sh, wait
from harness import eventually

QUEUE = "load"
KEYS = 4


class SteadyLoad:
    """Submits keyed commands to whichever of `servers` takes them, beside a fast schedule."""

    def __init__(self, *servers):
        self.servers = servers
        self.directory = servers[0].directory
        self.ids = []
        self.is_stopping = False
        put_schedule(servers[0], "tick", queue=QUEUE, fixed_rate=ms(100), overlap="OVERLAP_ALLOW")
        self.thread = threading.Thread(target=self._submit, daemon=True)
        self.thread.start()

    def await_more(self, count=30):
        target = len(self.ids) + count
        eventually(lambda: len(self.ids) >= target)

    def finish(self, server):
        """Checks that each command ran once, in its key's order, and that no firing is doubled."""
        self.await_more()
        self.is_stopping = True
        self.thread.join()
        call(server, "DeleteSchedule", name="tick")

        # A server can die between saving a start and telling the worker. That attempt never ran.
        assert {tuple(outcomes(one)) for one in wait(server, self.ids)} <= {
            ("SUCCEEDED",), ("INTERRUPTED", "SUCCEEDED")}
        assert [one.id for one in listing(server) if one.key] == self.ids[::-1]
        for key in range(KEYS):
            ran = (self.directory / f"key-{key}").read_text().split()
            assert ran == [str(number) for number in range(key, len(self.ids), KEYS)]
        firings = [one.fire_time.ToNanoseconds() for one in listing(server, schedule="tick")]
        assert 0 < len(firings) == len(set(firings))

    def _submit(self):
        servers = itertools.cycle(self.servers)
        server = next(servers)
        while not self.is_stopping:
            number = len(self.ids)
            key = number % KEYS
            task = sh(f"echo {number} >> {self.directory}/key-{key}", key=str(key),
                      idempotency_key=str(number), retry=retries(2))
            try:
                self.ids += add(server, task, queue=QUEUE)
            except grpc.RpcError:
                server = next(servers)
                time.sleep(0.02)
