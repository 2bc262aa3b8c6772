"""The AMIs that node groups use, with what EC2 last said about each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, QuerySet, Sum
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


def with_amis(resources: QuerySet[Resource]) -> list[Any]:
    """The node groups among the resources, counted by `ami` and `location_id`."""
    groups = resources.filter(kind=Kind.NODE_GROUP, gone_at=None).annotate(ami=spec_text("amiId"))
    totals = {"groups": Count("pk"), "counted": Count("census"), "old_nodes": Sum("census__old")}
    rows = groups.values("ami", "location_id", "region").annotate(**totals)
    return list(rows.values_list("ami", "location_id", "region", *totals, named=True))


def read_images(location: Location, place: Place) -> dict[str, Any]:
    amis = {each.ami for each in with_amis(location.resources.all())} - {""}
    return dict(_FOUND.dump_python(dict.fromkeys(amis) | describe_images(place, amis), mode="json"))


def uses_of(rows: Sequence[Any], surveys: Sequence[Survey]) -> list[ImageUse]:
    """One row for each AMI and region, the most used first. `rows` come from `with_amis`."""
    found = {survey.location_id: _FOUND.validate_python(survey.data) for survey in surveys}
    errors = {survey.location_id: survey.error for survey in surveys}
    users: defaultdict[tuple[str, str], list[Any]] = defaultdict(list)
    for row in rows:
        users[row.ami, row.region].append(row)
    uses = []
    for (ami, region), each in users.items():
        locations = sorted(row.location_id for row in each)
        is_counted = all(row.counted == row.groups for row in each)
        answers = [found[pk][ami] for pk in locations if ami in found[pk]]
        uses.append(
            ImageUse(
                ami,
                region,
                location_id=locations[0],
                groups=sum(row.groups for row in each),
                old_nodes=sum(row.old_nodes for row in each) if is_counted else None,
                image=next(filter(None, answers), None),
                is_missing=None in answers,
                error=next(filter(None, (errors[pk] for pk in locations)), "") if ami else "",
            )
        )
    return sorted(uses, key=lambda use: (not use.ami, -use.groups, use.region, use.ami))
