"""Counts each node group's instances, and finds the groups whose nodes do not come up."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from django.conf import settings

from pcsdash.aws.instances import Instance
from pcsdash.fleet.models import Location, Resource
from pcsdash.fleet.problems import Finding, is_reconciled, reconcile
from pcsdash.live import launches, usage
from pcsdash.live.models import Census
from pcsdash.pcs.facts import idle_seconds
from pcsdash.pcs.fields import FIELDS, LAUNCH_TEMPLATE, MINIMUM, Impact
from pcsdash.pcs.kinds import ACTIVE, SUSPENDED, UPDATE_FAILED, Kind
from pcsdash.pcs.paths import dig

SOURCE = "instances"
POLL_SYNCS = 5  # sync intervals between two counts, unless a page or a gate asks for more
SHORTAGE = timedelta(minutes=30)
CHURN_GENERATIONS = 3
_CHURN_LIFE = timedelta(minutes=45)  # a node that never joins is replaced well within this
_REMEMBERED = timedelta(hours=3)
_MAX_LIVES = 200
_ALIKE_SECONDS = 180

_CHURNING = "NodesChurning"
_RECIPE = sorted({field.path[0] for field in FIELDS if field.impact is Impact.REPLACES_NODES})
_COLUMNS = [field.name for field in Census._meta.fields if not field.primary_key]

_SHORTAGE_ADVICE = (
    "The cluster's scaling logs distinguish missing capacity from a full quota or a launch error. Check the "
    "EC2 quota for the instance type, its availability in the subnets' zones, any capacity reservation, and "
    "the launch template."
)


def take_census(
    location: Location, instances: Iterable[Instance], now: datetime
) -> dict[str, list[Instance]]:
    """Store what the region's groups run, and report problems. Returns the instances by group ID."""
    by_group: defaultdict[str, list[Instance]] = defaultdict(list)
    for instance in sorted(instances, key=lambda each: (each.launched_at, each.id)):
        by_group[instance.group_id].append(instance)
    live = location.resources.live().filter(kind=Kind.NODE_GROUP)
    known = {census.pk: census for census in Census.objects.filter(group__location=location)}
    moved: list[Census] = []
    findings: list[Finding] = []
    for group in live.select_related("cluster").defer("document", "cluster__document"):
        before = known.pop(group.pk, None)
        ended = _end_times(by_group[group.aws_id], before or Census(), now)
        by_group[group.aws_id] = [
            replace(each, ended_at=datetime.fromtimestamp(ended[each.id], UTC)) if each.id in ended else each
            for each in by_group[group.aws_id]
        ]
        census = _count(group, by_group[group.aws_id], before or Census(), now)
        census.ended = ended
        found = list(_findings(group, census, by_group[group.aws_id], now))
        census.died = _last_death(by_group[group.aws_id], any(each.code == _CHURNING for each in found))
        if before is None or any(getattr(census, name) != getattr(before, name) for name in _COLUMNS):
            moved.append(census)
        findings.extend(found)
    Census.objects.bulk_create(moved, update_conflicts=True, update_fields=_COLUMNS, unique_fields=["group"])
    Census.objects.filter(pk__in=known).delete()
    usage.add_instances(location, by_group, now)
    # An open problem needs its "last seen" updated.
    if findings or not is_reconciled(SOURCE, location, findings):
        reconcile(SOURCE, location, findings)
    return by_group


def forget_census(location: Location) -> None:
    """Drop the counts and problems, which cannot be kept up to date without the permission."""
    Census.objects.filter(group__location=location).delete()
    reconcile(SOURCE, location, [])


def _end_times(instances: list[Instance], before: Census, now: datetime) -> dict[str, int]:
    """For the nodes that EC2 gives no end time: when each was first seen ended.

    That can be a whole poll late, and so after its replacement's launch. If the same poll is the first to
    show a later node, that launch is used, so that the two do not seem to overlap.
    """
    seen = {row["id"] for row in before.instances} | before.ended.keys()
    recently = now - timedelta(seconds=(POLL_SYNCS + 1) * settings.SYNC_SECONDS)
    starts = sorted({e.launched_at for e in instances if e.id not in seen and recently < e.launched_at < now})

    def first_seen(instance: Instance) -> int:
        later = starts[bisect_right(starts, instance.launched_at) :][:1]
        return int(min([*later, now]).timestamp())

    undated = (each for each in instances if each.has_ended and not each.ended_at)
    return {each.id: before.ended.get(each.id) or first_seen(each) for each in undated}


def _count(group: Resource, instances: list[Instance], before: Census, now: datetime) -> Census:
    recipe = _follow(group, before.recipe)
    rows = [
        {
            "id": each.id,
            "state": each.state,
            "type": each.type,
            "ami": each.ami,
            "launched_at": each.launched_at.isoformat(),
            "old": each.state == "running" and is_outdated(each, group, recipe["changed"]),
        }
        for each in instances
        if each.state != "terminated"
    ]
    running = sum(row["state"] == "running" for row in rows)
    is_short = _should_run(group) and running < _minimum(group)
    old = sum(bool(row["old"]) for row in rows)
    return Census(
        group=group,
        running=running,
        present=len(rows),
        old=old,
        to_replace=old and max(old, before.to_replace if before.old else before.running),
        instances=rows,
        below_since=(before.below_since or now) if is_short else None,
        lives=_lives(before.lives, instances, now),
        recipe=recipe,
    )


