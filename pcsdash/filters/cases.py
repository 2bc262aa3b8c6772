"""Saving and removing a script's test cases."""

from pcsdash.access.models import User
from pcsdash.audit.log import log, transaction
from pcsdash.filters import bench
from pcsdash.filters.library import Saved, create_script, require_editor, validate
from pcsdash.filters.models import Case
from pcsdash.filters.results import store_result
from pcsdash.filters.starters import Starter
from pcsdash.refusals import Invalid, WrongState, checked_text
from pcsdash.text import storable

MOST_CASES = 100
LARGEST_ENVIRONMENT = 100_000


def try_script(content: bytes, case: Case) -> bench.Result:
    """Run a test case, saved or not, without storing the result."""
    validate(case, "command_line", "job_script", "slurm_version", "lua_version")
    checked_text("The environment", "".join(map("=".join, case.environment.items())), LARGEST_ENVIRONMENT)
    if storable(case.node) != case.node:
        raise Invalid("The node's description holds a NUL or a broken character.")
    try:
        bench.checked_node(case.node)
        return bench.run(content, case.submission)
    except bench.SubmissionError as error:
        raise Invalid(str(error)) from error


def add_case(user: User, case: Case) -> None:
    """Save a case, and run it on the latest version. Cases cannot be edited, so stored results stay valid."""
    script = case.script
    require_editor(user, script)
    validate(case, "name", "expected")
    if script.cases.count() >= MOST_CASES:
        raise WrongState(f"A script has at most {MOST_CASES} cases. Remove one first.")
    latest = script.latest
    result = try_script(latest.content, case)
    with transaction():
        case.save()
        store_result(latest, case, result)
        _log(user, case, "filter.case_added", f"Added the case “{case}” to the CLI filter {script}")


def remove_case(user: User, case: Case) -> None:
    require_editor(user, case.script)
    with transaction():
        _log(
            user, case, "filter.case_removed", f"Removed the case “{case}” from the CLI filter {case.script}"
        )
        case.delete()


def add_starter(user: User, starter: Starter) -> Saved:
    """Copy a starter into the library, with its cases."""
    saved = create_script(user, starter.name, starter.source.encode(), description=starter.description)
    for name, command_line, expected in starter.cases:
        add_case(
            user,
            Case(script=saved.version.script, name=name, command_line=command_line, expected=expected.value),
        )
    return saved


def _log(user: User, case: Case, action: str, summary: str) -> None:
    log(
        action,
        summary,
        actor=user.username,
        about=case.script.subject,
        command_line=case.command_line,
        expected=case.expected,
    )
