"""The readers against moto, whose authors read AWS's documentation apart from the sandbox's."""

import base64
import json
from datetime import UTC, datetime, timedelta

import boto3
import pytest
from moto.logs.models import logs_backends
from moto.server import ThreadedMotoServer

from pcsdash.aws import credentials, secrets
from pcsdash.aws.calls import Place
from pcsdash.aws.capacity import METRICS, read_capacity
from pcsdash.aws.credentials import Login
from pcsdash.aws.errors import NotFound, Refused
from pcsdash.aws.instances import list_instances
from pcsdash.aws.logs import list_sources
from pcsdash.aws.quotas import read_sizes
from pcsdash.aws.reservations import reservation_named_by
from pcsdash.aws.scaling_log import Transition, read_console, read_transitions

REGION = "us-east-1"
PLACE = Place(Login(REGION), REGION)
CLUSTER = "arn:aws:pcs:us-east-1:123456789012:cluster/pcs_0123456789"


@pytest.fixture(scope="module")
def endpoint():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture(autouse=True)
def _point_at_moto(endpoint, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    monkeypatch.setenv("MOTO_EC2_LOAD_DEFAULT_AMIS", "false")
    credentials.forget()
    yield
    credentials.forget()


@pytest.fixture
def client(endpoint):
    return lambda service: boto3.client(service, REGION, endpoint_url=endpoint)


def test_instances_are_found_by_their_tag_with_the_time_of_their_end(client):
    ec2, launch = (
        client("ec2"),
        {"ImageId": "ami-12345678", "InstanceType": "c5.large", "MinCount": 2, "MaxCount": 2},
    )
    tags = [
        {"ResourceType": "instance", "Tags": [{"Key": "aws:pcs:compute-node-group-id", "Value": "pcs_a"}]}
    ]
    ec2.run_instances(**launch)
    kept, ended = (
        each["InstanceId"] for each in ec2.run_instances(**launch, TagSpecifications=tags)["Instances"]
    )
    ec2.terminate_instances(InstanceIds=[ended])
    found = {each.id: each for each in list_instances(PLACE)}
    assert {key: (each.group_id, each.state, each.type) for key, each in found.items()} == {
        kept: ("pcs_a", "running", "c5.large"),
        ended: ("pcs_a", "terminated", "c5.large"),
    }
    assert found[kept].ended_at is None
    assert abs(found[ended].ended_at - found[ended].launched_at) < timedelta(minutes=10)


def test_capacity_is_averaged_for_one_cluster(client):
    start = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(hours=1)
    samples = [
        {
            "MetricName": metric,
            "Dimensions": [{"Name": "ClusterId", "Value": cluster}],
            "Timestamp": start + timedelta(minutes=minute),
            "Value": value * scale,
        }
        for cluster, minute, scale in (("pcs_a", 1, 1), ("pcs_a", 2, 3), ("pcs_b", 1, 100))
        for metric, value in zip(METRICS.values(), (5, 3, 2), strict=True)
    ]
    client("cloudwatch").put_metric_data(Namespace="AWS/PCS", MetricData=samples)
    points = read_capacity(PLACE, "pcs_a", start, start + timedelta(hours=1))
    assert points == [{"time": start.timestamp(), "actual": 10, "used": 6, "idle": 4}]


def test_a_secrets_key_and_versions_are_read(client):
    manager = client("secretsmanager")
    first = manager.create_secret(Name="slurm", SecretString=base64.b64encode(b"\xffkey").decode())
    arn = first["ARN"]
    assert secrets.signing_key(PLACE, arn) == b"\xffkey"
    assert secrets.versions_of(PLACE, arn) == secrets.Versions(first["VersionId"], "")
    second = manager.put_secret_value(SecretId=arn, SecretString="not Base64!")
    assert secrets.versions_of(PLACE, arn).current == second["VersionId"]
    with pytest.raises(Refused, match="does not hold a key"):
        secrets.signing_key(PLACE, arn)
    with pytest.raises(NotFound):
        secrets.versions_of(PLACE, "missing")


def test_a_delivery_joins_a_clusters_source_to_its_target(client):
    logs, target = client("logs"), "arn:aws:s3:::our-logs"
    for name in ("ours", "other"):
        arn = f"arn:aws:cloudfront::123456789012:distribution/{name}"
        logs.put_delivery_source(name=name, resourceArn=arn, logType="ACCESS_LOGS")
    destination = logs.put_delivery_destination(
        name="bucket", deliveryDestinationConfiguration={"destinationResourceArn": target}
    )
    logs.create_delivery(
        deliverySourceName="ours", deliveryDestinationArn=destination["deliveryDestination"]["arn"]
    )
    assert list_sources(PLACE) == []
    # moto refuses a PCS cluster as a source, so one that it accepted is made into that.
    source = logs_backends["123456789012"][REGION].delivery_sources["ours"]
    source.service, source.resource_arns, source.log_type = "pcs", [CLUSTER], "PCS_SCALING_LOGS"
    [found] = list_sources(PLACE)
    assert (found.cluster_arn, found.log_type, found.targets) == (CLUSTER, "PCS_SCALING_LOGS", [target])


def test_a_scaling_log_is_read_from_a_cursor_and_from_its_own_stream_only(client):
    logs, now = client("logs"), int(datetime.now(UTC).timestamp())
    record = {"compute_node_group_id": "pcs_g", "status_code": "LAUNCH_FAILED", "reason_code": "LAUNCH_ERROR"}
    logs.create_log_group(logGroupName="pcs")
    for cluster, message in (("pcs_a", json.dumps(record)), ("pcs_b", "plain text")):
        stream = {"logGroupName": "pcs", "logStreamName": f"AWSLogs/PCS/{cluster}/node_lifecycle.log"}
        logs.create_log_stream(**stream)
        events = [{"timestamp": (now - age) * 1000, "message": message} for age in (60, 30)]
        logs.put_log_events(**stream, logEvents=events)
    found = list(read_transitions(PLACE, "pcs", "pcs_a", now - 30))
    assert found == [Transition(now - 30, *record.values())]
    with pytest.raises(Refused, match="is not JSON"):
        list(read_transitions(PLACE, "pcs", "pcs_b", 0))


def test_sizes_consoles_and_a_templates_reservation_are_read(client):
    """moto has no capacity reservations, and no quotas for EC2 or PCS."""
    ec2 = client("ec2")
    assert read_sizes(PLACE, ["p4d.24xlarge"]) == {"p4d.24xlarge": {"vcpus": 96, "gpus": 8}}
    (instance,) = ec2.run_instances(ImageId="ami-12345678", MinCount=1, MaxCount=1)["Instances"]
    assert "Linux version" in read_console(PLACE, instance["InstanceId"])
    assert read_console(PLACE, "i-0123456789abcdef0") == ""
    data = {
        "CapacityReservationSpecification": {"CapacityReservationTarget": {"CapacityReservationId": "cr-1"}}
    }
    made = ec2.create_launch_template(LaunchTemplateName="block", LaunchTemplateData=data)["LaunchTemplate"]
    assert reservation_named_by(PLACE, made["LaunchTemplateId"], "1") == "cr-1"
