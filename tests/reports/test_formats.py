import csv
import io
import json
from datetime import timedelta

import openpyxl
import pytest
from django.utils import timezone

from pcsdash.access.models import Account, Role, User
from pcsdash.audit.chain import COLUMNS
from pcsdash.audit.log import log
from pcsdash.audit.models import Event
from pcsdash.fleet.models import Location
from pcsdash.refusals import Invalid
from pcsdash.reports import attribution, formats, printable, selection, xlsx
from pcsdash.reports.models import Format
from pcsdash.reports.selection import Selection
from pcsdash.reports.tables import Table
from tests.support.audit_log import tamper
from tests.support.changes import Desk

HOSTILE = "=HYPERLINK(\"x\") <script>alert(1)</script> 'Zoë' 東京"


def export(format, user=None, query=""):
    return b"".join(formats.export(Selection(user, query), format))


def sheets(data):
    book = openpyxl.load_workbook(io.BytesIO(data))
    assert not [cell for sheet in book for row in sheet.rows for cell in row if cell.data_type == "f"]
    tables = {sheet.title: list(sheet.values) for sheet in book}
    return {
        title: [dict(zip(head, row, strict=True)) for row in rows] for title, (head, *rows) in tables.items()
    }


def written(*rows):
    file = io.BytesIO()
    xlsx.write_workbook(file, [Table("Events", {"A": 9, "B": 9}, rows)])
    return sheets(file.getvalue())


@pytest.fixture
def history(sandbox, account, other_account, sync, work, operator, second_operator, api_for):
    """An approved change over both accounts, a rejected and a failed one, an outside change and an outage."""
    ours, theirs = (
        sandbox.add_cluster("genomics"),
        sandbox.add_cluster("crash-test", account=other_account.id),
    )
    sync()
    Account.objects.update(require_approval=True)
    requester, approver = api_for(operator), api_for(second_operator)

    def change(targets, value, verdict):
        patch = {"slurmConfiguration": {"slurmCustomSettings": {"KillWait": value}}}
        pk = requester.post("changes", targets=targets, patch=patch, reason=HOSTILE, ticket="HPC-7").json()[
            "id"
        ]
        requester.post(f"changes/{pk}/apply", acknowledge=True)
        assert approver.post(f"changes/{pk}/{verdict}").status_code == 200
        work()

    change([ours, theirs], "60", "approve")
    change([ours], "70", "reject")
    sandbox.fail_next_update(ours, "Broken", HOSTILE)
    change([ours], "80", "approve")
    sandbox.edit(ours, actor="visitor", tags={"note": HOSTILE})
    sandbox.inject("denied", "ListClusters", account=account.id, times=1)
    sync()
    Location.objects.update(tried_at=timezone.now() - timedelta(hours=2))
    sync(full=True)
    attribution.open_inquiries()
    attribution.investigate(account.id, "us-east-1")


def test_a_report_has_every_section(history, auditor):
    count = Event.objects.count()
    book = sheets(export(Format.XLSX, auditor, "since=yesterday"))

    summary = {row["Item"]: row["Value"] for row in book["Summary"]}
    assert summary["Events (rows)"] == len(book["Events"]) == count
    assert summary["Chain"].startswith("Verified.")
    assert summary["Chain's end"].endswith(Event.objects.latest("id").digest)
    assert summary["Filter: From"].startswith(f"{timezone.now() - timedelta(days=1):%Y-%m-%d} 00:00")

    done, _, rejected, failed, outside = book["Changes"]
    expected = {"Requester": "operator", "Approver": "second_operator", "Reason": HOSTILE, "Ticket": "HPC-7"}
    assert done.items() >= expected.items()
    assert done["Diff"].endswith('KillWait: (not set) → "60"')
    assert done["Requested"] <= done["Decided"] <= done["Sent"] <= done["Ended"]
    assert "verified" in done["Outcome"]
    assert (rejected["Outcome"], rejected["Approver"]) == ("rejected", "Rejected by second_operator")
    assert failed["Outcome"].startswith("failed")
    assert HOSTILE in failed["Outcome"]
    assert outside["Requester"].endswith("/visitor")

    (problem,) = (row for row in book["Problems"] if row["Code"] == "Broken")
    assert (problem["Message"], problem["Resolved"]) == (HOSTILE, "Still open")
    assert {"Person": "auditor", "Role": "auditor"}.items() <= book["Access"][0].items()
    stopped, _, denied = book["Sync outages"]
    assert stopped["Minutes"] >= 120
    assert "AccessDenied" in denied["Cause"]


def test_every_format_keeps_to_the_scope_and_keeps_text_as_text(history, make_user, account, other_account):
    local = make_user("local", Role.AUDITOR, account)
    local.grants.create(role=Role.VIEWER, account=other_account)
    make_user("stranger", Role.ADMIN, other_account)
    texts = {format: export(format, local) for format in Format}
    texts[Format.XLSX] = str(sheets(texts[Format.XLSX])).encode()
    for text in texts.values():
        assert b"genomics" in text
        assert [word for word in (other_account.id, "crash-test", "stranger") if word.encode() in text] == []
    assert b"<script>" not in texts[Format.HTML]
    assert "&lt;script&gt;alert(1)&lt;/script&gt; &#x27;Zoë&#x27; 東京" in texts[Format.HTML].decode()


