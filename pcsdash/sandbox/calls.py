"""One API call, as stored in the call log and passed to its handler."""

from dataclasses import dataclass

from pcsdash.sandbox.model import Json

_WRITE_VERBS = ("Create", "Update", "Delete", "Tag", "Untag")


@dataclass(slots=True)
class Call:
    service: str
    operation: str
    params: Json
    account: str
    region: str
    request_id: str
    time: float
    caller: str
    """The ARN of the user or role session."""
    access_key: str = ""
    session_name: str | None = None
    user_agent: str = ""
    arn: str | None = None
    """The PCS resource addressed. For listing or creating children, their cluster."""
    applied: bool = False
    """The call ran and was not refused, whether or not its reply arrived. False for a replay."""
    replayed: bool = False
    """The call was answered with the reply of an earlier call that had the same client token."""
    fault: str | None = None
    error: str | None = None
    """The error code of the reply, if any."""

    @property
    def is_write(self) -> bool:
        return self.service == "pcs" and self.operation.startswith(_WRITE_VERBS)
