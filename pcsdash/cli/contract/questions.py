"""The open questions, and the experiment that answers each. The sandbox has a switch for most of them."""

import time
import uuid
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from pcsdash.aws import pcs
from pcsdash.aws.errors import AwsError, Busy, Refused
from pcsdash.aws.instances import list_instances
from pcsdash.cli.contract.subject import Subject
from pcsdash.pcs.fields import BOOTSTRAP_SCRIPTS, IDLE_TIME, SLURM_SETTINGS
from pcsdash.pcs.kinds import ACTIVE, Address, Kind, in_transition
from pcsdash.pcs.paths import dig
from pcsdash.pcs.requests import Call
from pcsdash.refusals import Refusal
from pcsdash.reports import trail

# Yes, no, or why there is no answer.
Answer = bool | str
Experiment = Callable[["Lab"], list[Answer]]

_TOO_QUICK = "no read found the update in progress"
_COPIED = ("amiId", "subnetIds", "customLaunchTemplate", "iamInstanceProfileArn", "launchTemplateMode")
# The group launches nothing, so nothing fetches this.
_SCRIPT = {"name": "test", "scriptSource": {"scriptLocation": "https://example.com/never-run.sh"}}
EXPERIMENTS: list[tuple[Experiment, tuple[str, ...]]] = []


class Lab:
    """What the experiments share: a node group and a queue of the test's own."""

    def __init__(self, subject: Subject, trail_seconds: float) -> None:
        self.subject, self.trail_seconds = subject, trail_seconds
        self.tagged: tuple[str, datetime] | None = None  # a call's request ID and time
        model = subject.model
        types = {config["instanceType"] for config in model["instanceConfigs"]}
        # The same size of the c and m families agrees in architecture and vCPU count.
        types |= {family + it[1:] for it in types if it[0] in "cmr" and it[1].isdigit() for family in "cm"}
        self.types = [{"instanceType": name} for name in sorted(types, reverse=True)]
        self.group = subject.create(
            Kind.NODE_GROUP,
            instanceConfigs=self.types,
            scalingConfiguration={"minInstanceCount": 0, "maxInstanceCount": 0},
            **{name: model[name] for name in (*_COPIED, "securityGroupIds") if model.get(name)},
        )
        self.showed_at_once = pcs.get(subject.place, self.group) is not None
        subject.settle(self.group)
        subject.settle(subject.cluster)
        self.queue_request: dict[str, Any] = {
            "computeNodeGroupConfigurations": [{"computeNodeGroupId": self.group.id}],
            "clientToken": str(uuid.uuid4()),
        }
        self.queue = subject.create(Kind.QUEUE, **self.queue_request)
        subject.settle(self.queue)

    def is_busy(self, address: Address) -> bool:
        return in_transition(self.subject.get(address)["status"])


def ask_all(subject: Subject, trail_seconds: float) -> Iterator[tuple[str, str]]:
    """Each question with its answer. An experiment that AWS refuses leaves the others to run."""
    lab = Lab(subject, trail_seconds)
    for experiment, questions in EXPERIMENTS:
        try:
            answers = experiment(lab)
        except (AwsError, Refusal) as error:
            cause = f"{error.code}: {error.message}" if isinstance(error, AwsError) else str(error)
            answers = [subject.redacted(cause)] * len(questions)
        for question, answer in zip(questions, answers, strict=True):
            yield (
                question,
                f"Not answered: {answer}" if isinstance(answer, str) else "Yes" if answer else "No",
            )


def asks(*questions: str) -> Callable[[Experiment], Experiment]:
    """Add an experiment, which returns an answer to each question. They run in the order of this file."""

    def register(experiment: Experiment) -> Experiment:
        EXPERIMENTS.append((experiment, questions))
        return experiment

    return register


def _settings(**values: str) -> dict[str, Any]:
    return {SLURM_SETTINGS[-1]: [{"parameterName": it, "parameterValue": values[it]} for it in values]}


def _is_accepted(write: Callable[[], object], refusal: type[AwsError] = Refused) -> bool:
    try:
        write()
    except refusal:
        return False
    return True


@asks("Does a Get show a new resource at once?", "Do instance types keep their order?")
def _creating(lab: Lab) -> list[Answer]:
    is_kept = lab.subject.get(lab.group)["instanceConfigs"] == lab.types
    return [lab.showed_at_once, is_kept if len(lab.types) > 1 else "the node group has one instance type"]


@asks("Does a repeated clientToken get the first reply?", "Is a clientToken with another request refused?")
def _tokens(lab: Lab) -> list[Answer]:
    def repeat(**more: Any) -> None:
        lab.subject.create(Kind.QUEUE, **lab.queue_request, **more)

    # The name is taken, so a create that is carried out again ends in a conflict.
    lab.subject.settle(lab.subject.cluster)
    if not _is_accepted(repeat, Busy):
        return [False, "tokens are ignored"]
    return [True, not _is_accepted(lambda: repeat(tags={"pcsdash-test": "token"}), AwsError)]


@asks("Does modifiedAt change with a tag?")
def _tagging(lab: Lab) -> list[Answer]:
    before = lab.subject.get(lab.queue)
    request = Call(trail.TAG, {"resourceArn": before["arn"], "tags": {"pcsdash-test": "1"}})
    lab.tagged = (lab.subject.send(Kind.QUEUE, request).request_id, timezone.now())
    lab.subject.pause()
    return [lab.subject.get(lab.queue)["modifiedAt"] != before["modifiedAt"]]


