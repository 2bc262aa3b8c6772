"""What a sync could not read, flapping problems, and indexes for the filters of `fleet.conditions`.

SQLite has no such kinds of index, so the models do not declare them.
"""

from typing import Any

from django.db import migrations, models

_TYPES = "lower(jsonb_path_query_array(spec, '$.instanceConfigs[*].instanceType')::text)"
_WORDS = f"""array_remove(string_to_array(translate({_TYPES}, '[] "', ''), ','), '')"""
INDEXES = {
    "resource_by_ami": "((spec ->> 'amiId'))",
    "resource_by_instance_type": f"USING gin (array_to_tsvector({_WORDS}))",
    **{
        f"resource_by_setting_{scope}": (
            f"USING gin ((lower(spec #>> '{{slurmConfiguration,{scope}CustomSettings}}')::jsonb))"
        )
        for scope in ("cgroup", "slurm", "slurmdbd")
    },
}


def create(_: Any, editor: Any) -> None:
    if editor.connection.vendor == "postgresql":
        for name, definition in INDEXES.items():
            editor.execute(f"CREATE INDEX {name} ON fleet_resource {definition}")


def drop(_: Any, editor: Any) -> None:
    for name in INDEXES:
        editor.execute(f"DROP INDEX IF EXISTS {name}")


class Migration(migrations.Migration):
    dependencies = [("fleet", "0003_health_gate")]

    operations = [
        migrations.AddField("problem", "flapping", models.BooleanField(db_default=False, default=False)),
        migrations.AddField("resource", "tags_denied", models.BooleanField(db_default=False, default=False)),
        migrations.AddField("resource", "unlisted", models.JSONField(db_default=[], default=list)),
        migrations.RunPython(create, drop),
    ]
