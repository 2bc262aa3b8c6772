"""A simulated signed-in browser, which makes the same requests as static/refresh.js."""

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass

import requests

POLL_SECONDS = 2.5


@dataclass(frozen=True)
class Reply:
    status: int
    text: str
    seconds: float


@dataclass(frozen=True)
class Browser:
    url: str
    cookies: dict[str, str]

    def get(self, path: str, htmx: bool = False) -> Reply:
        """Raises a RequestException for anything but a page or a 204."""
        headers, started = {"HX-Request": "true"} if htmx else {}, time.perf_counter()
        reply = requests.get(
            self.url + path, headers=headers, cookies=self.cookies, timeout=30, allow_redirects=False
        )
        seconds = time.perf_counter() - started
        if reply.status_code not in (200, 204) or "HX-Redirect" in reply.headers:
            raise requests.HTTPError(f"{path} answered {reply.status_code}")
        return Reply(reply.status_code, reply.text, seconds)

    def follow(self, path: str) -> Iterator[tuple[Reply, Reply | None]]:
        """Keep a page open. Yields each poll, with the refreshed page if the poll reported a change."""
        version, due = version_in(self.get(path).text), time.monotonic()
        while True:
            due = max(due + POLL_SECONDS, time.monotonic())
            time.sleep(max(0, due - time.monotonic()))
            poll = self.get(f"/poll/?version={version}", htmx=True)
            if poll.status == 200:
                version = version_in(poll.text)
            yield poll, self.get(path, htmx=True) if poll.status == 200 else None


def version_in(html: str) -> str:
    return str(re.findall(r'type="hidden" name="version" value="(\w+)"', html)[0])


def p95(seconds: list[float]) -> float:
    """In milliseconds, by nearest rank."""
    return 1000 * sorted(seconds)[-(len(seconds) // 20) - 1]
