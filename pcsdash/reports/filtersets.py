"""The filters on events, shared by the timeline, reports, the API and the command line."""

from collections.abc import Collection, Iterable

import django_filters
from django import forms
from django.db import connection
from django.db.models import Q, QuerySet
from django.db.models.functions import Lower

from pcsdash.access.models import Account, User
from pcsdash.audit import dates, search
from pcsdash.audit.models import Event, Outcome
from pcsdash.fleet.models import Resource
from pcsdash.lists.filtersets import IdFilter, MomentFilter, StrictFilterSet, WordsFilter, text_filter
from pcsdash.pcs.fields import FIELDS


class PeriodForm(forms.Form):
    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and since > until:
            self.add_error("until", "The period ends before it starts.")


def account_ids(words: Collection[str]) -> set[str]:
    """The accounts that these names or IDs stand for. An ID still counts after its account is removed."""
    named = {word.lower() for word in words}
    return {*words, *(pk for pk, name in Account.objects.values_list("id", "name") if name.lower() in named)}


def arns(words: Iterable[str]) -> set[str]:
    """The resources that these ARNs, IDs or names stand for, gone ones too."""
    named = Resource.objects.filter(Q(name__in=words) | Q(aws_id__in=words))
    return {*words, *named.values_list("arn", flat=True)}


def actors(words: Collection[str]) -> set[str]:
    """These names, and the users that they stand for in any letter case, as at sign-in."""
    users = User.objects.alias(lower=Lower("username")).filter(lower__in=[word.lower() for word in words])
    return {*words, *users.values_list("username", flat=True)}


class EventFilter(StrictFilterSet):
    q = text_filter("Search", "Part of a summary, name, setting, value, reason or ticket", method="by_text")
    since = MomentFilter(
        "time", "gte", read=dates.start_of, label="From", help_text="Such as 2026-03-04 or last month. UTC."
    )
    until = MomentFilter("time", "lte", read=dates.end_of, label="To", help_text="A last day counts whole.")
    account = WordsFilter(method="by_account", label="Accounts")
    resource = WordsFilter(
        method="by_resource", label="Resources", help_text="Names, IDs or ARNs, between commas."
    )
    arn = django_filters.CharFilter(label="ARN")
    actor = WordsFilter(method="by_actor", label="People", help_text="User names, between commas.")
    action = WordsFilter(method="by_action", label="Kinds of event")
    outcome = django_filters.ChoiceFilter(choices=Outcome.choices, label="Outcome", empty_label="Any")
    change = IdFilter("change_id", label="Change")

    class Meta:
        form = PeriodForm

    def by_text(self, events: QuerySet[Event], _: str, text: str) -> QuerySet[Event]:
        """A diff holds a field's name in AWS's document, where pages and reports show a label or a path."""
        named = (field for field in FIELDS if text.lower() in (field.label.lower(), field.key.lower()))
        return search.matching(events, [text, *dict.fromkeys(field.path[-1] for field in named)])

    def by_account(  # type: ignore[override]
        self, events: QuerySet[Event], _: str, words: list[str]
    ) -> QuerySet[Event]:
        return events.filter(account_id__in=account_ids(words))

    def by_resource(self, events: QuerySet[Event], _: str, words: list[str]) -> QuerySet[Event]:
        """A cluster stands for its node groups and queues too."""
        wanted = arns(words)
        return events.filter(Q(arn__in=wanted) | Q(cluster_arn__in=wanted))

    def by_actor(self, events: QuerySet[Event], _: str, words: list[str]) -> QuerySet[Event]:
        return events.filter(actor__in=actors(words))

    def by_action(self, events: QuerySet[Event], _: str, words: list[str]) -> QuerySet[Event]:
        """A noun, such as `problem`, stands for all of its actions."""
        return events.filter(
            action__in=[known for known in actions() if known in words or known.partition(".")[0] in words]
        )


def actions() -> list[str]:
    """Every action in the log. Hopping along the index takes milliseconds, where DISTINCT reads all of it."""
    with connection.cursor() as cursor:
        cursor.execute(
            """
            WITH RECURSIVE hop(found) AS (
                SELECT min(action) FROM audit_event
                UNION ALL
                SELECT (SELECT min(action) FROM audit_event WHERE action > hop.found)
                FROM hop WHERE found IS NOT NULL
            )
            SELECT found FROM hop WHERE found IS NOT NULL
            """
        )
        return [action for (action,) in cursor]
