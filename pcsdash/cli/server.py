"""Calling a pcsdash server's REST API, for the commands that run in CI."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import parse_qsl, urlsplit

import click
import requests

from pcsdash.text import printable

Command = TypeVar("Command", bound=Callable[..., Any])

_SECONDS = (10, 120)  # to connect, and to answer


class CannotCheck(click.ClickException):
    """Exit status 2, so that CI can tell "could not check" from "found something"."""

    exit_code = 2


class ServerError(click.ClickException):
    pass


def server_options(command: Command) -> Command:
    url = click.option("--url", envvar="PCSDASH_URL", show_envvar=True, help="The server's URL.")
    token = click.option("--token", envvar="PCSDASH_TOKEN", show_envvar=True, help="An API token.")
    return url(token(command))


@dataclass(frozen=True)
class Server:
    url: str
    token: str = field(repr=False)

    @classmethod
    def at(cls, url: str | None, token: str | None) -> "Server":
        url, token = (url or "").strip().rstrip("/"), (token or "").strip()
        if not url.startswith(("http://", "https://")):
            raise click.UsageError(
                "Set PCSDASH_URL to the server's URL, such as https://pcsdash.example.org."
            )
        if not (token and token.isascii() and token.isprintable()):
            raise click.UsageError("Set PCSDASH_TOKEN to an API token.")
        return cls(url, token)

    def call(self, method: str, path: str, body: Any = None, **query: str) -> Any:
        try:
            reply = requests.request(
                method,
                f"{self.url}/api/v1/{path}",
                params=query,
                json=body,
                auth=self._sign,
                timeout=_SECONDS,
                allow_redirects=False,
            )
        except requests.RequestException as error:
            raise ServerError(f"Cannot reach {self.url}: {error}") from error
        if reply.status_code == 204:
            return None
        try:
            answer = reply.json()
        except ValueError:
            answer = None
        if not isinstance(answer, dict):
            moved = f" It redirects to {reply.headers['Location']}." if reply.is_redirect else ""
            raise ServerError(
                f"{self.url} answered {reply.status_code}, but not as pcsdash's API does.{moved}"
            )
        if reply.status_code >= 300:
            raise ServerError(printable(f"{self.url} answered {reply.status_code}: {answer.get('detail')}"))
        return answer

    def items(self, path: str) -> Iterator[dict[str, Any]]:
        """Every page of a list. Only the query of `next` is used, so the token goes to no other host."""
        query = {"limit": "1000"}
        while query:
            page = self.call("GET", path, None, **query)
            yield from page["items"]
            query = dict(parse_qsl(urlsplit(page["next"] or "").query))

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        # As a plain header, an entry in ~/.netrc would replace it.
        request.headers["Authorization"] = f"Bearer {self.token}"
        return request
