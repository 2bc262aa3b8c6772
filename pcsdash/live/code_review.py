"""Reviewing a plan or a template with what this server knows. It reads the mirror, and stores nothing."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone

from pcsdash.access.models import User
from pcsdash.access.scope import scoped
from pcsdash.changes.baselines.checking import problems_of
from pcsdash.changes.baselines.library import visible_to
from pcsdash.changes.models import Baseline, Step
from pcsdash.fleet.conditions import is_tagged
from pcsdash.fleet.models import Resource
from pcsdash.iac.declared import Action, Declared, member, plain
from pcsdash.iac.files import Unreadable
from pcsdash.iac.outcomes import Outcome, cluster_named, is_fixed, outcomes_of
from pcsdash.iac.properties import values_of
from pcsdash.iac.review import Result, Reviewer, labels
from pcsdash.live import jobs
from pcsdash.pcs.edits import diff
from pcsdash.pcs.equivalence import only_respells
from pcsdash.pcs.fields import field_at
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.patches import InvalidPatch, expand, is_touched
from pcsdash.pcs.situation import Notice
from pcsdash.pcs.spec import same, value_at
from pcsdash.prose import listed
from pcsdash.refusals import Invalid

_LOGICAL_ID_TAG = "aws:cloudformation:logical-id"


def review_code(user: User, resources: Sequence[Declared]) -> list[Result]:
    """One result for each resource. Whatever is outside the user's scope is treated as not known."""
    mirror = scoped(user, Resource.objects.live()).select_related("account", "cluster__account")
    resources, notes = _matched(resources, mirror)
    ids = {each.address: each.new_id for each in resources}
    own = {each.old_id for each in resources}
    named = own | {cluster_named(side, ids) for each in resources for side in (each.before, each.after)}
    clusters = mirror.filter(kind=Kind.CLUSTER, aws_id__in=named).values("pk")
    known = {each.aws_id: each for each in mirror.filter(Q(pk__in=clusters) | Q(cluster__in=clusters))}
    relatives = [
        Declared(each.arn, Kind(each.kind), Action.NONE, _properties(each))
        for each in known.values()
        if each.aws_id not in own
    ]
    outcomes = outcomes_of([*resources, *relatives])
    try:
        reviewer = Reviewer(outcomes, timezone.now().date(), known.keys(), settings.END_OF_LIFE)
    except Unreadable as error:
        raise Invalid(str(error)) from error
    baselines, results, at_risk = list(visible_to(user).order_by("name")), [], []
    for outcome in outcomes[: len(resources)]:
        results.append(result := reviewer.review(outcome))
        result.unchecked += notes[result.address]
        if result.action is Action.NONE:
            continue
        live = known.get(outcome.declared.old_id)
        if result.action is not Action.DELETE:
            result.warnings += _departures(baselines, outcome, reviewer, live)
        if live and result.action is not Action.DELETE:
            result.warnings += _undone(user, outcome, live)
        if live and any(each.code in (*jobs.HARMS, "may_replace_nodes") for each in result.warnings):
            at_risk.append((result, live))
        if not live and result.action is not Action.CREATE:
            message = "The server has no such resource in this token's accounts, so its jobs are not known."
            result.unchecked.append(Notice("not_synced", message))
    counts = jobs.jobs_on([live for _, live in at_risk], ask=True)
    for (result, _), count in zip(at_risk, counts, strict=True):
        _add_jobs(result, count)
    return results


def _properties(resource: Resource) -> dict[str, Any]:
    return {**resource.document, "tags": resource.spec["tags"]}


def _matched(
    resources: Sequence[Declared], mirror: QuerySet[Resource]
) -> tuple[list[Declared], dict[str, list[Notice]]]:
    """A template has no earlier state, so compare each of its resources with the one of the same name."""
    found = {each.address: each for each in resources}
    ids = {each.address: each.new_id for each in resources}
    notes: defaultdict[str, list[Notice]] = defaultdict(list)
    for each in sorted(resources, key=lambda each: each.kind is not Kind.CLUSTER):
        if not (each.may_exist and isinstance(name := member(each.after, "name"), str)):
            continue
        namesakes = mirror.filter(kind=each.kind, name=name, **{"region": each.region} if each.region else {})
        if each.kind is not Kind.CLUSTER:
            namesakes = namesakes.filter(cluster__aws_id=cluster_named(each.after, ids))
        if len(matches := list(namesakes[:2])) == 1:
            update = _as_update(each, matches[0], ids)
            is_this_stacks = matches[0].spec["tags"].get(_LOGICAL_ID_TAG) == each.address
            # With another network or size, it is more likely a copy for another place than a replacement.
            if each.kind is Kind.CLUSTER and update.action is Action.REPLACE and not is_this_stacks:
                continue
            found[each.address], ids[each.address] = update, update.new_id
            message = f"A template does not say what exists. It is compared with {matches[0].arn}, by name."
            notes[each.address].append(Notice("matched_by_name", message))
        elif matches:
            message = f"Several clusters are named {name}, so it is reviewed as new. Give AWS::Region."
            notes[each.address].append(Notice("ambiguous_name", message))
    return list(found.values()), notes


