"""Reading a CloudFormation template, and evaluating those of its functions that need no stack."""

import re
from collections.abc import Mapping
from typing import Any

from pcsdash.iac.declared import Action, Code, Declared, is_unknown, unknown
from pcsdash.iac.files import Unreadable, mapping
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.paths import dig
from pcsdash.pcs.regions import partition_of
from pcsdash.prose import listed

_KINDS = {f"AWS::PCS::{kind.noun}": kind for kind in Kind}
_PSEUDO_PARAMETERS = ("AWS::AccountId", "AWS::Partition", "AWS::Region", "AWS::StackName", "AWS::URLSuffix")
_LONGEST_TEXT = 100_000


def read_template(template: dict[str, Any], given: Mapping[str, str], *, reveal: bool = False) -> Code:
    """The template's PCS resources. NoEcho parameters are unknown, unless `reveal` is given."""
    stack = _Stack(template, _parameters(template, given, reveal))
    resources, unchecked, nested = [], [], []
    for name, entry in stack.resources.items():
        if str(name).startswith("Fn::"):
            unchecked.append(f"The resources that {name} makes were not checked.")
            continue
        type_name = mapping(entry, f"The resource {name}").get("Type")
        if not isinstance(type_name, str):
            raise Unreadable(f"The resource {name} has no Type.")
        if type_name == "AWS::CloudFormation::Stack":
            nested.append(str(name))
        elif type_name.strip().lower().startswith("aws::pcs::") and type_name not in _KINDS:
            unchecked.append(f"{name} was not checked: its type, {type_name!r}, is none of {listed(_KINDS)}.")
        elif kind := _KINDS.get(type_name):
            is_made = stack.condition(entry["Condition"]) if "Condition" in entry else True
            if is_made is False:
                unchecked.append(f"{name} was not checked: its condition is false with these parameters.")
                continue
            properties = stack.value(mapping(entry.get("Properties"), f"The Properties of {name}"))
            resources.append(
                Declared(
                    str(name),
                    kind,
                    Action.CREATE,
                    after=mapping(properties, f"The Properties of {name}"),
                    region=given.get("AWS::Region", ""),
                    may_exist=True,
                    is_conditional=is_made is None,
                )
            )
    if nested:
        unchecked.append(f"Nested stacks were not checked: {listed(nested)}.")
    if stack.lacking:
        unchecked.append(
            f"Give --parameter NAME=VALUE to check what depends on {listed(sorted(stack.lacking))}."
        )
    return Code(resources, unchecked)


def _parameters(template: dict[str, Any], given: Mapping[str, str], reveal: bool) -> dict[str, Any]:
    """Each parameter's value, or None if it has none."""
    declared = mapping(template.get("Parameters"), "Parameters")
    values: dict[str, Any] = {name: given.get(name) for name in _PSEUDO_PARAMETERS}
    if strange := [name for name in given if name not in declared and name not in values]:
        raise Unreadable(
            f"It has no parameter {strange[0]}. It has {', '.join(map(str, declared)) or 'none'}."
        )
    if region := given.get("AWS::Region"):
        values["AWS::Partition"] = partition_of(region)
    for name, entry in declared.items():
        entry = mapping(entry, f"The parameter {name}")
        value, type_name = _text(given.get(name, entry.get("Default"))), str(entry.get("Type"))
        is_list, allowed = "List" in type_name, entry.get("AllowedValues")
        if name in given and isinstance(allowed, list) and not is_list and value not in map(_text, allowed):
            raise Unreadable(f"The value given for {name} is not one of its AllowedValues.")
        is_hidden = str(entry.get("NoEcho")).lower() in ("true", "yes") and not reveal
        # The value of an SSM parameter's type is only the name under which the real one is stored.
        if is_hidden or type_name.startswith("AWS::SSM::Parameter::Value"):
            values[name] = unknown()
        elif is_list and value is not None:
            values[name] = [item.strip() for item in value.split(",")]
        else:
            values[name] = value
    return values


