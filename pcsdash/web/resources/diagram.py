"""The layout of a cluster's diagram: queues on the left, and the node groups that they use on the right."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean
from typing import Any

from pcsdash.fleet.models import Resource
from pcsdash.live.jobs import by_queue
from pcsdash.live.panels import GroupCount
from pcsdash.pcs.facts import group_ids, is_default_queue
from pcsdash.pcs.fields import MAXIMUM, MINIMUM, QUEUE_GROUPS, SLURM_SETTINGS
from pcsdash.pcs.kinds import Kind
from pcsdash.web.resources.columns import Row

# These agree with the shapes in templates/resources/_diagram.html.
TOP, PITCH, BOX_HEIGHT = 24, 54, 46
LINE_START, LINE_END = 331, 429


@dataclass(frozen=True)
class Box:
    resource: Resource
    y: int
    detail: str
    lines: Sequence[str] = ()  # SVG paths to the groups that a queue uses
    feeds: str = ""
    count: str = ""  # its nodes or jobs, if they are known
    is_short: bool = False  # of its minimum


@dataclass(frozen=True)
class Diagram:
    queues: list[Box]
    groups: list[Box]
    height: int


def diagram_of(
    rows: Sequence[Row], counts: Sequence[GroupCount] = (), slurm: dict[str, Any] | None = None
) -> Diagram:
    queues = [row for row in rows if row.resource.kind == Kind.QUEUE]
    groups = [row for row in rows if row.resource.kind == Kind.NODE_GROUP]
    feeders: dict[str, list[int]] = {}
    for index, queue in enumerate(queues):
        for group_id in group_ids(queue.resource.spec):
            feeders.setdefault(group_id, []).append(index)
    # Each group goes near its queues, so that few lines cross. Those in no queue, such as login, go last.
    groups.sort(key=lambda group: mean(feeders.get(group.resource.aws_id, [len(queues)])))
    group_y = {group.resource.aws_id: TOP + index * PITCH for index, group in enumerate(groups)}

    jobs = by_queue(slurm or {}, (queue.resource.name for queue in queues))
    nodes = {count.id: count for count in counts if count.running is not None}
    queue_boxes = []
    for index, queue in enumerate(queues):
        y = TOP + index * PITCH
        lines = [_line(y, group_y[each]) for each in group_ids(queue.resource.spec) if each in group_y]
        feeds = queue.words(*QUEUE_GROUPS)
        detail, count = _queue_detail(queue, len(lines)), _jobs(jobs.get(queue.resource.name))
        queue_boxes.append(Box(queue.resource, y, detail, lines, feeds, count))
    group_boxes = [
        _group_box(row, group_y[row.resource.aws_id], nodes.get(row.resource.pk)) for row in groups
    ]
    return Diagram(queue_boxes, group_boxes, TOP + PITCH * max(len(queues), len(groups)))


def _line(start: int, end: int) -> str:
    start, end, bend = start + BOX_HEIGHT // 2, end + BOX_HEIGHT // 2, (LINE_START + LINE_END) // 2
    return f"M{LINE_START} {start}C{bend} {start} {bend} {end} {LINE_END} {end}"


def _queue_detail(queue: Row, groups: int) -> str:
    limit = queue.words(*SLURM_SETTINGS, "MaxTime")
    parts = (
        "default" if is_default_queue(queue.resource.spec) else "",
        "" if groups else "no node group",
        f"jobs up to {limit}" if limit else "no time limit",
    )
    return " · ".join(filter(None, parts))


def _jobs(jobs: dict[str, Any] | None) -> str:
    if not jobs:
        return ""
    parts = (f"{jobs[state]:,} {state}" for state in ("running", "pending") if jobs[state])
    return ", ".join(parts) or "no jobs"


def _group_box(group: Row, y: int, nodes: GroupCount | None) -> Box:
    count, is_short = (f"{nodes.running:,} running", bool(nodes.below_since)) if nodes else ("", False)
    return Box(group.resource, y, _group_detail(group), count=count, is_short=is_short)


def _group_detail(group: Row) -> str:
    least, most = group.words(*MINIMUM), group.words(*MAXIMUM)
    size = least if least == most else f"{least} to {most}"
    return " · ".join(filter(None, (size, group.words("purchaseOption"), group.words("instanceConfigs"))))
