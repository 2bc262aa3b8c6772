"""A check's report as text for a terminal, Markdown for a pull request, or JSON."""

import json
import re
from collections.abc import Iterator

from pcsdash.iac.checking import Report
from pcsdash.iac.declared import Action
from pcsdash.iac.review import Result
from pcsdash.pcs.situation import Notice
from pcsdash.text import printable

_LEVELS = {"refusals": "Refused", "warnings": "Warning", "impacts": "Note", "unchecked": "Not checked"}


def as_text(report: Report) -> str:
    lines = []
    for result in _shown(report):
        lines.append(f"{result.address}: {result.action}")
        lines += [f"  {level}: {notice.message} [{notice.code}]" for level, notice in _notices(result)]
        lines.append("")
    return "\n".join(map(printable, [*lines, *report.unchecked, _summary(report)]))


def as_markdown(report: Report) -> str:
    lines = ["### pcsdash check", "", f"**{_summary(report)}**", ""]
    for result in _shown(report):
        lines += [f"#### {_escaped(result.address)}: {result.action}", ""]
        lines += [
            f"- **{level}:** {_escaped(notice.message)} `{notice.code}`" for level, notice in _notices(result)
        ]
        lines.append("")
    return "\n".join([*lines, *(f"{_escaped(each)}\n" for each in report.unchecked)]).rstrip()


def as_json(report: Report) -> str:
    resources = [
        {"address": result.address, "action": result.action}
        | {
            name: [{"code": each.code, "message": each.message} for each in getattr(result, name)]
            for name in _LEVELS
        }
        for result in report.resources
    ]
    return json.dumps({"resources": resources, "unchecked": report.unchecked}, indent=2)


def nothing_found(report: Report) -> str:
    return f"The file has no PCS resources{' that could be checked' if report.unchecked else ''}."


def _shown(report: Report) -> list[Result]:
    """The resources that change, with the refused ones first."""
    changing = (each for each in report.resources if each.action is not Action.NONE or any(_notices(each)))
    return sorted(changing, key=lambda each: not each.refusals)


def _notices(result: Result) -> Iterator[tuple[str, Notice]]:
    return ((level, notice) for name, level in _LEVELS.items() for notice in getattr(result, name))


def _summary(report: Report) -> str:
    if not (results := report.resources):
        return nothing_found(report)
    changing = sum(each.action is not Action.NONE for each in results)
    refusals, warnings = (
        sum(len(each.refusals) for each in results),
        sum(len(each.warnings) for each in results),
    )
    return (
        f"{_counted(len(results), 'PCS resource')}, {changing} changing: "
        f"{_counted(refusals, 'refusal')}, {_counted(warnings, 'warning')}."
    )


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _escaped(text: str) -> str:
    """Text from the file cannot become markup, an image or a mention."""
    text = re.sub(r"[\\`*\[\]<>&|~$#]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])", r"\\\g<0>", printable(text))
    return text.replace("@", "@\u200b")
