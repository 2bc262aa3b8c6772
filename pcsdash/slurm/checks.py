"""Check Slurm settings: each name and value, then their dependencies on each other and on the cluster."""

import re
from collections.abc import Iterator

from pcsdash.slurm import dependencies, gres, passwords
from pcsdash.slurm.catalogue import Scope, lookup, settings_in
from pcsdash.slurm.catalogue.unlisted import is_unlisted
from pcsdash.slurm.objections import Objection, did_you_mean, refusal, too_old, warning
from pcsdash.slurm.settings import Context, Settings, all_values
from pcsdash.slurm.versions import at_least

LONGEST_VALUE = 2048


def check_settings(scope: Scope, settings: Settings, context: Context) -> list[Objection]:
    """Every objection to a list of settings. To check a change, drop those that the old list also has."""
    objections: list[Objection] = []
    for name, value in settings.items():
        values = all_values(value)
        for text in values:
            objections += check_setting(scope, name, text, context.version)
        if len(values) > 1:
            message = f"{name} is set {len(values)} times. For most settings Slurm uses only the last."
            objections.append(warning("repeated_setting", message))
    objections += dependencies.check(scope, settings, context)
    if scope is Scope.NODE_GROUP:
        for record in context.gres_records:
            objections += check_settings(Scope.GRES, record, context)
        objections += gres.check(settings, context)
    return list(dict.fromkeys(objections))


def check_setting(scope: Scope, name: str, value: str, version: str | None = None) -> list[Objection]:
    """What is wrong with one setting, regardless of the others."""
    if password := passwords.objection(name, value):
        return [password]
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        message = (
            f"{name!r} is not a setting name: use letters and digits only, and enter the value separately."
        )
        return [refusal("invalid_name", message)]
    objections = list(_check_name(scope, name, version))
    if unreadable := _unreadable(name, value):
        return [*objections, unreadable]
    if setting := lookup(scope, name):
        objections += setting.type.check(setting.name, value, version)
    if not any(objection.refused for objection in objections):
        objections += _doubts(name, value)
    return objections


def _check_name(scope: Scope, name: str, version: str | None) -> Iterator[Objection]:
    if setting := lookup(scope, name):
        if setting.min_version and not at_least(version, setting.min_version):
            yield too_old(setting.name, setting.min_version)
    elif scope is Scope.GRES and name.lower() == "nodename":
        yield refusal("invalid_name", "Leave NodeName out of a GRES record: PCS adds it.")
    elif is_unlisted(name):
        message = (
            f"{name} is a real Slurm setting, but pcsdash does not list it for PCS, so AWS may refuse it."
        )
        yield warning("unknown_setting", message)
    else:
        homes = " or ".join(other.label for other in Scope if lookup(other, name))
        advice = (
            f" It is a {homes} setting."
            if homes
            else did_you_mean(name, (s.name for s in settings_in(scope)))
        )
        message = f"{name} is not a known {scope.label} setting, so AWS may refuse it.{advice}"
        yield warning("unknown_setting", message)


def _unreadable(name: str, value: str) -> Objection | None:
    """Refuse a value that would break a line of a configuration file, whatever the setting."""
    if not value.strip():
        return refusal("invalid_value", f"{name} has no value. Give it one, or remove the setting.")
    if value.splitlines() != [value]:
        return refusal("invalid_value", f"{name}={value!r} has a line break. Write the value on one line.")
    if not value.isprintable():
        return refusal("invalid_value", f"{name}={value!r} has an invisible character. Type it again.")
    if value != value.strip():
        return refusal("invalid_value", f"{name} has spaces around its value. Write {name}={value.strip()}.")
    return None


def _doubts(name: str, value: str) -> Iterator[Objection]:
    if value == "(null)":
        message = f"scontrol prints (null) for an unset {name}, but Slurm reads it as a value. Remove it."
        yield warning("ambiguous_value", message)
    if len(value) > LONGEST_VALUE:
        message = f"{name} is {len(value):,} characters long. AWS may refuse more than {LONGEST_VALUE:,}."
        yield warning("long_value", message)
    if re.search(r'[ "#]|\\$', value):
        yield warning(
            "ambiguous_value",
            f"{name} has a space, quote, # or final backslash, where Slurm may cut the value short.",
        )
