"""Walks every route of the pages and the API, as each kind of caller.

A new route needs `@needs`, `@signed_in` or `@public`; a public one must also be listed in PUBLIC. Its
parameters are filled by name: `<change_id>` and `changes/<pk>` both take the value of "change". If the
walk names a noun that it lacks, add one line to `first_account`:

- to `owned`, for a row that belongs to the first account. Put SECRET in its text. Outsiders must not find it.
- to `shared`, for anything else.

A route that takes its targets from the query, a form or a JSON body gets those in `fields`, also by name.
The walk sees leaked text and rows, but not a count that includes another account: test those with their page.
Each request is rolled back, so the order of routes does not matter.
"""

import json
from copy import deepcopy
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from django.contrib.messages import get_messages
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.test import Client

from pcsdash.access.models import Role
from pcsdash.access.tokens import create_token, find_token
from pcsdash.audit.models import Event
from pcsdash.aws.pickers import Picker
from pcsdash.changes import actions, planning
from pcsdash.changes.baselines.checking import check_moved
from pcsdash.changes.baselines.library import Definition, save_baseline
from pcsdash.changes.freezes import add_freeze
from pcsdash.filters.models import Script
from pcsdash.fleet.discovery import start_discovery
from pcsdash.fleet.models import Problem, Resource
from pcsdash.live.models import Checklist
from pcsdash.pcs.kinds import Kind
from pcsdash.reports import building, schedules
from pcsdash.reports.models import Cadence, Format
from pcsdash.web import guard
from pcsdash.work import from_now
from tests.support.routes import Route, all_routes

pytestmark = pytest.mark.timeout(600)  # Each test walks every route.

SECRET = "classified"
EVENT_COLUMNS = ("action", "outcome", "account_id")
PUBLIC = {
    "healthz",
    "metrics",
    "sign-in/",
    "sign-in/code/",
    "sign-in/first-admin/<str:secret>/",
    "sign-in/link/<str:secret>/",
    "sign-in/password/<str:secret>/",
    "sign-out/",
    "sso/<slug:provider_id>/",
    "sso/<slug:provider_id>/callback/",
}
# The API's schema and its two answers of "no such route", which have no decorator.
UNGUARDED = {"api/v1/", "api/v1/openapi.json", "api/v1/<path:rest>"}
ROUTES = [route for route in dict.fromkeys(all_routes()) if route.is_api or route.pattern not in UNGUARDED]


@dataclass
class World:
    owned: dict
    shared: dict
    fields: dict
    secrets: set


@dataclass
class Reply:
    path: str
    status: int
    location: str
    text: str  # with the headers, and the messages left for the next page
    events: list
    summary: str


