"""What botocore's model of PCS says about a field: its type, choices, pattern and range."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import botocore.session
from botocore.model import ServiceModel

from pcsdash.pcs.fields import Field
from pcsdash.pcs.kinds import Operation
from pcsdash.text import is_storable

_INT32 = 2**31 - 1
_TYPES: dict[str, tuple[Any, str]] = {
    "string": (str, "text"),
    "boolean": (bool, "true or false"),
    "integer": (int, "a whole number"),
    "list": (list, "a list"),
    "map": (dict, "an object"),
    "structure": (dict, "an object"),
}
_NAME = "letters, digits and hyphens, starting with a letter"
_CHECKSUM = "a SHA-256 checksum of 64 hexadecimal digits"
# The patterns of botocore's shapes, in words.
_FORMS = {
    "AmiId": "an AMI's ID, such as ami-0123456789abcdef0",
    "ClusterName": _NAME,
    "ComputeNodeGroupName": _NAME,
    "InstanceProfileArn": "an ARN such as arn:aws:iam::111122223333:instance-profile/AWSPCS-nodes",
    "JobSubmitPluginNameString": "letters, digits, hyphens and underscores, starting with a letter or digit",
    "JobSubmitScriptSourceChecksumString": _CHECKSUM,
    "JobSubmitScriptSourceScriptLocationString": "a URL such as s3://bucket/key",
    "NodeLifecycleScriptNameString": "letters, digits, spaces, - and _, starting with a letter or digit",
    "QueueName": _NAME,
    "ScriptSourceChecksumString": _CHECKSUM,
    "ScriptSourceScriptLocationString": "a URL such as s3://bucket/key or https://example.com/path",
    "SecurityGroupId": "a security group's ID, such as sg-0123456789abcdef0",
    "SubnetId": "a subnet's ID, such as subnet-0123456789abcdef0",
}


@cache
def service_model() -> ServiceModel:
    return botocore.session.get_session().get_service_model("pcs")


def shape_of(field: Field) -> Any:
    """The field's shape in its kind's Create request, which has every field."""
    shape: Any = service_model().operation_model(Operation.CREATE.on(field.kind)).input_shape
    for key in (f"{field.kind.member}Name",) if field.path == ("name",) else field.path:
        shape = shape.members[key]
    return shape


def faults(shape: Any, value: Any, name: str) -> Iterator[str]:
    """Why AWS would refuse the value. botocore itself checks neither enums, patterns nor maximums."""
    python_type, in_words = _TYPES[shape.type_name]
    if type(value) is not python_type:
        yield f"{name} must be {in_words}."
    elif shape.type_name == "structure":
        yield from (f"{name} needs {key}." for key in shape.required_members if key not in value)
        for key, member in value.items():
            if key in shape.members:
                yield from faults(shape.members[key], member, f"{name}: {key}")
            else:
                yield f"{name} has no member {key!r}. It has {', '.join(shape.members)}."
    elif shape.type_name == "map":
        for key, member in value.items():
            yield from faults(shape.key, key, f"{name}: a key")
            yield from faults(shape.value, member, f"{name}: {key!r}")
    elif shape.type_name == "list":
        yield from _range_faults(shape, len(value), name, " entries")
        for position, member in enumerate(value, 1):
            yield from faults(shape.member, member, f"{name}, entry {position}")
    elif shape.type_name == "integer":
        yield from _range_faults(shape, value, name, "")
    elif shape.type_name == "string":
        yield from _text_faults(shape, value, name)


def _range_faults(shape: Any, amount: int, name: str, unit: str) -> Iterator[str]:
    low, high = shape.metadata.get("min", 0), shape.metadata.get("max", _INT32)
    verb = "have" if unit else "be"
    if amount < low:
        yield f"{name} must {verb} at least {low}{unit}."
    elif amount > high:
        yield f"{name} must {verb} at most {high}{unit}."


def _text_faults(shape: Any, text: str, name: str) -> Iterator[str]:
    pattern = shape.metadata.get("pattern")
    if not is_storable(text):
        yield f"{name} holds a NUL or a broken character."
    elif shape.enum and text not in shape.enum:
        yield f"{name} must be one of {', '.join(shape.enum)}, not {text!r}."
    elif too_long_or_short := list(_range_faults(shape, len(text), name, " characters")):
        yield from too_long_or_short
    elif pattern and not re.fullmatch(pattern, text, re.ASCII):
        yield f"{name} must be {_FORMS.get(shape.name, f'of the form {pattern}')}, not {text!r}."
