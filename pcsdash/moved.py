"""Released names that have moved. Programs can still import each one from its old module.

A row maps "module" to the module that now has its names, or "module:name" to "module:name". Both sides leave
out "pcsdash.". A row for one name wins over its module's row. pcsdash itself uses only the new names.
"""

import sys
from collections.abc import Sequence
from functools import partial, reduce
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

# fmt: off
MOVED: dict[str, str] = {
    "access.session_store": "access.sessions",
    "api.compare": "api.resources",
    "api.events": "api.audit",
    "api.fleet": "api.resources",
    "api.fleet:AccountOut": "api.accounts:AccountOut",
    "api.fleet:LocationOut": "api.accounts:LocationOut",
    "api.fleet:list_accounts": "api.accounts:list_accounts",
    "api.fleet:sync": "api.accounts:sync",
    "api.query": "api.parsing",
    "api.triage": "api.problems",
    "api.triage:SlurmVersionOut": "api.resources:SlurmVersionOut",
    "api.triage:list_versions": "api.resources:list_versions",
    "aws.simulator:denied_among": "retired:denied_among",
    "changes.baselines.mending": "changes.baselines.fixing",
    "changes.baselines.mending:plan_mend": "changes.baselines.fixing:plan_fix",
    "changes.sending:MAX_READ_AGE": "changes.decision:MAX_READ_AGE",
    "changes.sending:send": "retired:send",
    "changes.situations:blocked_by": "changes.decision:blocked_by",
    "changes.situations:waiting_for": "changes.decision:waiting_for",
    "changes.transitions:TIME_LIMIT": "changes.decision:TIME_LIMIT",
    "changes.transitions:commit_accepted": "retired:commit_accepted",
    "changes.transitions:commit_intent": "retired:commit_intent",
    "changes.transitions:commit_turned_away": "retired:commit_turned_away",
    "changes.transitions:end": "retired:end",
    "changes.transitions:is_overdue": "retired:is_overdue",
    "changes.transitions:look_again": "retired:look_again",
    "changes.transitions:mark_of": "changes.decision:mark_of",
    "changes.watching:MAX_TRIES": "changes.decision:MAX_TRIES",
    "changes.watching:watch": "retired:watch",
    "cli.checkups": "cli.doctor",
    "cli.checkups:CHECKUPS": "cli.doctor:CHECKS",
    "cli.checkups:Checkup": "cli.doctor:Check",
    "filters.bench.process:PATIENCE_SECONDS": "filters.bench.process:TIMEOUT_SECONDS",
    "filters.results:PATIENCE_SECONDS": "filters.results:TIMEOUT_SECONDS",
    "filters.results:keep": "filters.results:store_result",
    "changes.actions:awaiting": "changes.permissions:awaiting",
    "changes.actions:require_rights": "changes.permissions:require_rights",
    "changes.replanning:why_irreversible": "changes.permissions:why_irreversible",
    "fleet.filtersets:MOST_REPEATS": "lists.filtersets:MOST_REPEATS",
    "fleet.filtersets:RepeatedField": "lists.filtersets:RepeatedField",
    "fleet.filtersets:RepeatedFilter": "lists.filtersets:RepeatedFilter",
    "fleet.filtersets:RepeatedInput": "lists.filtersets:RepeatedInput",
    "fleet.triage:ProblemFilter": "fleet.filtersets:ProblemFilter",
    "live.progress:locked": "live.progress:take_over",
    "live.progress:tick": "live.progress:update",
    "live.progress:tick_all": "retired:tick_all",
    "live.surveys:CAPACITY_SPAN": "live.readers:CAPACITY_SPAN",
    "live.surveys:secret_of": "live.readers:secret_of",
    "paging": "lists.paging",
    "reports.batching": "lists.paging",
    "reports.filtersets:MomentField": "lists.filtersets:MomentField",
    "reports.filtersets:WordsField": "lists.filtersets:WordsField",
    "reports.filtersets:WordsInput": "lists.filtersets:WordsInput",
    "reports.spreadsheet": "lists.spreadsheet",
    "web.account_forms": "web.accounts.forms",
    "web.accounts": "web.accounts.views",
    "web.audit": "web.audit.views",
    "web.baseline_forms": "web.baselines.forms",
    "web.baselines": "web.baselines.views",
    "web.baselines:mend": "web.baselines.views:fix",
    "web.change_actions": "web.changes.actions",
    "web.change_exports": "web.changes.exports",
    "web.change_forms": "web.changes.forms",
    "web.change_summaries": "web.changes.summaries",
    "web.change_summaries:FLAGGED": "changes.filtersets:FLAGGED",
    "web.change_summaries:Summary": "changes.summaries:Summary",
    "web.change_summaries:UNDER_WAY": "changes.filtersets:UNDER_WAY",
    "web.change_summaries:summaries": "changes.summaries:summaries",
    "web.changes": "web.changes.views",
    "web.changes:StepFilter": "changes.filtersets:StepFilter",
    "web.columns": "web.resources.columns",
    "web.compare": "web.resources.compare",
    "web.editing.controls:Ticks": "web.editing.controls:Checkboxes",
    "web.editing.finding": "web.editing.lookup",
    "web.filters.switch": "web.filters.delivery",
    "web.history": "web.audit.history",
    "web.live": "web.live.views",
    "web.live_chart": "web.live.chart",
    "web.people": "web.people.views",
    "web.metrics": "web.monitoring.metrics",
    "web.overview:REGIONS_SHOWN": "retired:REGIONS_SHOWN",
    "web.problems": "web.problems.views",
    "web.problems:STATES": "retired:PROBLEM_STATES",
    "web.resource_lists": "web.resources.lists",
    "web.resources": "web.resources.views",
    "web.sign_in": "web.people.sign_in",
    "web.templatetags.baselines": "web.templatetags.problems",
    "web.templatetags.history:recent_events": "retired:recent_events",
    "web.templatetags.history": "web.templatetags.audit",
    "web.triage": "web.problems.views",
    "web.versions": "web.resources.versions",
    "web.wiring": "web.resources.diagram",
    "web.wiring:Wiring": "web.resources.diagram:Diagram",
    "web.wiring:wiring_of": "web.resources.diagram:diagram_of",
    "slurm.paste.aws_json:read": "retired:read_aws_json",
    "slurm.values:TRES_WEIGHTS": "slurm.tres:WEIGHTS",
    "slurm.findings": "slurm.objections",
    "slurm.findings:Finding": "slurm.objections:Objection",
    "live.panels:Reading": "live.panels:PanelState",
    "web.coverage:Reading": "web.coverage:SyncState",
    "fleet.findings.rules:Member": "retired:Member",
    "fleet.findings.rules:Family": "retired:Family",
    "fleet.findings.rules:Region": "retired:Region",
    "fleet.findings.rules:Fault": "retired:Fault",
    "fleet.findings.rules:faults_of": "retired:faults_of",
    "changes.demo": "cli.demo_contents.changes",
    "filters.demo": "cli.demo_contents.filters",
    "live.demo": "cli.demo_contents.live",
    "reports.responses": "reports.formats",
    "fleet.metering": "fleet.health",
}
# fmt: on


