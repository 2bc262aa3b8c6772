"""Checking one file, alone or with a server's help, without ever showing or sending a sensitive value."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, BinaryIO

from pcsdash.iac.cloudformation import read_template
from pcsdash.iac.declared import Code, Declared, unknown
from pcsdash.iac.files import Unreadable, read_code
from pcsdash.iac.outcomes import outcomes_of
from pcsdash.iac.review import MAX_RESOURCES, Result, Reviewer, labels
from pcsdash.iac.terraform import read_plan
from pcsdash.pcs.situation import Notice
from pcsdash.prose import listed
from pcsdash.slurm import passwords

_HOW = "For Terraform, run `terraform plan -out=PLAN`, and check the output of `terraform show -json PLAN`."
_OFFLINE = (
    "Running jobs, baselines, changes made in pcsdash and resources outside this file were not checked. "
    "Set PCSDASH_URL and PCSDASH_TOKEN to ask a server."
)


@dataclass(frozen=True)
class Report:
    resources: list[Result]
    unchecked: list[str]


def check(
    file: BinaryIO,
    parameters: Mapping[str, str],
    today: date,
    ask: Callable[[list[Declared]], list[Result]] | None = None,
) -> Report:
    """`ask` has a server review the resources. Raises Unreadable."""
    if (name := str(getattr(file, "name", ""))).endswith((".tf", ".tofu")):
        raise Unreadable(f"It is Terraform's code, not a plan. {_HOW}")
    tree = read_code(file, name)
    try:
        code, revealed = (_code(tree, parameters, reveal) for reveal in (False, True))
        safe = [replace(each, before=_safe(each.before), after=_safe(each.after)) for each in code.resources]
        code = replace(code, resources=safe)
    except RecursionError:
        raise Unreadable("It is nested too deeply, or refers to itself.") from None
    if len(code.resources) > MAX_RESOURCES:
        raise Unreadable(f"It has more than {MAX_RESOURCES:,} PCS resources.")
    if not code.resources:
        return Report([], code.unchecked)
    hidden = _about_sensitive(code, revealed, today) if revealed.resources != code.resources else {}
    results = ask(code.resources) if ask else _review(code, today)
    for result in results:
        if more := hidden.get(result.address):
            result.refusals += more.refusals
            result.warnings += more.warnings
    return Report(results, code.unchecked if ask else [*code.unchecked, _OFFLINE])


def _code(tree: Any, parameters: Mapping[str, str], reveal: bool) -> Code:
    keys = tree.keys() if isinstance(tree, dict) else set()
    if "Resources" in keys:
        return read_template(tree, parameters, reveal=reveal)
    if keys & {"resource_changes", "planned_values"}:
        if parameters:
            raise Unreadable("It is a Terraform plan, and --parameter is for CloudFormation templates.")
        return read_plan(tree, reveal=reveal)
    if keys & {"terraform_version", "format_version"}:
        raise Unreadable(f"It is Terraform's state, not a plan. {_HOW}")
    raise Unreadable(f"It is neither a Terraform plan nor a CloudFormation template with Resources. {_HOW}")


def _safe(properties: dict[str, Any]) -> Any:
    """A setting that holds a password is sensitive, even if the file does not mark it."""
    return passwords.masked(properties, unknown())


def _review(code: Code, today: date) -> list[Result]:
    outcomes = outcomes_of(code.resources)
    return list(map(Reviewer(outcomes, today).review, outcomes))


def _about_sensitive(code: Code, revealed: Code, today: date) -> dict[str, Result]:
    """The notices that only the sensitive values cause."""
    masked = {each.declared.address: each for each in outcomes_of(code.resources)}
    unmasked = {each.declared.address: each for each in outcomes_of(revealed.resources)}
    known = {each.address: {*each.refusals, *each.warnings} for each in _review(code, today)}
    found = {}
    for result in _review(revealed, today):
        address, outcome = result.address, masked[result.address]
        names = labels(outcome.kind, outcome.unknown - unmasked[address].unknown)
        refusals, warnings = (
            list(dict.fromkeys(_unquoted(each, names) for each in notices if each not in known[address]))
            for notices in (result.refusals, result.warnings)
        )
        found[address] = Result(address, result.action, refusals, warnings)
    return found


def _unquoted(notice: Notice, names: list[str]) -> Notice:
    """Any message may quote a value or a part of one, except the refusal of a password."""
    if notice.code == "secret_setting":
        return notice
    where = f" ({listed(names)})" if names else ""
    return Notice(notice.code, f"This depends on a sensitive value{where}, so the details are not shown.")
