"""Slurm settings and GRES records. An objection counts only if the step causes it."""

from dataclasses import replace

from pcsdash.pcs.facts import version_of
from pcsdash.pcs.fields import ACCOUNTING, SLURM_SETTINGS, VERSION, Path, Shape, fields_of
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.paths import dig
from pcsdash.pcs.review.questions import cluster_after, is_create, staying, touches
from pcsdash.pcs.review.verdicts import Verdicts, refuse_value, warn
from pcsdash.pcs.situation import Situation
from pcsdash.pcs.spec import Spec
from pcsdash.prose import listed
from pcsdash.slurm.catalogue import Scope
from pcsdash.slurm.checks import check_settings
from pcsdash.slurm.objections import Objection
from pcsdash.slurm.settings import Context

MANY_SETTINGS = 3

_GRES_RECORDS: Path = ("slurmConfiguration", "gresCustomSettings")


def _context(spec: Spec, cluster: Spec) -> Context:
    return Context(
        version=version_of(cluster),
        size=cluster.get("size"),
        accounting=dig(cluster, ACCOUNTING) == "STANDARD" if cluster else None,
        cluster_settings=(dig(cluster, SLURM_SETTINGS) or {}) if cluster else None,
        gres_records=dig(spec, _GRES_RECORDS) or (),
    )


def _objections(kind: Kind, spec: Spec, context: Context) -> list[Objection]:
    return [
        objection
        for field in fields_of(kind)
        if field.shape is Shape.SETTINGS
        for objection in check_settings(Scope(field.scope), dig(spec, field.path) or {}, context)
    ]


def _new(after: list[Objection], before: list[Objection]) -> list[Objection]:
    known = set(before)
    return [objection for objection in after if objection not in known]


def _own_settings(situation: Situation) -> Verdicts:
    kind, spec, cluster = situation.target.kind, situation.target.spec, cluster_after(situation)
    before = _objections(kind, spec, _context(spec, spec if kind is Kind.CLUSTER else cluster))
    after = _objections(kind, situation.after, _context(situation.after, cluster))
    for objection in _new(after, before):
        if objection.refused:
            yield refuse_value(situation, objection.code, objection.message, objection.message)
        else:
            yield warn(objection.code, objection.message, objection.message)


def _ahead_of_the_nodes(situation: Situation) -> Verdicts:
    """Settings that need the new version must wait until no node runs the old one."""
    if is_create(situation) or not touches(situation, VERSION):
        return
    spec, context = situation.target.spec, _context(situation.after, situation.after)
    on_old_nodes = _objections(Kind.CLUSTER, situation.after, replace(context, version=version_of(spec)))
    reported = _objections(Kind.CLUSTER, situation.after, context) + _objections(
        Kind.CLUSTER, spec, _context(spec, spec)
    )
    if any(objection.code == "slurm_too_old" for objection in _new(on_old_nodes, reported)):
        yield warn(
            "settings_ahead_of_nodes",
            f"This adds settings that Slurm {version_of(spec)} does not know. Hold them back until the "
            "upgrade is done and the old nodes are gone.",
        )


def _children(situation: Situation) -> Verdicts:
    """What a cluster's change does to the settings of its queues and node groups."""
    if situation.target.kind is not Kind.CLUSTER:
        return
    for child in staying(situation.family, Kind.QUEUE, Kind.NODE_GROUP):
        before = _objections(child.kind, child.spec, _context(child.spec, situation.target.spec))
        after = _objections(child.kind, child.spec, _context(child.spec, situation.after))
        for objection in _new(after, before):
            message = f"In {child.kind.label} {child.name}: {objection.message}"
            yield warn(objection.code, message, f"{child.id}: {objection.message}")


def _removals(situation: Situation) -> Verdicts:
    for field in fields_of(situation.target.kind):
        if field.shape is not Shape.SETTINGS:
            continue
        edits = (edit for edit in situation.edits if edit.path[:-1] == field.path and edit.moves)
        names = [edit.path[-1] for edit in edits if edit.after is None]
        empties_the_list = len(names) > 1 and not dig(situation.after, field.path)
        if len(names) >= MANY_SETTINGS or empties_the_list:
            message = f"This removes {len(names)} {field.label} at once: {listed(names)}."
            yield warn("removes_settings", message, field.key)


RULES = (_own_settings, _ahead_of_the_nodes, _children, _removals)
