"""Sessions: how they are stored, and how long they last."""

import time
from typing import Any

from django.conf import settings
from django.contrib.sessions.backends import db
from django.contrib.sessions.backends.base import SessionBase
from django.utils import timezone

from pcsdash.access.models import User
from pcsdash.access.tokens import digest_of

STARTED, LAST_ACTIVE = "started_at", "last_active_at"


def start(session: SessionBase) -> None:
    session[STARTED] = session[LAST_ACTIVE] = time.time()
    session.clear_expired()


def end_all(user: User) -> None:
    User.objects.filter(pk=user.pk).update(sessions_ended_at=timezone.now())


def note_activity(session: SessionBase) -> None:
    """Restart the idle timeout, with at most one database write a minute."""
    now = time.time()
    if now - session.get(LAST_ACTIVE, now) > min(60, settings.SESSION_IDLE_SECONDS / 10):
        session[LAST_ACTIVE] = now


def why_ended(session: SessionBase, user: User) -> str:
    """Why the session is over, or "" if it is not."""
    now = time.time()
    if user.sessions_ended_at and session.get(STARTED, 0) < user.sessions_ended_at.timestamp():
        return "it was ended from elsewhere"
    # Django's own expiry is extended by every write to the session, so it is not a fixed limit.
    if now - session.get(STARTED, now) > settings.SESSION_COOKIE_AGE:
        return "it reached its time limit"
    if now - session.get(LAST_ACTIVE, now) > settings.SESSION_IDLE_SECONDS:
        return "it was idle for too long"
    return ""


def _stored(session_key: str | None) -> str:
    return digest_of(session_key or "")[:40]  # the column's width


class SessionStore(db.SessionStore):
    """Stores a session under a hash of its cookie, so that a copy of the table cannot be used to sign in."""

    def load(self) -> dict[str, Any]:
        row = self.model.objects.filter(pk=_stored(self.session_key), expire_date__gt=timezone.now()).first()
        if not row:
            self._session_key = None  # A key that the browser chose is never adopted.
        return self.decode(row.session_data) if row else {}

    def exists(self, session_key: str) -> bool:
        return super().exists(_stored(session_key))

    def create_model_instance(self, data: dict[str, Any]) -> Any:
        row = super().create_model_instance(data)
        row.session_key = _stored(row.session_key)
        return row

    def delete(self, session_key: str | None = None) -> None:
        if key := session_key or self.session_key:
            super().delete(_stored(key))
