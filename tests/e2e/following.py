"""Follows one execution through the Python stubs."""

from harness import PATIENCE
from taskloop.v1 import task_pb2, task_service_pb2


class Followed:
    """What a stream of events has told so far: the latest `execution`, and the output."""

    def __init__(self, server, events):
        self.server = server
        self.events = events
        self.stdout = bytearray()
        self.stderr = bytearray()
        self.execution = next(events).execution

    @property
    def attempt(self):
        return self.execution.attempts[-1]

    def until_it_prints(self, text):
        while text not in self.stdout:
            self._note(next(self.events))
        return self

    def to_the_end(self):
        for event in self.events:
            self._note(event)
        return self

    def cancel(self):
        self.server.tasks.Cancel(task_service_pb2.CancelRequest(ids=[self.execution.id]))
        return self.to_the_end()

    def _note(self, event):
        if event.HasField("execution"):
            self.execution = event.execution
        elif event.output.stream == task_pb2.Output.STREAM_STDERR:
            self.stderr += event.output.data
        else:
            self.stdout += event.output.data


def submit(server, **task):
    request = task_service_pb2.SubmitRequest(task=task)
    return Followed(server, server.tasks.Submit(request, timeout=PATIENCE))


def replay(server, id):
    """All the stored output of an execution, and its end."""
    request = task_service_pb2.WatchRequest(execution_id=id)
    events = list(server.tasks.Watch(request, timeout=PATIENCE))
    return Followed(server, iter([events[-1], *events])).to_the_end()


def run_unwatched(server, *tasks):
    """The final statuses of tasks whose output nobody reads."""
    ids = server.tasks.SubmitBatch(task_service_pb2.SubmitBatchRequest(tasks=tasks)).ids
    responses = server.tasks.WaitAll(task_service_pb2.WaitAllRequest(ids=ids))
    return [execution for response in responses for execution in response.executions]
