"""A cache that all processes share, on SQLite and on PostgreSQL. Its values must be JSON.

Django's database cache is not safe here. It unpickles rows, so anyone who can write to the database could run
code and read the audit key. It also drops unexpired entries when it is full, which would lift a sign-in
lockout.
"""

from datetime import UTC, datetime
from typing import Any

from django.core.cache.backends.base import DEFAULT_TIMEOUT, BaseCache
from django.db import IntegrityError
from django.db.transaction import atomic
from django.utils import timezone

from pcsdash.access.models import CacheEntry


class SharedCache(BaseCache):
    def __init__(self, location: str, params: dict[str, Any]) -> None:
        super().__init__(params)

    def get(self, key: str, default: Any = None, version: int | None = None) -> Any:
        live = CacheEntry.objects.exclude(expires_at__lte=timezone.now())
        entry = live.filter(key=self.make_key(key, version)).first()
        return entry.value if entry else default

    def add(self, key: str, value: Any, timeout: Any = DEFAULT_TIMEOUT, version: int | None = None) -> bool:
        """If several processes add the same key, only one gets True. allauth's locks rely on this."""
        CacheEntry.objects.filter(expires_at__lte=timezone.now()).delete()
        try:
            with atomic():
                self._entry(key, value, timeout, version).save(force_insert=True)
        except IntegrityError:
            return False
        return True

    def set(self, key: str, value: Any, timeout: Any = DEFAULT_TIMEOUT, version: int | None = None) -> None:
        CacheEntry.objects.bulk_create(
            [self._entry(key, value, timeout, version)],
            update_conflicts=True,
            unique_fields=["key"],
            update_fields=["value", "expires_at"],
        )

    def delete(self, key: str, version: int | None = None) -> bool:
        deleted, _ = CacheEntry.objects.filter(key=self.make_key(key, version)).delete()
        return bool(deleted)

    def clear(self) -> None:
        CacheEntry.objects.all().delete()

    def _entry(self, key: str, value: Any, timeout: Any, version: int | None) -> CacheEntry:
        end = self.get_backend_timeout(timeout)
        expires_at = None if end is None else datetime.fromtimestamp(end, UTC)
        return CacheEntry(key=self.make_key(key, version), value=value, expires_at=expires_at)
