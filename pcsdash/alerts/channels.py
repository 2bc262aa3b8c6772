"""The only code that handles a destination's URL, a secret. Nothing that apprise says is passed on."""

import hashlib
import re
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

from django.conf import settings

if TYPE_CHECKING:
    from apprise import NotifyBase

SEND_SECONDS = 20


class Undelivered(Exception):
    """An alert could not be sent. pcsdash writes the message, so it is safe to store and show."""


@dataclass(frozen=True)
class Channel:
    position: int
    url: str = field(repr=False)

    @property
    def fingerprint(self) -> str:
        return _fingerprint(self.url)

    @property
    def service(self) -> str:
        plugin = self._plugin()
        return "unknown" if plugin is None else str(plugin.service_name)

    @property
    def fault(self) -> str:
        """Why this destination cannot be used, if that is known without sending to it."""
        return "Its URL is not one that apprise understands." if self._plugin() is None else ""

    def send(self, title: str, body: str, tone: str) -> None:
        from apprise import Apprise, NotifyFormat

        if (plugin := self._plugin()) is None:
            raise Undelivered(self.fault)
        # The body is marked as plain text, so apprise escapes it for each service's own markup.
        result = Apprise(plugin).notify(body, title, tone, NotifyFormat.TEXT, timeout=SEND_SECONDS)
        if not result:
            status = re.search(r"error=(\d{3})\b", " ".join(entry.message for entry in result.logs()))
            raise Undelivered(
                f"It answered with HTTP {status[1]}."
                if status
                else "It did not answer, or refused the message."
            )

    def _plugin(self) -> "NotifyBase | None":
        from apprise import Apprise  # slow to load, and most processes never send

        try:
            return Apprise.instantiate(self.url)
        except Exception:  # Each service has its own parser, and a traceback could quote the URL.
            return None


def configured() -> list[Channel]:
    """A URL that is given twice is one destination."""
    urls = settings.ALERT_URLS
    return [Channel(urls.index(url) + 1, url) for url in dict.fromkeys(urls)]


@cache
def _fingerprint(url: str) -> str:
    """A hash of the URL. It is slow on purpose, because the URL may hold a guessable password."""
    secret = url.encode(errors="surrogateescape")
    return hashlib.scrypt(secret, salt=b"pcsdash alert destination", n=2**14, r=8, p=1, dklen=16).hex()
