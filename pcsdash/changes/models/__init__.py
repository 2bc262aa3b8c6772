from pcsdash.changes.models.baseline import Baseline
from pcsdash.changes.models.change import Change, ChangeState, Step, StepState
from pcsdash.changes.models.gate import Gate

__all__ = ["Baseline", "Change", "ChangeState", "Gate", "Step", "StepState"]
