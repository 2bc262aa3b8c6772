from typing import Any

import django.db.models.deletion
from django.db import migrations, models

# Columns and indexes for `fleet.conditions`. SQLite has no such kinds, so the models do not declare them.
_TYPES = "lower(jsonb_path_query_array(spec, '$.instanceConfigs[*].instanceType')::text)"
_WORDS = f"""array_remove(string_to_array(translate({_TYPES}, '[] "', ''), ','), '')"""
COLUMNS = {
    "lower_slurm": ("jsonb", "lower(spec ->> 'slurmConfiguration')::jsonb"),
    "stored_created": ("text", "coalesce(document ->> 'createdAt', '')"),
    "stored_ami": ("text", "coalesce(spec ->> 'amiId', '')"),
    "stored_types": ("text", "coalesce(spec ->> 'instanceConfigs', '')"),
    "stored_purchase": ("text", "coalesce(spec ->> 'purchaseOption', '')"),
    "stored_minimum": ("text", "coalesce(spec #>> '{scalingConfiguration,minInstanceCount}', '')"),
}
INDEXES = {
    "resource_by_ami": "((spec ->> 'amiId'))",
    "resource_by_instance_type": f"USING gin (array_to_tsvector({_WORDS}))",
    **{
        f"resource_by_setting_{scope}": f"USING gin ((coalesce(lower_slurm -> '{scope}customsettings', '{{}}')))"
        for scope in ("cgroup", "slurm", "slurmdbd")
    },
}


def create(_: Any, editor: Any) -> None:
    if editor.connection.vendor == "postgresql":
        added = (
            f"ADD {name} {kind} GENERATED ALWAYS AS ({value}) STORED"
            for name, (kind, value) in COLUMNS.items()
        )
        editor.execute(f"ALTER TABLE fleet_resource {', '.join(added)}")
        for name, definition in INDEXES.items():
            editor.execute(f"CREATE INDEX {name} ON fleet_resource {definition}")


def drop(_: Any, editor: Any) -> None:
    if editor.connection.vendor == "postgresql":
        editor.execute(f"DROP INDEX {', '.join(INDEXES)}")
        editor.execute(f"ALTER TABLE fleet_resource DROP {', DROP '.join(COLUMNS)}")


class Migration(migrations.Migration):
    dependencies = [
        ("fleet", "0002_tag_index"),
    ]

    operations = [
        migrations.CreateModel(
            name="Limits",
            fields=[
                (
                    "location",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="fleet.location",
                    ),
                ),
                ("quotas", models.JSONField(default=dict)),
                ("sizes", models.JSONField(default=dict)),
            ],
        ),
        migrations.AddField(
            model_name="problem",
            name="closed_because",
            field=models.TextField(blank=True, db_default=""),
        ),
        migrations.AddField(
            model_name="problem",
            name="flapping",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="resource",
            name="tags_denied",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="resource",
            name="unlisted",
            field=models.JSONField(db_default=[], default=list),
        ),
        migrations.CreateModel(
            name="Discovery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("due_at", models.DateTimeField(db_index=True, null=True)),
                ("lease", models.UUIDField(null=True)),
                ("leased_until", models.DateTimeField(null=True)),
                ("role_name", models.CharField(max_length=576)),
                ("unit", models.CharField(blank=True, max_length=68)),
                ("profile", models.CharField(blank=True, max_length=128)),
                ("external_id", models.CharField(blank=True, max_length=1224)),
                ("management_account", models.CharField(blank=True, max_length=12)),
                ("region", models.CharField(max_length=32)),
                ("daily", models.BooleanField(default=False)),
                ("actor", models.CharField(max_length=150)),
                ("started_at", models.DateTimeField()),
                ("listed_at", models.DateTimeField(null=True)),
                ("ended_at", models.DateTimeField(null=True)),
                ("error", models.TextField(blank=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("role_name", "unit", "profile"), name="one_discovery")
                ],
            },
        ),
        migrations.CreateModel(
            name="Member",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("aws_id", models.CharField(max_length=12)),
                ("name", models.TextField()),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("pending", "Waiting"),
                            ("added", "Added"),
                            ("extended", "New regions"),
                            ("unchanged", "Nothing new"),
                            ("empty", "No clusters"),
                            ("refused", "Refused"),
                            ("held", "Needs an admin"),
                            ("removed", "Left out"),
                        ],
                        default="pending",
                        max_length=16,
                    ),
                ),
                ("regions", models.JSONField(default=list)),
                ("detail", models.TextField(blank=True)),
                (
                    "discovery",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="members",
                        to="fleet.discovery",
                    ),
                ),
            ],
            options={
                "ordering": ["name", "aws_id"],
            },
        ),
        migrations.CreateModel(
            name="Evidence",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("source", models.CharField(max_length=16)),
                ("tried_at", models.DateTimeField()),
                ("error", models.TextField(blank=True)),
                ("denied", models.BooleanField(default=False)),
                ("off", models.BooleanField(default=False)),
                ("read_at", models.DateTimeField(null=True)),
                ("nodes", models.JSONField(default=dict)),
                ("failed_launches", models.JSONField(default=list)),
                (
                    "resource",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="evidence",
                        to="fleet.resource",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("resource", "source"), name="one_evidence_per_source")
                ],
            },
        ),
        migrations.RunPython(create, drop),
    ]
