"""A small HTTP/1.1 server on loopback.

`http.server` parses headers with the `email` package, which costs more than the rest of a call.
"""

import socket
import socketserver
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any

_MAX_LINE = 65536
_MAX_BODY = 256 * 2**20


@dataclass(slots=True)
class HttpRequest:
    method: str
    path: str
    query: str
    headers: dict[str, str]
    """Names are in lower case."""
    body: bytes


@dataclass(slots=True)
class HttpReply:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


Application = Callable[[HttpRequest], HttpReply | None]
"""None closes the connection without a reply."""


class _Connection(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True
    server: "Server"

    def handle(self) -> None:
        # Callers often time out or are killed in tests, so a broken connection is not an error.
        with suppress(OSError):
            while self._exchange():
                pass

    def _exchange(self) -> bool:
        line = self.rfile.readline(_MAX_LINE)
        if not line:
            return False
        try:
            request = self._read(line)
        except ValueError as error:
            self._send(HttpReply(400, f"Malformed HTTP request: {error}\n".encode()))
            return False
        reply = self.server.application(request)
        if reply is None:
            return False
        self._send(reply, with_body=request.method != "HEAD")
        return request.headers.get("connection", "").lower() != "close" and b"HTTP/1.0" not in line

    def _read(self, line: bytes) -> HttpRequest:
        method, target, _version = line.decode("latin-1").split()
        headers = {}
        while header := self.rfile.readline(_MAX_LINE).strip():
            name, _, value = header.decode("latin-1").partition(":")
            headers[name.lower()] = value.strip()
        length = int(headers.get("content-length", 0))
        if "transfer-encoding" in headers or not 0 <= length <= _MAX_BODY:
            raise ValueError(f"a body needs a Content-Length of at most {_MAX_BODY}")
        if headers.get("expect", "").lower() == "100-continue":
            self.request.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        body = self.rfile.read(length)
        if len(body) < length:
            raise ValueError("the body ended early")
        path, _, query = target.partition("?")
        return HttpRequest(method, path, query, headers, body)

    def _send(self, reply: HttpReply, with_body: bool = True) -> None:
        head = f"HTTP/1.1 {reply.status} {HTTPStatus(reply.status).phrase}\r\n"
        head += "".join(f"{name}: {value}\r\n" for name, value in reply.headers.items())
        head += f"Content-Length: {len(reply.body)}\r\n\r\n"
        self.request.sendall(head.encode("latin-1") + (reply.body if with_body else b""))


class Server(socketserver.ThreadingTCPServer):
    """Serves from the moment it is made until `stop()`, with a thread for each connection."""

    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, application: Application, port: int, *, ipv6: bool = False) -> None:
        self.address_family = socket.AF_INET6 if ipv6 else socket.AF_INET
        self.application = application
        self._connections: set[socket.socket] = set()
        super().__init__(("::1" if ipv6 else "127.0.0.1", port), _Connection)
        self.port: int = self.server_address[1]
        threading.Thread(target=self.serve_forever, args=(0.1,), name="sandbox", daemon=True).start()

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self._connections.discard(request)
        super().close_request(request)

    def stop(self) -> None:
        self.shutdown()
        self.server_close()
        # Kept-alive connections would otherwise go on answering.
        for connection in self._connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
