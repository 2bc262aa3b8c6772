"""The AMIs that node groups use, with what EC2 last said about each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import F, QuerySet
from pydantic import TypeAdapter

from pcsdash.aws.calls import Place
from pcsdash.aws.images import describe_images
from pcsdash.fleet.conditions import spec_text
from pcsdash.fleet.models import Location, Resource
from pcsdash.live.models import Survey
from pcsdash.pcs.images import Image
from pcsdash.pcs.kinds import Kind

# A survey's data. None stands for an AMI that EC2 does not have.
_FOUND = TypeAdapter(dict[str, Image | None])


@dataclass(frozen=True)
class ImageUse:
    ami: str  # "" for the groups that take their launch template's
    region: str
    location_id: int  # one in which it is used
    groups: int
    old_nodes: int | None  # None if some group's instances are not known
    image: Image | None
    is_missing: bool
    error: str  # why EC2 could not be asked

    @property
    def is_expected(self) -> bool:
        """Whether EC2 has yet to be asked about it."""
        return bool(self.ami) and not (self.image or self.is_missing or self.error)


def with_amis(resources: QuerySet[Resource]) -> Any:
    """The node groups among the resources, each with its `ami` and its count of `old_nodes`."""
    groups = resources.filter(kind=Kind.NODE_GROUP, gone_at=None).only("location", "cluster", "region")
    return groups.annotate(ami=spec_text("amiId"), old_nodes=F("census__old"))


def read_images(location: Location, place: Place) -> dict[str, Any]:
    amis = set(with_amis(location.resources.all()).values_list("ami", flat=True)) - {""}
    return dict(_FOUND.dump_python(dict.fromkeys(amis) | describe_images(place, amis), mode="json"))


def uses_of(groups: Sequence[Any], surveys: Sequence[Survey]) -> list[ImageUse]:
    """One row for each AMI and region, the most used first. `groups` come from `with_amis`."""
    found = {survey.location_id: _FOUND.validate_python(survey.data) for survey in surveys}
    errors = {survey.location_id: survey.error for survey in surveys}
    users: defaultdict[tuple[str, str], list[Any]] = defaultdict(list)
    for group in groups:
        users[group.ami, group.region].append(group)
    uses = []
    for (ami, region), each in users.items():
        locations, old = sorted({group.location_id for group in each}), [group.old_nodes for group in each]
        answers = [found[pk][ami] for pk in locations if ami in found[pk]]
        uses.append(
            ImageUse(
                ami,
                region,
                location_id=locations[0],
                groups=len(each),
                old_nodes=None if None in old else sum(old),
                image=next(filter(None, answers), None),
                is_missing=None in answers,
                error=next(filter(None, (errors[pk] for pk in locations)), "") if ami else "",
            )
        )
    return sorted(uses, key=lambda use: (not use.ami, -use.groups, use.region, use.ami))