@pytest.fixture
def first_account(sandbox, account, other_account, sync, work, admin, make_user):
    """One of everything in the first account, and a cluster in the other so that its pages are not empty."""
    account.name = f"{SECRET}-account"
    account.save()
    arn = sandbox.add_cluster(
        f"{SECRET}-cluster", settings={"Prolog": f"/{SECRET}.sh"}, tags={SECRET: SECRET}
    )
    error = {"code": "InternalError", "message": SECRET}
    group = sandbox.add_node_group(arn, f"{SECRET}-group", status="UPDATE_FAILED", errorInfo=[error])
    sandbox.add_queue(arn, f"{SECRET}-queue", node_groups=[group])
    other_arn = sandbox.add_cluster("open", account=other_account.id)
    assert not sync()
    sandbox.edit(arn, settings={"Prolog": f"/{SECRET}-2.sh"})
    assert not sync()
    cluster = Resource.objects.get(arn=arn)
    change = planning.plan_update(admin, {cluster: {"tags": {"note": SECRET}}}, SECRET)
    # A change that also touches the outsiders' account is no more theirs for that.
    both = {each: {"tags": {"seen": "yes"}} for each in Resource.objects.filter(arn__in=[arn, other_arn])}
    actions.apply(admin, planning.plan_update(admin, both, "Touches two accounts"), acknowledge=True)
    work()
    report = building.request_report(admin, Format.CSV, "")
    building.build(report.pk)
    script = Script.objects.create(name="walked", created_by=admin)
    version = script.versions.create(number=1, source="-- empty", checksum="0" * 64, author="admin")
    version.publications.create(account=account, bucket=f"{SECRET}-bucket", folder="filters")
    patch = {"tags": {"kept": SECRET}}
    baseline = save_baseline(admin, Definition(SECRET, Kind.CLUSTER, patch, account=account.pk))
    save_baseline(admin, Definition("For the whole fleet", Kind.CLUSTER, {"tags": {"kept": "yes"}}))
    check_moved()
    insider = make_user(f"{SECRET}-user", Role.VIEWER, account)
    owned = {
        "account": account.pk,
        "baseline": baseline.pk,
        "change": change.pk,
        "checklist": Checklist.objects.create(
            procedure="rotation", account=account, cluster=cluster, started_by=admin, reason=SECRET
        ).pk,
        "event": Event.objects.get(action="resource.changed_outside").pk,
        "freeze": add_freeze(admin, SECRET, from_now(3600), from_now(7200), account.pk).pk,
        "grant": insider.grants.get().pk,
        "location": cluster.location_id,
        "node_group": Resource.objects.get(arn=group).pk,
        **dict.fromkeys(["incident", "problem"], Problem.objects.filter(account=account).first().pk),
        "report": report.pk,
        "schedule": schedules.add_schedule(admin, SECRET, Format.CSV, Cadence.DAILY, "", "").pk,
        "token": find_token(create_token(insider, actor="cli", name=SECRET)).pk,
        "user": insider.pk,
        **dict.fromkeys(["cluster", "resource"], cluster.pk),
    }
    shared = {
        "case": script.cases.create(name="plain", expected="accepted").pk,
        "discovery": start_discovery("pcsdash", actor="cli").pk,
        "job": "1",
        "number": version.number,
        "picker": next(iter(Picker)).value,
        "position": change.steps.get().position,
        "provider": "oidc",
        "scope": "cluster",
        "secret": "unknown",
        **dict.fromkeys(["filter", "script"], script.name),
    }
    fields = {
        "account": account.pk,
        "arn": arn,
        "cluster": arn,
        "patch": {"tags": {"walked": "yes"}},
        "q": SECRET[:-1],
        "reason": "Walking every route",
        "targets": [arn],
    }
    missing = {noun: str(route) for route in ROUTES for noun in route.nouns if noun not in owned | shared}
    assert not missing, f"Add these to `owned` or `shared`: {missing}"
    return World(owned, shared, fields, {SECRET, account.pk, cluster.aws_id})


class Caller:
    def __init__(self, world, user=None):
        self.world, self.user = world, user
        self.client = Client(raise_request_exception=False)
        self.token = create_token(user, actor="cli") if user else ""
        if user:
            self.client.force_login(user)
        self.cookies = deepcopy(self.client.cookies)
        self.last_event = Event.objects.latest("id").id  # which stays, as each request is rolled back

    def call(self, route, *, with_fields=False, htmx=False):
        path, fields = route.path(self.world.owned | self.world.shared), self.world.fields
        self.client.cookies = deepcopy(self.cookies)
        with transaction.atomic():
            if route.is_api:
                body = {name: fields[name] for name in route.body_fields if name in fields}
                query = {name: fields[name] for name in route.query_fields if name in fields}
                reply = self.client.generic(
                    route.method,
                    path,
                    json.dumps(body) if route.body_fields else "",
                    "application/json",
                    headers={"Authorization": f"Bearer {self.token}"},
                    query_params=query if with_fields else None,
                )
            else:
                send = getattr(self.client, route.method.lower())
                reply = send(
                    path, fields if with_fields else {}, headers={"HX-Request": "true"} if htmx else {}
                )
            text = reply.getvalue().decode(errors="replace") + str(reply.headers)
            text += " ".join(map(str, get_messages(reply.wsgi_request)))
            events = list(
                Event.objects.filter(id__gt=self.last_event).values_list(*EVENT_COLUMNS, named=True)
            )
            transaction.set_rollback(True)
        location = reply.get("Location") or reply.get("HX-Redirect", "")
        summary = f"{route} as {self.user}: {reply.status_code} {reply.exc_info[1] if reply.exc_info else ''}"
        return Reply(path, reply.status_code, location, text, events, summary)

    def is_refused(self, route, reply):
        if route.is_api and reply.status == 422:
            # ninja checks the input before it calls the handler, so ask the handler itself.
            with pytest.raises(PermissionDenied):
                route.view(SimpleNamespace(user=self.user, GET={}))
            return True
        return reply.status == 403 and [event.outcome for event in reply.events].count("refused") == 1


