"""Finding text in events: the summary, name, request ID, reason and ticket, and the diff's names and values.

Each database has a trigram index for it, which it keeps up to date itself. Neither is part of the chain.
As with `triggers`, a migration that alters Event must `install` it again.
"""

import logging
from collections.abc import Sequence
from sqlite3 import sqlite_version_info

from django.db import DatabaseError, connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Func, Q, QuerySet, TextField, Value
from django.db.models.expressions import RawSQL
from django.db.models.functions import Lower
from django.db.models.lookups import Contains
from django.db.transaction import atomic

from pcsdash.audit.models import Event

logger = logging.getLogger(__name__)

SHORTEST = 3  # A trigram index cannot find less.

_SQLITE_HAS_TRIGRAMS = sqlite_version_info >= (3, 34)
_SEARCHED = ("summary", "name", "request_id", "diff", "detail")

# It is in PL/pgSQL so that it is not inlined, and the planner counts its cost.
_POSTGRES_FUNCTION = r"""
    CREATE OR REPLACE FUNCTION audit_text(summary text, name text, request_id text, diff jsonb, detail jsonb)
    RETURNS text LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE COST 200 AS $$ BEGIN
        RETURN lower(concat_ws(
            E'\n', summary, name, request_id, detail ->> 'reason', detail ->> 'ticket',
            jsonb_path_query_array(diff, 'strict $.** ? (@.type() == "string" || @.type() == "number")')
        ));
    END $$
"""
_POSTGRES_INDEX = (
    "CREATE EXTENSION IF NOT EXISTS pg_trgm",
    "CREATE INDEX IF NOT EXISTS event_by_text ON audit_event"
    f" USING gin (audit_text({', '.join(_SEARCHED)}) gin_trgm_ops)",
    "ANALYZE audit_event",
)


def matching(events: QuerySet[Event], texts: Sequence[str]) -> QuerySet[Event]:
    """The events that hold any of the texts, in any letter case."""
    if len(texts[0]) < SHORTEST or (connection.vendor == "sqlite" and not _SQLITE_HAS_TRIGRAMS):
        text = texts[0]
        ticket = Q(change_id__isnull=False, detail__ticket__iexact=text)
        return events.filter(Q(summary__icontains=text) | Q(name__icontains=text) | ticket)
    if connection.vendor == "postgresql":
        searched = Func(*_SEARCHED, function="audit_text", output_field=TextField())
        return events.filter(Q(*(Contains(searched, Lower(Value(text))) for text in texts), _connector=Q.OR))
    phrases = " OR ".join('"{}"'.format(text.replace('"', '""')) for text in texts)
    # The index gives its rows in order of `rowid`, so a page that is sorted by it reads only as many as it
    # shows. The plus sign keeps the index as the outer loop.
    conditions = ["audit_search MATCH %s", "audit_event.id = +audit_search.rowid"]
    found = events.extra(tables=["audit_search"], where=conditions, params=[phrases])
    return found.annotate(rowid=RawSQL("audit_search.rowid", (), Event._meta.pk))


def install(database: BaseDatabaseWrapper) -> None:
    with database.cursor() as cursor:
        if database.vendor == "sqlite":
            for statement in _sqlite_statements() if _SQLITE_HAS_TRIGRAMS else ():
                cursor.execute(statement)
            return
        cursor.execute(_POSTGRES_FUNCTION)
        try:
            with atomic(database.alias):
                for statement in _POSTGRES_INDEX:
                    cursor.execute(statement)
        except DatabaseError as error:  # The role may not be allowed to add an extension.
            logger.warning("Searching events will be slow, since its index could not be made: %s", error)


def _sqlite_statements() -> list[str]:
    def text_of(row: str) -> str:
        leaves = f"SELECT group_concat(atom, char(10)) FROM json_tree({row}.diff)"
        leaves += " WHERE type IN ('text', 'integer')"
        details = (f"json_extract({row}.detail, '$.{key}')" for key in ("reason", "ticket"))
        parts = (f"{row}.summary", f"{row}.name", f"{row}.request_id", *details, f"({leaves})")
        return " || char(10) || ".join(f"coalesce({part}, '')" for part in parts)

    add = f"INSERT INTO audit_search (rowid, text) VALUES (NEW.id, {text_of('NEW')});"
    remove = (
        f"INSERT INTO audit_search (audit_search, rowid, text) VALUES ('delete', OLD.id, {text_of('OLD')});"
    )
    # Events never change, but the index must still agree with a table that somebody has tampered with.
    triggers = {"insert": add, "delete": remove, "update": remove + add}
    return [
        "DROP TABLE IF EXISTS audit_search",
        "CREATE VIRTUAL TABLE audit_search USING fts5(text, content='', columnsize=0, tokenize='trigram')",
        f"INSERT INTO audit_search (rowid, text) SELECT e.id, {text_of('e')} FROM audit_event e",
        *(
            f"CREATE TRIGGER IF NOT EXISTS audit_search_{verb} AFTER {verb} ON audit_event BEGIN {body} END"
            for verb, body in triggers.items()
        ),
    ]
