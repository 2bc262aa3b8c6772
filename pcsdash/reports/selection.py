"""What an export covers: a user's filters and scope, over the log as it was at their request."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, TypeVar

from django.db.models import Count, Max, Min, Model, Q, QuerySet
from django.http import QueryDict

from pcsdash.access.models import Account, Grant, Role, User
from pcsdash.access.people import RESERVED_NAMES
from pcsdash.access.scope import accounts_of, require, scoped
from pcsdash.audit.models import Event
from pcsdash.fleet.models import Resource
from pcsdash.lists.paging import batches, id_column
from pcsdash.refusals import Invalid
from pcsdash.reports.filtersets import EventFilter, account_ids, actors, arns

M = TypeVar("M", bound=Model)

_WINDOW = 5000


def query_of(parameters: QueryDict) -> str:
    """Only the filters that are set, as a query string."""
    kept = QueryDict(mutable=True)
    for name in EventFilter.base_filters:
        kept.setlist(name, [value for value in parameters.getlist(name) if value.strip()])
    return kept.urlencode()


class Selection:
    """With no user it covers everything, because a user of the command line can read the database anyway."""

    def __init__(self, user: User | None, query: str) -> None:
        if user:
            require(user, Role.AUDITOR, ())
        self.user, self.query = user, query
        self.actor = user.username if user else "cli"
        self.scope = accounts_of(user, Role.AUDITOR) if user else None
        self.log_size: int = Event.objects.aggregate(id=Max("id"))["id"] or 0
        self._filter = EventFilter(QueryDict(query), self.in_scope(Event.objects.all()))
        if not self._filter.is_valid():
            raise Invalid(self._filter.faults())
        self.filters: dict[str, Any] = self._filter.form.cleaned_data
        self._require_known()
        # Called now and then while an export is written, with the number of events written so far.
        self.on_progress: Callable[[int], None] = lambda rows: None

    def in_scope(self, rows: QuerySet[M]) -> QuerySet[M]:
        return scoped(self.user, rows, Role.AUDITOR) if self.user else rows

    def grants(self) -> QuerySet[Grant]:
        """The roles that reach the accounts in scope."""
        return Grant.objects.filter(Q(account__in=self.in_scope(Account.objects.all())) | Q(account=None))

    @property
    def people(self) -> set[str]:
        return actors(self.filters["actor"])

    def narrow(self, rows: QuerySet[M], *arn_columns: str) -> QuerySet[M]:
        """The rows in scope that concern the chosen accounts and, by one of the columns, resources."""
        rows = self.in_scope(rows)
        if self.filters["account"]:
            rows = rows.filter(account_id__in=account_ids(self.filters["account"]))
        words = self.filters["resource"] or list(filter(None, [self.filters["arn"]]))
        if words and arn_columns:
            wanted = arns(words)
            rows = rows.filter(Q(*((f"{column}__in", wanted) for column in arn_columns), _connector=Q.OR))
        return rows

    def during(self, start: str, end: str) -> Q:
        """Match rows whose time between these two columns overlaps the period. An empty end means ongoing."""
        since, until = self.filters["since"], self.filters["until"]
        began = Q(**{f"{start}__lte": until}) if until else Q()
        return began & (Q(**{f"{end}__gte": since}) | Q(**{end: None})) if since else began

    def described(self) -> dict[str, str]:
        """The filters that are set, by label, with dates as they were understood."""
        values = {self._filter.form[name].label: value for name, value in self.filters.items() if value}
        return {label: ", ".join(v) if isinstance(v, list) else str(v) for label, v in values.items()}

    @property
    def events(self) -> QuerySet[Event]:
        events: QuerySet[Event] = self._filter.qs.filter(id__lte=self.log_size)
        return events

    @property
    def count(self) -> int:
        return self._extent["count"]

    def rows(self, *columns: Any) -> Iterator[tuple[Any, ...]]:
        """These columns of each event, oldest first, in constant memory.

        Windows of IDs keep each query short whichever filters are set, and hold no cursor open.
        """
        if not self.count:
            return
        id_name = id_column(self._filter.qs)
        events, last, done = self._filter.qs.order_by(id_name).values_list(*columns), self._extent["last"], 0
        start: int | None = self._extent["first"]
        while start is not None:
            end = min(start + _WINDOW - 1, last)
            rows = list(events.filter(Q((f"{id_name}__range", (start, end)))))
            yield from rows
            done += len(rows)
            self.on_progress(done)
            # Hops over gaps, as a forged event can have any ID.
            following = Event.objects.filter(id__gt=end, id__lte=last).order_by("id")
            start = following.values_list("id", flat=True).first()

    def each(self, rows: QuerySet[M], order: str = "pk") -> Iterator[M]:
        """Iterate over rows of another model, in constant memory."""
        for number, batch in enumerate(batches(rows, [order])):
            if number:
                self.on_progress(0)
            yield from batch

    def _require_known(self) -> None:
        """A misspelt name would give an empty report. A name that is out of scope is refused the same way."""
        events = self.in_scope(Event.objects.all())

        def is_account(word: str) -> bool:
            ids = account_ids([word])
            accounts = self.in_scope(Account.objects.filter(pk__in=ids))
            return accounts.exists() or events.filter(account_id__in=ids).exists()

        def is_resource(word: str) -> bool:
            wanted = arns([word])
            resources = self.in_scope(Resource.objects.filter(arn__in=wanted))
            return resources.exists() or events.filter(arn__in=wanted).exists()

        def is_person(word: str) -> bool:
            names = actors([word])
            holds_a_role = self.grants().filter(user__username__in=names).exists()
            is_user = self.scope is None and User.objects.filter(username__in=names).exists()
            return (
                word in RESERVED_NAMES or holds_a_role or is_user or events.filter(actor__in=names).exists()
            )

        checks = (
            ("account", "account", is_account),
            ("resource", "resource", is_resource),
            ("actor", "person", is_person),
        )
        for name, noun, is_known in checks:
            for word in self.filters[name]:
                if not is_known(word):
                    raise Invalid(f"{name}: No {noun} named “{word[:200]}” is known.")

    @cached_property
    def _extent(self) -> dict[str, int]:
        return self.events.aggregate(count=Count("id"), first=Min("id"), last=Max("id"))