def walks(world, users):
    """Every route as each role's user. They share one world, which is slow to make."""
    for role, user in users.items():
        caller = Caller(world, user)
        yield from ((role, caller, route) for route in ROUTES)


def unstated(routes):
    return [str(route) for route in routes if route.role is None]


def is_owned(route, world):
    return not world.owned.keys().isdisjoint(route.nouns)


def needs_more_than(route, role):
    return isinstance(route.role, Role) and not (role and role.includes(route.role))


def test_every_route_states_its_permission():
    assert unstated(ROUTES) == []
    assert {route.pattern for route in ROUTES if route.role == guard.PUBLIC} == PUBLIC


def test_a_route_with_no_stated_permission_is_noticed():
    assert unstated([Route("GET", "new/", lambda request: None)]) == ["GET /new/"]


def test_anonymous_callers_are_sent_to_sign_in(first_account):
    caller, faults = Caller(first_account), []
    for route in ROUTES:
        reply = caller.call(route, with_fields=True)
        if route.role == guard.PUBLIC:
            sound = reply.status < 500 and SECRET not in reply.text
        else:
            sound = reply.status == 401 if route.is_api else reply.location.startswith("/sign-in/?next=")
        if not sound:
            faults.append(reply.summary)
    assert not faults, "\n".join(faults)


@pytest.mark.one_database
def test_a_role_is_refused_what_needs_a_higher_one(first_account, make_user):
    roles, faults = (None, Role.VIEWER, Role.AUDITOR, Role.OPERATOR), []
    for role, caller, route in walks(
        first_account, {role: make_user(f"walker-{role}", role) for role in roles}
    ):
        reply = caller.call(route)
        if needs_more_than(route, role):
            sound = caller.is_refused(route, reply)
        else:
            sound = reply.status < 500 and not (route.method == "GET" and reply.status == 403)
        if not sound or (role is None and SECRET in reply.text):
            faults.append(reply.summary)
    assert not faults, "\n".join(faults)


def test_an_admin_finds_what_outsiders_must_not(first_account, admin):
    """Without this, a wrong value in the walk would pass for a well-kept secret."""
    caller, faults, seen = Caller(first_account, admin), [], ""
    for route in ROUTES:
        reply = caller.call(route)
        seen += reply.text
        missed = reply.status == 404 and is_owned(route, first_account)
        if missed or reply.status >= 500 or (route.method == "GET" and reply.status == 403):
            faults.append(reply.summary)
    assert not faults, "\n".join(faults)
    assert all(secret in seen for secret in first_account.secrets)


def test_nothing_reaches_someone_from_another_account(first_account, make_user, other_account, sandbox):
    users = {role: make_user(f"outside-{role}", role, other_account) for role in (Role.OPERATOR, Role.ADMIN)}
    faults = []
    sandbox.calls.clear()
    for role, caller, route in walks(first_account, users):
        for with_fields in (False, True):
            reply = caller.call(route, with_fields=with_fields, htmx=with_fields)
            # A page may repeat what it was sent.
            sent = reply.path + (str(first_account.fields) if with_fields or route.body_fields else "")
            found = [
                secret for secret in first_account.secrets if secret in reply.text and secret not in sent
            ]
            found += [
                event.action
                for event in reply.events
                if event.account_id == first_account.owned["account"] and event.outcome != "refused"
            ]
            if needs_more_than(route, role) or route.everywhere:
                sound = caller.is_refused(route, reply)
            elif is_owned(route, first_account):
                sound = reply.status in (404, 405, 422)
            else:
                sound = reply.status < 500
            if found or not sound:
                faults.append(f"{reply.summary} {found}")
    assert not faults, "\n".join(faults)
    assert [call for call in sandbox.calls if call.account == first_account.owned["account"]] == []
