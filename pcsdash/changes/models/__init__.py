from pcsdash.changes.models.baseline import Baseline
from pcsdash.changes.models.change import Change, ChangeState, PluginScript, Step, StepState
from pcsdash.changes.models.gate import Gate
from pcsdash.changes.models.plan import Plan
from pcsdash.changes.models.timing import Freeze, Repeat, Restore

__all__ = [
    "Baseline",
    "Change",
    "ChangeState",
    "Freeze",
    "Gate",
    "Plan",
    "PluginScript",
    "Repeat",
    "Restore",
    "Step",
    "StepState",
]
