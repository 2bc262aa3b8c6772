"""Reading and checking a cluster's job submit script, while a change that sets it is planned."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

from pcsdash.aws.calls import Place
from pcsdash.aws.errors import AwsError
from pcsdash.aws.objects import StoredObject, is_missing, read_object
from pcsdash.changes.images import cause_of, in_each_region
from pcsdash.changes.models import PluginScript, Step, StepState
from pcsdash.fleet.models import Location
from pcsdash.pcs.fields import JOB_SUBMIT_PLUGINS
from pcsdash.pcs.situation import Notice, Review
from pcsdash.slurm import job_submit
from pcsdash.slurm.objections import Objection, refusal, warning
from pcsdash.text import storable

Source = Mapping[str, str]  # a plugin's scriptSource
Answer = bytes | AwsError


def check_steps(steps: Sequence[Step]) -> None:
    """Give each step that sets a plugin its script, and skip the step if the script is surely wrong."""
    setting = [
        (step, step.location, _source(edit.before), new)
        for step in steps
        if step.state == StepState.PENDING and step.location
        for edit in step.edits
        if edit.path == JOB_SUBMIT_PLUGINS and (new := _source(edit.after))
    ]
    wanted: defaultdict[Location, set[StoredObject]] = defaultdict(set)
    for _, location, old, new in setting:
        wanted[location].update(_object(each) for each in (old, new) if each)
    read = in_each_region(
        wanted, lambda location, place: {each: _read(place, each) for each in wanted[location]}
    )
    check_source = cache(job_submit.check_source)  # A rollout gives many clusters the same script.

    def answer(location: Location, source: Source) -> Answer:
        return found if isinstance(found := read[location], AwsError) else found[_object(source)]

    for step, location, old, new in setting:
        content = answer(location, new)
        objections = _objections(new, content, check_source)
        refusals = [Notice(each.code, each.message) for each in objections if each.refused]
        warnings = [Notice(each.code, each.message, each.message) for each in objections if not each.refused]
        step.add_review(Review(refusals, warnings))
        # A refused object may be any file that the account's role can read, so it is not kept or shown.
        if refusals or isinstance(content, AwsError):
            continue
        step.plugin_script = _stored(content)
        before = answer(location, old) if old else None
        if old and isinstance(before, bytes) and not job_submit.check_object(before, old.get("checksum", "")):
            step.old_plugin_script = _stored(before)


def _objections(
    source: Source, content: Answer, check_source: Callable[[str], list[Objection]]
) -> list[Objection]:
    where = source["scriptLocation"]
    if isinstance(content, AwsError):
        if is_missing(content):
            return [refusal("plugin_missing", f"S3 has no job submit script at {where}. {cause_of(content)}")]
        message = f"{where} could not be read, so it is not checked. PCS reads it with the same permissions."
        return [warning("plugin_unchecked", f"{message} {cause_of(content)}")]
    if faults := job_submit.check_object(content, source.get("checksum", "")):
        return faults
    doubts = []
    if content.startswith(b"\xef\xbb\xbf"):
        message = "The job submit script starts with a byte order mark, which PCS may not accept."
        doubts.append(warning("plugin_doubtful", message))
    if not (source.get("checksum") or source.get("s3VersionId")):
        message = "If the object changes before this is applied, PCS gets a script that was not checked."
        checksum = hashlib.sha256(content).hexdigest()
        doubts.append(warning("plugin_unpinned", f"{message} Give its checksum, {checksum}."))
    return [*check_source(_text(content)), *doubts]


def _source(plugins: Any) -> Source | None:
    return plugins[0].get("scriptSource") if plugins else None


def _object(source: Source) -> StoredObject:
    return StoredObject(source.get("scriptLocation", ""), source.get("s3VersionId", ""))


def _read(place: Place, stored: StoredObject) -> Answer:
    try:
        return read_object(place, stored, job_submit.LARGEST_SCRIPT + 1)
    except AwsError as error:
        return error


def _text(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="replace")


def _stored(content: bytes) -> PluginScript:
    checksum = hashlib.sha256(content).hexdigest()
    return PluginScript.objects.get_or_create(
        checksum=checksum, defaults={"source": storable(_text(content))}
    )[0]
