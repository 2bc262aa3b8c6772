"""Every rule of the health gate, with no database. Times are in minutes since the write."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from pcsdash.changes.health import EC2, SLURM, Facts, Node, Source, judge, launches_nodes
from pcsdash.pcs.edits import Edit
from pcsdash.pcs.fields import MINIMUM
from pcsdash.pcs.kinds import Kind

WRITE = datetime(2027, 1, 4, 9, tzinfo=UTC)
CRASH = "shut itself down"


def at(minutes):
    return WRITE + timedelta(minutes=minutes)


def node(launched, ended=None, **more):
    return Node("i-1", at(launched), ended is None, None if ended is None else at(ended), **more)


def group(now, *nodes, minimum=1, ec2=None, **more):
    """The step succeeded at minute 1, and the soak is 40 minutes."""
    sources = {EC2: ec2 or Source(at(now))}
    facts = Facts(Kind.NODE_GROUP, at(now), WRITE, at(1), timedelta(minutes=40), sources=sources, nodes=nodes)
    return replace(facts, **{"minimum": minimum, "maximum": 8, "idle_time": timedelta(minutes=10)} | more)


def cluster(now, slurm):
    return Facts(Kind.CLUSTER, at(now), WRITE, at(1), timedelta(minutes=40), sources={SLURM: slurm})


OLD = node(-600)
CASES = {
    "nothing read yet": (group(2, ec2=Source()), "waiting", "Waiting for EC2"),
    "young node": (group(35, node(2)), "waiting", "33 min of 40 min"),
    "soaked node": (group(42, node(2)), "passed", "stayed up for 40 min"),
    "soak counts only to the last read": (group(45, node(2), ec2=Source(at(39))), "waiting", "37 min of"),
    "Slurm's word ends the wait": (group(5, node(2, joined=True)), "passed", "joined Slurm"),
    "an old node's join proves nothing": (group(5, node(-9, joined=True)), "waiting", "1 old node,"),
    "launched with the old AMI": (group(45, node(0, outdated=True)), "unproven", "1 old node,"),
    "joined, but below the minimum": (group(5, node(2, joined=True), minimum=3), "waiting", "minimum is 3"),
    "stays below the minimum": (group(91, node(2), minimum=3), "failed", "Too few new nodes"),
    "old nodes make up the minimum": (group(42, OLD, node(2), minimum=2), "passed", "runs 2 nodes"),
    "no node yet": (group(30, minimum=2), "waiting", "Waiting for new nodes"),
    "no node ever": (group(41, minimum=2), "failed", "No new node came up in 40 min"),
    "shut itself down": (group(33, node(2, 32, crash=CRASH), minimum=0), "failed", "down within 30 min"),
    "the minimum's node was replaced": (group(33, node(2, 32), node(32)), "failed", "1 new node died"),
    "ended before the idle time": (group(9, node(2, 8), minimum=0), "failed", "was terminated"),
    "died after the soak, seen late": (group(50, node(2, 45, crash=CRASH), node(3)), "failed", CRASH),
    "one bad host": (group(42, node(2, 5, crash=CRASH), node(2), node(2)), "passed", "stayed up"),
    "a third of the new nodes died": (
        group(42, *[node(2, 5, crash=CRASH)] * 2, *[node(2)] * 4),
        "unproven",
        "2 other new nodes died",
    ),
    "two bad hosts in a large group": (
        group(42, *[node(2, 5, crash=CRASH)] * 2, *[node(2)] * 20),
        "passed",
        "2 other new nodes died",
    ),
    "soaked, but not joined yet": (group(42, node(2, joined=False)), "waiting", "not in service"),
    "soaked, and never joined": (group(95, node(2, joined=False)), "unproven", "has not joined Slurm"),
    "launched during the update, perhaps with the old scripts": (
        group(50, node(2, joined=True), settled_at=at(6), old_nodes_look_new=True),
        "unproven",
        "1 old node,",
    ),
    "launched as the update ended": (
        group(50, node(5.5), settled_at=at(6), old_nodes_look_new=True),
        "passed",
        "stayed up",
    ),
    "scaled down": (group(30, OLD, node(2, 25)), "waiting", "scaled down"),
    "only ever scaled down": (group(41, node(2, 25), minimum=0), "unproven", "scaled down"),
    "comes and goes": (group(95, node(2, 25), node(90), minimum=0), "unproven", "scaled down"),
    "Spot taken back": (group(9, node(2, 4, reclaimed=True), node(5)), "waiting", "4 min of 40 min"),
    "an old node's end is expected": (group(9, node(-600, 2), node(2)), "waiting", "7 min of 40 min"),
    "up, but drained": (group(95, node(2, fault="gres count")), "unproven", "out of service: gres count"),
    "old nodes may yet go": (group(30, OLD), "waiting", "busy with jobs"),
    "old nodes stay busy": (group(41, OLD), "unproven", "busy with jobs"),
    "a job may yet come": (group(5, minimum=0), "waiting", "Submit a job"),
    "no nodes": (group(11, minimum=0), "unproven", "Submit a job"),
    "no node can launch": (group(2, minimum=0, maximum=0), "unproven", "maximum is 0"),
    "EC2 denied": (group(2, ec2=Source(error="No.", denied=True)), "unproven", "may not list"),
    "EC2 fails briefly": (group(9, node(2), ec2=Source(at(3), "Throttled")), "waiting", "1 min of"),
    "EC2 fails for long": (group(60, node(2), ec2=Source(at(3), "Throttled")), "unproven", "Throttled"),
    "changed again": (group(42, node(2), superseded=True), "unproven", "changed again"),
    "controller answers": (cluster(2, Source(at(2))), "passed", "answered"),
    "controller not asked yet": (cluster(2, Source()), "waiting", "controller"),
    "controller restarting": (cluster(5, Source(error="HTTP 502")), "waiting", "HTTP 502"),
    "controller silent": (cluster(12, Source(error="HTTP 502")), "unproven", "HTTP 502"),
    "its key is denied": (cluster(2, Source(error="No key", denied=True)), "unproven", "No key"),
    "Slurm view off": (cluster(2, Source(error="REST is off", off=True)), "skipped", "REST is off"),
}


@pytest.mark.parametrize(("facts", "state", "words"), CASES.values(), ids=CASES)
def test_the_verdict(facts, state, words):
    verdict = judge(facts)
    assert verdict.state == state
    assert words in verdict.reason


@pytest.mark.parametrize(
    ("before", "after", "is_gated"), [(0, 2, True), (2, 2, True), (2, 1, False), (0, 0, False)]
)
def test_a_minimum_that_is_raised_or_sent_again_has_a_gate(before, after, is_gated):
    assert launches_nodes(Kind.NODE_GROUP, [Edit(MINIMUM, before, after)]) is is_gated
