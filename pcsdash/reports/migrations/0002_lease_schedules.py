from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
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
    ]
