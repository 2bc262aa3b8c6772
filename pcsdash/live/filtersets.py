"""The filters of the Capacity page, its CSV files and its routes."""

import django_filters
from django.db.models import Q, QuerySet

from pcsdash.fleet.conditions import has_tag
from pcsdash.fleet.models import Resource
from pcsdash.lists.filtersets import StrictFilterSet, TabFilter, repeated_filter, text_filter
from pcsdash.live.usage import KEPT_DAYS
from pcsdash.pcs.kinds import Kind

Rows = QuerySet[Resource]
PERIODS = (7, KEPT_DAYS)


class CapacityFilter(StrictFilterSet):
    """Selects whole clusters, with their children, since some figures exist only for a cluster."""

    q = text_filter("Search", "Part of a cluster's name", method="by_search")
    account = text_filter("Account", "Its name or ID", method="by_account")
    region = text_filter("Region")
    cluster_tag = repeated_filter("Cluster's tag", "key, or key=value", "by_cluster_tag")
    days: django_filters.Filter = TabFilter(
        label="Days",
        help_text="The period, in UTC days up to and including today. The default is 7.",
        choices=[(str(days), days) for days in PERIODS],
        method="keep_all",
    )

    @property
    def period(self) -> int:
        return int(self.form.cleaned_data["days"] or PERIODS[0]) if self.is_valid() else PERIODS[0]

    def keep_all(self, rows: Rows, name: str, value: str) -> Rows:
        return rows

    def by_search(self, rows: Rows, name: str, text: str) -> Rows:
        return _in_clusters(rows, Q(name__icontains=text))

    def by_cluster_tag(self, rows: Rows, name: str, texts: list[str]) -> Rows:
        return _in_clusters(rows, *(has_tag(text) for text in texts))


class UsageFilter(CapacityFilter):
    by = text_filter(
        "Total by tag", "The key of a cluster tag. The default is the most used one.", method="keep_all"
    )

    @property
    def tag_key(self) -> str:
        return self.form.cleaned_data["by"] if self.is_valid() else ""


def _in_clusters(rows: Rows, *conditions: Q) -> Rows:
    """Deleted clusters match too, as their hours still count."""
    clusters = Resource.objects.filter(*conditions, kind=Kind.CLUSTER).values("pk")
    return rows.filter(Q(pk__in=clusters) | Q(cluster__in=clusters))
