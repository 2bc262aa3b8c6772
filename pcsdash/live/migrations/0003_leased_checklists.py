from typing import Any

from django.db import migrations, models
from django.utils import timezone


def make_open_checklists_due(apps: Any, schema_editor: Any) -> None:
    apps.get_model("live", "Checklist").objects.filter(ended_at=None).update(due_at=timezone.now())


class Migration(migrations.Migration):
    dependencies = [("live", "0002_health_gate")]

    operations = [
        migrations.AddField("checklist", "lease", models.UUIDField(null=True)),
        migrations.AddField("checklist", "leased_until", models.DateTimeField(null=True)),
        migrations.AddField("checklist", "due_at", models.DateTimeField(db_index=True, null=True)),
        migrations.RunPython(make_open_checklists_due, migrations.RunPython.noop),
    ]
