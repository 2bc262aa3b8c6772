"""Keeping one open problem for each resource that departs from a baseline.

A check that finds nothing new writes nothing.
"""

import json
from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone

from pcsdash.audit.log import transaction
from pcsdash.changes.models import Baseline
from pcsdash.fleet.filtersets import ResourceFilter
from pcsdash.fleet.models import Location, Problem, Resource, Revision
from pcsdash.fleet.models.problem import ProblemQuerySet
from pcsdash.fleet.problems import Finding, reconcile
from pcsdash.pcs.edits import Edit
from pcsdash.pcs.equivalence import only_respells
from pcsdash.pcs.fields import fields_of, label_at
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.patches import InvalidPatch, expand, patch_leaves
from pcsdash.pcs.paths import dig
from pcsdash.pcs.spec import Spec, path_in

CODE = "BaselineDeparture"
ADVICE = (
    "Fix it from the baseline's page, which shows a preview first. "
    "If it is meant to differ, mute this problem: it is then skipped when you fix all departures."
)


def selected(baseline: Baseline) -> QuerySet[Resource]:
    resources = Resource.objects.live().filter(kind=baseline.kind)
    # The filter takes an account's name or ID, and a name may look like an ID, so filter by ID here.
    selector = baseline.selector
    if account_id := selector.pop("account", None):
        resources = resources.filter(account_id=account_id)
    picked: QuerySet[Resource] = ResourceFilter(selector, resources).qs
    return picked


def problems_of(baseline: Baseline) -> ProblemQuerySet:
    return Problem.objects.open().filter(source=baseline.source)


def departures(baseline: Baseline, among: Q | None = None) -> dict[int, str]:
    """A description of each departure, by the resource's primary key."""
    kind, patch = Kind(baseline.kind), baseline.patch
    paths = [path for path, _ in patch_leaves(kind, patch)]
    resources = selected(baseline).filter(among or Q())
    if "tags" in patch:
        resources = resources.filter(tags_known=True)
    # Expanding a patch is slow, and thousands of resources share a few values at its paths, so cache by
    # those.
    paths += {field.only_if[0] for field in fields_of(kind) if field.only_if and field.path[0] in patch}
    verdicts: dict[str, str] = {}
    found = {}
    for pk, name, spec in resources.values_list("pk", "name", "spec").iterator():
        seen = repr(
            [(spelt[-1], dig(spec, spelt)) for spelt in (path_in(kind, spec, each) for each in paths)]
        )
        if seen not in verdicts:
            verdicts[seen] = _verdict(baseline, spec)
        if verdicts[seen]:
            found[pk] = f"{kind.label.capitalize()} {name} departs from the {baseline}. {verdicts[seen]}"
    return found


def check(baseline: Baseline, among: Sequence[int] | QuerySet[Any] | None = None) -> None:
    """Check every resource that the baseline selects or has a problem for, or only those in `among`."""
    problems = problems_of(baseline) if among is None else problems_of(baseline).filter(resource__in=among)
    known = dict(problems.values_list("resource", "message"))
    found = departures(baseline, None if among is None else Q(pk__in=among))
    changed = [pk for pk in known.keys() | found.keys() if known.get(pk) != found.get(pk)]
    by_location: defaultdict[int, list[Resource]] = defaultdict(list)
    for resource in Resource.objects.defer("document", "spec").in_bulk(changed).values():
        by_location[resource.location_id].append(resource)
    as_saved = Baseline.objects.filter(pk=baseline.pk, saved_at=baseline.saved_at)
    for location in Location.objects.filter(pk__in=by_location):
        with transaction():
            # The read above held no lock, so the baseline or the resources may have changed since.
            location.hold()
            if not as_saved.select_for_update().first():
                return
            _reconcile(baseline, location, by_location[location.pk])
    if among is None and not baseline.is_checked:
        as_saved.update(is_checked=True)


def confirm(baseline: Baseline) -> None:
    """After a full check, set each open departure's `last_seen` to its region's last complete sync."""
    for location in Location.objects.filter(pk__in=problems_of(baseline).values("location")).exclude(
        synced_at=None
    ):
        with transaction():
            location.hold()
            older = problems_of(baseline).filter(location=location, last_seen__lt=location.synced_at)
            older.update(last_seen=location.synced_at)


def check_moved() -> None:
    """Check recently changed resources, and every resource of a baseline whose first check never ran."""
    # Each run's period overlaps the previous one, because a run may start late and a sync may commit late.
    within = timedelta(seconds=2 * settings.SYNC_SECONDS + 120)
    moved = Revision.objects.filter(at__gte=timezone.now() - within).values("resource")
    with_children = Resource.objects.filter(Q(pk__in=moved) | Q(cluster__in=moved)).values("pk")
    for baseline in Baseline.objects.all():
        among = with_children if baseline.cluster_tag else moved
        check(baseline, among if baseline.is_checked else None)


def _reconcile(baseline: Baseline, location: Location, resources: list[Resource]) -> None:
    found = departures(baseline, Q(pk__in=[each.pk for each in resources]))
    findings = [
        Finding(CODE, found[each.pk], each, severity=Problem.Severity.WARNING, advice=ADVICE)
        for each in resources
        if each.pk in found
    ]
    reconcile(baseline.source, location, findings, among=resources)


def _verdict(baseline: Baseline, spec: Spec) -> str:
    kind = Kind(baseline.kind)
    try:
        edits = expand(kind, spec, baseline.patch)
        return " ".join(_sentence(kind, edit) for edit in edits if not only_respells(kind, edit))
    except InvalidPatch as refusal:
        return str(refusal)


def _sentence(kind: Kind, edit: Edit) -> str:
    name = label_at(kind, edit.path)
    before, after = (json.dumps(value, ensure_ascii=False) for value in (edit.before, edit.after))
    now = "is not set" if edit.before is None else f"is {before}"
    wanted = "should not be set" if edit.after is None else f"should be {after}"
    return f"{f'The tag {name}' if edit.is_tag else name} {now}, and {wanted}."
