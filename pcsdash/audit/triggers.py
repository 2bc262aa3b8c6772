"""Database triggers that keep the events table append-only.

SQLite drops them when Django rebuilds the table, so a migration that alters Event must `install` again.
"""

from django.db.backends.base.base import BaseDatabaseWrapper

_MESSAGE = "'Audit events are append-only'"
_ABORT = f"BEGIN SELECT RAISE(ABORT, {_MESSAGE}); END"

_STATEMENTS = {
    "postgresql": (
        "CREATE OR REPLACE FUNCTION audit_refuse() RETURNS trigger LANGUAGE plpgsql AS"
        f" $$ BEGIN RAISE integrity_constraint_violation USING MESSAGE = {_MESSAGE}; END $$",
        "CREATE OR REPLACE TRIGGER audit_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit_event"
        " FOR EACH STATEMENT EXECUTE FUNCTION audit_refuse()",
        # Otherwise a session could skip it by setting session_replication_role.
        "ALTER TABLE audit_event ENABLE ALWAYS TRIGGER audit_append_only",
    ),
    "sqlite": (
        f"CREATE TRIGGER IF NOT EXISTS audit_no_update BEFORE UPDATE ON audit_event {_ABORT}",
        f"CREATE TRIGGER IF NOT EXISTS audit_no_delete BEFORE DELETE ON audit_event {_ABORT}",
        # INSERT OR REPLACE removes the old row without firing the delete trigger.
        "CREATE TRIGGER IF NOT EXISTS audit_no_replace BEFORE INSERT ON audit_event"
        f" WHEN EXISTS (SELECT 1 FROM audit_event WHERE id = NEW.id) {_ABORT}",
    ),
}


def install(connection: BaseDatabaseWrapper) -> None:
    with connection.cursor() as cursor:
        for statement in _STATEMENTS[connection.vendor]:
            cursor.execute(statement)
