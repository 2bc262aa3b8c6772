"""Reading the output of `terraform show -json` or `tofu show -json`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pcsdash.iac.declared import Action, Code, Declared, is_unknown, unknown
from pcsdash.iac.files import Unreadable, mapping
from pcsdash.pcs.exports.terraform import type_of
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.paths import dig

_KINDS = {type_of(kind): kind for kind in Kind}
# To forget a resource removes it from the state, and leaves it in AWS.
_ACTIONS = {
    "no-op": Action.NONE,
    "forget": Action.NONE,
    "create": Action.CREATE,
    "create forget": Action.CREATE,
    "forget create": Action.CREATE,
    "update": Action.UPDATE,
    "delete": Action.DELETE,
    "delete create": Action.REPLACE,
    "create delete": Action.REPLACE,
}
_INDEX = r'\[(?:\d+|"(?:[^"\\]|\\.)*")\]'
_MODULE = re.compile(rf"module\.([\w-]+)(?:{_INDEX})?\.")
_CLUSTER = re.compile(rf"awscc_pcs_cluster\.[\w-]+(?:{_INDEX})?")


def read_plan(plan: dict[str, Any], *, reveal: bool = False) -> Code:
    """The plan's PCS resources. Sensitive values are unknown, unless `reveal` is given."""
    if plan.get("errored"):
        raise Unreadable("Planning failed, so this plan is incomplete. Fix its errors and plan again.")
    if not str(plan.get("format_version", "1.")).startswith(("0.", "1.")):
        raise Unreadable(f"Its format_version is {plan['format_version']}, and only 1.x can be read.")
    changes = plan.get("resource_changes") or []
    if not isinstance(changes, list):
        raise Unreadable("resource_changes must be a list.")
    entries = [
        entry for entry in (mapping(e, "Each entry of resource_changes") for e in changes) if _is_pcs(entry)
    ]
    if not all(isinstance(entry.get("address"), str) for entry in entries):
        raise Unreadable("An entry of resource_changes has no address.")
    configuration = _Configuration(plan, [entry["address"] for entry in entries])
    resources = [_declared(entry, configuration, reveal) for entry in entries if entry["type"] in _KINDS]
    unchecked = [
        f"{entry['address']} was not checked: pcsdash does not know its type."
        for entry in entries
        if entry["type"] not in _KINDS
    ]
    deferred = plan.get("deferred_changes")
    for each in deferred if isinstance(deferred, list) else ():
        if _is_pcs(entry := dig(each, ("resource_change",))):
            unchecked.append(f"{entry.get('address')} was not checked: it is deferred to a later plan.")
    return Code(resources, unchecked)


def _is_pcs(entry: Any) -> bool:
    return str(dig(entry, ("type",))).startswith("awscc_pcs_") and entry.get("mode") != "data"


def _declared(entry: dict[str, Any], configuration: "_Configuration", reveal: bool) -> Declared:
    address, change = entry["address"], mapping(entry.get("change"), f"The change of {entry['address']}")
    actions = " ".join(map(str, change["actions"])) if isinstance(change.get("actions"), list) else ""
    if not (action := _ACTIONS.get(actions)):
        raise Unreadable(f"{address} has actions that pcsdash does not know: {actions or 'none'}.")
    before, after = (mapping(change.get(key), f"`{key}` of {address}") for key in ("before", "after"))
    after = _marked(after, change.get("after_unknown"))
    block = configuration.block(address)
    if isinstance(expressions := block.get("expressions"), dict) and not is_unknown(after):
        kept = before if action is Action.UPDATE else {}
        after = {
            name: _settled(value, expressions.get(name, {"constant_value": None}), kept.get(name))
            for name, value in after.items()
        }
    if is_unknown(after.get("cluster_id")):
        after["cluster_id"] = unknown(configuration.cluster_of(address))
    # A value that has just become sensitive is marked on one side only.
    for marks in () if reveal else (change.get("before_sensitive"), change.get("after_sensitive")):
        before, after = _marked(before, marks), _marked(after, marks)
    return Declared(
        address=f"{address} (deposed {entry['deposed']})" if entry.get("deposed") else address,
        kind=_KINDS[entry["type"]],
        action=action,
        before={} if action is Action.CREATE else before,
        after=before if action is Action.NONE else after,
        region=configuration.region(block),
        creates_first=actions == "create delete",
    )


