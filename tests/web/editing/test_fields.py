import pytest
from hypothesis import given
from hypothesis import strategies as st

from pcsdash.pcs.fields import fields_of
from pcsdash.pcs.kinds import Kind, Operation
from pcsdash.pcs.model import service_model
from pcsdash.web.editing.controls import Checkboxes, Choice, Group, Rows, from_box, to_box
from pcsdash.web.editing.pairs import Pairs, Pasting, Settings
from pcsdash.web.editing.spec_forms import CreateForm, EditForm

# These say where a call goes and make it idempotent: they are not configuration.
ADDRESSING = {"clientToken", "clusterIdentifier", "computeNodeGroupIdentifier", "queueIdentifier"}


def members(shape, path=()):
    """Each leaf of a request, with its enum. A map is a leaf."""
    if shape.type_name == "structure":
        for name, member in shape.members.items():
            yield from members(member, (*path, name))
    elif shape.type_name == "list":
        yield from members(shape.member, path)
    else:
        yield path, set(getattr(shape, "enum", ()))


def reached(control, path):
    """Each leaf that a control can set, with the choices that it offers."""
    if isinstance(control, Pasting):
        yield from reached(control.rows, path)
    elif isinstance(control, Settings):
        yield from (((*path, name), set()) for name in ("parameterName", "parameterValue"))
    elif isinstance(control, Pairs):
        yield path, set()
    elif isinstance(control, Rows):
        yield from reached(control.item, path)
    elif isinstance(control, Group):
        for name, member in control.members.items():
            yield from reached(member, (*path, name))
    else:
        offered = set(control.labels) if isinstance(control, Choice | Checkboxes) else set()
        yield (*path, control.member) if control.member else path, offered


@pytest.fixture
def forms(sandbox, mirrored):
    cluster = sandbox.add_cluster("genomics")
    arns = (cluster, sandbox.add_node_group(cluster, "compute"), sandbox.add_queue(cluster, "batch"))
    found = {}
    for kind, resource in zip(Kind, map(mirrored, arns), strict=True):
        found[Operation.UPDATE, kind] = EditForm(None, resource)
        found[Operation.CREATE, kind] = CreateForm(None, kind, resource.cluster or resource.location)
    return found


def test_a_form_reaches_every_member_and_choice_of_botocores_create_and_update_shapes(forms):
    """When a newer boto3 fails this, AWS has added something: give it a row in the field table."""
    unreached = []
    for (operation, kind), form in forms.items():
        controls = {}
        for field in form.spec_fields():
            path = (f"{kind.member}Name",) if field.row.path == ("name",) else field.row.path
            controls.update(reached(field.widget, path))
        for path, enum in members(service_model().operation_model(operation.on(kind)).input_shape):
            if path[0] not in ADDRESSING and not (path in controls and enum <= controls[path]):
                unreached.append(f"{operation.on(kind)}: {'.'.join(path)}")
    assert unreached == []
    assert len(forms) == 6


def test_every_row_of_the_table_is_drawn(forms, read_form):
    for kind in Kind:
        names = read_form(forms[Operation.CREATE, kind]).data
        assert {row.key for row in fields_of(kind)} <= set(names)


@given(st.text(alphabet="a \n\r␊␍␛"))
def test_any_text_survives_a_text_box(text):
    assert not {"\n", "\r"} & set(to_box(text))
    assert from_box(to_box(text)) == text
