"""The first sync against both baselines, a sync that finds nothing new, and ten times the fleet."""

import json
from collections.abc import Iterator
from dataclasses import astuple
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.deployment import TIMEOUT_SECONDS, Usage
from benchmarks.fleet import LATENCY, Fleet
from benchmarks.rig import RELEASE, Rig
from benchmarks.table import Row
from pcsdash.audit.models import Event
from tests.support.programs import ROOT


def first_and_quiet(rig: Rig) -> Iterator[Row]:
    fleet, crawls = rig.large, []
    for _ in range(rig.rounds):
        rig.sync_afresh(fleet)
        crawls.append(crawl := _result(rig.baseline(threads=32)))
        rig.sync_afresh(fleet, rig.release)
    ours, released = _typical(rig, fleet), _typical(rig, fleet, rig.release)
    bare, bare_cpu = (median(each[name] for each in crawls) for name in ("seconds", "cpu"))
    yield Row(
        "First sync",
        "≤ 1.0× the time of a bare 32-thread crawl",
        f"{ours.seconds / bare:.2f}×: {ours.seconds:.1f} s against {bare:.1f} s (CPU time "
        f"{ours.cpu_seconds:.1f} s against {bare_cpu:.1f} s). {RELEASE}: {released.seconds / bare:.2f}×",
        ours.seconds <= bare,
    )
    deployment = rig.synced(fleet)

    def row_versions() -> set[Any]:
        # PostgreSQL gives a row a new xmin at each UPDATE, even one that changes no value.
        return set(deployment.sql("SELECT id, xmin::text FROM fleet_resource"))

    rig.aws.take_calls()
    logged = Event.objects.exclude(action="sync.resumed")  # The other rounds may have left a gap.
    versions, events = row_versions(), logged.count()
    deployment.run("sync")
    calls, allowed = rig.aws.take_calls(), fleet.regions + 2 * fleet.clusters
    rewritten, events = len(row_versions() - versions), logged.count() - events
    yield Row(
        "Sync when nothing has changed",
        f"≤ {allowed:,} PCS calls, no events, no rewritten rows",
        f"{len(calls):,} calls in {calls[-1].time - calls[0].time + LATENCY:.1f} s "
        f"(a full read makes {crawl['calls']:,}), {events} events, {rewritten} rows",
        len(calls) <= allowed and not events and not rewritten,
    )


def tenfold(rig: Rig) -> Iterator[Row]:
    one, ten = _typical(rig, rig.large), _typical(rig, rig.tenfold)
    time, memory = ten.seconds / one.seconds, ten.megabytes / one.megabytes
    work = "Ten times the fleet"
    figure = f"{time:.1f}×: {ten.seconds:.0f} s (CPU time {ten.cpu_seconds:.0f} s)"
    yield Row(work, "First sync ≤ 12×", figure, time <= 12)
    figure = f"{memory:.2f}×: {ten.megabytes:.0f} MB against {one.megabytes:.0f} MB"
    yield Row(work, "Worker memory ≤ 2×", figure, memory <= 2)


def start_serial(rig: Rig) -> Iterator[Row]:
    """Start the serial baseline. It mostly waits for minutes, so the following parts run meanwhile."""
    rig.serial.start()
    yield from ()


def finish_serial(rig: Rig) -> Iterator[Row]:
    serial, ours = _result(rig.serial), _typical(rig, rig.large).seconds
    # Exclude time spent waiting for a core that other parts were using, which would flatter pcsdash.
    alone = serial["calls"] * LATENCY + serial["cpu"]
    yield Row(
        "First sync",
        "≥ 14× the speed of a serial script",
        f"{alone / ours:.1f}×: {ours:.1f} s against {alone:.0f} s ({serial['seconds']:.0f} s on the clock)",
        alone >= 14 * ours,
    )


def _typical(rig: Rig, fleet: Fleet, source: Path = ROOT) -> Usage:
    """The medians of the rounds' first syncs."""
    rig.synced(fleet, source)
    return Usage(*map(median, zip(*map(astuple, rig.first_syncs[fleet, source]), strict=True)))


def _result(baseline: Any) -> dict[str, float]:
    if baseline.popen.wait(TIMEOUT_SECONDS):
        raise RuntimeError(f"The baseline failed:\n{baseline.output}")
    result: dict[str, float] = json.loads(baseline.output.splitlines()[-1])
    return result
