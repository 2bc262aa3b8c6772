"""AWS adds a boolean to queues, and pcsdash gets one row for it."""

import pytest
import yaml
from botocore.model import Shape

from pcsdash.fleet.models import Resource
from pcsdash.pcs import fields
from pcsdash.pcs.edits import Edit
from pcsdash.pcs.exports import Format, export_resource
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.model import service_model
from pcsdash.pcs.patches import InvalidPatch, expand
from pcsdash.pcs.requests import update_calls
from pcsdash.web.editing.patch_form import PatchForm
from tests.support.pages import words


@pytest.fixture
def queue(monkeypatch, sandbox, account, sync):
    members = service_model().operation_model("CreateQueue").input_shape.members
    monkeypatch.setitem(members, "paused", Shape("Boolean", {"type": "boolean"}))
    row = fields._row(Kind.QUEUE, "General", "paused", "Paused", fields.BOOLEAN, recent=True)
    monkeypatch.setitem(fields._BY_KIND[Kind.QUEUE], row.path, row)
    cluster = sandbox.add_cluster("hpc")
    arn = sandbox.add_queue(cluster, "batch", [sandbox.add_node_group(cluster, "cpu")])
    sync()
    return Resource.objects.get(arn=arn)


def test_the_forms_edit_it_and_the_preview_shows_it(queue, open_form, admin, client_for):
    form = open_form("resource-edit", queue.pk)
    assert (form["paused"], form.options["paused"]) == ("false", ["true", "false"])
    form["paused"] = "true"
    change = form.plan()
    assert change.steps.get().edit_rows == [{"path": ["paused"], "before": False, "after": True}]
    page = words(client_for(admin).get(f"/changes/{change.pk}/"))
    assert "Yes" in page.partition("Paused")[2][:40]

    bulk = PatchForm({"paused:mode": "set", "paused": "false"}, Kind.QUEUE)
    assert bulk.is_valid(), bulk.errors
    assert bulk.patch == {"paused": False}


def test_requests_and_exports_carry_it(queue):
    with pytest.raises(InvalidPatch, match="Paused must be true or false"):
        expand(Kind.QUEUE, queue.spec, {"paused": "yes"})
    paused = queue.document | {"paused": True}
    (call,) = update_calls(queue.address, paused, [Edit(("paused",), True, False)])
    assert call.params["paused"] is False

    cli, template, terraform = (export_resource(format, Kind.QUEUE, paused, {}) for format in Format)
    assert "--paused" in cli.text.split()
    assert "true" not in cli.text
    assert yaml.safe_load(template.text)["Resources"]["BatchQueue"]["Properties"]["Paused"] is True
    assert "paused = true" in " ".join(terraform.text.split())
    assert any(note.endswith(": paused.") for note in terraform.notes)
