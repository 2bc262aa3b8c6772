"""The filters of the lists of resources, problems and incidents."""

import re
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any, Self

import django_filters
from django.core.validators import RegexValidator
from django.db.models import Q, QuerySet, TextField
from django.db.models.fields.json import KT
from django.db.models.functions import Cast
from django.db.models.lookups import Exact

from pcsdash.fleet.conditions import HasInstanceType, has_setting, has_tag, matches, named, spec_text
from pcsdash.fleet.incidents import Incident, incidents_in, titled_with
from pcsdash.fleet.models import Problem, Resource
from pcsdash.fleet.models.mirror import KINDS
from pcsdash.fleet.models.problem import ProblemQuerySet
from pcsdash.lists.filtersets import StrictFilterSet, TabFilter, repeated_filter, text_filter, yes_no_filter
from pcsdash.pcs.kinds import Kind

Rows = QuerySet[Resource]
_SEARCH_WORDS = 30


def ids_text(ids: Iterable[int]) -> str:
    """The value of the `ids` filter. A dot needs no escaping, so a thousand IDs fit in a URL."""
    return ".".join(map(str, ids))


class ResourceFilter(StrictFilterSet):
    only_kind: Kind | None = None

    q = text_filter("Search", "Part of a name, ID or ARN", method="by_search")
    name = text_filter("Name", "The whole name, where * stands for any text", method="by_name")
    ids = django_filters.CharFilter(
        label="Selection",
        help_text="Values of `id`, with dots between them",
        method="by_ids",
        validators=[
            RegexValidator(r"\A[0-9]{1,18}(\.[0-9]{1,18})*\Z", "Give numbers with dots between them.")
        ],
    )
    kind = django_filters.ChoiceFilter(label="Kind", choices=KINDS)
    account = text_filter("Account", "Its name or ID", method="by_account")
    region = text_filter("Region")
    cluster = text_filter("Cluster", "Its name, ID or ARN", method="by_cluster")
    status = text_filter("Status", lookup_expr="iexact")
    version = text_filter("Slurm version", "The cluster's, such as 25.05", method="by_version")
    ami = text_filter("AMI", "A node group's, or one in the cluster", method="by_ami")
    instance_type = text_filter("Instance type", "Or its start, such as p5", method="by_instance_type")
    tag = repeated_filter("Tag", "key, or key=value", "by_tag")
    cluster_tag = repeated_filter("Cluster's tag", "key, or key=value", "by_cluster_tag")
    has = repeated_filter("Has setting", "Name, Name=value, or Name=entry of a list", "by_has")
    lacks = repeated_filter("Lacks setting", "Name, Name=value, or Name=entry of a list", "by_lacks")
    problems = django_filters.ChoiceFilter(
        label="Problems",
        choices=[("open", "Open"), ("none", "None")],
        empty_label="Any",
        method="by_problems",
    )

    @classmethod
    def of_kind(cls, data: Mapping[str, Any], rows: Rows, kind: Kind) -> Self:
        filters = cls(data, rows.filter(kind=kind))
        filters.only_kind = kind
        return filters

    def by_search(self, rows: Rows, name: str, text: str) -> Rows:
        return rows.filter(matches(text))

    def by_name(self, rows: Rows, name: str, pattern: str) -> Rows:
        return rows.filter(named(pattern))

    def by_ids(self, rows: Rows, name: str, text: str) -> Rows:
        return rows.filter(pk__in=text.split("."))

    def by_cluster(self, rows: Rows, name: str, text: str) -> Rows:
        return _in_clusters(rows, _clusters().filter(Q(name__iexact=text) | Q(aws_id=text) | Q(arn=text)))

    def by_version(self, rows: Rows, name: str, text: str) -> Rows:
        clusters = _clusters().alias(version=spec_text("scheduler__version"))
        return _in_clusters(rows, clusters.filter(Q(version=text) | Q(version__startswith=f"{text}.")))

    def by_ami(self, rows: Rows, name: str, text: str) -> Rows:
        return self._with_groups(rows, Q(Exact(Cast(KT("spec__amiId"), TextField()), text)))

    def by_instance_type(self, rows: Rows, name: str, text: str) -> Rows:
        return self._with_groups(rows, Q(HasInstanceType(text)))

    def by_tag(self, rows: Rows, name: str, texts: list[str]) -> Rows:
        return rows.filter(*(has_tag(text) for text in texts))

    def by_cluster_tag(self, rows: Rows, name: str, texts: list[str]) -> Rows:
        return _in_clusters(rows, _tagged_clusters(texts))

    def by_has(self, rows: Rows, name: str, texts: list[str]) -> Rows:
        return rows.filter(*(has_setting(text) for text in texts))

    def by_lacks(self, rows: Rows, name: str, texts: list[str]) -> Rows:
        return rows.filter(*(~has_setting(text) for text in texts))

    def by_problems(self, rows: Rows, name: str, choice: str) -> Rows:
        """A cluster counts its children's problems as its own."""
        affected = Resource.objects.filter(pk__in=Problem.objects.open().unmuted().values("resource"))
        parents = affected.exclude(cluster=None).values("cluster")
        troubled = Q(pk__in=affected.values("pk")) | Q(pk__in=parents)
        return rows.filter(troubled if choice == "open" else ~troubled)

    def _with_groups(self, rows: Rows, condition: Q) -> Rows:
        """The node groups that meet the condition, and their clusters. One kind needs only half the work."""
        groups = Resource.objects.live().filter(condition, kind=Kind.NODE_GROUP)
        if self.only_kind is Kind.NODE_GROUP:
            return rows.filter(condition, gone_at=None)
        if self.only_kind is Kind.CLUSTER:
            return rows.filter(pk__in=groups.values("cluster"))
        # With OR in place of the union, PostgreSQL would not use the condition's index.
        return rows.filter(pk__in=groups.values("pk").union(groups.values("cluster"), all=True))


