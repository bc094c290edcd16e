"""An HTTP server for one small WSGI app, which no client can hold up.

prometheus_client's own gives each connection a thread and a descriptor for as long as the client likes. This one has
no threads, and when it is full the client that has had its place for longest gives way.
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
DESCRIPTORS_A_CLIENT = 8  # of the limit, so that most are left for the monitor
CLIENT_S = 30  # to ask, and to take the answer
MAX_REQUEST_BYTES = 16_384
_BACKLOG = 1024
_REST_S = 0.1  # when a connection cannot be accepted
_BAD_REQUEST = b"HTTP/1.0 400 Bad Request\r\nContent-Length: 0\r\n\r\n"


@dataclasses.dataclass
class _Client:
    deadline_s: float
    request: bytes = b""
    unsent: memoryview | None = None


def _answer(app: App, request: bytes) -> bytes:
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

    def begin(status: str, fields: list[tuple[str, str]]) -> None:
        lines.extend([f"HTTP/1.0 {status}", *(f"{name}: {value}" for name, value in fields if name)])

    try:
        body = b"".join(app(environment, begin))
    except Exception:  # prometheus_client raises all sorts for a header that it cannot parse
        return _BAD_REQUEST
    return "\r\n".join([*lines, f"Content-Length: {len(body)}", "", ""]).encode("latin-1", "replace") + body


class ScrapeServer:
    """Owns the listening socket and the clients. Raises OSError if it cannot listen."""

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
        most_descriptors, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._most_clients = max(2, min(MAX_CLIENTS, most_descriptors // DESCRIPTORS_A_CLIENT))

    def serve(self, timeout_s: float) -> None:
        """Whatever is ready, or becomes so in this time."""
        ready = {key.fileobj for key, _ in self._selector.select(timeout_s)}
        for connection, client in list(self._clients.items()):
            if time.monotonic() > client.deadline_s or (connection in ready and not self._go_on(connection, client)):
                self._drop(connection)
        if self._listener in ready:
            self._accept()

    def _accept(self) -> None:
        if len(self._clients) >= self._most_clients:
            self._make_room()
        try:
            connection, _ = self._listener.accept()
        except OSError:
            if self._clients:
                self._make_room()
            else:
                time.sleep(_REST_S)
            return
        connection.setblocking(False)
        self._clients[connection] = _Client(deadline_s=time.monotonic() + CLIENT_S)
        self._selector.register(connection, selectors.EVENT_READ)

    def _make_room(self) -> None:
        """One that is taking its answer is the last to go."""
        self._drop(min(self._clients, key=lambda connection: self._clients[connection].unsent is not None))

    def _go_on(self, connection: socket.socket, client: _Client) -> bool:
        """False once it is done with."""
        try:
            if client.unsent is None:
                data = connection.recv(MAX_REQUEST_BYTES)
                client.request += data
                if b"\n\n" not in client.request.replace(b"\r", b""):
                    return bool(data) and len(client.request) < MAX_REQUEST_BYTES
                client.unsent = memoryview(_answer(self._app, client.request))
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
