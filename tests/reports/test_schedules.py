import json
from datetime import UTC, datetime, timedelta

import pytest
from django.core.exceptions import PermissionDenied
from django.http import QueryDict
from django.utils import timezone

from pcsdash.access.models import Role
from pcsdash.audit.models import Event
from pcsdash.fleet.accounts import change_account
from pcsdash.fleet.models import Problem
from pcsdash.refusals import Invalid
from pcsdash.reports import building, schedules
from pcsdash.reports.models import Cadence, Format, Report, Schedule


def add(user, destination="audits/daily", cadence=Cadence.DAILY):
    return schedules.add_schedule(
        user, "Change evidence", Format.JSONL, cadence, destination, "action=account"
    )


def run(*, due=None):
    if due:
        Schedule.objects.update(next_at=due)
    schedules.run_due()
    for pk in Report.due().values_list("pk", flat=True):
        building.build(pk)
    schedules.report_failures()


def test_a_schedule_delivers_each_period_once(settings, auditor, account):
    assert add(auditor).next_at > timezone.now()
    run()
    assert not Report.objects.exists()
    run(due=timezone.now())
    run()
    (file,) = (settings.REPORTS_DIR / "audits/daily").iterdir()
    assert file.name.startswith("change-evidence-")
    assert json.loads(file.read_text())["action"] == "account.added"


def test_missed_periods_are_made_up_and_meet_exactly(auditor):
    add(auditor, cadence=Cadence.MONTHLY)
    run(due=datetime(2024, 3, 1, tzinfo=UTC))
    run()
    periods = [
        (q["since"][:19], q["until"][:26])
        for q in (QueryDict(r.query) for r in Report.objects.order_by("pk"))
    ]
    assert periods == [
        ("2024-02-01T00:00:00", "2024-02-29T23:59:59.999999"),
        ("2024-03-01T00:00:00", "2024-03-31T23:59:59.999999"),
    ]


def test_a_bucket_that_is_missing_is_a_problem_until_a_run_gets_through(sandbox, auditor, account):
    schedule = add(auditor, "s3://evidence/reports/")
    run(due=timezone.now())
    assert "NoSuchBucket" in Problem.objects.open().get().message
    assert not Event.objects.filter(action="export.made").exists()
    sandbox.add_bucket("evidence")
    report = schedules.run_now(auditor, schedule)
    run()
    assert b"account.added" in sandbox.objects("evidence")[f"reports/{report.file_name}"]
    assert not Problem.objects.open().exists()
    assert Event.objects.get(action="export.made").detail["to"] == "s3://evidence/reports/"


def test_a_schedule_follows_an_account_that_is_renamed(auditor, account, other_account):
    schedules.add_schedule(auditor, "a", Format.CSV, Cadence.DAILY, "", "account=research,+engineering")
    change_account(account, actor="admin", name="science")
    run(due=timezone.now())
    assert Report.objects.get().state == "ready"
    assert Schedule.objects.get().query == "account=science&account=engineering"


def test_rights_are_checked_again_at_each_run(settings, auditor, account, other_account):
    add(auditor, "")
    auditor.grants.update(account=account)
    run(due=timezone.now())
    (file,) = settings.REPORTS_DIR.iterdir()
    assert json.loads(file.read_text())["account_id"] == account.id

    file.unlink()
    auditor.grants.update(role=Role.VIEWER)
    run(due=timezone.now())
    assert list(settings.REPORTS_DIR.iterdir()) == []
    assert Event.objects.get(action="export.failed").outcome == "refused"


@pytest.mark.parametrize("destination", ["../out", "/etc", "a/../../b", "link", "file://x", "s3://", "a\x00"])
def test_a_destination_cannot_leave_the_reports_folder(settings, auditor, destination):
    settings.REPORTS_DIR.mkdir()
    (settings.REPORTS_DIR / "link").symlink_to(settings.DATA_DIR)
    with pytest.raises(Invalid):
        add(auditor, destination)


def test_s3_needs_the_role_on_all_accounts(make_user, account):
    with pytest.raises(PermissionDenied):
        add(make_user("local", Role.AUDITOR, account), "s3://evidence")


def test_a_dead_workers_report_is_taken_over_and_an_old_one_is_pruned(auditor):
    report = building.request_report(auditor, Format.HTML, "")
    Report.claim(report.pk)
    run()
    assert Report.objects.get().state == "queued"
    Report.objects.update(leased_until=timezone.now() - timedelta(seconds=1))
    run()
    building.prune()
    assert report.path.exists()
    Report.objects.update(ended_at=timezone.now() - timedelta(days=8))
    building.prune()
    assert (report.path.exists(), Report.objects.exists()) == (False, False)
