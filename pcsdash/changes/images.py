"""Asking EC2 and SSM about the AMIs of a change while it is planned. The rules are in `pcs.images`."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from django.utils import timezone

from pcsdash import threads
from pcsdash.aws import images
from pcsdash.aws.calls import Place
from pcsdash.aws.credentials import Patience
from pcsdash.aws.errors import AwsError, NoAnswer
from pcsdash.changes.models import Step, StepState
from pcsdash.fleet.models import Location, Resource
from pcsdash.pcs.edits import applied, patch_of
from pcsdash.pcs.facts import instance_types, version_of
from pcsdash.pcs.fields import LAUNCH_TEMPLATE
from pcsdash.pcs.images import Image, review_image
from pcsdash.pcs.kinds import Kind, Operation
from pcsdash.pcs.situation import Notice, Review
from pcsdash.refusals import Invalid, checked_text

T = TypeVar("T")

_SECONDS = 10
_THREADS = 24
_ARCHITECTURE = re.compile(r"\{arch\}|x86_64|arm64")


@dataclass(frozen=True)
class Choice:
    """An AMI that is meant for a node group."""

    location: Location
    ami: str
    instance_types: Sequence[str]
    version: str  # of Slurm, on the group's cluster
    old_ami: str = ""


@dataclass(frozen=True)
class Checked:
    review: Review
    names: dict[str, str]  # of the new AMI and the old one, by ID


def check_steps(steps: Sequence[Step]) -> None:
    """Add what EC2 says to each step that changes an AMI, and skip the step if its nodes could not launch."""
    pending = [step for step in steps if step.state == StepState.PENDING]
    own = [(step, ami) for step in pending if (ami := patch_of(step.edits).get("amiId"))]
    if not (amis := own + list(_from_templates(pending))):
        return
    setting = [step for step, _ in amis]
    clusters = Resource.objects.in_bulk({step.cluster_arn for step in setting}, field_name="arn")
    choices = []
    for step, ami in amis:
        assert step.location
        before, asked = step.resource.spec if step.resource else {}, patch_of(step.edits)
        types, version = instance_types(before | asked), version_of(clusters[step.cluster_arn].spec)
        choices.append(Choice(step.location, ami, types, version, before.get("amiId", "")))
    for step, choice, checked in zip(setting, choices, check(choices), strict=True):
        if checked.names and choice.old_ami and choice.old_ami not in checked.names:
            step.restore_refusal = f"EC2 no longer has its present AMI, {choice.old_ami}."
        step.names = checked.names
        step.add_review(checked.review)


def _from_templates(steps: Sequence[Step]) -> Iterator[tuple[Step, str]]:
    """The updates after which a group takes its AMI from another template or version, with that AMI."""
    moving = []
    wanted: defaultdict[Location, set[tuple[str, str]]] = defaultdict(set)
    for step in steps:
        is_moved = any(edit.path[0] in ("amiId", LAUNCH_TEMPLATE) for edit in step.edits)
        if is_moved and step.operation == Operation.UPDATE and step.resource and step.location:
            after = applied(Kind.NODE_GROUP, step.resource.spec, step.edits)
            if not after.get("amiId") and (template := after.get(LAUNCH_TEMPLATE)):
                moving.append((step, step.location, key := (template["id"], template["version"])))
                wanted[step.location].add(key)
    found = in_each_region(
        wanted, lambda location, place: {key: images.template_data(place, *key) for key in wanted[location]}
    )
    for step, location, key in moving:
        if isinstance(answer := found[location], AwsError):
            message = f"EC2 could not be asked which AMI the launch template {key[0]} has. {cause_of(answer)}"
            step.add_review(Review(warnings=[Notice("ami_unchecked", message, key[0])]))
        elif (ami := answer[key].get("ImageId", "")).startswith("ami-"):  # It may name an SSM parameter.
            yield step, ami


def check(choices: Sequence[Choice]) -> list[Checked]:
    """With two calls for each region, however many groups it has."""
    amis: defaultdict[Location, set[str]] = defaultdict(set)
    types: defaultdict[Location, set[str]] = defaultdict(set)
    for each in choices:
        amis[each.location] |= {each.ami, each.old_ami} - {""}
        types[each.location].update(each.instance_types)
    found = in_each_region(amis, lambda location, place: images.describe_images(place, amis[location]))
    answered = [location for location in amis if not isinstance(found[location], AwsError)]
    runs = in_each_region(answered, lambda location, place: images.architectures_of(place, types[location]))
    return [_checked(each, found[each.location], runs.get(each.location, {})) for each in choices]


def _checked(
    choice: Choice, found: Mapping[str, Image] | AwsError, runs: Mapping[str, list[str]] | AwsError
) -> Checked:
    if isinstance(found, AwsError):
        message = f"EC2 could not be asked whether {choice.ami} exists and fits. {cause_of(found)}"
        return Checked(Review(warnings=[Notice("ami_unchecked", message, choice.ami)]), {})
    names = {ami: found[ami].name for ami in (choice.ami, choice.old_ami) if ami in found}
    if choice.ami not in found:
        message = f"EC2 has no AMI {choice.ami} that this account can use in {choice.location.region}."
        return Checked(Review(refusals=[Notice("ami_missing", message)]), names)
    architectures = set() if isinstance(runs, AwsError) else _shared(runs, choice.instance_types)
    review = review_image(found[choice.ami], architectures, choice.version, timezone.now().date())
    if not architectures:
        why = (
            cause_of(runs) if isinstance(runs, AwsError) else "EC2 gives none for the group's instance types."
        )
        message = f"The architecture of {found[choice.ami]} could not be checked. {why}"
        review.warnings.append(Notice("ami_unchecked", message, choice.ami))
    return Checked(review, names)


def resolve(parameter: str, groups: Sequence[Resource]) -> dict[Resource, str | Invalid]:
    """The AMI that an SSM parameter gives each group, in its region and for its architecture, or why none."""
    parameter = checked_text("The parameter", parameter, 1011, required=True)
    types: defaultdict[Location, set[tuple[str, ...]]] = defaultdict(set)
    for group in groups:
        types[group.location].add(tuple(instance_types(group.spec)))

    def in_region(location: Location, place: Place) -> dict[tuple[str, ...], str | Invalid]:
        asked = {name for each in types[location] for name in each} if _ARCHITECTURE.search(parameter) else ()
        runs = images.architectures_of(place, asked)
        names = {
            each: _ARCHITECTURE.sub("arm64" if "arm64" in _shared(runs, each) else "x86_64", parameter)
            for each in types[location]
        }
        amis = {name: _ami_in(place, name) for name in set(names.values())}
        return {each: amis[name] for each, name in names.items()}

    answers = in_each_region(types, in_region)
    return {
        group: Invalid(f"The parameter could not be resolved in {group.region}. {cause_of(answer)}")
        if isinstance(answer := answers[group.location], AwsError)
        else answer[tuple(instance_types(group.spec))]
        for group in groups
    }


def _ami_in(place: Place, name: str) -> str | Invalid:
    try:
        value = images.read_parameter(place, name).strip()
    except AwsError as error:
        return Invalid(f"The parameter {name} could not be read in {place.region}. {cause_of(error)}")
    # Any other value may be a secret, so it is not shown.
    if re.fullmatch("ami-[0-9a-f]+", value):
        return value
    return Invalid(f"The parameter {name} in {place.region} does not hold an AMI's ID.")


def _shared(runs: Mapping[str, list[str]], types: Iterable[str]) -> set[str]:
    known = [set(runs[each]) for each in types if each in runs]
    return set.intersection(*known) if known else set()


def cause_of(error: AwsError) -> str:
    """Without the request ID, so that a preview can show many targets' messages as one."""
    return f"{error.code}: {error.message}" if error.message else f"{error.code}."


def in_each_region(
    locations: Iterable[Location], ask: Callable[[Location, Place], T]
) -> dict[Location, T | AwsError]:
    """Ask in all the regions at once, within a time limit."""
    pool = ThreadPoolExecutor(_THREADS)
    futures = {each: pool.submit(ask, each, each.place(Patience.INTERACTIVE)) for each in locations}
    late = threads.wait(futures.values(), _SECONDS)
    pool.shutdown(wait=False, cancel_futures=True)
    answers: dict[Location, T | AwsError] = {}
    for location, future in futures.items():
        error = NoAnswer("Timeout", "AWS did not answer in time.") if future in late else future.exception()
        answers[location] = error if isinstance(error, AwsError) else future.result()
    return answers
