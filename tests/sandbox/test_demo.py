from collections import Counter

from pcsdash.sandbox.demo import load_samples, populate
from pcsdash.sandbox.model import model_of


def test_the_fleet_has_twelve_clusters_in_three_accounts_and_some_trouble(sandbox):
    accounts = populate(sandbox)
    clusters = [
        cluster
        for account in accounts
        for region in account.regions
        for cluster in sandbox.client("pcs", account.id, region).list_clusters()["clusters"]
    ]
    assert (len(accounts), len(clusters)) == (3, 12)
    assert {cluster["arn"].split(":")[1] for cluster in clusters} == {"aws", "aws-us-gov"}
    statuses = {sandbox.document(arn)["status"] for arn in sandbox.arns()}
    assert statuses == {"ACTIVE", "CREATE_FAILED", "UPDATE_FAILED", "SUSPENDED"}


def test_the_large_fleet_has_sixty_clusters(sandbox):
    populate(sandbox, large=True)
    assert sum(arn.count("/") == 1 for arn in sandbox.arns()) == 60
    regions = Counter(arn.partition(":cluster/")[0] for arn in sandbox.arns() if arn.count("/") == 1)
    assert max(regions.values()) < sandbox.behaviour.max_clusters - 1


def test_the_fleet_has_the_same_arns_at_every_start(sandbox):
    populate(sandbox)
    first = sandbox.arns()
    sandbox.reset()
    populate(sandbox)
    assert sandbox.arns() == first


def test_the_fleet_shows_nodes_that_are_old_missing_and_churning(sandbox):
    populate(sandbox)
    arns = {sandbox.document(arn)["name"]: arn for arn in sandbox.arns() if "/computenodegroup/" in arn}
    assert len({instance["ImageId"] for instance in sandbox.instances(arns["hpc7a"])}) == 2
    assert sandbox.instances(arns["gpu"]) == []
    ended = [{"Name": "instance-state-name", "Values": ["terminated"]}]
    assert len(sandbox.client("ec2", "222222222222").describe_instances(Filters=ended)["Reservations"]) >= 5


def test_every_ready_made_document_obeys_the_model(sandbox):
    assert load_samples(sandbox) == sandbox.arns()
    populate(sandbox)
    with sandbox.world() as world:
        for resource in world.resources.values():
            assert list(model_of("pcs").violations(resource.kind.title, resource.document, strict=True)) == []


def test_every_ready_made_setting_would_pass_as_new(sandbox):
    load_samples(sandbox)
    populate(sandbox)
    sandbox.behaviour.transition_seconds = 0
    for arn in sandbox.arns():
        sandbox.edit(arn, status="ACTIVE")
    for arn in sandbox.arns():
        settings = sandbox.settings(arn)
        entries = sandbox.document(arn).get("slurmConfiguration", {}).get("slurmCustomSettings", [])
        sandbox.edit(arn, settings=None)
        region, account = arn.split(":")[3:5]
        _, cluster, *child = arn.split("/")
        pcs = sandbox.client("pcs", account, region)
        request = {"clusterIdentifier": cluster, "slurmConfiguration": {"slurmCustomSettings": entries}}
        match child:
            case []:
                pcs.update_cluster(**request)
            case ["queue", identifier]:
                pcs.update_queue(queueIdentifier=identifier, **request)
            case [_, identifier]:
                pcs.update_compute_node_group(computeNodeGroupIdentifier=identifier, **request)
        assert sandbox.settings(arn) == settings
