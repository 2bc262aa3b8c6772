"""Sessions, stored under a hash of the cookie, so that a copy of the table cannot be used to sign in."""

from typing import Any

from django.contrib.sessions.backends import db
from django.utils import timezone

from pcsdash.access.tokens import digest_of


def _stored(session_key: str | None) -> str:
    return digest_of(session_key or "")[:40]  # the column's width


class SessionStore(db.SessionStore):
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
