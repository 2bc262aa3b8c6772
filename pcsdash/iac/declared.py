"""A PCS resource as a plan or a template declares it. It is plain JSON, so it can be sent to a server."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from pcsdash.pcs.kinds import Kind

_UNKNOWN = "Fn::Unknown"


class Action(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    REPLACE = "replace"
    DELETE = "delete"
    NONE = "no-op"


@dataclass(frozen=True)
class Declared:
    address: str
    kind: Kind
    action: Action
    # Its properties, as Terraform, CloudFormation or the API spells them. Any value may be `unknown()`.
    before: dict[str, Any] = field(default_factory=dict)
    after: dict[str, Any] = field(default_factory=dict)
    region: str = ""
    creates_first: bool = False  # a replacement that makes the new one before it deletes the old
    may_exist: bool = False  # a template does not say whether its stack has been deployed
    is_conditional: bool = False  # it depends on a condition that is not known

    @property
    def arn(self) -> str:
        """The ARN of the resource as it is now, or ""."""
        values = (member(self.before, name) for name in ("arn", "id"))
        return next((each for each in values if isinstance(each, str) and each.count(":") == 5), "")

    @property
    def old_id(self) -> str:
        own = member(self.before, f"{self.kind.member}Id")
        return own if isinstance(own, str) else self.arn.rpartition("/")[2]

    @property
    def new_id(self) -> str:
        """Its ID once applied. Until AWS gives it one, its address stands for that."""
        return self.address if self.action in (Action.CREATE, Action.REPLACE) else self.old_id or self.address


@dataclass(frozen=True)
class Code:
    resources: list[Declared]
    unchecked: list[str] = field(default_factory=list)  # what else the file has that could not be read


def unknown(source: str = "") -> dict[str, Any]:
    """A value that is not known until apply, or is sensitive. `source` is the address whose ID it will be."""
    return {_UNKNOWN: source}


def is_unknown(value: Any) -> bool:
    return isinstance(value, dict) and _UNKNOWN in value


def source_of(value: Any) -> str:
    return str(value[_UNKNOWN]) if is_unknown(value) else ""


def plain(name: str) -> str:
    """One spelling for amiId, AmiId and ami_id."""
    return name.replace("_", "").lower()


def member(properties: Any, name: str) -> Any:
    if not isinstance(properties, dict):
        return None
    return next((value for key, value in properties.items() if plain(key) == plain(name)), None)
