"""Values for every cluster, node group and queue setting: sound ones, and the slips that people make."""

import random
import re

from pcsdash.slurm import values
from pcsdash.slurm.catalogue import SETTINGS, Scope

TIMES = "0 90 90:30 0:01 1:30:00 1:99:99 2-0 2-12:30 -1 UNLIMITED infinite 1h 2days 1:2:3:4 1-2-3 1.5 none"
NUMBERS = "0 1 30 010 08 0x10 +5 -1 1.5 1k 4G 30s 1,000 65533 65536 4294967293 4294967296 UNLIMITED none"
TRES = "CPU Mem Node Energy Billing Pages VMem FS/disk GPU Memory cpus GRES/gpu GRES:gpu License/solver BB/x"
WEIGHTS = "1 0.5 .25G 0.5GB 1e3 -1 2T 2x high 1:2"
# What no type can suggest. These are in the forms of public slurm.conf files and reports.
SEEDS = {
    "AccountingStorageEnforce": "all wckeys 0 1 none limit",
    "AccountingStorageTRES": f"{TRES} ic/ofed fs/lustre gres/ license gres/gpu:a100 license/a,cpu cpu/x",
    "AccountingStoreFlags": "job_comments none",
    "CpuSpecList": "0 0-1 0,2 3-1 0-999 [0-1] a",
    "EnforcePartLimits": "YES UP TRUE 1 DOWN FALSE 0 ON OFF maybe",
    "Features": "gpu gpu,nvme a&b a|b a=b a:1 [a] gpu*2",
    "Gres": "gpu gpu:1 gpu:a100:1 gpu:no_consume:1 gpu=1 gpu:1:a100 gpu:one gpu:-1 gpu:1K gpu:1,mps:100 gpu:",
    "Licenses": "solver solver:10 solver=10 a*10 a:1,b:2 a:1;b:2 solver:many a:-1 solver@db:2 a:1:2 :1",
    "OverSubscribe": "YES:2 FORCE:1 FORCE:0 NO:2 yes:x FORCE=2 EXCLUSIVE:2 true 1 maybe",
    "PreemptMode": "SUSPEND,GANG CANCEL,REQUEUE OFF,GANG ON CLUSTER CHECKPOINT REQUEUE,GANG WITHIN,REQUEUE",
    "PreemptType": "qos partition_prio none preempt/job_prio",
    "PriorityFlags": "FAIR_TREE TICKET_BASED",
    "PrologFlags": "Alloc,NoHold NoHold,Contain Serial,RunInJob X11,Serial",
    "RequeueExit": "1 1-9,18 9-3 256 a 1;2 -1",
    "RequeueExitHold": "1 1-9,18 9-3 a",
    "SelectTypeParameters": "CR_CPU,CR_Core CR_Core,CR_LLN CR_Memory Core CR_Board CR_CPU CR_LLN",
    "SrunPortRange": "60001-63000 63000-60001 60001 9-9 60001-60003 0-10 1-70000 60001:63000 60001,63000",
    "PriorityWeightTRES": " ".join(
        [f"{each}=1" for each in TRES.split()] + [f"Mem={w}" for w in WEIGHTS.split()]
    ),
}
SEEDS["TRESBillingWeights"] = SEEDS["PriorityWeightTRES"] + " CPU CPU= CPU=1,GPU=8 CPU=1;Mem=1 CPU:1"


def generated_values():
    """Each (scope, name, value), always in the same order."""
    chance = random.Random(2411)
    for setting in SETTINGS:
        if setting.scope in (Scope.CLUSTER, Scope.NODE_GROUP, Scope.QUEUE):
            found = [*_of_type(setting.type, chance), *SEEDS.get(setting.name, "").split()]
            yield from ((setting.scope, setting.name, value) for value in dict.fromkeys(found))


def _of_type(kind, chance):
    match kind:
        case values.Time():
            return TIMES.split()
        case values.Number():
            return [*NUMBERS.split(), *map(str, (kind.low - 1, kind.low, kind.high, kind.high + 1))]
        case values.YesNo():
            return ["YES", "no", "true", "0", "1", "2", "up", "on", "off", "y", "enabled"]
        case values.PATH:
            return ["/opt/site/run.sh", "/opt/site/*", "run.sh", "./run.sh", "~/run.sh", "s3://bucket/run.sh"]
        case values.NAME | values.NAMES:
            return ["normal", "ALL", "a,b", "a;b", "a,,b"]
    words = [re.sub("=$", "=30", word) for word in kind.suggestions]
    some = chance.sample(words, min(len(words), 3))
    slips = [
        slip for word in some for slip in (word.swapcase(), word[:-1], f"{word}s", word.replace("_", "-"))
    ]
    options = [word.replace("=30", end) for word in words if "=" in word for end in ("", "=1h", "=-5", "=0")]
    lists = [separator.join(some[:2]) for separator in ",;|" if some] + [f"{word}," for word in some[:1]]
    return [*words, *slips, *chance.sample(options, min(len(options), 40)), *lists]
