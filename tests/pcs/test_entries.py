import pytest

from pcsdash.pcs.edits import Edit
from pcsdash.pcs.entries import rebased
from pcsdash.pcs.fields import SLURM_SETTINGS
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.patches import InvalidPatch, blank, expand
from pcsdash.pcs.spec import normalise
from tests.support.changes import settings_patch

A, B, C = (f"subnet-0000000{number}" for number in (1, 2, 3))


def after(name, value, asked, kind=Kind.CLUSTER):
    spec = normalise(kind, settings_patch(**{name: value} if value else {}))
    return next((edit.after for edit in expand(kind, spec, settings_patch(**{name: asked}))), "unchanged")


@pytest.mark.parametrize(
    ("name", "value", "asked", "expected"),
    [
        ("Licenses", "Ansys:2,matlab:5,vcs@srv:1", {"add": ["matlab:50"]}, "Ansys:2,matlab:50,vcs@srv:1"),
        ("Licenses", "z:1,a:1,z:1", {"add": ["matlab:50"]}, "z:1,a:1,z:1,matlab:50"),
        ("Licenses", "z:1,a:1,z:2", {"add": ["z:50"]}, "z:50,a:1"),
        ("Licenses", "MATLAB:1", {"add": ["matlab:5"]}, "MATLAB:1,matlab:5"),
        ("Licenses", None, {"add": ["a:1, b:2"], "remove": ["c"]}, "a:1,b:2"),
        ("Licenses", "matlab:5", {"remove": ["matlab"]}, None),
        ("Licenses", "matlab2:5", {"remove": ["matlab"]}, "unchanged"),
        ("SchedulerParameters", "BF_window=1,Defer", {"add": ["bf_window=2"]}, "bf_window=2,Defer"),
        ("AccountingStorageEnforce", "SAFE,qos", {"add": ["safe"]}, "unchanged"),
        ("NewerThanTheCatalogue", "a,b", {"remove": ["A"]}, "b"),
    ],
)
def test_an_entry_goes_by_its_name_and_the_others_stay(name, value, asked, expected):
    assert after(name, value, asked) == expected


def test_a_gres_is_named_with_its_type():
    assert (
        after("Gres", "gpu:a100:4,gpu:t4:1", {"add": ["gpu:t4:2"]}, Kind.NODE_GROUP) == "gpu:a100:4,gpu:t4:2"
    )


@pytest.mark.parametrize(
    ("name", "value", "asked", "cause"),
    [
        ("KillWait", "30", {"add": ["1"]}, "not a list"),
        ("Licenses", "a", {"append": ["b"]}, "takes a whole value"),
        ("Licenses", "a", {"add": "b"}, "takes a whole value"),
        ("Licenses", "a", {"add": [5]}, "must be text"),
        ("Licenses", "a", {"remove": [" "]}, "not empty"),
        ("Licenses", "a", {"add": ["b:1"], "remove": ["b"]}, "given twice"),
        ("Licenses", ["a", "b"], {"add": ["c"]}, "set 2 times"),
    ],
)
def test_an_unclear_request_is_refused(name, value, asked, cause):
    with pytest.raises(InvalidPatch, match=cause):
        after(name, value, asked)


def test_arrays_take_entries_too():
    spec = blank(Kind.NODE_GROUP) | {"subnetIds": [B, A]}
    (edit,) = expand(Kind.NODE_GROUP, spec, {"subnetIds": {"add": [C, B], "remove": [A]}})
    assert edit.after == [B, C]
    with pytest.raises(InvalidPatch, match="Subnets is required"):
        expand(Kind.NODE_GROUP, spec, {"subnetIds": {"remove": [A, B]}})
    (edit,) = expand(Kind.QUEUE, blank(Kind.QUEUE), {"computeNodeGroupConfigurations": {"add": ["pcs_1"]}})
    assert edit.after == [{"computeNodeGroupId": "pcs_1"}]


@pytest.mark.parametrize(("yielding", "expected"), [(False, "a:1,b:1,new:3"), (True, "a:7,b:1,new:3")])
def test_rebasing_keeps_other_entries_and_may_yield_its_own(yielding, expected):
    edit = Edit((*SLURM_SETTINGS, "Licenses"), "a:2,b:2,c:2", "a:1,b:1")
    spec = settings_patch(Licenses="a:7,b:2,c:2,new:3")
    assert rebased(Kind.CLUSTER, spec, [edit], yielding=yielding)[0].after == expected
