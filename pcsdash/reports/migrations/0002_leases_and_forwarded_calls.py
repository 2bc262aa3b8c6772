import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("fleet", "0003_evidence_limits_and_discovery"),
        ("reports", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="schedule",
            name="lease",
            field=models.UUIDField(null=True),
        ),
        migrations.AddField(
            model_name="schedule",
            name="leased_until",
            field=models.DateTimeField(null=True),
        ),
        migrations.CreateModel(
            name="ForwardedCall",
            fields=[
                ("due_at", models.DateTimeField(db_index=True, null=True)),
                ("lease", models.UUIDField(null=True)),
                ("leased_until", models.DateTimeField(null=True)),
                ("key", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("time", models.DateTimeField()),
                ("call", models.JSONField()),
                ("received_at", models.DateTimeField(auto_now_add=True, db_index=True)),
                ("reads", models.PositiveIntegerField(default=0)),
                (
                    "location",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="fleet.location"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
