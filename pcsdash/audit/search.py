"""Finding text in events: the summary, name, request ID, reason and ticket, and the diff's names and values.

`audit_search` holds that text under each event's ID, with a trigram index. It is not part of the chain.
Triggers fill it, so a migration that alters Event must `install` it again.
"""

import logging
from collections.abc import Sequence
from sqlite3 import sqlite_version_info

from django.db import DatabaseError, connection
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Q, QuerySet
from django.db.models.expressions import RawSQL
from django.db.transaction import atomic

from pcsdash.audit.models import Event

logger = logging.getLogger(__name__)

SHORTEST = 3  # A trigram index cannot find less.

_SQLITE_HAS_TRIGRAMS = sqlite_version_info >= (3, 34)
_TRIGRAM_INDEX = (
    "CREATE EXTENSION IF NOT EXISTS pg_trgm",
    "CREATE INDEX event_by_text ON audit_search USING gin (text gin_trgm_ops)",
)


def matching(events: QuerySet[Event], texts: Sequence[str]) -> QuerySet[Event]:
    """The events that hold any of the texts, in any letter case.

    Sorted by `rowid`, which equals the ID, a page reads only as many matches as it shows.
    """
    if connection.vendor == "postgresql":
        conditions = [
            " OR ".join(["audit_search.text LIKE lower(%s)"] * len(texts)),
            "audit_event.id = audit_search.rowid",
        ]
        values = [f"%{connection.ops.prep_for_like_query(text)}%" for text in texts]
    elif _SQLITE_HAS_TRIGRAMS and len(texts[0]) >= SHORTEST:
        # The plus sign keeps the index as the outer loop.
        conditions = ["audit_search MATCH %s", "audit_event.id = +audit_search.rowid"]
        values = [" OR ".join('"{}"'.format(text.replace('"', '""')) for text in texts)]
    else:
        ticket = Q(change_id__isnull=False, detail__ticket__iexact=texts[0])
        return events.filter(Q(summary__icontains=texts[0]) | Q(name__icontains=texts[0]) | ticket)
    joined = events.extra(tables=["audit_search"], where=conditions, params=values)
    found: QuerySet[Event] = joined.annotate(rowid=RawSQL("audit_search.rowid", (), Event._meta.pk))
    return found


def install(database: BaseDatabaseWrapper) -> None:
    """Build the table anew. Events never change, but it also follows an owner who tampers with them."""
    with database.cursor() as cursor:
        cursor.execute("DROP TABLE IF EXISTS audit_search")
        if database.vendor == "sqlite":
            for statement in _sqlite_statements() if _SQLITE_HAS_TRIGRAMS else ():
                cursor.execute(statement)
            return
        for statement in _postgres_statements():
            cursor.execute(statement)
        try:
            with atomic(database.alias):
                for statement in _TRIGRAM_INDEX:
                    cursor.execute(statement)
        except DatabaseError as error:  # The role may not be allowed to add an extension.
            logger.warning("Searching events will be slow, since its index could not be made: %s", error)


def _postgres_statements() -> list[str]:
    def text_of(row: str) -> str:
        leaves = """'strict $.** ? (@.type() == "string" || @.type() == "number")'"""
        details = (f"{row}.detail ->> '{key}'" for key in ("reason", "ticket"))
        diff = f"jsonb_path_query_array({row}.diff, {leaves})"
        parts = (f"{row}.summary", f"{row}.name", f"{row}.request_id", *details, diff)
        return f"lower(concat_ws(chr(10), {', '.join(parts)}))"

    follow = f"""
        IF TG_OP = 'TRUNCATE' THEN TRUNCATE audit_search; END IF;
        IF TG_OP IN ('UPDATE', 'DELETE') THEN DELETE FROM audit_search WHERE rowid = OLD.id; END IF;
        IF TG_OP IN ('INSERT', 'UPDATE') THEN
            INSERT INTO audit_search VALUES (NEW.id, {text_of("NEW")})
            ON CONFLICT (rowid) DO UPDATE SET text = excluded.text;
        END IF;
        RETURN NULL;
    """
    return [
        "CREATE TABLE audit_search (rowid bigint PRIMARY KEY, text text NOT NULL)",
        f"INSERT INTO audit_search SELECT e.id, {text_of('e')} FROM audit_event e",
        "ANALYZE audit_search",
        "CREATE OR REPLACE FUNCTION audit_index() RETURNS trigger LANGUAGE plpgsql"
        f" AS $$ BEGIN {follow} END $$",
        "CREATE OR REPLACE TRIGGER audit_search_rows AFTER INSERT OR UPDATE OR DELETE ON audit_event"
        " FOR EACH ROW EXECUTE FUNCTION audit_index()",
        "CREATE OR REPLACE TRIGGER audit_search_all AFTER TRUNCATE ON audit_event"
        " EXECUTE FUNCTION audit_index()",
    ]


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
    triggers = {"insert": add, "delete": remove, "update": remove + add}
    return [
        "CREATE VIRTUAL TABLE audit_search USING fts5(text, content='', columnsize=0, tokenize='trigram')",
        f"INSERT INTO audit_search (rowid, text) SELECT e.id, {text_of('e')} FROM audit_event e",
        *(
            f"CREATE TRIGGER IF NOT EXISTS audit_search_{verb} AFTER {verb} ON audit_event BEGIN {body} END"
            for verb, body in triggers.items()
        ),
    ]
