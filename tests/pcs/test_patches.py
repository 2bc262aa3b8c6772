import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pcsdash.pcs.edits import applied, diff, leaves, patch_of
from pcsdash.pcs.fields import SLURM_SETTINGS
from pcsdash.pcs.kinds import Address, Kind
from pcsdash.pcs.patches import InvalidPatch, creation, expand
from pcsdash.pcs.paths import dig
from pcsdash.pcs.requests import update_calls
from pcsdash.pcs.spec import spec_of
from tests.support.changes import settings_patch

GROUP = Kind.NODE_GROUP
ADDRESS = Address(GROUP, "pcs_c", "pcs_g")
SCRIPT = {"name": "mount", "scriptSource": {"scriptLocation": "s3://bucket/mount.sh"}}
REFRESH = {"scriptCachingPolicy": "REFRESH_ON_REBOOT"}


def document(pairs=(), **fields):
    entries = [{"parameterName": name, "parameterValue": value} for name, value in pairs]
    return {
        "arn": "arn",
        "name": "compute",
        "subnetIds": ["subnet-0123456789"],
        "scalingConfiguration": {"minInstanceCount": 0, "maxInstanceCount": 4},
        "customLaunchTemplate": {"id": "lt-1", "version": "1"},
        "slurmConfiguration": {"slurmCustomSettings": entries},
        **fields,
    }


def sent(live, patch):
    (call,) = update_calls(ADDRESS, live, expand(GROUP, spec_of(GROUP, live, {}), patch))
    return {key: value for key, value in call.params.items() if key not in ADDRESS.identifiers}


names = st.sampled_from(["Weight", "weight", "WEIGHT", "Features", "Gres", "Odd.Name"])
texts = st.text(st.characters(exclude_categories=["Cs", "Cc"]), max_size=4)
pair_lists = st.lists(st.tuples(names, texts), max_size=6)
tag_keys = st.sampled_from(["team", "Team", "a.b"])
setting_patches = st.lists(
    st.tuples(names, st.none() | texts | st.lists(texts, max_size=3)), unique_by=lambda pair: pair[0].lower()
).map(dict)
patches = st.fixed_dictionaries(
    {},
    optional={
        "amiId": st.sampled_from([None, "", "ami-1"]),
        "purchaseOption": st.sampled_from([None, "SPOT", "ONDEMAND"]),
        "scalingConfiguration": st.fixed_dictionaries({"maxInstanceCount": st.integers(0, 9)}),
        "nodeLifecycleActions": st.sampled_from([None, {"stages": {"nodeReady": [SCRIPT]}}]),
        "slurmConfiguration": st.none() | st.fixed_dictionaries({"slurmCustomSettings": setting_patches}),
        "tags": st.none() | st.dictionaries(tag_keys, st.none() | texts),
    },
)
specs = st.builds(
    lambda pairs, tags, extra: spec_of(GROUP, document(pairs, **extra), tags),
    pair_lists,
    st.dictionaries(tag_keys | st.just("aws:stack"), texts),
    st.sampled_from(
        [{}, {"amiId": "ami-2"}, {"nodeLifecycleActions": {"stages": {"nodeBootstrapped": [SCRIPT]}}}]
    ),
)
steady = settings(derandomize=True, deadline=None, database=None)


@steady
@given(specs, patches)
def test_a_patch_and_then_its_inverse_restores_the_spec(spec, patch):
    edits = expand(GROUP, spec, patch)
    after = applied(GROUP, spec, edits)
    undo = expand(GROUP, after, patch_of(edit.inverse() for edit in edits))
    assert applied(GROUP, after, undo) == spec
    assert expand(GROUP, after, patch) == []


@steady
@given(specs, patches)
def test_nothing_outside_a_patch_ever_changes(spec, patch):
    named = [tuple(key.lower() for key in path) for path, _ in leaves(patch)]
    for edit in diff(GROUP, spec, applied(GROUP, spec, expand(GROUP, spec, patch))):
        path = tuple(key.lower() for key in edit.path)
        assert any(path[: len(prefix)] == prefix for prefix in named)
        assert path != ("tags", "aws:stack")


@steady
@given(pair_lists, setting_patches)
def test_the_list_that_is_sent_gives_the_preview_and_keeps_every_other_entry_in_place(pairs, changes):
    live = document(pairs)
    spec = spec_of(GROUP, live, {})
    edits = expand(GROUP, spec, settings_patch(**changes))
    calls = update_calls(ADDRESS, live, edits)
    assert len(calls) == bool(edits)
    entries = dig(calls[0].params if calls else live, SLURM_SETTINGS)
    result = [(entry["parameterName"], entry["parameterValue"]) for entry in entries]
    assert diff(GROUP, spec_of(GROUP, document(result), {}), applied(GROUP, spec, edits)) == []
    touched = {edit.path[-1].lower() for edit in edits}
    assert [p for p in result if p[0].lower() not in touched] == [
        p for p in pairs if p[0].lower() not in touched
    ]


