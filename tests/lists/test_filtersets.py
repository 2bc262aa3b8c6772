"""A list's page, its CSV and its route select the same rows for the same query."""

import csv
import io
from datetime import timedelta

import pytest
from django.utils import timezone

from pcsdash.audit.models import Event
from pcsdash.fleet import triage
from pcsdash.fleet.accounts import change_account
from pcsdash.fleet.models import Problem
from tests.support.changes import FILTER_ON, Desk
from tests.support.pages import words


@pytest.fixture
def selected(second_operator, client_for, api_for):
    client, api = client_for(second_operator), api_for(second_operator)

    def ids(name, **query):
        shown = {row.pk for row in client.get(f"/{name}/", query).context["page"].items}
        assert {item["id"] for item in api.get(name, **query).json()["items"]} == shown
        exported = client.get(f"/{name}/", {"format": "csv", **query}).getvalue().decode()
        count = Event.objects.filter(action="export.made").latest("id").detail["rows"]
        assert len(list(csv.DictReader(io.StringIO(exported)))) == count == len(shown)
        return shown

    return ids


def test_changes_take_view_and_state(account, sandbox, sync, work, operator, api_for, client_for, selected):
    first, second = sandbox.add_cluster("first"), sandbox.add_cluster("second")
    sync()
    desk = Desk(api_for(operator), work)
    done, preview = desk.run(first, FILTER_ON)["id"], desk.plan(second, FILTER_ON)["id"]
    change_account(account, actor="admin", require_approval=True)
    waiting = desk.start(second, FILTER_ON)["id"]

    assert selected("changes", view="all") == {done, waiting}
    assert selected("changes", view="planned") == selected("changes", state="planned") == {preview}
    assert selected("changes", view="mine") == selected("changes", awaiting_me="true") == {waiting}
    assert selected("changes", state="succeeded") == {done}
    assert selected("changes", view="active", state="succeeded") == set()
    # With no filter, only REST lists previews.
    assert len(desk.api.get("changes").json()["items"]) == 3
    assert len(client_for(operator).get("/changes/").context["page"].items) == 2


def test_problems_take_state_and_muted(account, sandbox, sync, operator, selected):
    for name in ("first", "second"):
        sandbox.add_cluster(name, status="SUSPENDED")
    sync()
    muted, other = Problem.objects.order_by("pk")
    triage.mute(operator, muted, timezone.now() + timedelta(hours=1), "Known")

    assert selected("problems", state="muted") == selected("problems", muted="true") == {muted.pk}
    assert selected("problems", state="open", muted="false") == {other.pk}
    assert selected("problems", state="resolved") == set()


@pytest.mark.parametrize(
    ("name", "parameter"),
    [("changes", "view"), ("changes", "state"), ("changes", "awaiting_me"), ("problems", "state")],
)
def test_a_misspelt_value_is_named(operator, client_for, api_for, name, parameter):
    refusal = api_for(operator).get(name, **{parameter: "opne"})
    assert (refusal.status_code, refusal.json()["detail"].partition(":")[0]) == (422, parameter)
    assert "opne is not one of" in words(client_for(operator).get(f"/{name}/", {parameter: "opne"}))


def test_a_tab_gets_no_chip_but_a_state_does(account, operator, client_for):
    client = client_for(operator)
    assert "Remove this filter" not in client.get("/changes/?view=failed").text
    assert "Remove this filter" not in client.get("/problems/?state=muted").text
    assert "Remove this filter" in client.get("/changes/?state=failed").text
    assert "No changes yet" in client.get("/changes/").text
