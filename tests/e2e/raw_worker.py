"""A worker that does only what a test tells it to, on the generated stubs."""

import collections
import queue

from calls import ending
from harness import PATIENCE
from taskloop.v1.worker_service_pb2 import WorkRequest


class RawWorker:
    """Offers the handler "job" unless told otherwise. It is connected once it is constructed."""

    def __init__(self, server, **hello):
        self.requests = queue.SimpleQueue()
        self.responses = server.workers.Work(iter(self.requests.get, None), timeout=2 * PATIENCE)
        self.responses.add_callback(self.close)
        self.assignments = collections.deque()
        self.stops = collections.deque()
        self.sent = self.acknowledged = 0
        self.send(hello={"handlers": ["job"], **hello})
        self.read()

    def send(self, **request):
        self.requests.put(WorkRequest(**request))
        self.sent += 1

    def read(self):
        response = next(self.responses)
        assert self.acknowledged <= response.acknowledged <= self.sent
        self.acknowledged = response.acknowledged
        self.assignments += response.assignments
        self.stops += response.stops
        return response

    def take(self):
        while not self.assignments:
            self.read()
        return self.assignments.popleft().id

    def take_stop(self):
        while not self.stops:
            self.read()
        return self.stops.popleft()

    def sync(self):
        """Returns once all that it has sent is on disk, and it has heard what that led to."""
        self.send()
        while self.acknowledged < self.sent:
            self.read()

    def report(self, id, **kind):
        self.send(reports=[{"id": id, **kind}])

    def succeed(self, id, result=b""):
        self.report(id, completion={"result": result})

    def fail(self, id, **failure):
        self.report(id, completion={"failure": failure})

    def write(self, id, data, **output):
        self.report(id, output={"data": data, **output})

    def close(self):
        self.requests.put(None)

    def hang_up(self):
        self.responses.cancel()

    def ending(self):
        return ending(self.responses)
