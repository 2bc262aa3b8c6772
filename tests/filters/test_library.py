import hashlib

import pytest
from django.core.exceptions import PermissionDenied

from pcsdash.audit.models import Event
from pcsdash.cli.demo_contents import filters as demo
from pcsdash.filters import results
from pcsdash.filters.cases import add_case
from pcsdash.filters.library import create_script, delete_script, save_version
from pcsdash.filters.models import Case, Script, Version
from pcsdash.filters.results import checks_of, latest_versions, run_cases, with_case_counts
from pcsdash.filters.starters import SKELETON
from pcsdash.refusals import Invalid, WrongState

ACCEPT_ALL = SKELETON.encode()


def test_a_new_version_is_numbered_checksummed_and_logged(operator, version):
    saved = save_version(operator, version.script, ACCEPT_ALL, note="Let everything in")

    checksum = hashlib.sha256(ACCEPT_ALL).hexdigest()
    assert (saved.version.number, saved.version.checksum) == (2, checksum)
    event = Event.objects.filter(action="filter.saved").latest("id")
    assert (event.actor, event.name) == ("operator", "require-account")
    assert event.diff == [{"path": ["checksum"], "before": version.checksum, "after": checksum}]


def test_saved_cases_run_on_every_new_version(operator, version):
    newer = save_version(operator, version.script, ACCEPT_ALL).version

    assert [check.passed for check in checks_of(version)] == [True, True, True]
    assert [check.passed for check in checks_of(newer)] == [True, False, False]
    assert [(row.number, row.passed, row.failed, row.case_count) for row in latest_versions()] == [
        (2, 1, 2, 3)
    ]


def test_a_job_accepted_only_because_the_script_crashed_fails_its_case(operator, version):
    crashing = version.source.replace('options["account"] == nil', "options.account.length > 0")

    check = checks_of(save_version(operator, version.script, crashing.encode()).version)[0]

    assert (check.case.expected, check.result.verdict, check.passed) == ("accepted", "accepted", False)


def test_cases_that_time_did_not_allow_do_not_pass_and_can_be_run_later(operator, version, monkeypatch):
    monkeypatch.setattr(results, "TIMEOUT_SECONDS", -1)
    newer = save_version(operator, version.script, version.content + b"\n").version
    assert [check.passed for check in checks_of(newer)] == [True, False, False]

    run_cases(newer)

    assert [check.passed for check in checks_of(newer)] == [True, True, False]


def test_a_bom_is_removed_with_a_note_and_crlf_is_kept(operator):
    windows = ACCEPT_ALL.replace(b"\n", b"\r\n")

    saved = create_script(operator, "windows", b"\xef\xbb\xbf" + windows)

    assert (Version.objects.get().content, saved.version.fault) == (windows, "")
    assert "byte order mark" in saved.notes[0]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("big", b"-" * (2**20 + 1), "over 1 MB"),
        ("wide", SKELETON.encode("utf-16"), "UTF-16"),
        ("latin", b"-- ok\n-- caf\xe9", "Line 2"),
        ("empty", b" \n", "empty"),
        ("Two words", ACCEPT_ALL, "lower-case"),
        ("n" * 37, ACCEPT_ALL, "36 characters"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_the_library_cannot_take_is_refused_with_its_cause(operator, name, content, cause):
    with pytest.raises(Invalid, match=cause):
        create_script(operator, name, content)
    assert not Script.objects.exists()


def test_a_broken_script_is_kept_and_marked(operator):
    assert "cli_filter.lua:1:" in create_script(operator, "draft", b"if then").version.fault


@pytest.mark.parametrize(
    ("source", "broken"),
    [
        (f'local user = os.getenv("USER"):lower()\n{SKELETON}', False),
        (f'local rules = os.getenv("SITE_ROOT") .. "/rules"\n{SKELETON}', False),
        ('local user, root = os.getenv("USER"):lower(), os.getenv("SITE_ROOT")', True),
    ],
    ids=["login variable", "site variable", "no callbacks"],
)
def test_a_script_that_needs_its_users_environment_is_not_marked_broken_for_that(operator, source, broken):
    assert bool(create_script(operator, "site", source.encode()).version.fault) is broken


def test_a_name_is_used_once(operator, version):
    with pytest.raises(WrongState, match="already"):
        create_script(operator, "require-account", ACCEPT_ALL)


def test_the_same_text_adds_no_version(operator, version):
    saved = save_version(operator, version.script, version.content, description="Reworded")

    assert (saved.version, Script.objects.get().description) == (version, "Reworded")


def test_an_edit_of_an_older_version_does_not_undo_a_newer_one(operator, second_operator, version):
    save_version(second_operator, version.script, ACCEPT_ALL)

    with pytest.raises(WrongState, match="second_operator saved version 2"):
        save_version(operator, version.script, version.content + b"\n", based_on=1)


def test_an_operator_of_one_account_changes_only_their_own_scripts(outsider, version):
    own = create_script(outsider, "own", ACCEPT_ALL).version.script
    assert save_version(outsider, own, ACCEPT_ALL + b"\n").version.number == 2

    with pytest.raises(PermissionDenied):
        save_version(outsider, version.script, ACCEPT_ALL)
    with pytest.raises(PermissionDenied):
        add_case(outsider, Case(script=version.script, name="Mine", expected="accepted"))
    with pytest.raises(PermissionDenied):
        delete_script(outsider, version.script)


def test_a_case_that_sbatch_would_refuse_is_not_saved(operator, version):
    with pytest.raises(Invalid, match="--time=1h"):
        add_case(operator, Case(script=version.script, name="Bad", command_line="-t 1h", expected="accepted"))
    assert Case.objects.count() == 3


def test_the_demo_has_the_starters_and_a_version_that_its_cases_caught(admin):
    demo.seed(admin)
    demo.seed(admin)

    assert [(row.name, row.failed) for row in latest_versions().order_by("name")] == [
        ("gpu-queue", 0),
        ("require-account", 0),
        ("time-limit", 0),
    ]
    assert [
        row.failed for row in with_case_counts(Version.objects.filter(script__name="require-account"))
    ] == [0, 2, 0]


def test_a_case_keeps_what_it_says_about_the_node(operator, api_for):
    source = SKELETON + 'function slurm_cli_pre_submit() return io.open("/etc/closed") and -1 or 0 end'
    api = api_for(operator)
    api.post("filters", {"name": "closing", "source": source})
    for expected, text in (("rejected", ""), ("accepted", None)):
        case = {"name": expected, "expected": expected, "node": {"files": {"/etc/closed": text}}}
        api.post("filters/closing/cases", case)

    saved = api.post("filters/closing/versions", {"source": f"-- again\n{source}"}).json()

    assert saved["version"]["passed"] == 2
