"""The host and port on which the web process listens, and the resulting URL."""

import errno
import http.client
import os
import socket
from contextlib import closing
from dataclasses import dataclass

import click

host_option = click.option(
    "--host", default="127.0.0.1", show_default=True, help="The IP address to listen on."
)
port_option = click.option(
    "--port", type=click.IntRange(1, 65535), default=8000, show_default=True, help="The port to listen on."
)


@dataclass(frozen=True)
class Listener:
    host: str
    port: int

    @property
    def reachable_host(self) -> str:
        return {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)

    @property
    def url(self) -> str:
        host = self.reachable_host
        return f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"

    def bind(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            return socket.create_server((self.host, self.port), family=family)
        except OSError as error:
            raise cannot_listen(self.host, self.port, error) from error

    def become_public_url(self) -> None:
        """Use this listener's URL as PCSDASH_URL, unless that is set. Call it before Django loads."""
        if not os.environ.get("PCSDASH_URL", "").strip():
            os.environ["PCSDASH_URL"] = self.url

    def answers(self) -> bool:
        with closing(http.client.HTTPConnection(self.reachable_host, self.port, timeout=1)) as connection:
            try:
                connection.request("GET", "/healthz")
                return connection.getresponse().status == 200
            except (OSError, http.client.HTTPException):
                return False


def cannot_listen(host: str, port: int, error: OSError) -> click.ClickException:
    if error.errno == errno.EADDRINUSE:
        return click.ClickException(f"Port {port} is in use. Choose another with --port.")
    return click.ClickException(f"Cannot listen on {host}, port {port}: {error.strerror}")
