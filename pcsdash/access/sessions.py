"""How long a session lasts."""

import time

from django.conf import settings
from django.contrib.sessions.backends.base import SessionBase
from django.utils import timezone

from pcsdash.access.models import User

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
