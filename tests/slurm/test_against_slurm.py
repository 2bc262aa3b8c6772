"""Our checks, judged by a real slurmctld: what stops it is refused, and what it takes is not."""

import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from pcsdash.slurm import parsers
from pcsdash.slurm.catalogue import Scope, lookup
from pcsdash.slurm.checks import check_settings
from pcsdash.slurm.paste import parse_settings, read_paste
from pcsdash.slurm.settings import Context
from pcsdash.slurm.values import PATH
from tests.slurm.controller import running, start
from tests.slurm.generated import TIMES, generated_values

IN_CI = 600  # of the generated values
# With these, the controller's fate depends on an accounting database, which the tests do not run.
NEEDS_DATABASE = re.compile(r"slurmdbd is required|have no QOS|invalid qos|requires.*(slurmdbd|database)")
# AWS documents these limits.
PCS_LIMITS = re.compile(r"CliFilterPlugins|MinJobAge=|l3cache_as_socket needs|enable_job_state_cache")


def is_of_no_use(scope, name, value):
    """The controller starts, but every node is drained, or no job can ask for the license."""
    return lookup(scope, name).type is PATH or (name == "Licenses" and "=" in value)


def judge(slurm, scope, settings):
    """How the controller and the checks relate on these settings. Capitals mark a disagreement."""
    objections = check_settings(
        scope, settings, Context(slurm.version, accounting=False, cluster_settings={})
    )
    refusals = [each for each in objections if each.refused]
    if any(each.code == "slurm_too_old" for each in refusals):
        return "too new for this version"
    outcome = start(slurm, scope, settings)
    said = " ".join(outcome.complaints)
    if not outcome.running:
        if refusals:
            return "exits, refused"
        if any(each.code == "untracked_tres" for each in objections):
            return "exits, warned of an untracked TRES"
        return "needs a database" if NEEDS_DATABASE.search(said) else f"EXITS: {said[:150]}"
    if not refusals:
        return "starts, not refused"
    if said:
        return "starts but logs an error, refused"
    if all(PCS_LIMITS.search(each.message) for each in refusals):
        return "starts, refused for a limit of PCS"
    if all(is_of_no_use(scope, *setting) for setting in settings.items()):
        return "starts, refused as unusable"
    return f"STARTS: {refusals[0].message[:80]}"


@pytest.mark.timeout(900)
def test_what_stops_the_controller_is_refused_and_what_it_takes_is_not(slurm, request):
    cases = list(generated_values())
    if not request.config.getoption("every_value"):
        cases = random.Random(2411).sample(cases, IN_CI)

    with ThreadPoolExecutor(2) as pool:
        verdicts = list(pool.map(lambda case: judge(slurm, case[0], {case[1]: case[2]}), cases))

    wrong = [
        f"{n}={v} ({s}) {said}" for (s, n, v), said in zip(cases, verdicts, strict=True) if said[0].isupper()
    ]
    assert not wrong, "\n".join(wrong)
    counts = Counter(verdicts)
    print(f"\nSlurm {slurm.version}, {len(cases)} values: {dict(counts.most_common())}")
    assert min(counts["exits, refused"], counts["starts, not refused"]) > len(cases) / 10


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        ("PreemptType=preempt/partition_prio PreemptMode=REQUEUE", "starts, not refused"),
        ("PreemptType=preempt/partition_prio PreemptMode=SUSPEND,GANG", "starts, not refused"),
        ("PreemptType=preempt/partition_prio PreemptMode=CANCEL,GANG", "starts, not refused"),
        ("PreemptType=partition_prio PreemptMode=REQUEUE", "exits, refused"),
        ("PreemptType=preempt/partition_prio PreemptMode=OFF", "exits, refused"),
        ("PreemptType=preempt/job_prio PreemptMode=REQUEUE", "exits, refused"),
        ("PreemptType=preempt/none PreemptMode=CANCEL", "exits, refused"),
        ("SlurmctldParameters=enable_stepmgr PrologFlags=Alloc", "exits, refused"),
        ("SlurmctldParameters=enable_stepmgr PrologFlags=Contain", "starts, not refused"),
        ("PriorityDecayHalfLife=0 PriorityUsageResetPeriod=MONTHLY", "starts, not refused"),
    ],
)
def test_settings_that_depend_on_each_other(slurm, text, verdict):
    assert judge(slurm, Scope.CLUSTER, parse_settings(text, Scope.CLUSTER)) == verdict


@pytest.mark.parametrize(
    "wrong", ["PriorityMaxAge=36h", "DefMemPerCPU=1.5G", "KillWait=2m", "TrackWCKey=off"]
)
def test_slurm_takes_the_fix_that_we_offer(slurm, wrong):
    refusal, *_ = check_settings(Scope.CLUSTER, parse_settings(wrong, Scope.CLUSTER), Context())
    fix = parse_settings(refusal.message.partition("Write ")[2].removesuffix("."), Scope.CLUSTER)
    assert judge(slurm, Scope.CLUSTER, fix) == "starts, not refused"


def test_times_come_to_the_same_minutes(slurm):
    texts = [text for text in TIMES.split() if parsers.minutes(text) is not None]
    queues = [f"PartitionName=p{number} MaxTime={text}" for number, text in enumerate(texts)]

    with running(slurm, queues) as scontrol:
        shown = re.findall(r"PartitionName=p\d.*?MaxTime=(\S+)", scontrol("show", "partition"), re.DOTALL)

    assert list(map(parsers.minutes, shown)) == list(map(parsers.minutes, texts))


def test_what_scontrol_prints_pastes_as_the_settings_that_were_given(slurm):
    given = {
        Scope.CLUSTER: "KillWait=45 OverTimeLimit=5 Prolog=/opt/p.sh SchedulerParameters=bf_window=60,defer",
        Scope.NODE_GROUP: "RealMemory=7000 Features=a,b Gres=gpu:2 Weight=3",
        Scope.QUEUE: "MaxTime=02:00:00 TRESBillingWeights=CPU=1,Mem=0.5G",
    }
    lines = [
        *given[Scope.CLUSTER].split(),
        f"NodeName=gpu-1 NodeAddr=127.0.0.1 State=CLOUD {given[Scope.NODE_GROUP]}",
        f"PartitionName=gpu Nodes=gpu-1 {given[Scope.QUEUE]}",
    ]

    with running(slurm, lines) as scontrol:
        shown = [scontrol("show", what) for what in ("config", "node", "partition")]

    for (scope, text), output in zip(given.items(), shown, strict=True):
        settings = read_paste(output, scope, "gpu").settings
        assert parse_settings(text, scope).items() <= settings.items()
        assert all(lookup(scope, name) for name in settings)
        context = Context(gres_records=[{"Name": "gpu", "File": "/dev/nvidia[0-1]"}])
        assert [each.message for each in check_settings(scope, settings, context) if each.refused] == []
