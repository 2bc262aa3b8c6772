from django.db import migrations

from pcsdash.audit import search


class Migration(migrations.Migration):
    dependencies = [("audit", "0001_initial")]

    operations = [migrations.RunPython(lambda _, editor: search.install(editor.connection))]
