"""Named scripts and their versions."""

from dataclasses import dataclass

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import IntegrityError
from django.db.models import Model
from django.http import Http404

from pcsdash.access.models import Role, User
from pcsdash.access.scope import may, may_somewhere, require
from pcsdash.audit.log import log, transaction
from pcsdash.filters import bench
from pcsdash.filters.installer import checksum
from pcsdash.filters.models import Publication, Script, Version
from pcsdash.filters.results import run_cases
from pcsdash.filters.text import read_script
from pcsdash.pcs.edits import Edit
from pcsdash.refusals import Invalid, WrongState, checked_text
from pcsdash.text import storable

_LOGIN = {"HOME": "/home/user", "LOGNAME": "user", "PATH": "/usr/bin", "SHELL": "/bin/sh", "USER": "user"}


@dataclass(frozen=True)
class Saved:
    version: Version
    notes: list[str]


def find_version(name: str, number: int | None = None) -> Version:
    """That version of the script, or its latest if no number is given."""
    versions = Version.objects.select_related("script").filter(script__name=storable(name))
    if version := (versions if number is None else versions.filter(number=number)).first():
        return version
    raise Http404("No such script, or no such version of it.")


def may_edit(user: User, script: Script) -> bool:
    """All accounts share the library, so an operator of some accounts may edit only their own scripts."""
    own = script.created_by_id == user.pk
    return may(user, Role.OPERATOR, [None]) or (own and may_somewhere(user, Role.OPERATOR))


def require_editor(user: User, script: Script) -> None:
    if not may_edit(user, script):
        raise PermissionDenied("Only the script's creator or an operator of all accounts can change it.")


def create_script(user: User, name: str, content: bytes, *, description: str = "") -> Saved:
    require(user, Role.OPERATOR, ())
    script = Script(name=name, description=description, created_by=user)
    validate(script, "name", "description")
    saved = _draft(user, script, content, "")
    try:
        with transaction():
            script.save()
            _store(user, saved, None)
    except IntegrityError as error:
        raise WrongState(f"There is already a script named {name}.") from error
    return saved


def save_version(
    user: User,
    script: Script,
    content: bytes,
    *,
    note: str = "",
    description: str | None = None,
    based_on: int | None = None,
) -> Saved:
    """Add a version and run the saved cases on it. `based_on` prevents overwriting someone else's edit."""
    require_editor(user, script)
    saved = _draft(user, script, content, note)
    with transaction():
        current = Script.objects.select_for_update().get(pk=script.pk)
        latest = current.latest
        if based_on not in (None, latest.number):
            raise WrongState(f"{latest.author} saved version {latest.number} while you were editing.")
        if description not in (None, current.description):
            _describe(user, current, description or "")
        if saved.version.checksum == latest.checksum:
            return Saved(
                latest,
                [*saved.notes, f"The text is the same as version {latest.number}, so no version was added."],
            )
        _store(user, saved, latest)
    run_cases(saved.version)
    return saved


def delete_script(user: User, script: Script) -> None:
    require_editor(user, script)
    with transaction():
        Script.objects.select_for_update().get(pk=script.pk)
        if Publication.objects.filter(version__script=script).exists():
            raise WrongState(f"{script} has been published, so nodes may depend on it. It cannot be deleted.")
        checksums = list(script.versions.values_list("checksum", flat=True))
        log(
            "filter.deleted",
            f"Deleted the CLI filter {script}",
            actor=user.username,
            about=script.subject,
            checksums=checksums,
        )
        script.delete()


def validate(row: Model, *names: str) -> None:
    """Validate the named fields, for callers that do not use a form."""
    for name in names:
        limit = getattr(row._meta.get_field(name), "max_length", 0)
        checked_text(f"The {name.replace('_', ' ')}", getattr(row, name), limit)
    try:
        row.clean_fields(exclude={field.name for field in row._meta.fields} - set(names))
    except ValidationError as error:
        raise Invalid(
            " ".join(f"{name}: {texts[0]}" for name, texts in error.message_dict.items())
        ) from error


def _draft(user: User, script: Script, content: bytes, note: str) -> Saved:
    source, notes = read_script(content)
    version = Version(script=script, source=source, note=note, author=user.username)
    validate(version, "note")
    version.checksum, version.fault = checksum(version.content), _fault(version.content)
    return Saved(version, notes)


def _fault(content: bytes) -> str:
    """Why no node could load the script, or "". A fault blocks publishing, so only a certain one counts."""
    for lua_version in bench.LUA_VERSIONS:
        result = bench.run(content, bench.Submission(environment=_LOGIN, lua_version=lua_version))
        if result.verdict is not bench.Verdict.BROKEN or result.broken_only_here:
            return ""
    return result.warnings[-1]


def _store(user: User, saved: Saved, previous: Version | None) -> None:
    version = saved.version
    version.number = previous.number + 1 if previous else 1
    version.save()
    log(
        "filter.saved",
        f"Saved the CLI filter {version}",
        actor=user.username,
        about=version.script.subject,
        diff=[Edit(("checksum",), previous.checksum if previous else None, version.checksum)],
        version=version.number,
        note=version.note,
    )


def _describe(user: User, script: Script, description: str) -> None:
    edit = Edit(("description",), script.description, description)
    script.description = description
    validate(script, "description")
    script.save()
    log(
        "filter.described",
        f"Described the CLI filter {script}",
        actor=user.username,
        about=script.subject,
        diff=[edit],
    )
