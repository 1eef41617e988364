"""A proxy that cuts quiet streams, as load balancers do."""

import contextlib
import socket
import socketserver
import threading
import time

DATA_FRAME = 0


class IdleProxy(socketserver.ThreadingTCPServer):
    """Closes a connection once the server has sent no HTTP/2 data on it for `limit` seconds.

    Pings do not count, since a proxy that speaks HTTP/2 answers those itself.
    """

    daemon_threads = True

    def __init__(self, port, limit):
        super().__init__(("127.0.0.1", 0), Relay)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.upstream = ("127.0.0.1", port)
        self.limit = limit
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def server_close(self):
        self.shutdown()
        super().server_close()


class Relay(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.create_connection(self.server.upstream) as upstream:
            threading.Thread(target=self.pass_requests, args=[upstream], daemon=True).start()
            with contextlib.suppress(OSError):
                self.pass_frames(upstream)

    def pass_requests(self, upstream):
        with contextlib.suppress(OSError):
            while data := self.request.recv(65536):
                upstream.sendall(data)

    def pass_frames(self, upstream):
        frames = upstream.makefile("rb")
        deadline = time.monotonic() + self.server.limit
        while (left := deadline - time.monotonic()) > 0:
            upstream.settimeout(left)
            if len(header := frames.read(9)) < 9:
                return
            self.request.sendall(header + frames.read(int.from_bytes(header[:3], "big")))
            if header[3] == DATA_FRAME:
                deadline = time.monotonic() + self.server.limit
