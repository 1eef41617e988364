"""A link over gRPC to the active server, and what its errors mean."""

import contextlib
import ctypes
import os
import queue
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import grpc

from ._connection import Link, Responses
from ._endpoint import Endpoint
from ._errors import Error, Refused, ServerTooOld, Unauthenticated, Unreachable

_CONNECT_SECONDS = 5
_OPTIONS = (
    ("grpc.enable_http_proxy", 0),  # It would capture loopback calls too.
    ("grpc.enable_retries", 0),
    ("grpc.use_local_subchannel_pool", 1),  # Or a new channel inherits an old backoff.
    ("grpc.max_receive_message_length", 16 << 20),
    # Pings find a server that vanished without closing its socket, within a worker's grace.
    ("grpc.keepalive_time_ms", 5000),
    ("grpc.keepalive_timeout_ms", 10000),
    ("grpc.http2.ping_timeout_ms", 10000),  # The same, in newer gRPC.
    ("grpc.http2.max_pings_without_data", 0))
_LOST = ("UNAVAILABLE", "CANCELLED", "UNKNOWN", "INTERNAL", "DEADLINE_EXCEEDED")
_FORK_SUPPORT = "GRPC_ENABLE_FORK_SUPPORT"

_channels: "weakref.WeakSet[grpc.Channel]" = weakref.WeakSet()
_starting = threading.Lock()
_first_channel: "grpc.Channel | None" = None
_grpc_pid: int | None = None  # The process that first used it.


def can_use_grpc() -> bool:
    """Not in a fork of a process that has."""
    return _grpc_pid in (None, os.getpid())


def _start_grpc() -> None:
    """Without its own support for forks, which has a child write to descriptors that it has closed.

    That setting is read once, as gRPC starts. The channel that starts it here keeps it running.
    """
    global _grpc_pid, _first_channel
    with _starting:
        if _grpc_pid:
            return
        _grpc_pid = os.getpid()
        is_set = _FORK_SUPPORT in os.environ
        os.environ.setdefault(_FORK_SUPPORT, "0")
        _first_channel = grpc.insecure_channel("unix:/dev/null")  # It never connects.
        _channels.add(_first_channel)
        if not is_set:
            del os.environ[_FORK_SUPPORT]


def _keep_channels_for_ever() -> None:
    """To free one in a child would shut down the socket that it shares with its parent."""
    for channel in _channels:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(channel))


os.register_at_fork(after_in_child=_keep_channels_for_ever)


class ChannelLink(Link):
    """Its channel never reconnects, which can hang. Once it has failed, another is made."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._token = endpoint.find_token()
        self.address, self._channel = _find_active_server(endpoint)
        bearer = self._token.value
        self._metadata = [("authorization", f"Bearer {bearer}")] if bearer else []
        # A server that lacks this call lacks steps too. Any other refuses an empty request.
        with contextlib.suppress(Refused):
            self._unary("TaskService/Signal", b"", "")

    def _unary(self, method: str, request: bytes, traceparent: str) -> bytes:
        metadata = self._metadata + ([("traceparent", traceparent)] if traceparent else [])
        try:
            return bytes(
                self._channel.unary_unary(f"/taskloop.v1.{method}")(request, metadata=metadata))
        except grpc.RpcError as error:
            raise self._explain(error) from None

    def _streaming(self, method: str, request: bytes | Iterator[bytes]) -> Responses:
        channel = self._channel
        kind = channel.unary_stream if isinstance(request, bytes) else channel.stream_stream
        return _Call(self, kind(f"/taskloop.v1.{method}")(request, metadata=self._metadata))

    def _explain(self, error: Any) -> Error:
        code, message = error.code().name, error.details() or ""
        # A server's gRPC resets streams when it is short of memory. That is no refusal.
        if code in _LOST or "RST_STREAM" in message:
            self.failed = True
            return Unreachable(f"the server at {self.address} is unavailable: {message}")
        if code == "UNAUTHENTICATED":
            self.failed = True  # So that the token is read again.
            return Unauthenticated(
                f"the server at {self.address} refused {self._token.origin}; set TASKLOOP_TOKEN "
                "to a token that it accepts, such as the one in its data directory")
        if code == "UNIMPLEMENTED" or "does not know field" in message:
            return ServerTooOld(f"the server at {self.address} is too old for this library "
                                f"({message or 'it lacks a call'}); upgrade taskloopd")
        return Refused(message, code)


class _Call:
    def __init__(self, link: ChannelLink, call: Any) -> None:
        self._link = link
        self._call = call

    def __iter__(self) -> Iterator[bytes]:
        try:
            yield from self._call
        except grpc.RpcError as error:
            if not self._call.cancelled():
                raise self._link._explain(error) from None

    def cancel(self) -> None:
        self._call.cancel()


def _find_active_server(endpoint: Endpoint) -> tuple[str, grpc.Channel]:
    """A standby does not open its port. All are asked at once, so a silent one delays none."""
    _start_grpc()
    files = endpoint.tls_files()
    answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
    checks = {}
    for address in endpoint.addresses():
        channel = (grpc.secure_channel(address, grpc.ssl_channel_credentials(*files), _OPTIONS)
                   if files else grpc.insecure_channel(address, _OPTIONS))
        _channels.add(channel)
        check = channel.unary_unary("/grpc.health.v1.Health/Check").future(
            b"", timeout=_CONNECT_SECONDS)
        checks[check] = address, channel
        check.add_done_callback(answers.put)
    causes = []
    for _ in checks:
        check = answers.get()
        if check.code().name not in _LOST:
            return checks[check]
        causes.append(f"{checks[check][0]} ({check.details().rpartition(': ')[2]})")
    raise Unreachable(f"cannot reach a server at {' or '.join(causes)}; start taskloopd, or "
                      "set TASKLOOP_SERVER to its address, and tls or tls_ca if it uses TLS")