def test_absent_empty_and_default_are_alike():
    filled = document(
        purchaseOption="ONDEMAND",
        securityGroupIds=[],
        spotOptions={"allocationStrategy": "lowest-price"},
        nodeLifecycleActions={"stages": {}, "scriptCachingPolicy": "CACHE_ONCE"},
    )
    assert spec_of(GROUP, filled, {}) == spec_of(GROUP, document(), None)


def test_a_unit_goes_whole_with_members_that_are_newer_than_the_table():
    live = document(scalingConfiguration={"minInstanceCount": 1, "maxInstanceCount": 4, "warmPool": 2})
    assert sent(live, {"scalingConfiguration": {"maxInstanceCount": 8}}) == {
        "scalingConfiguration": {"minInstanceCount": 1, "maxInstanceCount": 8, "warmPool": 2}
    }


def test_a_change_to_one_stage_sends_the_other_as_it_was():
    live = document(nodeLifecycleActions={"stages": {"nodeBootstrapped": [SCRIPT]}})
    body = sent(live, {"nodeLifecycleActions": {"stages": {"nodeReady": [SCRIPT]}}})
    assert body["nodeLifecycleActions"]["stages"]["nodeBootstrapped"] == [SCRIPT]


def test_script_caching_goes_with_the_last_script_and_comes_back_with_a_revert():
    spec = spec_of(GROUP, document(nodeLifecycleActions={**REFRESH, "stages": {"nodeReady": [SCRIPT]}}), {})
    edits = expand(GROUP, spec, {"nodeLifecycleActions": {"stages": None}})
    after = applied(GROUP, spec, edits)
    # Whether or not AWS keeps the policy, the write is seen to have worked.
    for live in (document(), document(nodeLifecycleActions={**REFRESH, "stages": {}})):
        assert spec_of(GROUP, live, {}) == after
    assert applied(GROUP, after, expand(GROUP, after, patch_of(edit.inverse() for edit in edits))) == spec


def test_a_first_script_is_sent_with_the_caching_that_the_preview_showed():
    live = document(nodeLifecycleActions={**REFRESH, "stages": {}})
    body = sent(live, {"nodeLifecycleActions": {"stages": {"nodeReady": [SCRIPT]}}})
    assert body["nodeLifecycleActions"]["scriptCachingPolicy"] == "CACHE_ONCE"


def test_a_managed_group_is_sent_no_launch_template():
    assert sent(document(), {"launchTemplateMode": "MANAGED"}) == {"launchTemplateMode": "MANAGED"}


def test_going_back_to_spot_states_the_strategy_that_the_preview_showed():
    live = document(spotOptions={"allocationStrategy": "lowest-price"})
    assert sent(live, {"purchaseOption": "SPOT"})["spotOptions"] == {
        "allocationStrategy": "price-capacity-optimized"
    }


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        ({"amiID": "ami-1"}, "no field 'amiID'"),
        ({"name": "other"}, "cannot be changed"),
        ({"amiId": "AMI"}, "AMI must be an AMI's ID, such as ami-0123456789abcdef0, not 'AMI'"),
        ({"amiId": []}, "must be text"),
        ({"purchaseOption": ""}, "one of ONDEMAND"),
        ({"securityGroupIds": ""}, "must be a list"),
        ({"slurmConfiguration": {"scaleDownIdleTimeInSeconds": ""}}, "whole number"),
        ({"nodeLifecycleActions": REFRESH}, "Script caching needs a lifecycle script"),
        ({"subnetIds": []}, "Subnets is required"),
        ({"scalingConfiguration": {"maxInstanceCount": True}}, "whole number"),
        ({"scalingConfiguration": {"maxInstanceCount": 2**40}}, "at most"),
        ({"scalingConfiguration": 4}, "must be an object"),
        ({"purchaseOption": "CHEAP"}, "one of ONDEMAND"),
        ({"spotOptions": {"allocationStrategy": "lowest-price"}}, "needs Purchase option to be SPOT"),
        ({"nodeLifecycleActions": {"stages": {"nodeReady": [{"name": "x"}]}}}, "needs scriptSource"),
        ({"securityGroupIds": [1, "a"]}, "must be text"),
        ({"slurmConfiguration": {"slurmCustomSettings": []}}, "object of names and values"),
        (settings_patch(Weight=5), "must be text"),
        (settings_patch(Weight="a\0"), "NUL"),
        (settings_patch(Weight="1", weight="2"), "the same setting"),
        ({"tags": {"aws:stack": "x"}}, "belongs to AWS"),
        ({"tags": {"team": "x" * 257}}, "at most 256"),
    ],
)
def test_a_bad_patch_is_refused_with_its_cause(patch, cause):
    with pytest.raises(InvalidPatch, match=cause):
        expand(GROUP, spec_of(GROUP, document(), {}), patch)


def test_a_new_resource_names_all_that_it_lacks():
    with pytest.raises(InvalidPatch, match=r"Size is required\. Slurm version is required"):
        creation(Kind.CLUSTER, {"name": "fresh"})


def test_a_patch_of_too_many_values_is_refused():
    patch = {"slurmConfiguration": {"slurmCustomSettings": {f"Name{n}": "1" for n in range(2000)}}}
    with pytest.raises(InvalidPatch, match="at most 600 values"):
        expand(Kind.CLUSTER, {"tags": {}}, patch)
