"""Why jobs wait, in plain words, with what pcsdash knows about the node groups behind their queue."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from django.http import Http404

from pcsdash.aws.credentials import Patience
from pcsdash.aws.errors import AwsError
from pcsdash.fleet.models import Resource
from pcsdash.live import reservations, slurm
from pcsdash.live.launches import ClusterLog
from pcsdash.live.models import Survey, Topic
from pcsdash.pcs.facts import group_ids
from pcsdash.pcs.fields import MAXIMUM
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.paths import dig
from pcsdash.refusals import Invalid, WrongState
from pcsdash.text import storable

_JOB_ID = re.compile(r"[1-9][0-9]{0,8}([_+][0-9]{1,9})?")

# Slurm's reasons. In both tables, the first pattern that matches a reason's start wins.
# These are about nodes, so the state of the queue's node groups may explain them.
_WAITS_FOR_NODES = {
    "Resources": "No node that fits is free yet.",
    "Priority": "Jobs with a higher priority are ahead in the queue.",
    "ReqNodeNotAvail|Nodes required|NodeDown": "The nodes that fit are down, drained or reserved.",
    "BeginTime": "The start time has not come. Slurm also sets one after a job's node fails to launch.",
    "PartitionNodeLimit|PartitionConfig": "The request does not fit the queue's nodes or limits.",
    "Reservation": "The Slurm reservation that was asked for has not started, or has no free node.",
    "launch failed|JobHoldMaxRequeue|JobLaunchFailure": (
        "Held after failing to start on a node. Fix the cause, then run scontrol release."
    ),
    "None$|$": "Slurm has not given a reason yet.",
}
_OTHER_WAITS = {
    "DependencyNeverSatisfied": "A dependency can never be met. Cancel the job, or change its dependency.",
    "Dependency": "Another job must start or end first.",
    "JobHeldUser": "Held by the user, who can run scontrol release.",
    "JobHeldAdmin": "Held by an admin, who can run scontrol release.",
    "JobArrayTaskLimit": "The array is running as many tasks as it may.",
    "Licenses": "Not enough licences are free.",
    "BadConstraints": "No node in the queue has the features that were asked for.",
    "PartitionTimeLimit": "The time limit is longer than the queue's MaxTime.",
    "PartitionDown|PartitionInactive": "The queue has been closed in Slurm, and starts no jobs.",
    "InvalidAccount|AccountNotAllowed": "The Slurm account does not exist, or may not use this queue.",
    "InvalidQOS|QOSNotAllowed": "The QOS does not exist, or may not be used here.",
    "Prolog|Cleaning": "A prolog, or the clean-up of an earlier run, has not ended.",
    r"(QOS|Assoc)(Max\w+Per(Job|Node)|Min)": (
        "The request is outside a limit for one job, so it cannot start until one of them changes."
    ),
    r"QOS|Max\w+PerAccount": "A limit of the QOS is reached, such as on its jobs, CPUs or GPUs.",
    "Assoc|AccountingPolicy": "A limit of the user or Slurm account is reached, such as on jobs or GPUs.",
}
_UNKNOWN = 'pcsdash does not know this reason. Slurm\'s page "Job Reason Codes" lists them all.'


@dataclass(frozen=True)
class Explanation:
    explanation: str
    causes: list[str]  # what is known about the queue's node groups


@dataclass(frozen=True)
class JobAnswer(Explanation):
    id: str
    states: list[str]
    queues: list[str]
    reason: str  # Slurm's, if the job is pending
    nodes: str


class Queues:
    """One cluster's queues, with what keeps each of their node groups from giving a job a node."""

    def __init__(self, cluster: Resource) -> None:
        unused = ("document", "census__instances", "census__lives", "census__recipe")
        children = list(cluster.children.live().select_related("census").defer(*unused))
        log, blocks = ClusterLog(cluster), Survey.stored(Topic.RESERVATIONS, cluster.location_id)
        self._groups = {each.name: group_ids(each.spec) for each in children if each.kind == Kind.QUEUE}
        self._obstacles = {
            each.aws_id: list(_obstacles(each, log, blocks))
            for each in children
            if each.kind == Kind.NODE_GROUP
        }

    def explain(self, reason: str, queues: Sequence[str]) -> Explanation:
        if words := _words(_WAITS_FOR_NODES, reason):
            groups = dict.fromkeys(key for queue in queues for key in self._groups.get(queue, ()))
            return Explanation(words, [each for key in groups for each in self._obstacles.get(key, ())])
        return Explanation(_words(_OTHER_WAITS, reason) or _UNKNOWN, [])


def _words(table: dict[str, str], reason: str) -> str:
    return next((words for pattern, words in table.items() if re.match(pattern, reason)), "")


def _obstacles(group: Resource, log: ClusterLog, blocks: Survey) -> Iterator[str]:
    maximum, census = dig(group.spec, MAXIMUM) or 0, getattr(group, "census", None)
    block, launches = reservations.block_of(group, blocks), log.launches_of(group)
    if not maximum:
        yield f"{group.title} has a maximum of 0."
    elif census and census.running >= maximum:
        yield f"{group.title} is at its maximum of {maximum:,}."
    if block and block.is_over:
        yield f"The reservation of {group} {reservations.how_it_ended(block)}."
    elif block and block.starts_at and not block.has_started:
        start = reservations.moment(block.starts_at)
        yield f"The Capacity Block of {group} has not started. It starts at {start}."
    if launches.is_failing:
        yield f"Launches of {group} are failing. {launches.failures[0].message}"


def explained(cluster: Resource, counted: dict[str, Any]) -> dict[str, Any]:
    """The data of the cluster's Slurm survey, with an explanation added to each pending reason."""
    if not counted:
        return counted
    known = Queues(cluster)

    def with_words(queue: dict[str, Any]) -> dict[str, Any]:
        reasons = [each | vars(known.explain(each["reason"], [queue["name"]])) for each in queue["reasons"]]
        return queue | {"reasons": reasons}

    return counted | {"queues": [with_words(queue) for queue in counted["queues"]]}


def look_up(cluster: Resource, job_id: str) -> JobAnswer:
    """Ask Slurm about one job now. Nothing is stored, and the job's name, user and command are not read."""
    if not _JOB_ID.fullmatch(job_id := job_id.strip()):
        raise Invalid("A job's ID is a number, such as 1234, or 1234_5 for a task of an array.")
    if why := slurm.why_unavailable(cluster):
        raise WrongState(f"The Slurm view is not available. {why}")
    try:
        jobs = slurm.read_job(cluster.location.place(Patience.INTERACTIVE), cluster, job_id)
    except AwsError as error:
        raise WrongState(f"Slurm could not be asked. {storable(str(error))}") from error
    if not jobs:
        raise Http404(f"{cluster.title} has no job {job_id}. Slurm forgets a job minutes after it ends.")
    # An array has a record for each task that has started, and one for the rest.
    job = next((each for each in jobs if "PENDING" in each.states), jobs[0])
    reason, why_not = "", Explanation("", [])
    if "PENDING" in job.states:
        reason, why_not = job.reason, Queues(cluster).explain(job.reason, job.queues)
    elif "CONFIGURING" in job.states:
        causes = Queues(cluster).explain("Resources", job.queues).causes
        why_not = Explanation("It has been given nodes, and is waiting for them to launch and boot.", causes)
    facts = storable([sorted(job.states), job.queues, reason, job.nodes])
    return JobAnswer(why_not.explanation, why_not.causes, job_id, *facts)
