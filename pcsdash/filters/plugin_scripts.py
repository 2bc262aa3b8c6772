"""The job submit scripts that a change sets, each with its diff from the script that it replaces."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from pcsdash.changes.models import PluginScript, Step
from pcsdash.filters.text import unified_diff


@dataclass(frozen=True)
class ScriptChange:
    checksum: str
    source: str
    old_checksum: str | None  # None if there was no script, or it could not be read
    diff: list[str] | None  # None too if either is too long to compare
    targets: list[str]


def script_changes(steps: Iterable[Step]) -> list[ScriptChange]:
    targets: defaultdict[tuple[str, str | None], list[str]] = defaultdict(list)
    for step in steps:
        if step.plugin_script_id:
            targets[step.plugin_script_id, step.old_plugin_script_id].append(step.name)
    scripts = PluginScript.objects.in_bulk({checksum for pair in targets for checksum in pair if checksum})
    return [
        ScriptChange(
            new,
            scripts[new].source,
            old,
            unified_diff(scripts[old].source, scripts[new].source) if old else None,
            names,
        )
        for (new, old), names in targets.items()
    ]