def _marked(value: Any, marks: Any) -> Any:
    """The value, unknown wherever the tree of marks has `true`."""
    if marks is True:
        return unknown()
    if isinstance(marks, dict) and marks and isinstance(value, dict) and not is_unknown(value):
        absent = {key: None for key, mark in marks.items() if mark is True}
        return {key: _marked(item, marks.get(key)) for key, item in (absent | value).items()}
    if isinstance(marks, list) and isinstance(value, list):
        return [_marked(item, marks[at] if at < len(marks) else None) for at, item in enumerate(value)]
    return value


def _settled(value: Any, expression: Any, old: Any) -> Any:
    """awscc plans an attribute that the code leaves out as unknown. It keeps its old value, if it has one."""
    if not isinstance(expression, dict) or "constant_value" not in expression:
        return value
    written = expression["constant_value"]
    if is_unknown(value):
        return old if written is None else value
    if isinstance(value, dict) and isinstance(written, dict | None):
        return {
            key: _settled(item, {"constant_value": dig(written, (key,))}, dig(old, (key,)))
            for key, item in value.items()
        }
    if isinstance(value, list) and isinstance(written, list) and len(value) == len(written):
        return [_settled(a, {"constant_value": b}, None) for a, b in zip(value, written, strict=True)]
    return value


class _Configuration:
    """The plan's copy of the code, which says what is left out and what refers to what."""

    def __init__(self, plan: dict[str, Any], addresses: list[str]) -> None:
        self.plan = plan
        self.blocks: dict[tuple[str, ...], dict[str, Any]] = {}
        self.instances: defaultdict[str, list[str]] = defaultdict(list)
        for address in addresses:
            for name in {address, re.sub(rf"{_INDEX}$", "", address)}:
                self.instances[name].append(address)

    def block(self, address: str) -> dict[str, Any]:
        modules, local = _split(address)
        if (path := _path(modules)) not in self.blocks:
            blocks = dig(self.plan, (*path, "resources"))
            listed = blocks if isinstance(blocks, list) else []
            self.blocks[path] = {str(each.get("address")): each for each in listed if isinstance(each, dict)}
        found: dict[str, Any] = self.blocks[path].get(local.partition("[")[0], {})
        return found

    def region(self, block: dict[str, Any]) -> str:
        provider = ("configuration", "provider_config", str(block.get("provider_config_key")))
        region = dig(self.plan, (*provider, "expressions", "region", "constant_value"))
        return region if isinstance(region, str) else ""

    def cluster_of(self, address: str) -> str:
        """The address of the cluster that a resource's cluster_id refers to, if there is only one."""
        expression = dig(self.block(address), ("expressions", "cluster_id"))
        found = set(self._clusters(_split(address)[0], expression, set()))
        return found.pop() if len(found) == 1 else ""

    def _clusters(self, modules: list[str], expression: Any, seen: set[str]) -> Iterator[str]:
        """Follow an expression through modules' variables and outputs. What cannot be followed gives ""."""
        listed, prefix = dig(expression, ("references",)), "".join(modules)
        references = [str(each) for each in listed] if isinstance(listed, list) else []
        for reference in references:
            # Each reference is followed by its own beginnings: a.b[0].c, a.b[0], a.b.
            is_partial = any(other.startswith((f"{reference}.", f"{reference}[")) for other in references)
            if is_partial or prefix + reference in seen:
                continue
            seen.add(prefix + reference)
            if cluster := _CLUSTER.match(reference):
                yield from self.instances.get(prefix + cluster[0], [""])
            elif (variable := re.match(r"var\.([\w-]+)", reference)) and modules:
                given = dig(self.plan, (*_path(modules)[:-1], "expressions", variable[1]))
                yield from self._clusters(modules[:-1], given, seen)
            elif module := _MODULE.match(reference):
                inner, output = [*modules, module[0]], reference[module.end() :].partition(".")[0]
                given = dig(self.plan, (*_path(inner), "outputs", output, "expression"))
                yield from self._clusters(inner, given, seen)
            elif not reference.startswith(("count.", "each.key")):
                yield ""


def _split(address: str) -> tuple[list[str], str]:
    """An address as its modules, each like `module.a[0].`, and the rest."""
    modules = []
    while found := _MODULE.match(address):
        modules.append(found[0])
        address = address[found.end() :]
    return modules, address


def _path(modules: list[str]) -> tuple[str, ...]:
    """Where a module's code is in the plan."""
    names = (re.split(r"[.\[]", each)[1] for each in modules)
    return (
        "configuration",
        "root_module",
        *(key for name in names for key in ("module_calls", name, "module")),
    )
