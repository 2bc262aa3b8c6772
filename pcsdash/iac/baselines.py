"""A folder of baselines, one to a YAML file, with the members of `POST baselines`."""

import re
from collections.abc import Iterable, Iterator, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any
from unicodedata import normalize

import yaml

from pcsdash.iac.files import MAX_YAML_BYTES, Unreadable, read_yaml
from pcsdash.pcs.entries import list_at
from pcsdash.pcs.fields import Shape, fields_of
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.paths import dig, put
from pcsdash.slurm.objections import did_you_mean

Definition = dict[str, Any]

_TEXTS = ("name", "description", "kind", "account", "region", "tag", "cluster_tag", "name_pattern")
_MEMBERS = (*_TEXTS, "patch")
# YAML would turn some of these into spaces, unless they are escaped.
_BREAKS = re.compile("[\r\x85\u2028\u2029]")


def definition_of(saved: Mapping[str, Any]) -> Definition:
    """A baseline from `GET baselines`, as its file holds it."""
    members = {**saved, "account": saved["account_id"]}
    return {name: members[name] for name in _MEMBERS if members.get(name)}


def key_of(definition: Definition) -> tuple[str, str]:
    """A name is unique only within an account."""
    return definition["name"], definition.get("account", "")


def read_folder(folder: Path) -> dict[Path, Definition]:
    """Every YAML file in the folder and below it, except hidden ones."""
    found: dict[Path, Definition] = {}
    for path in sorted(folder.rglob("*")):
        is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.suffix.lower() not in (".yaml", ".yml") or is_hidden:
            continue
        try:
            with path.open("rb") as file:
                found[path] = _definition(read_yaml(file.read(MAX_YAML_BYTES + 1)))
        except (Unreadable, OSError) as error:
            raise Unreadable(f"Cannot read {path}. {error}") from error
    refuse_repeats(found)
    return found


def refuse_repeats(definitions: Mapping[Path, Definition]) -> None:
    seen: dict[tuple[str, str], Path] = {}
    for path, definition in definitions.items():
        if (first := seen.setdefault(key_of(definition), path)) != path:
            raise Unreadable(f"{first} and {path} both define “{definition['name']}”. Keep one.")


def _definition(tree: Any) -> Definition:
    if not isinstance(tree, dict):
        raise Unreadable("It must hold one baseline, with a name, a kind and a patch.")
    for name in map(str, tree.keys() - set(_MEMBERS)):
        advice = did_you_mean(name, _MEMBERS) or f" It has {', '.join(_MEMBERS)}."
        raise Unreadable(f"A baseline has no {name!r}.{advice}")
    for name in _TEXTS:
        if not isinstance(tree.get(name), str | None):
            raise Unreadable(f"Its {name} must be one piece of text.")
    definition = {name: text for name in _TEXTS if (text := (tree.get(name) or "").strip())}
    if "name" not in definition:
        raise Unreadable("It needs a name.")
    if definition.get("kind") not in tuple(Kind):
        raise Unreadable(f"Its kind must be one of {', '.join(Kind)}.")
    if not isinstance(patch := tree.get("patch"), dict):
        raise Unreadable("It needs a patch: a mapping of the values that resources should have.")
    # Every bare value was read as text, which is right for all but these.
    for field in fields_of(Kind(definition["kind"])):
        text = str(dig(patch, field.path))
        if field.shape is Shape.NUMBER and re.fullmatch("-?[0-9]{1,18}", text):
            put(patch, field.path, int(text))
        elif field.shape is Shape.BOOLEAN and text.lower() in ("true", "false"):
            put(patch, field.path, text.lower() == "true")
    for settings, name in _list_settings(definition["kind"], patch):
        match settings[name]:
            case {"repeat": list(values), **others} if not others:
                settings[name] = values
            case [_, *_] as entries if all(isinstance(each, str) for each in entries):
                settings[name] = ",".join(entries)
    return {**definition, "patch": patch}


def _list_settings(kind: str, patch: dict[str, Any]) -> Iterator[tuple[dict[str, Any], str]]:
    """Each setting whose value has entries. A list in a file gives those, but one in a patch repeats it."""
    for field in fields_of(Kind(kind)):
        if field.shape is Shape.SETTINGS and isinstance(settings := dig(patch, field.path), dict):
            yield from (
                (settings, name) for name in settings if list_at(Kind(kind), (*field.path, str(name)))
            )


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, '"' if _BREAKS.search(data) else None)


_Dumper.add_representer(str, _Dumper.represent_str)


def write_file(path: Path, definition: Definition) -> None:
    definition = deepcopy(definition)
    for settings, name in _list_settings(definition["kind"], definition.get("patch", {})):
        if isinstance(settings[name], list):
            settings[name] = {"repeat": settings[name]}
    text = yaml.dump(definition, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)
    path.write_text(text, encoding="utf-8")


def new_path(folder: Path, name: str) -> Path:
    stem = "-".join(re.findall(r"[a-z0-9]+", name.lower())) or "baseline"
    path, number = folder / f"{stem}.yaml", 1
    while path.exists():
        path = folder / f"{stem}-{(number := number + 1)}.yaml"
    return path


def paired(
    files: Mapping[Path, Definition], saved: Iterable[Mapping[str, Any]]
) -> dict[Path, Mapping[str, Any]]:
    """The saved baseline that each file stands for. If a name is unambiguous, the account may differ."""
    left = {key_of(definition_of(each)): each for each in saved}
    pairs = {path: left.pop(key_of(each)) for path, each in files.items() if key_of(each) in left}
    # Names that only look alike pair too, or --prune would remove the baseline and its muted problems.
    unpaired = [(path, normalize("NFKC", each["name"])) for path, each in files.items() if path not in pairs]
    for path, name in unpaired:
        namesakes = [each for (other, _), each in left.items() if normalize("NFKC", other) == name]
        if len(namesakes) == 1 and sum(other == name for _, other in unpaired) == 1:
            pairs[path] = namesakes[0]
    return pairs
