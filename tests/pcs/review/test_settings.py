from datetime import date

import pytest

from pcsdash.pcs.edits import diff
from pcsdash.pcs.kinds import Kind, Operation
from pcsdash.pcs.patches import blank
from pcsdash.pcs.review import review
from pcsdash.pcs.situation import Relative, Situation
from pcsdash.pcs.spec import spec_of
from pcsdash.sandbox import Sandbox
from pcsdash.sandbox.demo import load_samples


@pytest.mark.parametrize(
    ("target", "slurm"),
    [
        ("hpc", {"slurmCustomSettings": {"KillWait": "soon"}}),
        ("hpc", {"slurmdbdCustomSettings": {"CommitDelay": "soon"}}),
        ("hpc", {"cgroupCustomSettings": {"ConstrainCores": "soon"}}),
        ("compute", {"slurmCustomSettings": {"Weight": ["1", "soon"]}}),
        ("compute", {"gresCustomSettings": [{"Name": "mps", "Count": "soon"}]}),
        ("batch", {"slurmCustomSettings": {"MaxTime": "soon"}}),
    ],
)
def test_a_bad_value_is_refused_in_every_scope_but_only_a_warning_in_a_revert(site, target, slurm):
    site.group()
    site.queue()
    assert "=soon" in site.update(target, slurm=slurm).refusals["invalid_value"]
    revert = site.update(target, {"restoring": True}, slurm=slurm)
    assert not revert.refusals
    assert "=soon" in revert.warnings["invalid_value"]


def test_an_odd_value_or_entry_that_is_already_there_blocks_no_edit(site):
    site.cluster(settings={"KillWait": "soon", "Odd": "1", "Licenses": "a:many"})
    outcome = site.update("hpc", settings={"Prolog": "/p", "Licenses": "a:many,b:2"})
    assert (outcome.refusals, list(outcome.warnings)) == ({}, ["pauses_submissions"])


def test_removing_what_another_setting_needs_is_refused(site):
    site.group(settings={"Gres": "mps:1"}, slurm={"gresCustomSettings": [{"Name": "mps"}]})
    assert "gres_mismatch" in site.update("compute", slurm={"gresCustomSettings": None}).refusals


def test_only_a_newly_named_qos_is_warned_about(site):
    site.cluster(slurm={"accounting": {"mode": "STANDARD"}})
    site.queue(settings={"AllowQos": "normal"})
    (message,) = site.update("batch", settings={"AllowQos": "normal,high"}).warnings.values()
    assert "high" in message
    assert "normal" not in message


def test_a_clusters_change_is_judged_against_its_queues(site):
    site.cluster(slurm={"accounting": {"mode": "STANDARD"}})
    site.queue(settings={"QOS": "high"})
    outcome = site.update("hpc", slurm={"accounting": {"mode": "NONE"}})
    assert "In queue batch: QOS relies on accounting" in outcome.warnings["needs_accounting"]


def test_removing_many_settings_at_once_warns(site):
    site.cluster(settings={"Prolog": "/p", "Epilog": "/e", "KillWait": "1"})
    assert "removes_settings" not in site.update("hpc", settings={"Prolog": None}).warnings
    wiped = site.update("hpc", slurm={"slurmCustomSettings": None})
    assert "Epilog, KillWait and Prolog" in wiped.warnings["removes_settings"]


def test_no_published_configuration_is_refused():
    sandbox, clusters = Sandbox(), {}
    for arn in load_samples(sandbox):
        document = sandbox.document(arn)
        kind = (
            Kind.NODE_GROUP if "computenodegroup" in arn else Kind.QUEUE if "/queue/" in arn else Kind.CLUSTER
        )
        resource = Relative(kind, document["id"], document["name"], "ACTIVE", spec_of(kind, document, None))
        clusters.setdefault(document.get("clusterId", document["id"]), []).append(resource)
    assert sum(map(len, clusters.values())) >= 25
    for cluster, *children in clusters.values():
        for resource in (cluster, *children):
            kind, is_cluster = resource.kind, resource is cluster
            situation = Situation(
                Operation.CREATE,
                Relative(kind, "", resource.name, "", blank(kind)),
                diff(kind, blank(kind), resource.spec),
                resource.spec,
                "us-east-1",
                date(2026, 12, 25),
                cluster=None if is_cluster else cluster,
                family=() if is_cluster else tuple(child for child in children if child is not resource),
            )
            assert review(situation).refusals == []


def test_a_weight_on_a_tres_that_is_not_tracked_warns_from_either_side(site):
    tracked = {"Licenses": "solver:10", "AccountingStorageTRES": "license/solver"}
    site.cluster(settings=tracked, slurm={"accounting": {"mode": "STANDARD"}})
    site.queue(settings={"TRESBillingWeights": "CPU=1,License/solver=5"})
    untracking = site.update("hpc", settings={"AccountingStorageTRES": None})
    assert "In queue batch: TRESBillingWeights weighs License/solver" in untracking.warnings["untracked_tres"]
    weighing = site.update("batch", settings={"TRESBillingWeights": "License/solver=6,License/mesh=1"})
    assert "weighs License/mesh" in weighing.warnings["untracked_tres"]