@asks(
    "Does modifiedAt change with an update?",
    "Did a Get after an update still show the resource as it was?",
    "Does a Get show the new values while UPDATING?",
    "Is a cluster UPDATING while its queue is?",
)
def _updating(lab: Lab) -> list[Answer]:
    spreads: list[Answer] = [_TOO_QUICK]
    course = lab.subject.update(
        lab.queue,
        lambda: spreads.append(lab.is_busy(lab.subject.cluster)),
        slurmConfiguration=_settings(MaxTime="60", GraceTime="5"),
    )
    during = [read for read in course.reads if read["status"] != ACTIVE]
    return [
        course.after["modifiedAt"] != course.before["modifiedAt"],
        course.reads[0] == course.before,
        bool(dig(during[0], SLURM_SETTINGS)) if during else _TOO_QUICK,
        spreads[-1],
    ]


@asks("Does an update replace a whole list?", "Can a node group be updated while a queue is?")
def _replacing(lab: Lab) -> list[Answer]:
    subject, overlaps = lab.subject, list[Answer]([_TOO_QUICK])

    def update_group() -> None:
        subject.begin_update(lab.group, slurmConfiguration=_settings(Weight="2"))

    course = subject.update(
        lab.queue,
        lambda: overlaps.append(_is_accepted(update_group, Busy)),
        slurmConfiguration=_settings(MaxTime="90"),
    )
    had, has = (len(dig(each, SLURM_SETTINGS) or ()) for each in (course.before, course.after))
    return [has == 1 if had == 2 else "the list was not set", overlaps[-1]]


@asks("Does a cleared list show as empty, rather than absent?")
def _clearing(lab: Lab) -> list[Answer]:
    return [dig(lab.subject.update(lab.queue, slurmConfiguration=_settings()).after, SLURM_SETTINGS) == []]


@asks("Is a setting's name accepted in lower case?", "Is an unknown setting refused?")
def _naming(lab: Lab) -> list[Answer]:
    def accepts(**values: str) -> bool:
        return _is_accepted(lambda: lab.subject.update(lab.queue, slurmConfiguration=_settings(**values)))

    if accepts(PcsdashTest="1"):
        return ["any name is accepted", False]
    return [accepts(maxtime="30"), True]


@asks("Does an update keep the members of slurmConfiguration that it leaves out?")
def _omitting(lab: Lab) -> list[Answer]:
    lab.subject.update(lab.group, slurmConfiguration=_settings(Weight="3"))
    course = lab.subject.update(lab.group, slurmConfiguration={IDLE_TIME[-1]: 700})
    return [bool(dig(course.after, SLURM_SETTINGS))]


@asks(
    "Does AWS fill in defaults that a request leaves out?",
    "Are empty lifecycle stages accepted?",
    "Do empty lifecycle stages remove every action?",
)
def _lifecycle(lab: Lab) -> list[Answer]:
    subject = lab.subject
    course = subject.update(lab.group, nodeLifecycleActions={"stages": {BOOTSTRAP_SCRIPTS[-1]: [_SCRIPT]}})
    is_accepted = _is_accepted(lambda: subject.update(lab.group, nodeLifecycleActions={"stages": {}}))
    is_filled = dig(course.after, BOOTSTRAP_SCRIPTS) != [_SCRIPT]
    return [is_filled, is_accepted, not dig(subject.get(lab.group), BOOTSTRAP_SCRIPTS)]


@asks("Is a queue UPDATING while its cluster is?")
def _spreading(lab: Lab) -> list[Answer]:
    spreads: list[Answer] = [_TOO_QUICK]
    lab.subject.set_idle_time(lab.subject.idle_time + 1, lambda: spreads.append(lab.is_busy(lab.queue)))
    return [spreads[-1]]


@asks("Does a deleted node group stay in listings?")
def _deleting(lab: Lab) -> list[Answer]:
    subject = lab.subject
    subject.delete(Kind.QUEUE)
    subject.delete(Kind.NODE_GROUP)
    rows = pcs.list_resources(subject.place, Kind.NODE_GROUP, subject.cluster.id)
    return [lab.group in [row.address for row in rows]]


@asks("Do a node's tags name its group's own launch template?")
def _nodes(lab: Lab) -> list[Answer]:
    model = lab.subject.model
    template = dig(model, ("customLaunchTemplate", "id"))
    named = [it.template_id for it in list_instances(lab.subject.place) if it.group_id == model["id"]]
    return [template in named if template and named else "the first node group has no such node"]


@asks("Does CloudTrail show a call in time, with its request ID?", "Does its record hold the tags?")
def _trail(lab: Lab) -> list[Answer]:
    if not lab.tagged:
        return ["no tag was set"] * 2
    (request_id, at), margin = lab.tagged, timedelta(minutes=5)
    deadline = time.monotonic() + lab.trail_seconds - (timezone.now() - at).total_seconds()
    while True:
        for call in trail.look_up(lab.subject.place, trail.TAG, at - margin, at + margin):
            if call.request_id == request_id:
                return [True, call.request.get("tags") == {"pcsdash-test": "1"}]
        if time.monotonic() > deadline:
            return [False, "there is no record"]
        lab.subject.pause()
