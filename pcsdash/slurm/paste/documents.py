"""Find a resource's settings in a decoded document: a bare list, a request, a reply or a template."""

from collections.abc import Iterator
from dataclasses import dataclass

from pcsdash.slurm import passwords
from pcsdash.slurm.catalogue import Scope
from pcsdash.slurm.paste.entries import Entry, PasteError, which_one

# For each scope: the resource, and the name of its list.
_PLACES = {
    Scope.CLUSTER: ("cluster", "slurmCustomSettings"),
    Scope.SLURMDBD: ("cluster", "slurmdbdCustomSettings"),
    Scope.CGROUP: ("cluster", "cgroupCustomSettings"),
    Scope.NODE_GROUP: ("computeNodeGroup", "slurmCustomSettings"),
    Scope.GRES: ("computeNodeGroup", "gresCustomSettings"),
    Scope.QUEUE: ("queue", "slurmCustomSettings"),
}
# How a reply, CloudFormation and Terraform name each resource.
_RESOURCES = {
    prefix + resource.lower(): resource
    for resource, _ in _PLACES.values()
    for prefix in ("", "aws::pcs::", "awsccpcs", "awspcs")
}


@dataclass(frozen=True)
class Object:
    line: int
    members: list[tuple[str, object]]

    def get(self, key: str) -> object:
        found = [value for name, value in self.members if _folded(name) == _folded(key)]
        if len(found) > 1:
            raise PasteError(self.line, f"{key} appears twice in one object.")
        return found[0] if found else None


@dataclass(frozen=True)
class Computed:
    """A value such as `!Ref Limit` or `var.limit`."""

    tool: str


@dataclass(frozen=True)
class Document:
    line: int
    content: object  # of Object, Computed, list, str and None


@dataclass
class _Found:
    line: int
    resource: str  # Empty if the document does not say.
    name: str
    items: object = None  # None for a resource that has no such list


def entries_in(document: Document, scope: Scope, resource_name: str = "") -> list[Entry]:
    line, items = document.line, document.content
    if isinstance(items, Object):
        line, items = _list_in(items, scope, resource_name)
    if isinstance(items, Computed):
        raise _computed(line, "this list", items)
    if not isinstance(items, list):
        raise PasteError(line, f"found no {_PLACES[scope][1]} list here.")
    entries = []
    for position, item in enumerate(items, start=1):
        if isinstance(item, Computed):
            raise _computed(line, f"entry {position} of the list", item)
        if not isinstance(item, Object):
            raise PasteError(line, f"entry {position} of the list must be an object in braces.")
        entries.append(_record(item) if scope is Scope.GRES else _setting(item))
    return entries


def _folded(key: str) -> str:
    """The API writes parameterName, CloudFormation ParameterName, and Terraform parameter_name."""
    return key.lower().replace("_", "")


def _list_in(document: Object, scope: Scope, resource_name: str) -> tuple[int, object]:
    resource, list_name = _PLACES[scope]
    if document.get("parameterName") is not None:
        return document.line, [document]
    everywhere = list(_search(document, list_name, resource_name))
    lists = [each for each in everywhere if each.items is not None]
    # A resource with no list counts once another's list could be taken for its own.
    rivals = everywhere if any(each.resource == resource for each in lists) else lists
    found = [each for each in rivals if each.resource in ("", resource)]
    if lists and not found:
        raise PasteError(lists[0].line, f"this describes a {lists[0].resource}, not a {resource}.")
    if len(found) > 1:
        named = [each for each in found if each.name == resource_name]
        if len(named) != 1:
            raise which_one(found[1].line, resource, [each.name or "one with no name" for each in found])
        if named[0].items is None:
            raise PasteError(named[0].line, f"the {resource} {resource_name} has no {list_name} here.")
        found = named
    return (found[0].line, found[0].items) if found else (document.line, None)


def _search(document: Object, list_name: str, resource_name: str) -> Iterator[_Found]:
    """Each resource and each list. A resource's list is filled in after the resource is yielded."""
    pending: list[tuple[object, str, str, _Found | None]] = [(document, "", "", None)]
    seen = set()  # YAML's aliases can repeat one object any number of times.
    while pending:
        value, resource, name, owner = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, list):
            pending += [(item, resource, name, owner) for item in reversed(value)]
        elif isinstance(value, Object):
            texts = {_folded(key): text for key, text in value.members if isinstance(text, str)}
            resource = _RESOURCES.get(texts.get("type", "").lower(), resource)
            name = texts.get("name", name)
            keys = {_folded(key) for key, _ in value.members}
            is_resource = (
                keys & {"clusterid", "scheduler", "slurmconfiguration"} or texts.get("name") == resource_name
            )
            if resource and is_resource and not (owner and owner.resource == resource):
                yield (owner := _Found(value.line, resource, name))
            if (items := value.get(list_name)) is not None:
                if owner and owner.items is None and owner.resource == resource:
                    owner.line, owner.items = value.line, items
                else:
                    yield _Found(value.line, resource, name, items)
            for key, inner in reversed(value.members):
                pending.append((inner, _RESOURCES.get(_folded(key), resource), name, owner))


def _setting(item: Object) -> Entry:
    name, value = item.get("parameterName"), item.get("parameterValue")
    if isinstance(name, str) and passwords.password_in(name):
        value = passwords.HIDDEN
    if isinstance(name, Computed):
        raise _computed(item.line, "the name of this setting", name)
    if isinstance(name, str) and isinstance(value, Computed):
        raise _computed(item.line, f"the value of {name[:60]}", value)
    if not isinstance(name, str) or not name.strip() or not isinstance(value, str) or len(item.members) > 2:
        message = "each entry needs just a parameterName and a parameterValue, both text."
        raise PasteError(item.line, f"{message} Put a value with commas in quotes.")
    return Entry(item.line, [(name.strip(), value)])


def _record(item: Object) -> Entry:
    if item.get("parameterName") is not None:
        raise PasteError(item.line, 'this is a Slurm setting. A GRES record looks like {"Name": "gpu", ...}.')
    pairs = []
    for name, value in item.members:
        if isinstance(value, Computed):
            raise _computed(item.line, f"the value of {name}", value)
        if not isinstance(value, str):
            raise PasteError(item.line, f"the value of {name} must be text.")
        if name.lower() != "nodename":
            pairs.append((name, value))
    return Entry(item.line, pairs)


def _computed(line: int, what: str, value: Computed) -> PasteError:
    return PasteError(line, f"only {value.tool} can work out {what}. Replace it with the value itself.")
