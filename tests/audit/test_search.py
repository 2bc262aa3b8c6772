import pytest
from django.db import connection
from django.http import QueryDict

from pcsdash.audit.log import Subject, log
from pcsdash.audit.models import Event
from pcsdash.pcs.edits import Edit
from pcsdash.pcs.fields import MAXIMUM, SLURM_SETTINGS, field_at
from pcsdash.pcs.kinds import Kind
from pcsdash.reports.filtersets import EventFilter
from pcsdash.reports.selection import Selection
from tests.support.audit_log import tamper


@pytest.fixture
def found(api_for, viewer):
    api = api_for(viewer)
    edits = [Edit((*SLURM_SETTINGS, "KillWait"), "30", "/opt/100%_done"), Edit(MAXIMUM, 4, 7312)]
    about = Subject(name="genomics")
    log(
        "x.wanted",
        "Changed it",
        about=about,
        diff=edits,
        reason='Müller said "go" OR else',
        ticket="42",
        change_id=1,
        request_id="req-1",
    )
    log("x.other", "Something else", note="KillWait")
    return lambda text: [each["action"] for each in api.get("events", q=text, action="x").json()["items"]]


def test_an_event_is_found_by_its_setting_value_reason_or_ticket(found):
    label = field_at(Kind.NODE_GROUP, MAXIMUM).label
    texts = ("killwait", "100%_d", "7312", "MüLLER", '"go" OR', "42", "nomic", "req-1", "changed it", label)
    assert {text: found(text) for text in texts} == {text: ["x.wanted"] for text in texts}


def test_syntax_is_plain_text_and_the_diffs_own_keys_are_not_searched(found):
    texts = ("before", "path", "100%%", "Kill*", "K_llWait", 'kill" OR "else', "text:kill", "\\\\\\")
    assert {text: found(text) for text in texts} == {text: [] for text in texts}


def test_results_are_paged_newest_first_exported_and_scoped(api_for, viewer, outsider):
    for number in range(5):
        log("x.made", f"Number {number}", ticket="OPS-7")
    api = api_for(viewer)
    first = api.get("events", q="ops-7", limit=3).json()
    rest = api.get(
        "events", q="ops-7", limit=3, cursor=QueryDict(first["next"].partition("?")[2])["cursor"]
    ).json()
    assert [each["summary"][-1] for each in first["items"] + rest["items"]] == list("43210")
    assert [text[-1] for (text,) in Selection(None, "q=ops-7").rows("summary")] == list("01234")
    assert api_for(outsider).get("events", q="ops-7").json()["items"] == []


def test_the_index_follows_a_table_that_was_tampered_with(found):
    tamper("UPDATE audit_event SET name = 'forged' WHERE action = 'x.wanted'")
    assert (found("genomics"), found("forged")) == ([], ["x.wanted"])


def test_a_search_uses_the_index(db):
    if connection.vendor == "postgresql":
        connection.cursor().execute("SET LOCAL enable_seqscan = off; SET LOCAL enable_indexscan = off")
    plan = EventFilter(QueryDict("q=KillWait"), Event.objects.all()).qs.explain()
    assert "event_by_text" in plan or "audit_search VIRTUAL TABLE INDEX 0:M" in plan