def _as_update(declared: Declared, live: Resource, ids: dict[str, str]) -> Declared:
    after = {key: value for key, value in declared.after.items() if plain(key) != "tags"}
    # The stack's own tags are on the resource too, and are not in the template.
    tags = member(declared.after, "tags") or {}
    after["tags"] = live.spec["tags"] | tags if isinstance(tags, dict) else tags
    values = values_of(declared.kind, after, ids)
    edits = [each for each in diff(declared.kind, live.spec, values.spec) if each.path not in values.unknown]
    is_replaced = any(is_fixed(declared.kind, edit) for edit in edits)
    action = Action.REPLACE if is_replaced else Action.UPDATE
    if not (is_replaced or values.unknown or values.malformed):
        old = values_of(declared.kind, _properties(live), ids).spec
        action = action if diff(declared.kind, old, values.spec) else Action.NONE
    return replace(declared, action=action, before=_properties(live), after=after, creates_first=is_replaced)


def _departures(
    baselines: list[Baseline], outcome: Outcome, reviewer: Reviewer, live: Resource | None
) -> Iterator[Notice]:
    """The baselines' values that the resource has now, or that a new one should have, and will lack."""
    kind, changed = outcome.kind, {edit.path for edit in outcome.edits}
    # New tags can bring it under a baseline that did not select it before.
    is_newly_judged = outcome.is_new or any(edit.is_tag for edit in outcome.edits)
    for baseline in baselines:
        if baseline.kind != kind or not _selects(baseline, outcome, reviewer):
            continue
        with suppress(InvalidPatch):
            wanted = [
                edit
                for edit in expand(kind, outcome.after, baseline.patch)
                if outcome.knows(edit.path)
                and (is_newly_judged or edit.path in changed)
                and not only_respells(kind, edit)
            ]
            if wanted and not (live and problems_of(baseline).muted().filter(resource=live).exists()):
                asks = listed(
                    f"{labels(kind, [edit.path])[0]} should be {_shown(edit.after)}" for edit in wanted
                )
                yield Notice("baseline_departure", f"This departs from the {baseline}: {asks}.")


def _selects(baseline: Baseline, outcome: Outcome, reviewer: Reviewer) -> bool:
    """The baseline's selector, on the resource as it will be. A part that is not known does not match."""
    region, account = reviewer.place_of(outcome)
    cluster = reviewer.clusters.get(outcome.new_cluster)
    pattern = baseline.name_pattern.lower().replace("[", "[[]").replace("?", "[?]") or "*"
    return (
        baseline.account_id in (None, account)
        and baseline.region in ("", region)
        and fnmatchcase(outcome.after.get("name", "").lower(), pattern)
        and (not baseline.tag or is_tagged(outcome.after["tags"], baseline.tag))
        and (
            not baseline.cluster_tag
            or is_tagged(cluster.after["tags"] if cluster else {}, baseline.cluster_tag)
        )
    )


def _undone(user: User, outcome: Outcome, live: Resource) -> Iterator[Notice]:
    """The changes made here whose values are still in place, and which the apply would overwrite."""
    kind = outcome.kind
    # A list is sent whole, so a plan made before the change also undoes it if it touches that list.
    at_stake = {
        edit.path
        for edit in diff(kind, live.spec, outcome.after)
        if outcome.knows(edit.path)
        and (row := field_at(kind, edit.path))
        and (outcome.is_new or is_touched(row, outcome.edits))
        and (outcome.is_new or not edit.is_tag or any(each.path == edit.path for each in outcome.edits))
    }
    steps = scoped(user, Step.objects.filter(resource=live, operation=Action.UPDATE.value))
    for step in steps.exclude(landed_rows=[]).select_related("change").order_by("-pk") if at_stake else ():
        edits = [edit for edit in step.landed_edits if edit.path in at_stake]
        at_stake -= {edit.path for edit in edits}
        if kept := [e for e in edits if same(kind, e.path, e.after, value_at(kind, live.spec, e.path))]:
            change, what = step.change, listed(labels(kind, [edit.path for edit in kept]))
            when = f"{step.sent_at or change.planned_at:%Y-%m-%d}"
            emergency = "emergency " if change.overridden_by_id else ""
            yield Notice(
                "undoes_change",
                f"This undoes {emergency}{change} to {what}, made in pcsdash on {when} for "
                f"“{change.reason}”. To keep it, export that change as code.",
            )


def _add_jobs(result: Result, count: jobs.JobsAtRisk) -> None:
    if count.running is None:
        why = count.reading.error or "Slurm has just been asked, so check again in a minute."
        result.unchecked.append(Notice("jobs_not_known", f"Its jobs were not counted. {why}"))
    elif count.running or count.pending:
        pending = f" and {count.pending:,} pending" if count.pending else ""
        message = f"Jobs on {count.name} now: {count.running:,} running{pending}."
        result.warnings.append(Notice("running_jobs", message))
    else:
        result.impacts.append(Notice("no_jobs", f"No job is running on {count.name} now."))


def _shown(value: object) -> str:
    return "unset" if value is None else json.dumps(value, ensure_ascii=False)
