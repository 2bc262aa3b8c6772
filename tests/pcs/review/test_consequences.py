import pytest

from pcsdash.pcs.kinds import Kind


def scaling(minimum, maximum):
    return {"scalingConfiguration": {"minInstanceCount": minimum, "maxInstanceCount": maximum}}


def scripts(*names):
    source = {"scriptLocation": "s3://bucket/script.sh"}
    stage = [{"name": name, "scriptSource": source} for name in names]
    return {"nodeLifecycleActions": {"stages": {"nodeBootstrapped": stage}}}


def test_switching_to_a_managed_template_names_what_the_nodes_lose(site):
    managed = {"launchTemplateMode": "MANAGED", "amiId": "ami-00000001", "securityGroupIds": ["sg-00000001"]}
    site.group()
    warning = site.update("compute", **managed).warnings["drops_launch_template"]
    assert all(loss in warning for loss in ("user data", "EFA", "disks", "placement", "reservation"))
    created = site.create(Kind.NODE_GROUP, customLaunchTemplate=None, **managed)
    assert "drops_launch_template" not in created.warnings


@pytest.mark.parametrize(
    ("name", "in_a_queue", "warns"), [("compute", True, False), ("front", False, True), ("login", True, True)]
)
def test_lowering_a_minimum_is_a_warning_for_what_may_be_a_login_group(site, name, in_a_queue, warns):
    site.group(name, **scaling(2, 2))
    if in_a_queue:
        site.queue(computeNodeGroupConfigurations=[{"computeNodeGroupId": f"pcs_{name}"}])
    outcome = site.update(name, **scaling(1, 2))
    assert "from 2 to 1" in (outcome.warnings if warns else outcome.impacts)["lowers_minimum"]
    assert set(site.update(name, **scaling(0, 0)).warnings) == {"lowers_maximum"}


@pytest.mark.parametrize(
    ("name", "before", "after", "dropped"),
    [
        ("SchedulerParameters", "defer,bf_window=60,bf_continue", "bf_continue", "defer and bf_window=60"),
        ("SchedulerParameters", "defer,bf_window=60", "BF_WINDOW=90,defer,bf_continue", None),
        ("SchedulerParameters", "defer", "bf_continue", "defer"),
        ("SchedulerParameters", "defer,bf_continue", None, None),
        ("NewerThanUs", "a,b", "b", "a"),
        ("Prolog", ["/a.sh", "/b.sh"], "/b.sh", "/a.sh"),
        ("Prolog", "/a.sh", "/b.sh", None),
    ],
)
def test_a_setting_that_loses_entries_names_them(site, name, before, after, dropped):
    site.cluster(settings={name: before})
    warning = site.update("hpc", settings={name: after}).warnings.get("drops_entries")
    assert warning == (dropped and f"{name}: the new value drops {dropped}.")


def test_an_array_that_loses_entries_names_them(site):
    site.group(subnetIds=["subnet-00000001", "subnet-00000002"], **scripts("mount", "pcsdash-cli-filter v1"))
    assert (
        "drops subnet-00000001."
        in site.update("compute", subnetIds=["subnet-00000002"]).warnings["drops_entries"]
    )
    assert (
        "drops mount." in site.update("compute", **scripts("pcsdash-cli-filter v2")).warnings["drops_entries"]
    )


def test_a_create_names_where_it_goes(site):
    impacts = site.create(Kind.NODE_GROUP, facts={"account": "111111111111"}).impacts
    assert "in cluster hpc, in account 111111111111, us-east-1" in impacts["destination"]
