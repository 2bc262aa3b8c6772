"""Capacity reservations, and the launch templates that name them."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from pcsdash.aws.calls import Place, pages
from pcsdash.aws.images import template_data
from pcsdash.pcs.paths import dig

_TARGET = ("CapacityReservationSpecification", "CapacityReservationTarget", "CapacityReservationId")
_SIZE_TAG = "aws:ec2capacityreservation:incrementalRequestedQuantity"


@dataclass(frozen=True)
class Reservation:
    id: str
    state: str
    is_block: bool
    instance_type: str
    zone: str
    size: int | None  # None if EC2 does not give it
    used: int
    starts_at: datetime | None
    ends_at: datetime | None


def reservation_named_by(place: Place, template_id: str, version: str) -> str:
    """The reservation's ID, or "" if the template names none or no longer exists."""
    return dig(template_data(place, template_id, version), _TARGET) or ""


def list_reservations(place: Place) -> dict[str, Reservation]:
    """All of the region's, by ID. With `CapacityReservationIds`, one missing ID would fail the call."""
    return {
        each["CapacityReservationId"]: Reservation(
            id=each["CapacityReservationId"],
            state=each["State"],
            is_block=each.get("ReservationType") == "capacity-block",
            instance_type=each.get("InstanceType", ""),
            zone=each.get("AvailabilityZone", ""),
            size=each.get("TotalInstanceCount") or _size_bought(each),
            used=each.get("TotalInstanceCount", 0) - each.get("AvailableInstanceCount", 0),
            starts_at=_utc(each.get("StartDate")),
            ends_at=_utc(each.get("EndDate")),
        )
        for each in pages(place, "ec2:DescribeCapacityReservations", "CapacityReservations", MaxResults=1000)
    }


def _size_bought(reservation: dict[str, Any]) -> int | None:
    """Until a block starts, EC2 counts 0 instances and gives its size only in a tag."""
    size = next((tag["Value"] for tag in reservation.get("Tags", ()) if tag["Key"] == _SIZE_TAG), "")
    return int(size) if size.isdecimal() else None


def _utc(time: datetime | None) -> datetime | None:
    return time and time.astimezone(UTC)
