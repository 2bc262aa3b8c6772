"""The audit log's events, the timeline, and a resource's past states."""

from datetime import datetime
from typing import Any

from django.http import Http404
from django.utils import timezone
from ninja import Field, Router, Schema

from pcsdash.access.models import Role
from pcsdash.access.scope import scoped
from pcsdash.api import listing
from pcsdash.api.guard import ApiRequest, needs
from pcsdash.api.schemas import EditOut
from pcsdash.audit import dates
from pcsdash.audit.models import Event, Outcome
from pcsdash.fleet.models import Resource
from pcsdash.reports import happenings, history
from pcsdash.reports.filtersets import EventFilter

router = Router(tags=["events"])


class EventOut(Schema):
    id: int
    time: datetime
    actor: str
    source: str
    action: str
    outcome: Outcome
    summary: str
    account_id: str | None
    region: str | None
    arn: str | None
    name: str
    change_id: int | None
    request_id: str
    diff: list[EditOut]
    detail: dict[str, Any]
    digest: str


class HappeningOut(Schema):
    time: datetime = Field(alias="lead.time")
    title: str
    who: str
    why: str
    state: str = Field(description="A change's state, or an outcome other than `ok`. Otherwise it is empty.")
    about: str = Field(description="The resource that `diff` belongs to, and how many more a change wrote to")
    diff: list[EditOut] = Field(alias="edited.diff")
    change_id: int | None
    events: list[int] = Field(description="Newest first. Of a change, only its latest event.")

    @staticmethod
    def resolve_events(row: happenings.Happening) -> list[int]:
        return [event.pk for event in row.events]


class PastStateOut(Schema):
    at: datetime
    seen_at: datetime = Field(description="When pcsdash first saw it like this")
    status: str
    spec: dict[str, Any]
    diff: list[EditOut] | None


def _shown(event: Event) -> dict[str, Any]:
    return event.record() | {name: getattr(event, name) or None for name in ("account_id", "region", "arn")}


@router.get(
    "events",
    response=listing.Listing[EventOut],
    openapi_extra=listing.parameters(EventFilter),
    operation_id="pcsdash_api_events_list_events",
)
@needs(Role.VIEWER)
def list_events(request: ApiRequest) -> Any:
    """List the events of the audit log, newest first.

    An applied step is `resource.changed`, and somebody else's edit is `resource.changed_outside`. To give
    several values for `account`, `resource`, `actor` or `action`, repeat the filter or use commas. An
    `action` may be just a noun, such as `problem`.
    """
    events = listing.filtered(request, EventFilter, scoped(request.user, Event.objects.all()))
    return listing.page(request, events, ["-id"], _shown)


@router.get("timeline", response=listing.Listing[HappeningOut], openapi_extra=listing.parameters(EventFilter))
@needs(Role.VIEWER)
def list_timeline(request: ApiRequest) -> Any:
    """List one row for each thing that happened, newest first, with who did it, why, and the diff.

    It takes the filters of `GET events`, and leaves out sign-ins and each step's bookkeeping. Events are
    grouped within a page, so a page may have fewer than `limit` rows and still have a `next`.
    """
    events = listing.filtered(request, EventFilter, scoped(request.user, Event.objects.all()))
    leads = happenings.leading(events, with_findings=bool(request.GET.get("actor")))
    page = listing.page(request, leads, ["-id"])
    return page | {"items": happenings.happenings(request.user, page["items"], events)}


@router.get("events/{int:event_id}", response=EventOut, operation_id="pcsdash_api_events_get_event")
@needs(Role.VIEWER)
def get_event(request: ApiRequest, event_id: int) -> Any:
    """Show an event."""
    if event := scoped(request.user, Event.objects.all()).filter(pk=event_id).first():
        return _shown(event)
    raise Http404(f"There is no event {event_id}.")


@router.get("history", response=PastStateOut, operation_id="pcsdash_api_events_get_past_state")
@needs(Role.VIEWER)
def get_past_state(request: ApiRequest, arn: str, at: str = "", against: str = "") -> Any:
    """Show the resource `arn` as it was `at` a time, or now.

    With a second time in `against`, `diff` has the edits from the earlier time to the later. A day, such as
    `2026-03-04`, stands for its end. This works for a deleted resource too.
    """
    if not (resource := scoped(request.user, Resource.objects.filter(arn=arn)).first()):
        raise Http404("There is no resource with that ARN.")
    moment = dates.end_of(at) if at else timezone.now()
    found = history.compared(resource, moment, dates.end_of(against) if against else moment)
    if not (found.old and found.new):
        raise Http404(f"pcsdash had not yet seen it at {found.early:%Y-%m-%d %H:%M:%S} UTC.")
    then = found.new if moment == found.late else found.old
    edits = found.edits if against else None
    return {"at": moment, "seen_at": then.at, "status": then.status, "spec": then.spec, "diff": edits}
