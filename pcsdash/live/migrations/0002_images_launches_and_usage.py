from typing import Any

import django.db.models.deletion
from django.db import migrations, models
from django.utils import timezone


def make_open_checklists_due(apps: Any, schema_editor: Any) -> None:
    apps.get_model("live", "Checklist").objects.filter(ended_at=None).update(due_at=timezone.now())


class Migration(migrations.Migration):
    dependencies = [
        ("fleet", "0003_evidence_limits_and_discovery"),
        ("live", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="census",
            name="died",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="census",
            name="ended",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="census",
            name="to_replace",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="checklist",
            name="ami_warnings",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="checklist",
            name="due_at",
            field=models.DateTimeField(db_index=True, null=True),
        ),
        migrations.AddField(
            model_name="checklist",
            name="lease",
            field=models.UUIDField(null=True),
        ),
        migrations.AddField(
            model_name="checklist",
            name="leased_until",
            field=models.DateTimeField(null=True),
        ),
        migrations.AlterField(
            model_name="survey",
            name="topic",
            field=models.CharField(
                choices=[
                    ("instances", "Instances"),
                    ("logs", "Logs"),
                    ("images", "Images"),
                    ("sizes", "Sizes"),
                    ("quotas", "Quotas"),
                    ("reservations", "Reservations"),
                    ("usage", "Usage"),
                    ("capacity", "Capacity"),
                    ("slurm", "Slurm"),
                    ("secret", "Secret"),
                    ("scaling", "Scaling"),
                    ("console", "Console"),
                ],
                max_length=16,
            ),
        ),
        migrations.CreateModel(
            name="DailyUsage",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField()),
                ("until", models.DateTimeField()),
                ("covered_hours", models.FloatField(default=0)),
                ("node_hours", models.FloatField(default=0)),
                ("used_hours", models.FloatField(default=0)),
                ("idle_hours", models.FloatField(default=0)),
                (
                    "resource",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="usage",
                        to="fleet.resource",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("resource", "day"), name="one_usage_per_day")
                ],
            },
        ),
        migrations.RunPython(make_open_checklists_due, migrations.RunPython.noop),
    ]