def _clusters() -> Rows:
    return Resource.objects.live().filter(kind=Kind.CLUSTER)


def _tagged_clusters(texts: list[str]) -> Rows:
    return _clusters().filter(*(has_tag(text) for text in texts))


def _in_clusters(rows: Rows, clusters: Rows) -> Rows:
    return rows.filter(Q(pk__in=clusters.values("pk")) | Q(cluster__in=clusters.values("pk")))


class ProblemState(StrEnum):
    OPEN = "open"
    MUTED = "muted"  # and still open
    RESOLVED = "resolved"


class ProblemFilter(StrictFilterSet):
    q = text_filter("Search", "Words of a title, a code, a message or a name", method="by_search")
    account = text_filter("Account", "Its name or ID", method="by_account")
    region = text_filter("Region", field_name="location__region")
    cluster_tag = repeated_filter("Cluster's tag", "key, or key=value", "by_cluster_tag")
    code = text_filter("Code")
    severity = django_filters.ChoiceFilter(label="Severity", choices=Problem.Severity.choices)
    state = TabFilter(
        label="State",
        choices=[(state.value, state.capitalize()) for state in ProblemState],
        method="by_state",
    )
    muted = yes_no_filter("Muted", "Only the muted problems, or only the others", "by_muted")

    def by_search(self, rows: QuerySet[Problem], name: str, text: str) -> QuerySet[Problem]:
        """A title is not stored, so each word is looked for in the parts that make one."""
        fields = ("code", "message", "resource__kind", "resource__name", "resource__cluster__name")

        def has(word: str) -> Q:
            return titled_with(word) | Q(
                *((f"{field}__icontains", word) for field in fields), _connector=Q.OR
            )

        return rows.filter(*map(has, re.findall(r"[^\s/,:]+", text)[:_SEARCH_WORDS] or [text]))

    def by_cluster_tag(self, rows: QuerySet[Problem], name: str, texts: list[str]) -> QuerySet[Problem]:
        return rows.filter(resource__in=_in_clusters(Resource.objects.all(), _tagged_clusters(texts)))

    def by_state(self, rows: ProblemQuerySet, name: str, state: str) -> ProblemQuerySet:
        if state == ProblemState.RESOLVED:
            return rows.exclude(resolved_at=None)
        return rows.open().muted() if state == ProblemState.MUTED else rows.open()

    def by_muted(self, rows: ProblemQuerySet, name: str, muted: bool) -> ProblemQuerySet:
        return rows.muted() if muted else rows.unmuted()


class IncidentFilter(ProblemFilter):
    """An incident passes whole if one of its problems does. Give it the problems in the user's scope."""

    state = None  # type: ignore[assignment]
    severity = django_filters.ChoiceFilter(
        label="Severity", choices=Problem.Severity.choices, method=lambda rows, *_: rows
    )
    muted = TabFilter(
        label="Muted",
        help_text="The muted incidents, in place of the others",
        choices=[("true", "Yes"), ("false", "No")],
        method=lambda rows, *_: rows,
    )

    def incidents(self) -> list[Incident]:
        if not self.is_valid():
            return []
        given, problems = self.form.cleaned_data, self.queryset.open()
        found = incidents_in(problems.muted() if given["muted"] == "true" else problems.unmuted())
        if set(self.form.changed_data) - {"severity"}:
            passed = set(self.qs.open().values_list("pk", flat=True))
            found = [incident for incident in found if not passed.isdisjoint(incident.problems)]
        return [incident for incident in found if given["severity"] in ("", incident.severity)]