def _text(value: Any) -> str | None:
    """A single value as CloudFormation passes it on, or None for anything else."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, str | int) else None


class _Stack:
    def __init__(self, template: dict[str, Any], parameters: dict[str, Any]) -> None:
        self.resources = mapping(template.get("Resources"), "Resources")
        self.conditions = mapping(template.get("Conditions"), "Conditions")
        self.mappings = mapping(template.get("Mappings"), "Mappings")
        self.parameters = parameters
        self.lacking: set[str] = set()
        self.decided: dict[str, bool | None] = {}

    def value(self, node: Any) -> Any:
        """The node with its functions evaluated. None stands for AWS::NoValue."""
        if isinstance(node, list):
            return [value for item in node if (value := self.value(item)) is not None]
        if isinstance(node, dict):
            if any(str(key).startswith("Fn::") for key in node) or list(node) == ["Ref"]:
                return self._call(*next(iter(node.items()))) if len(node) == 1 else unknown()
            return {str(key): self.value(item) for key, item in node.items()}
        text = _text(node)
        return unknown() if text and "{{resolve:" in text else text

    def condition(self, name: Any) -> bool | None:
        if not isinstance(name, str) or name not in self.conditions:
            raise Unreadable(f"It has no condition {name}.")
        if name not in self.decided:
            self.decided[name] = None  # for a condition that refers to itself
            self.decided[name] = self._truth(self.conditions[name])
        return self.decided[name]

    def _truth(self, node: Any) -> bool | None:
        match node:
            case {"Condition": name}:
                return self.condition(name)
            case {"Fn::Equals": [one, other]}:
                sides = self.value(one), self.value(other)
                return sides[0] == sides[1] if all(isinstance(side, str) for side in sides) else None
            case {"Fn::Not": [inner]}:
                return None if (truth := self._truth(inner)) is None else not truth
            case {"Fn::And": list(parts)} | {"Fn::Or": list(parts)}:
                truths, decisive = [self._truth(part) for part in parts], "Fn::Or" in node
                return decisive if decisive in truths else None if None in truths else not decisive
        return None

    def _call(self, function: str, argument: Any) -> Any:
        match function, argument:
            case "Ref", str(name):
                return self._ref(name)
            case "Fn::GetAtt", str(name):
                return self._attribute(name)
            case "Fn::GetAtt", [str(name), str(attribute)]:
                return self._attribute(f"{name}.{attribute}")
            case "Fn::If", [name, if_true, if_false]:
                truth = self.condition(name)
                return unknown() if truth is None else self.value(if_true if truth else if_false)
            case "Fn::Sub", str(text):
                return self._sub(text, {})
            case "Fn::Sub", [str(text), dict(variables)]:
                return self._sub(text, {name: self.value(each) for name, each in variables.items()})
        match function, self.value(argument):
            case "Fn::Join", [str(separator), list(parts)]:
                return self._joined(separator, parts)
            case "Fn::Split", [str(separator), str(text)] if separator:
                return text.split(separator)
            case "Fn::Select", [str(index), list(items)] if re.fullmatch("[0-9]{1,6}", index):
                # Unlike a property's list, this one keeps the place of an AWS::NoValue.
                is_whole = not isinstance(argument[1], list) or len(argument[1]) == len(items)
                return items[int(index)] if is_whole and int(index) < len(items) else unknown()
            case "Fn::FindInMap", [str(name), str(first), str(second), *options]:
                if (found := dig(self.mappings, (name, first, second))) is not None:
                    return unknown() if isinstance(found, dict) else self.value(found)
                return (options and dig(options[0], ("DefaultValue",))) or unknown()
        return unknown()

    def _ref(self, name: str) -> Any:
        if name == "AWS::NoValue":
            return None
        if name in self.parameters and self.parameters[name] is None:
            self.lacking.add("AWS::Region" if name == "AWS::Partition" else name)
        value = self.parameters.get(name)
        return unknown(name) if value is None else self.value(value) if not is_unknown(value) else value

    def _attribute(self, name: str) -> Any:
        """A PCS resource's ID and ARN both stand for it, but two outputs of a nested stack are two values."""
        resource = name.partition(".")[0]
        return unknown(resource if str(dig(self.resources, (resource, "Type"))) in _KINDS else name)

    def _sub(self, text: str, variables: dict[str, Any]) -> Any:
        parts: list[Any] = re.split(r"\$\{([^${}]*)\}", text)
        for at in range(1, len(parts), 2):
            name = parts[at].strip()
            if name.startswith("!"):
                parts[at] = f"${{{name[1:]}}}"
            elif name in variables:
                parts[at] = variables[name]
            else:
                parts[at] = self._attribute(name) if "." in name else self._ref(name)
        parts = [part for part in parts if part != ""]
        return parts[0] if len(parts) == 1 and is_unknown(parts[0]) else self._joined("", parts)

    def _joined(self, separator: str, parts: list[Any]) -> Any:
        if not all(isinstance(part, str) for part in parts):
            return unknown()
        if sum(len(part) + len(separator) for part in parts) > _LONGEST_TEXT:
            raise Unreadable(f"One of its functions gives more than {_LONGEST_TEXT:,} characters.")
        return self.value(separator.join(parts))
