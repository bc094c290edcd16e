"""A minimal HTTP server for the metrics WSGI app. A slow or idle client cannot block it.

prometheus_client's server uses a thread and a descriptor for each connection, for as long as the client stays
connected. This server uses no threads, and drops the oldest client when it reaches its connection limit.
"""

from __future__ import annotations

import contextlib
import dataclasses
import http.client
import io
import resource
import selectors
import socket
import time
from collections.abc import Callable, Iterable
from typing import Any

App = Callable[[dict[str, str], Callable[..., Any]], Iterable[bytes]]

MAX_CLIENTS = 64
DESCRIPTORS_PER_CLIENT = 8  # allow 1 client per 8 descriptors of ulimit -n, leaving the rest for the monitor
CLIENT_TIMEOUT_S = 30  # total time for a client to send its request and read the response
MAX_REQUEST_BYTES = 16_384
_BACKLOG = 1024
_ACCEPT_RETRY_S = 0.1  # pause after accept() fails, to avoid a busy loop
_BAD_REQUEST = b"HTTP/1.0 400 Bad Request\r\nContent-Length: 0\r\n\r\n"


@dataclasses.dataclass
class _Client:
    deadline_s: float
    request: bytes = b""
    unsent: memoryview | None = None


def _build_response(app: App, request: bytes) -> bytes:
    """Pass a raw HTTP request to the WSGI app, and return the raw response."""
    stream = io.BytesIO(request)
    try:
        method, target, _ = stream.readline().decode("latin-1").split()
        headers = http.client.parse_headers(stream)
    except (ValueError, http.client.HTTPException):
        return _BAD_REQUEST
    path, _, query = target.partition("?")
    environment = {f"HTTP_{name.upper().replace('-', '_')}": str(value) for name, value in headers.items()}
    environment |= {"REQUEST_METHOD": method, "PATH_INFO": path, "QUERY_STRING": query}
    lines: list[str] = []

    def start_response(status: str, fields: list[tuple[str, str]]) -> None:
        lines.extend([f"HTTP/1.0 {status}", *(f"{name}: {value}" for name, value in fields if name)])

    try:
        body = b"".join(app(environment, start_response))
    except Exception:  # prometheus_client raises many exception types for a header that it cannot parse
        return _BAD_REQUEST
    return "\r\n".join([*lines, f"Content-Length: {len(body)}", "", ""]).encode("latin-1", "replace") + body


class ScrapeServer:
    """Serves HTTP requests on non-blocking sockets. The constructor raises OSError if it cannot listen."""

    def __init__(self, host: str, port: int, app: App) -> None:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)[0]
        self._listener = socket.create_server(
            address, family=family, backlog=_BACKLOG, dualstack_ipv6=address[0] == "::" and socket.has_dualstack_ipv6()
        )
        self._listener.setblocking(False)
        self.port: int = self._listener.getsockname()[1]
        self._app = app
        self._clients: dict[socket.socket, _Client] = {}  # oldest first
        self._selector = selectors.PollSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)
        max_descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._max_clients = max(2, min(MAX_CLIENTS, max_descriptors // DESCRIPTORS_PER_CLIENT))

    def serve(self, timeout_s: float) -> None:
        """Wait up to `timeout_s` for socket activity, handle the sockets that are ready, and drop timed-out clients."""
        ready = {key.fileobj for key, _ in self._selector.select(timeout_s)}
        for connection, client in list(self._clients.items()):
            if time.monotonic() > client.deadline_s or (connection in ready and not self._advance(connection, client)):
                self._drop(connection)
        if self._listener in ready:
            self._accept()

    def _accept(self) -> None:
        if len(self._clients) >= self._max_clients:
            self._evict_client()
        try:
            connection, _ = self._listener.accept()
        except OSError:
            if self._clients:
                self._evict_client()
            else:
                time.sleep(_ACCEPT_RETRY_S)
            return
        connection.setblocking(False)
        self._clients[connection] = _Client(deadline_s=time.monotonic() + CLIENT_TIMEOUT_S)
        self._selector.register(connection, selectors.EVENT_READ)

    def _evict_client(self) -> None:
        """Drop the oldest client, preferring one that has not yet sent a complete request."""
        self._drop(min(self._clients, key=lambda connection: self._clients[connection].unsent is not None))

    def _advance(self, connection: socket.socket, client: _Client) -> bool:
        """Read more of the request, or send more of the response. Return False if the connection should be closed."""
        try:
            if client.unsent is None:
                data = connection.recv(MAX_REQUEST_BYTES)
                client.request += data
                if b"\n\n" not in client.request.replace(b"\r", b""):
                    return bool(data) and len(client.request) < MAX_REQUEST_BYTES
                client.unsent = memoryview(_build_response(self._app, client.request))
                self._selector.modify(connection, selectors.EVENT_WRITE)
            client.unsent = client.unsent[connection.send(client.unsent) :]
        except BlockingIOError:
            return True
        except OSError:
            return False
        return len(client.unsent) > 0

    def _drop(self, connection: socket.socket) -> None:
        del self._clients[connection]
        self._selector.unregister(connection)
        with contextlib.suppress(OSError):
            connection.close()
