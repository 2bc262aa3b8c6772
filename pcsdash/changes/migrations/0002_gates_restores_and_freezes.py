import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("access", "0002_columns_and_visits"),
        ("changes", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="PluginScript",
            fields=[
                ("checksum", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("source", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Repeat",
            fields=[
                ("due_at", models.DateTimeField(db_index=True, null=True)),
                ("lease", models.UUIDField(null=True)),
                ("leased_until", models.DateTimeField(null=True)),
                (
                    "change",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="repeat",
                        serialize=False,
                        to="changes.change",
                    ),
                ),
                ("pattern", models.JSONField()),
                ("next_at", models.DateTimeField(null=True)),
                ("next_restore_at", models.DateTimeField(null=True)),
                ("note", models.TextField(blank=True)),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="baseline",
            name="cluster_tag",
            field=models.CharField(blank=True, max_length=400),
        ),
        migrations.AddField(
            model_name="change",
            name="is_restore",
            field=models.BooleanField(default=False),
        ),
        migrations.AddField(
            model_name="change",
            name="overridden_freezes",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="change",
            name="repeats",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="repeated_by",
                to="changes.change",
            ),
        ),
        migrations.AddField(
            model_name="change",
            name="restore_at",
            field=models.DateTimeField(null=True),
        ),
        migrations.AddField(
            model_name="change",
            name="soak_seconds",
            field=models.PositiveIntegerField(default=0),
        ),
        migrations.AddField(
            model_name="step",
            name="carried_rows",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="step",
            name="landed_rows",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="step",
            name="names",
            field=models.JSONField(default=dict),
        ),
        migrations.AddField(
            model_name="step",
            name="pinned_rows",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="step",
            name="restore_refusal",
            field=models.TextField(blank=True),
        ),
        migrations.AddField(
            model_name="step",
            name="restore_warnings",
            field=models.JSONField(default=list),
        ),
        migrations.AddField(
            model_name="step",
            name="waits_for",
            field=models.JSONField(null=True),
        ),
        migrations.CreateModel(
            name="Freeze",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("not_before", models.DateTimeField()),
                ("not_after", models.DateTimeField(db_index=True)),
                ("cluster_tag", models.CharField(blank=True, max_length=400)),
                ("added_by", models.CharField(max_length=150)),
                (
                    "account",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="freezes",
                        to="access.account",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Gate",
            fields=[
                (
                    "step",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="gate",
                        serialize=False,
                        to="changes.step",
                    ),
                ),
                (
                    "state",
                    models.CharField(
                        choices=[
                            ("waiting", "waiting"),
                            ("passed", "passed"),
                            ("failed", "failed"),
                            ("unproven", "unproven"),
                            ("skipped", "skipped"),
                        ],
                        default="waiting",
                        max_length=16,
                    ),
                ),
                ("detail", models.TextField(blank=True)),
                ("paused_at", models.DateTimeField(null=True)),
                ("closed_at", models.DateTimeField(db_index=True, null=True)),
                (
                    "accepted_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Plan",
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
                ("arns", models.JSONField()),
                ("patch", models.JSONField()),
                ("done", models.PositiveIntegerField(default=0)),
                ("error", models.TextField(blank=True)),
                ("asked_at", models.DateTimeField(auto_now_add=True)),
                (
                    "change",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="changes.change",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="step",
            name="old_plugin_script",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="changes.pluginscript",
            ),
        ),
        migrations.AddField(
            model_name="step",
            name="plugin_script",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="changes.pluginscript",
            ),
        ),
        migrations.CreateModel(
            name="Restore",
            fields=[
                ("due_at", models.DateTimeField(db_index=True, null=True)),
                ("lease", models.UUIDField(null=True)),
                ("leased_until", models.DateTimeField(null=True)),
                (
                    "change",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="restore",
                        serialize=False,
                        to="changes.change",
                    ),
                ),
                ("ended_at", models.DateTimeField(null=True)),
                (
                    "approved_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "kept_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "revert",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="changes.change",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