class OldModules(MetaPathFinder):
    """Handles the import of each module that has lost a name, whether or not its file still exists."""

    def __init__(self, table: dict[str, str], package: str = "pcsdash") -> None:
        self.table = {f"{package}.{old}": f"{package}.{new}" for old, new in table.items()}
        self.modules = {old.partition(":")[0] for old in self.table}

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname not in self.modules:
            return None
        # A module that is gone stands in as an empty package, since modules below it may have moved too.
        spec = PathFinder.find_spec(fullname, path) or ModuleSpec(fullname, None, is_package=True)
        spec.loader = _Forwarding(spec.loader, partial(self._resolve, fullname))
        return spec

    def _resolve(self, module: str, name: str) -> Any:
        if place := self.table.get(f"{module}:{name}"):
            new_module, _, new_name = place.partition(":")
            return reduce(getattr, new_name.split("."), import_module(new_module))
        if (place := self.table.get(module)) and not name.startswith("__") and not _is_below(module, name):
            return getattr(import_module(place), name)
        raise AttributeError(f"module {module!r} has no attribute {name!r}")


def _is_below(module: str, name: str) -> bool:
    """A module may have become a package. Its own modules then win over the names that it forwards."""
    return PathFinder.find_spec(f"{module}.{name}", vars(sys.modules[module]).get("__path__", [])) is not None


class _Forwarding(Loader):
    """Loads a module as usual, and then gives it a `__getattr__` for the names that it lacks."""

    def __init__(self, loader: Loader | None, resolve: partial[Any]) -> None:
        self.loader, self.resolve = loader, resolve

    def exec_module(self, module: ModuleType) -> None:
        if self.loader:
            module.__loader__ = self.loader
            self.loader.exec_module(module)
        vars(module)["__getattr__"] = self.resolve


def keep_importable() -> None:
    sys.meta_path.insert(0, OldModules(MOVED))
