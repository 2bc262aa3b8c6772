"""Follows node groups' launch templates to their Capacity Blocks, and finds what is wrong with those."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Q
from django.db.models.lookups import In
from django.utils import timezone
from pydantic import TypeAdapter

from pcsdash.aws.calls import Place
from pcsdash.aws.reservations import Reservation, list_reservations, reservation_named_by
from pcsdash.fleet.conditions import spec_text
from pcsdash.fleet.models import Location, Problem, Resource
from pcsdash.fleet.problems import Finding, reconcile
from pcsdash.live.models import Survey
from pcsdash.pcs.facts import purchase_option
from pcsdash.pcs.fields import MAXIMUM
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.paths import dig

SOURCE = "reservations"
NOTICE = timedelta(hours=72)
_TIME_TO_LAUNCH = timedelta(minutes=30)
_RESERVED = ("CAPACITY_BLOCK", "INTERRUPTIBLE_CAPACITY_RESERVATION")
IS_RESERVED = Q(In(spec_text("purchaseOption"), _RESERVED))
_OVER = ("expired", "cancelled", "cancelling", "failed", "payment-failed")
_ULTRASERVERS = ("p6e-", "trn2u.", "trn3u.", "u-p6e")
_NEW_BLOCK = "For another block, AWS advises a new node group, added to the same queues."
_RESERVATION = TypeAdapter(Reservation)


@dataclass(frozen=True)
class Block(Reservation):
    """A group's reservation. Its state is `missing` if EC2 no longer lists it."""

    terminates_at: datetime | None  # when EC2 begins to terminate a Capacity Block's instances

    @property
    def is_over(self) -> bool:
        has_ended = self.ends_at is not None and self.ends_at <= timezone.now()
        return has_ended or self.state in (*_OVER, "missing")

    @property
    def has_started(self) -> bool:
        return self.starts_at is None or self.starts_at <= timezone.now()


def is_reserved(group: Resource) -> bool:
    return purchase_option(group.spec) in _RESERVED


def _reserved_groups(location: Location) -> list[Resource]:
    groups = location.resources.live().filter(kind=Kind.NODE_GROUP).defer("document")
    return list(groups.filter(IS_RESERVED))


def _template_of(group: Resource) -> str:
    template = group.spec.get("customLaunchTemplate") or {}
    return f"{template['id']}/{template['version']}" if template else ""


def read_reservations(location: Location, place: Place, renew: Callable[[], None]) -> dict[str, Any]:
    """It makes no call for a region with no such group."""
    named = {}
    for template in set(map(_template_of, _reserved_groups(location))) - {""}:
        renew()
        named[template] = reservation_named_by(place, *template.split("/", 1))
    listed = list_reservations(place) if any(named.values()) else {}
    used = listed.keys() & named.values()
    return {
        "named": named,
        "listed": {key: _RESERVATION.dump_python(listed[key], mode="json") for key in used},
    }


def block_of(group: Resource, survey: Survey) -> Block | None:
    """None if the group has no reservation, or it has not been read."""
    if not is_reserved(group) or not (key := survey.data.get("named", {}).get(_template_of(group))):
        return None
    if key not in survey.data["listed"]:
        return Block(
            key, "missing", purchase_option(group.spec) == _RESERVED[0], "", "", None, 0, None, None, None
        )
    found = _RESERVATION.validate_python(survey.data["listed"][key])
    early = timedelta(minutes=60 if found.instance_type.startswith(_ULTRASERVERS) else 30)
    return Block(
        **vars(found), terminates_at=found.ends_at - early if found.is_block and found.ends_at else None
    )


def report(survey: Survey) -> None:
    blocks = ((group, block_of(group, survey)) for group in _reserved_groups(survey.location))
    findings = (
        each for group, block in blocks if block and block.is_block for each in _findings(group, block)
    )
    reconcile(SOURCE, survey.location, findings)


def _findings(group: Resource, block: Block) -> Iterator[Finding]:
    def warning(code: str, message: str, advice: str) -> Finding:
        return Finding(code, message, group, block.id, Problem.Severity.WARNING, advice)

    now, maximum, name = timezone.now(), dig(group.spec, MAXIMUM) or 0, f"Capacity Block {block.id}"
    if block.is_over:
        if maximum:
            advice = f"{_NEW_BLOCK} Then delete this group, or set its maximum to 0."
            message = f"{name} {how_it_ended(block)}, so no node can launch and the group's jobs wait."
            yield Finding("CapacityBlockExpired", message, group, block.id, advice=advice)
        return
    if block.ends_at and block.terminates_at and block.ends_at - now <= NOTICE:
        yield warning(
            "CapacityBlockEnding",
            f"{name} ends at {moment(block.ends_at)}. EC2 begins to terminate its instances earlier, at "
            f"{block.terminates_at:%H:%M} UTC.",
            f"Have jobs finish or checkpoint by then, or extend the block in the EC2 console. {_NEW_BLOCK}",
        )
    had_time = block.starts_at is None or now - block.starts_at > _TIME_TO_LAUNCH
    is_ending = block.terminates_at is not None and block.terminates_at <= now
    if block.state == "active" and block.size and not block.used and had_time and not is_ending:
        yield warning(
            "CapacityBlockUnused",
            f"{name} is paid for, and none of its {block.size:,} {block.instance_type} instances is running.",
            "The block costs the same whether or not it is used. Submit jobs to the group, or raise its "
            "minimum. If launches fail, check that one of the group's subnets is in the block's zone.",
        )
    if block.size and block.size < maximum:
        yield warning(
            "CapacityBlockTooSmall",
            f"{name} has {block.size:,} instances, and the group's maximum is {maximum:,}.",
            f"Lower the maximum to {block.size:,}. Slurm gives jobs to the other nodes, which cannot launch.",
        )


def how_it_ended(block: Block) -> str:
    if block.state == "missing":
        return "is no longer listed by EC2"
    if block.ends_at and block.state in ("active", "expired"):
        return f"expired at {moment(block.ends_at)}"
    return f"is in the state {block.state}"


def moment(time: datetime) -> str:
    return f"{time:%H:%M} UTC on {time:%Y-%m-%d}"
