"""What is being exported, and the API calls that it needs."""

import re
from dataclasses import dataclass

from pcsdash.pcs.edits import Edit, leaves
from pcsdash.pcs.fields import Shape, field_at, fields_of
from pcsdash.pcs.kinds import Address, Kind, Operation
from pcsdash.pcs.paths import dig, put
from pcsdash.pcs.requests import Call, create_call, delete_call, update_calls
from pcsdash.pcs.spec import Document, Spec


@dataclass(frozen=True)
class Subject:
    operation: Operation
    kind: Kind
    region: str
    cluster_id: str
    spec: Spec  # As it will be.
    edits: list[Edit]
    document: Document  # Empty for a resource that does not exist yet.

    @property
    def name_words(self) -> list[str]:
        """The parts of the name that are safe in a file name or an identifier."""
        return re.findall(r"[A-Za-z0-9]+", self.spec.get("name") or "") or ["unnamed"]

    @property
    def title(self) -> str:
        return f"{self.kind.label.capitalize()} {self.spec.get('name')}"

    def calls(self) -> list[Call]:
        if self.operation is Operation.CREATE:
            return [self.creation()]
        address = Address(self.kind, self.cluster_id, self.document["id"])
        if self.operation is Operation.DELETE:
            return [delete_call(address)]
        return update_calls(address, self.document, self.edits)

    def creation(self) -> Call:
        """The call that would create the resource whole."""
        call = create_call(self.kind, self.cluster_id, self.spec)
        # A spec holds settings as a map. AWS's own list has their order, and the spelling of each repeat.
        for field in fields_of(self.kind):
            if field.shape is Shape.SETTINGS and (live := dig(self.document, field.path)):
                put(call.params, field.path, live)
        return call

    def unknown_fields(self) -> list[str]:
        """A note on the fields that AWS reports but that the field table lacks."""
        keys = [".".join(path) for path, _ in leaves(self.spec) if not field_at(self.kind, path)]
        return [f"Left out, because pcsdash does not know them yet: {', '.join(keys)}."] if keys else []