def _lives(before: list[list[int]], instances: list[Instance], now: datetime) -> list[list[int]]:
    """To the minute, so that the nodes of one launch count once."""
    seen = {(launch, end) for launch, end in before} | {
        (int(each.launched_at.timestamp()) // 60 * 60, int(each.ended_at.timestamp()) // 60 * 60)
        for each in instances
        if each.ended_at and each.ended_at - each.launched_at < _CHURN_LIFE
    }
    oldest = (now - _REMEMBERED).timestamp()
    return [[launch, end] for launch, end in sorted(seen) if end > oldest][-_MAX_LIVES:]


def _last_death(instances: list[Instance], is_churning: bool) -> list[Any]:
    """A node that fails to boot shuts itself down, or is replaced like the others of a churning group."""
    deaths = [
        [int(each.ended_at.timestamp()), each.id]
        for each in instances
        if each.ended_at and each.ended_at - each.launched_at < _CHURN_LIFE
        if is_churning or each.end_code == "Client.InstanceInitiatedShutdown"
    ]
    return max(deaths, default=[])


def _follow(group: Resource, recipe: dict[str, Any]) -> dict[str, Any]:
    """The current recipe. A change is dated by `modifiedAt` if that changed, and otherwise by our read."""
    values, modified = {name: group.spec.get(name) for name in _RECIPE}, group.modified_at.timestamp()
    when = group.read_at.timestamp() if modified == recipe.get("modified") else modified
    moved = [name for name, value in recipe.get("values", {}).items() if value != values.get(name)]
    changed = recipe.get("changed", {}) | dict.fromkeys(moved, int(when))
    return {"values": values, "modified": modified, "changed": changed}


def is_outdated(instance: Instance, group: Resource, changed: dict[str, int]) -> bool:
    """Compares the AMI and template that EC2 shows. Other settings go by the times in `changed`."""
    stale = {name: instance.launched_at.timestamp() < when for name, when in changed.items()}
    if ami := group.spec.get("amiId"):
        stale["amiId"] = instance.ami != ami
    template = group.spec.get(LAUNCH_TEMPLATE) or {}
    # The tags may name a template of PCS's own, and "$Latest" is no number to compare with.
    if instance.template_id == template.get("id") and str(template.get("version")).isdigit():
        stale[LAUNCH_TEMPLATE] = instance.template_version != template["version"]
    return any(stale.values())


def _findings(group: Resource, census: Census, instances: list[Instance], now: datetime) -> Iterator[Finding]:
    if census.below_since and now - census.below_since >= SHORTAGE:
        message = (
            f"It has run fewer than its minimum for over 30 minutes: {census.running} of {_minimum(group)}."
        )
        yield Finding("BelowMinimum", message, group, advice=launches.advice_for(group, _SHORTAGE_ADVICE))
    if _should_run(group) and (_churns(group, instances) or _times_out(census.lives, now)):
        message = "Its nodes are replaced again and again, each within 45 minutes of its launch."
        yield Finding(_CHURNING, message, group, advice=launches.advice_for(group, launches.BOOTSTRAP_ADVICE))


def _churns(group: Resource, instances: list[Instance]) -> bool:
    """Whether short-lived nodes replaced one another in a way that scaling down cannot explain."""
    replaced = _generations(instances, _CHURN_LIFE)
    if len(replaced) < CHURN_GENERATIONS:
        return False
    # The minimum is never scaled down, so that many nodes should have outlived the last of those.
    since = replaced[-1].launched_at
    if sum(each.state == "running" and each.launched_at <= since for each in instances) < _minimum(group):
        return True
    # Any other node is kept for the idle time at least, unless EC2 takes it back.
    idle = timedelta(seconds=idle_seconds(group.spec, (group.cluster or group).spec))
    return len(_generations([each for each in instances if not each.is_spot], idle)) >= CHURN_GENERATIONS


def _times_out(lives: list[list[int]], now: datetime) -> bool:
    """Whether node after node has lasted the same time and been replaced at once, as when none can join.

    Such nodes can outlast the idle time. Nodes that run short jobs are less regular. Only one sequence
    of nodes is followed, because among many overlapping ones some would match by chance.
    """
    run: list[tuple[int, int]] = []
    for launch, end in lives:
        if run and launch - run[-1][0] < _ALIKE_SECONDS:
            continue
        follows = run and abs(launch - run[-1][1]) <= _ALIKE_SECONDS
        is_alike = run and abs((end - launch) - (run[-1][1] - run[-1][0])) <= _ALIKE_SECONDS
        run = [*run, (launch, end)] if follows and is_alike else [(launch, end)]
    return len(run) >= CHURN_GENERATIONS and run[-1][1] > (now - _CHURN_LIFE).timestamp()


def _generations(instances: list[Instance], life: timedelta) -> list[Instance]:
    """The longest run of instances that lived less than this, each launched after the last had ended."""
    ended = [(each.ended_at, each) for each in instances if each.ended_at]
    run, last_end = [], None
    for end, instance in sorted(ended, key=lambda pair: pair[0]):
        if end - instance.launched_at < life and (last_end is None or instance.launched_at >= last_end):
            run.append(instance)
            last_end = end
    return run


def _minimum(group: Resource) -> int:
    return dig(group.spec, MINIMUM) or 0


def _should_run(group: Resource) -> bool:
    is_suspended = group.cluster is not None and group.cluster.status == SUSPENDED
    return group.status in (ACTIVE, UPDATE_FAILED) and not is_suspended
