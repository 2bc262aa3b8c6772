"""The EC2 instances behind node groups, found by the tags that PCS gives them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pcsdash.aws.calls import Place, pages

_GROUP_TAG = "aws:pcs:compute-node-group-id"
# An instance is about 6 KB of XML, so EC2's largest page, of 1,000, is slow to build and to parse.
PAGE = 200


@dataclass(frozen=True)
class Instance:
    id: str
    group_id: str
    state: str
    type: str
    ami: str
    template_id: str
    template_version: str
    is_spot: bool
    launched_at: datetime
    ended_at: datetime | None  # EC2 does not give it for an instance that shut itself down
    end_code: str = ""  # EC2's `StateReason`, such as "Server.SpotInstanceTermination"

    @property
    def has_ended(self) -> bool:
        return self.state not in ("pending", "running")


def list_instances(place: Place) -> Iterator[Instance]:
    """Every node group's instances in the region. EC2 lists a terminated one for about an hour."""
    tagged = [{"Name": "tag-key", "Values": [_GROUP_TAG]}]
    for reservation in pages(place, "ec2:DescribeInstances", "Reservations", Filters=tagged, MaxResults=PAGE):
        yield from map(_instance, reservation["Instances"])


def _instance(described: dict[str, Any]) -> Instance:
    tags = {tag["Key"]: tag.get("Value", "") for tag in described.get("Tags", ())}
    # EC2 gives the time of an instance's end only in this text.
    ended = re.search(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d", described.get("StateTransitionReason", ""))
    return Instance(
        id=described["InstanceId"],
        group_id=tags.get(_GROUP_TAG, ""),
        state=described["State"]["Name"],
        type=described["InstanceType"],
        ami=described["ImageId"],
        template_id=tags.get("aws:ec2launchtemplate:id", ""),
        template_version=tags.get("aws:ec2launchtemplate:version", ""),
        is_spot=described.get("InstanceLifecycle") == "spot",
        launched_at=described["LaunchTime"].astimezone(UTC),
        ended_at=datetime.fromisoformat(ended[0]).replace(tzinfo=UTC) if ended else None,
        end_code=described.get("StateReason", {}).get("Code", ""),
    )
