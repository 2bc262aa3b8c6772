import pytest

from pcsdash.pcs.edits import Edit
from pcsdash.pcs.equivalence import only_respells
from pcsdash.pcs.fields import SLURM_SETTINGS
from pcsdash.pcs.kinds import Kind


@pytest.mark.parametrize(
    ("kind", "name", "before", "after", "is_same"),
    [
        (Kind.QUEUE, "Default", "yes", "YES", True),
        (Kind.QUEUE, "Default", "no", "YES", False),
        (Kind.QUEUE, "Default", "maybe", "perhaps", False),
        (Kind.QUEUE, "MaxTime", "60", "1:00:00", True),
        (Kind.QUEUE, "AllowAccounts", "a,b", "b,a", True),
        (Kind.CLUSTER, "AccountingStorageEnforce", "safe,LIMITS", "limits,safe", True),
        (Kind.CLUSTER, "AccountingStorageEnforce", "safe", "limits,safe", False),
        (Kind.CLUSTER, "SchedulerParameters", "bf_window=1,bf_window=2", "bf_window=2,bf_window=1", False),
        (Kind.CLUSTER, "Prolog", "/opt/A.sh", "/opt/a.sh", False),
        (Kind.CLUSTER, "Prolog", None, "/opt/a.sh", False),
    ],
)
def test_only_values_that_slurm_reads_alike_are_the_same(kind, name, before, after, is_same):
    assert only_respells(kind, Edit((*SLURM_SETTINGS, name), before, after)) is is_same
