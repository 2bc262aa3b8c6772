"""Keeps a month of daily totals: a cluster's from CloudWatch, and a node group's from its instances."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from pcsdash.aws.calls import Place
from pcsdash.aws.capacity import CLUSTERS_PER_CALL, read_averages
from pcsdash.aws.instances import Instance
from pcsdash.fleet.models import Location
from pcsdash.live.models import DailyUsage
from pcsdash.pcs.kinds import Kind

KEPT_DAYS = 30
DAY, HOUR = timedelta(days=1), timedelta(hours=1)
# EC2 lists a terminated instance for about an hour, so a count can see this far back and miss none.
_VISIBLE = timedelta(minutes=45)


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def whole_hour(moment: datetime) -> datetime:
    return moment.replace(minute=0, second=0, microsecond=0)


def overlap(start: datetime, end: datetime, since: datetime, until: datetime) -> float:
    """In hours."""
    return max((min(end, until) - max(start, since)) / HOUR, 0)


def read_usage(
    location: Location, place: Place, before: dict[str, Any], now: datetime, renew: Callable[[], None]
) -> tuple[dict[str, Any], list[DailyUsage]]:
    """Whole days are read, from the day before the last read, so CloudWatch's late values are picked up."""
    clusters = dict(location.resources.live().filter(kind=Kind.CLUSTER).values_list("aws_id", "pk"))
    ids, first = sorted(clusters), now.date() - (KEPT_DAYS - 1) * DAY
    if before and set(before["clusters"]).issuperset(ids):
        first = max(first, date.fromisoformat(before["day"]) - DAY)
    until = whole_hour(now)
    rows: dict[tuple[str, date], DailyUsage] = {}
    for start in range(0, len(ids), CLUSTERS_PER_CALL):
        renew()
        batch = ids[start : start + CLUSTERS_PER_CALL]
        for cluster_id, hours in read_averages(place, batch, midnight(first), until, 3600).items():
            for hour in hours:
                day = datetime.fromtimestamp(hour["time"], UTC).date()
                if (cluster_id, day) not in rows:
                    rows[cluster_id, day] = DailyUsage(resource_id=clusters[cluster_id], day=day, until=until)
                row = rows[cluster_id, day]
                row.covered_hours += 1
                row.node_hours += hour["actual"]
                row.used_hours += hour["used"]
                row.idle_hours += hour["idle"]
    return {"clusters": ids, "day": now.date().isoformat()}, list(rows.values())


def add_instances(location: Location, by_group: Mapping[str, list[Instance]], now: datetime) -> None:
    """Add the time that each group's instances ran since the last count. A longer pause leaves a gap."""
    days = sorted({(now - _VISIBLE).date(), now.date()})
    stored = DailyUsage.objects.filter(resource__location=location, day__in=days)
    known: defaultdict[tuple[int, date], DailyUsage | None] = defaultdict(lambda: None)
    known.update({(row.resource_id, row.day): row for row in stored})
    rows = []
    for pk, group_id in location.resources.live().filter(kind=Kind.NODE_GROUP).values_list("pk", "aws_id"):
        for day in days:
            row = known[pk, day] or DailyUsage(resource_id=pk, day=day, until=midnight(day))
            since, until = max(row.until, now - _VISIBLE), min(now, midnight(day + DAY))
            if since < until:
                lives = ((each.launched_at, each.ended_at or now) for each in by_group.get(group_id, ()))
                row.node_hours += sum(overlap(*life, since, until) for life in lives)
                row.covered_hours += (until - since) / HOUR
                row.until = until
                rows.append(row)
    store(location, rows, now)


def store(location: Location, rows: list[DailyUsage], now: datetime) -> None:
    """Replace these days, and delete those that are too old to be shown."""
    columns = ["until", "covered_hours", "node_hours", "used_hours", "idle_hours"]
    for row in rows:
        row.pk = None  # A stored row is matched by its resource and day.
    DailyUsage.objects.bulk_create(
        rows, update_conflicts=True, update_fields=columns, unique_fields=["resource", "day"]
    )
    DailyUsage.objects.filter(resource__location=location, day__lte=now.date() - KEPT_DAYS * DAY).delete()