def test_a_name_that_is_misspelt_or_out_of_scope_gives_no_empty_report(
    sandbox, account, other_account, sync, make_user, outsider
):
    sandbox.add_cluster("genomics")
    sandbox.add_cluster("crash-test", account=other_account.id)
    sync()
    local = make_user("local", Role.AUDITOR, account)
    assert Selection(local, "account=research&resource=genomics&actor=pcsdash,local").count == 1
    for query in (
        *("account=reserch", "account=research,engineering", f"account={other_account.id}"),
        *("resource=genomic", "resource=crash-test", "actor=nobody", "actor=outsider"),
    ):
        with pytest.raises(Invalid, match=f"No .* named “{query.split('=')[1].split(',')[-1]}” is known"):
            Selection(local, query)


def test_a_removed_account_can_still_be_reported_on(account):
    account_id = account.id
    account.delete()
    assert Selection(None, f"account={account_id}").count == 1


def test_people_are_found_in_any_letter_case_and_their_second_factor_is_reported(make_user):
    person = make_user("Ada", Role.VIEWER)
    User.objects.update(sso_identity="https://issuer.test 7")
    log("test.ran", "Something", actor=person.username)
    book = sheets(export(Format.XLSX, query="actor=ada"))
    assert [row["Actor"] for row in book["Events"]] == ["Ada"]
    assert [row["Second factor"] for row in book["Access"]] == ["At the provider"]


def test_on_paper_long_columns_go_under_their_row():
    table = Table("T", {"A": 1, "Long": 9, "Empty": 9}, [[1, "<b>", None]], ("Long", "Empty"))
    page = "".join(printable.page_parts([table]))
    assert '<tr><td>1</td></tr><tr><td colspan="1"><dl><dt>Long</dt><dd>&lt;b&gt;</dd></dl>' in page
    assert "Empty" not in page


def test_xlsx_shows_line_breaks_and_can_be_filtered():
    file = io.BytesIO()
    xlsx.write_workbook(file, [Table("T", {"A": 9, "B": 9}, [["one", "one\ntwo"]])])
    sheet = openpyxl.load_workbook(file).active
    assert (sheet["B2"].alignment.wrap_text, sheet.auto_filter.ref) == (True, "A1:B1")


def test_csv_and_json_lines_hold_each_event_whole(db, monkeypatch):
    monkeypatch.setattr(selection, "_WINDOW", 2)
    for number in range(7):
        log("test.ran" if number != 3 else "other.ran", HOSTILE, note=HOSTILE)
    events = [event.record() for event in Event.objects.filter(action="test.ran").order_by("id")]

    assert [json.loads(line) for line in export(Format.JSONL, query="action=test").splitlines()] == events
    rows = list(csv.DictReader(io.StringIO(export(Format.CSV, query="action=test").decode("utf-8-sig"))))
    assert [int(row["id"]) for row in rows] == [1, 2, 3, 5, 6, 7]
    assert list(rows[0]) == [*COLUMNS, "digest"]
    assert (rows[0]["summary"], json.loads(rows[0]["detail"])) == (f"'{HOSTILE}", {"note": HOSTILE})
    assert "東京" in rows[0]["detail"]
    assert Event.objects.filter(action="export.made", detail__rows=6).count() == 2


@pytest.mark.parametrize("edit", ["summary = 'Otherwise'", "detail = '{}'", "diff = '[1]'"])
def test_a_report_on_a_broken_log_says_so(db, edit):
    log("resource.changed_outside", "As it was", since=timezone.now().isoformat())
    tamper(f"UPDATE audit_event SET {edit}")
    assert b"NOT VERIFIED. Event 1 does not match" in export(Format.HTML)


def test_rows_past_a_sheets_limit_carry_on_in_the_next(monkeypatch):
    monkeypatch.setattr(xlsx, "SHEET_ROWS", 3)
    book = written(*([number, "x"] for number in range(5)))
    numbers = {title: [row["A"] for row in rows] for title, rows in book.items()}
    assert numbers == {"Events": [0, 1], "Events (2)": [2, 3], "Events (3)": [4]}


@pytest.mark.parametrize("text", ["=" * 32_768, "🙂" * 20_000], ids=["plain", "astral"])
def test_text_past_a_cells_limit_carries_on_below(text):
    rows = written([1, text])["Events"]
    assert "".join(row["B"] for row in rows) == text
    assert max(len(row["B"].encode("utf-16-le")) // 2 for row in rows) <= 32_767


@pytest.mark.parametrize("text", ["<r><t>markup</t></r>", "<r>&</r>", "{=1+1}", "000123", "https://a.test"])
def test_xlsx_does_not_interpret_text(text):
    assert written([1, text])["Events"][0]["B"] == text


def test_one_accounts_export_names_the_approver_of_a_wider_rollout(
    sandbox, account, other_account, sync, work, api_for, operator, second_operator
):
    Account.objects.update(require_approval=True)
    targets = [sandbox.add_cluster("a"), sandbox.add_cluster("b", account=other_account.id)]
    sync()
    change = Desk(api_for(operator), work).start(targets, {"tags": {"team": "hpc"}})
    Desk(api_for(second_operator), work).do("approve", change)
    work()
    selection = Selection(None, "account=research&action=resource.changed")
    assert b"second_operator" in b"".join(formats.export(selection, Format.CSV))
