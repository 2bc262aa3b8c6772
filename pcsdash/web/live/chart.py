"""The geometry of the charts that `live/_capacity.html` and `live/_bars.html` draw."""

import math
from dataclasses import dataclass
from datetime import UTC, date, datetime
from itertools import pairwise

from pcsdash.aws.capacity import PERIOD_SECONDS
from pcsdash.live.panels import ChangeMark
from pcsdash.live.readers import CAPACITY_SPAN

LEFT, RIGHT, TOP, BOTTOM = 40, 712, 22, 150
_BARS_LEFT, _BARS_RIGHT = 50, 484
_TICK_SECONDS = 4 * 3600

Point = dict[str, float]


@dataclass(frozen=True)
class Chart:
    used: str  # the paths of two areas, idle on top of used, and of a line
    idle: str
    actual: str
    levels: list[tuple[int, int]]  # y, and instances
    hours: list[tuple[int, str]]  # x, and the time
    marks: list[tuple[int, ChangeMark]]
    latest: Point
    peak: float


def chart_of(points: list[Point], marks: list[ChangeMark], now: datetime) -> Chart | None:
    end, span = now.timestamp(), CAPACITY_SPAN.total_seconds()
    points = [
        point | {"stacked": point["used"] + point["idle"]} for point in points if point["time"] >= end - span
    ]
    if not points:
        return None
    ceiling = _ceiling(max(max(point["actual"], point["stacked"]) for point in points))

    def x(time: float) -> int:
        return round(RIGHT - (RIGHT - LEFT) * max(end - time, 0) / span)

    def y(value: float) -> int:
        return round(BOTTOM - (BOTTOM - TOP) * value / ceiling)

    def edge(run: list[Point], name: str) -> list[str]:
        """Each value holds for its period. A corner is drawn only where it changes."""
        corners = [f"{x(run[0]['time'])},{y(run[0].get(name, 0))}"]
        for before, point in pairwise(run):
            if before.get(name) != point.get(name):
                corners += [f"{x(point['time'])},{y(each[name])}" for each in (before, point)]
        return [*corners, f"{x(run[-1]['time'] + PERIOD_SECONDS)},{y(run[-1].get(name, 0))}"]

    def area(upper: str, lower: str) -> str:
        return "".join(f"M{' '.join(edge(run, upper) + edge(run, lower)[::-1])}Z" for run in runs)

    runs = _runs(points)
    ticks = range(math.ceil((end - span) / _TICK_SECONDS) * _TICK_SECONDS, int(end), _TICK_SECONDS)
    return Chart(
        used=area("used", "zero"),
        idle=area("stacked", "used"),
        actual="".join(f"M{' '.join(edge(run, 'actual'))}" for run in runs),
        levels=[(y(level), level) for level in (0, ceiling // 2, ceiling)],
        hours=[(x(tick), f"{datetime.fromtimestamp(tick, UTC):%H:%M}") for tick in ticks],
        marks=[(x(mark.at.timestamp()), mark) for mark in marks],
        latest=points[-1],
        peak=max(point["actual"] for point in points),
    )


@dataclass(frozen=True)
class Bar:
    x: int  # of its middle
    top: int
    busy: str  # the paths of its two parts
    idle: str
    mark: str
    label: str
    words: str


@dataclass(frozen=True)
class Bars:
    bars: list[Bar]
    levels: list[tuple[int, int]]


def bars_of(days: list[tuple[str, float | None, float | None, bool]]) -> Bars:
    """Each day has its ISO date, its hours, the idle ones among them, and whether some data is missing."""
    ceiling, step = (
        _ceiling(max(hours or 0 for _, hours, _, _ in days)),
        (_BARS_RIGHT - _BARS_LEFT) / len(days),
    )
    half, labelled = round(step * 0.35), math.ceil(len(days) / 7)

    def y(value: float) -> int:
        return round(BOTTOM - (BOTTOM - TOP) * value / ceiling)

    bars = []
    for number, (day, hours, idle, has_gaps) in enumerate(days):
        x, name = round(_BARS_LEFT + step * (number + 0.5)), f"{date.fromisoformat(day):%-d %b}"
        top, split = y(hours or 0), y(max((hours or 0) - (idle or 0), 0))
        words = f"{name}: no data" if hours is None else f"{name}: {hours:,.0f} hours"
        words += f", {idle / hours:.0%} idle" if hours and idle is not None else ""
        bars.append(
            Bar(
                x,
                top,
                busy=f"M{x - half},{BOTTOM}V{split}H{x + half}V{BOTTOM}Z",
                idle=f"M{x - half},{split}V{top}H{x + half}V{split}Z",
                mark="?" if hours is None else "*" if has_gaps else "",
                label="" if (len(days) - 1 - number) % labelled else name,
                words=f"{words}, with some data missing" if has_gaps and hours is not None else words,
            )
        )
    return Bars(bars, [(y(level), level) for level in (0, ceiling // 2, ceiling)])


def _ceiling(peak: float) -> int:
    """A round number at or above the peak, whose half is whole."""
    size = 10 ** math.floor(math.log10(max(peak, 1)))
    return int(next(step * size for step in (2, 4, 6, 8, 10) if step * size >= peak))


def _runs(points: list[Point]) -> list[list[Point]]:
    """Split where CloudWatch has nothing, so that a gap is not drawn as data."""
    runs = [[points[0]]]
    for before, point in pairwise(points):
        if point["time"] - before["time"] > PERIOD_SECONDS:
            runs.append([])
        runs[-1].append(point)
    return runs
