import pytest
from django.db import connection

from pcsdash.audit.chain import BadKey
from pcsdash.audit.log import log
from pcsdash.audit.models import Event
from pcsdash.fleet.models import Problem
from pcsdash.reports import checkpoints, integrity
from tests.support.audit_log import tamper

CUT = (
    "DELETE FROM audit_event WHERE id > 3",
    "UPDATE audit_head SET event_id = 3, digest = (SELECT digest FROM audit_event WHERE id = 3)",
)
COPIED = (
    "time, actor, source, action, outcome, summary, account_id, region, arn, cluster_arn, name, request_id"
)


def forged(event_id):
    columns = f"{COPIED}, diff, detail, digest"
    return (
        f"INSERT INTO audit_event (id, {columns}) SELECT {event_id}, {columns} FROM audit_event WHERE id = 5"
    )


def write(count):
    for number in range(count):
        log("test.ran", f"Number {number}", number=number)


def open_codes():
    return list(Problem.objects.open().values_list("code", flat=True))


@pytest.fixture(autouse=True)
def _five_events_and_a_checkpoint(db):
    write(5)
    integrity.check(whole=False)


@pytest.fixture
def bucket(sandbox, settings):
    sandbox.add_bucket("evidence")
    settings.CHECKPOINT_S3_URL = "s3://evidence/pcsdash"


def test_an_untouched_log_verifies():
    write(2)
    verdict = integrity.verify()
    assert verdict.ok
    assert verdict.message == "The chain is intact: 7 events verified. The last checkpoint is at event 5."


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        (["UPDATE audit_event SET actor = 'viewer' WHERE id = 2"], "Event 2 does not match"),
        (["UPDATE audit_event SET detail = '{}' WHERE id = 5"], "Event 5 does not match"),
        (["UPDATE audit_event SET time = '2020-01-01 00:00:00' WHERE id = 3"], "Event 3 does not match"),
        (["DELETE FROM audit_event WHERE id = 1"], "Event 1 is missing"),
        (["DELETE FROM audit_event WHERE id = 3"], "Event 3 is missing"),
        (
            [f"UPDATE audit_event SET id = {new} WHERE id = {old}" for old, new in ((2, 9), (3, 2), (9, 3))],
            "Event 2 does not match",
        ),
        ([forged(6), "UPDATE audit_head SET event_id = 6"], "Event 6 does not match"),
        ([forged(0)], "Event 0 was forged"),
        (CUT, "Event 4 is missing: the log was cut, as the checkpoint"),
        (["DELETE FROM audit_event", "DELETE FROM audit_head"], "Event 1 is missing"),
    ],
)
def test_tampering_in_raw_sql_is_found_and_raises_a_problem(statements, message):
    tamper(*statements)
    assert integrity.verify().message.startswith(message)
    integrity.check(whole=True)
    assert open_codes() == ["AuditLogBroken"]
    assert not integrity.verify().ok


@pytest.mark.parametrize("statements", [[forged(6)], ["UPDATE audit_head SET event_id = 2"]])
def test_the_alarm_is_raised_even_if_tampering_has_taken_the_next_id(statements):
    tamper(*statements)
    integrity.check(whole=True)
    assert open_codes() == ["AuditLogBroken"]


def test_an_event_that_cannot_be_read_is_named():
    time = "infinity" if connection.vendor == "postgresql" else "2026-13-45 00:00:00"
    tamper(f"UPDATE audit_event SET time = '{time}' WHERE id = 4")
    assert integrity.verify().message.startswith("Event 4 ")


def test_new_events_do_not_hide_a_cut():
    before = checkpoints.path().read_bytes()
    tamper(*CUT)
    write(4)
    integrity.check(whole=False)
    assert open_codes() == ["AuditLogBroken"]
    assert checkpoints.path().read_bytes() == before
    assert "the tail was replaced" in integrity.verify().message


def test_a_good_tail_does_not_clear_a_break_further_back():
    tamper("UPDATE audit_event SET actor = 'viewer' WHERE id = 2")
    integrity.check(whole=True)
    integrity.check(whole=False)
    assert open_codes() == ["AuditLogBroken"]


def test_an_altered_checkpoint_is_found():
    checkpoints.path().write_text(checkpoints.path().read_text().replace('"event_id": 5', '"event_id": 3'))
    assert integrity.verify().fault == "AuditCheckpointAltered"


def test_s3_shows_a_cut_when_the_file_has_gone_too(bucket, sandbox):
    integrity.check(whole=False)
    assert len(sandbox.objects("evidence")) == 2
    checkpoints.path().unlink()
    tamper(*CUT)
    assert "s3://evidence/pcsdash/latest.json is at 5" in integrity.verify().message


def test_a_bucket_that_refuses_is_a_problem_until_it_is_fixed(bucket, sandbox):
    sandbox.inject("denied", ["PutObject", "GetObject"])
    integrity.check(whole=False)
    assert open_codes() == ["AuditCheckpointUnreachable"]
    assert not integrity.verify().ok
    sandbox.clear_faults()
    integrity.check(whole=False)
    assert open_codes() == []


@pytest.mark.parametrize(("other", "code"), [("", "AuditKeyMissing"), ("another key", "AuditKeyWrong")])
def test_a_missing_or_wrong_key_is_reported_as_that_and_never_replaced(settings, other, code):
    path = settings.DATA_DIR / "audit.key"
    key = path.read_text()
    path.unlink()
    settings.AUDIT_KEY = other
    with pytest.raises(BadKey, match="The audit key"):
        write(1)
    integrity.check(whole=False)
    assert (integrity.verify().fault, open_codes()) == (code, [code])
    assert (path.exists(), Event.objects.count()) == (False, 5)

    settings.AUDIT_KEY = key
    integrity.check(whole=False)
    assert integrity.verify().ok
    assert open_codes() == []
