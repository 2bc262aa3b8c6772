"""A script's slips are refused in JSON, and never taken for something else."""

import pytest

from pcsdash.audit.models import Event
from pcsdash.changes.models import Change


@pytest.fixture
def api(api_for, operator):
    return api_for(operator)


def test_a_misspelt_filter_does_not_select_the_whole_fleet(api):
    refusal = api.get("resources", acount="staging")
    assert refusal.status_code == 422
    assert refusal.json()["detail"].startswith("There is no query parameter 'acount'. Here: account, ")


def test_a_routes_own_parameters_its_filters_and_its_paging_are_all_known(api):
    assert api.get("changes", awaiting_me="true", q="x", limit=1).status_code == 200


def test_an_option_in_the_query_does_not_apply_a_change_without_it(api, account, sandbox, sync):
    cluster = sandbox.add_cluster("genomics")
    sync()
    change = api.post("changes", targets=[cluster], patch={"tags": {"a": "b"}}, reason="r").json()
    assert api.post(f"changes/{change['id']}/apply?dry_run=true").status_code == 422
    assert Change.objects.get().state == "planned"


def test_a_wrong_method_gets_a_reply_that_names_the_right_one(api):
    refusal = api.get("changes/1/apply")
    assert (refusal.status_code, refusal["Allow"]) == (405, "POST")
    assert refusal.json() == {"detail": "This route takes POST, not GET."}


def test_the_root_points_to_the_schema(api):
    assert "openapi.json" in api.get("").json()["detail"]


def test_a_refusal_stays_a_refusal_when_it_cannot_be_recorded(api_for, viewer, settings):
    api = api_for(viewer)
    assert api.get("reports").status_code == 403
    assert Event.objects.get(action="access.refused").summary.startswith("Refused GET /api/v1/reports: ")
    settings.AUDIT_KEY = "another key"
    assert api.get("reports").status_code == 403
