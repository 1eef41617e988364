"""Runs its arguments as a command on the server, and shows the output as it comes."""

import os
import sys

import grpc
from taskloop.v1.task_pb2 import Command, Execution, Output, Task
from taskloop.v1.task_service_pb2 import SubmitRequest
from taskloop.v1.task_service_pb2_grpc import TaskServiceStub

channel = grpc.insecure_channel(os.environ.get("TASKLOOP_SERVER", "127.0.0.1:7717"))
metadata = (("authorization", f"Bearer {os.environ.get('TASKLOOP_TOKEN', '')}"),)
request = SubmitRequest(task=Task(command=Command(argv=sys.argv[1:])))

try:
    for event in TaskServiceStub(channel).Submit(request, metadata=metadata):
        if event.HasField("output"):
            stream = sys.stderr if event.output.stream == Output.STREAM_STDERR else sys.stdout
            stream.buffer.write(event.output.data)
            stream.buffer.flush()
        elif event.HasField("execution"):
            execution = event.execution
except grpc.RpcError as error:
    sys.exit(error.details())

if execution.state != Execution.STATE_SUCCEEDED:
    sys.exit(execution.message)
