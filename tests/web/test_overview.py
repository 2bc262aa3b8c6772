from datetime import timedelta

import pytest
from django.utils import timezone

from pcsdash.aws import credentials
from pcsdash.celery import DEFAULT_QUEUE
from pcsdash.fleet.models import Location, Pulse
from pcsdash.sandbox import AwsError
from tests.support.pages import words

STATES = (
    "No accounts yet",
    "No clusters",
    "No credentials",
    "Access denied",
    "Unreachable",
    "Not read yet",
    "Out of date",
)


@pytest.fixture
def said(client_for, admin):
    """The states that the overview and a list name, which must agree."""

    def look():
        overview, clusters = (words(client_for(admin).get(url)) for url in ("/", "/clusters/"))
        assert [state in overview for state in STATES] == [state in clusters for state in STATES]
        return [state for state in (*STATES, "No open problems") if state in overview]

    return look


def test_an_empty_dashboard_leads_to_adding_an_account(said, client_for, admin, viewer):
    assert said() == ["No accounts yet"]
    assert "/aws-accounts/add/" in client_for(admin).get("/").text
    assert "An admin can add one" in words(client_for(viewer).get("/"))


def test_only_a_fleet_that_was_read_is_called_empty_or_well(said, account, sandbox, sync):
    assert said() == ["Not read yet"]
    sync()
    assert said() == ["No clusters"]
    sandbox.add_cluster("genomics")
    sync()
    assert said() == ["No open problems"]
    Location.objects.update(synced_at=timezone.now() - timedelta(hours=1))
    assert said() == ["Out of date"]


@pytest.mark.parametrize("known_clusters", [0, 1])
def test_a_denied_call_is_named_with_or_without_earlier_data(said, account, sandbox, sync, known_clusters):
    if known_clusters:
        sandbox.add_cluster("genomics")
        sync()
    sandbox.inject("denied", "ListClusters")
    sync()
    assert said() == ["Access denied"]


def test_missing_credentials_are_named(said, account, sync, monkeypatch):
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    credentials.forget()
    sync()
    assert said() == ["No credentials"]


def test_an_unreachable_region_is_named(said, account, sandbox, sync):
    # The code that a lost connection gets, without the SDK's slow retries.
    sandbox.inject(AwsError("Unreachable", "Could not connect"), "ListClusters")
    sync()
    assert said() == ["Unreachable"]


def test_sync_now_asks_only_for_the_users_accounts(account, other_account, sync, outsider, client_for):
    sync()
    assert client_for(outsider).post("/sync/").status_code == 302
    assert [location.account for location in Location.due()] == [other_account]


def test_nothing_is_called_well_once_the_workers_have_stopped(said, account, sandbox, sync):
    sandbox.add_cluster("genomics")
    sync()
    Pulse.objects.create(queue=DEFAULT_QUEUE, at=timezone.now() - timedelta(hours=1))
    assert said() == []
