"""The cluster under test: writing to it, watching each write settle, and putting everything back."""

import re
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any, Self

from pcsdash.aws import pcs
from pcsdash.aws.calls import Place
from pcsdash.aws.credentials import Login, Patience
from pcsdash.aws.errors import AwsError
from pcsdash.pcs.edits import diff
from pcsdash.pcs.fields import IDLE_TIME
from pcsdash.pcs.kinds import ACTIVE, DELETED, Address, Kind, Operation, in_transition
from pcsdash.pcs.paths import dig
from pcsdash.pcs.requests import Call, delete_call
from pcsdash.pcs.spec import Document, spec_of
from pcsdash.refusals import Refusal, WrongState

_LIMIT_SECONDS = 3600
# A Get may show the document from before a write. This many polls without a change rule that out.
_QUIET_POLLS = 6
_MOST_MISSES = 24
_DETAILS = re.compile(
    r"""
    arn:aws\S+ | \w+://\S+ | \S+@\S+ | \b\d{12}\b | \bpcs_\w+
    | \b[a-z]+-(?=[a-z]*\d)[0-9a-z]{8,}\b  # the ID of a subnet, an image, an organization and so on
    | \b(\d{1,3}[.-]){3}\d{1,3}\b  # an IP address, also in a host's name
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class Course:
    """The reads of a resource, from before a write until it settled."""

    before: Document
    reads: list[Document]

    @property
    def after(self) -> Document:
        return self.reads[-1]


class Subject:
    """A context that, however it ends, deletes what it created and restores the cluster."""

    def __init__(self, login: Login, cluster_id: str, pause: Callable[[], None]) -> None:
        self.place, self.pause = Place(login, login.region), pause
        self.cluster = Address(Kind.CLUSTER, cluster_id, cluster_id)
        self.name = f"pcsdash-test-{secrets.token_hex(4)}"
        self._created: list[Address] = []
        self._has_updated_cluster = False
        self.original = self.get(self.cluster)
        groups = pcs.list_resources(self.place, Kind.NODE_GROUP, cluster_id)
        if self.original["status"] != ACTIVE or not (active := [it for it in groups if it.status == ACTIVE]):
            raise WrongState("The cluster must be ACTIVE, with an ACTIVE node group. Nothing was written.")
        self.model = self.get(active[0].address)
        queues = pcs.list_resources(self.place, Kind.QUEUE, cluster_id)
        profile = self.model.get("iamInstanceProfileArn", "").rpartition("/")[2]
        self._names = {
            self.original["name"],
            profile,
            login.profile,
            *(it.name for it in groups + queues),
        } - {""}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        steps: list[tuple[str, Callable[[], None]]] = [
            (f"delete the queue {self.name}", lambda: self.delete(Kind.QUEUE)),
            (f"delete the node group {self.name}", lambda: self.delete(Kind.NODE_GROUP)),
            (f"set the cluster's scale-down idle time to {self.idle_time}", self._restore_cluster),
        ]
        left = []
        for words, undo in steps:
            try:
                undo()
            except (AwsError, Refusal) as error:
                left.append(f"Could not {words}. {error}")
        if left:
            raise WrongState(" ".join(left))

    @property
    def idle_time(self) -> int:
        return int(dig(spec_of(Kind.CLUSTER, self.original, None), IDLE_TIME))

    def get(self, address: Address) -> Document:
        if (document := pcs.get(self.place, address)) is None:
            raise WrongState(f"AWS has no such {address.kind.label}.")
        return document

    def send(self, kind: Kind, request: Call) -> pcs.Receipt:
        return pcs.send(replace(self.place, patience=Patience.WRITE), kind, request)

    def create(self, kind: Kind, **params: Any) -> Address:
        names = {"clusterIdentifier": self.cluster.id, f"{kind.member}Name": self.name}
        document = self.send(kind, Call(Operation.CREATE.on(kind), names | params)).document
        assert document
        self._created.append(address := Address(kind, self.cluster.id, document["id"]))
        return address

    def begin_update(self, address: Address, **params: Any) -> None:
        self.send(address.kind, Call(Operation.UPDATE.on(address.kind), address.identifiers | params))

    def update(self, address: Address, meanwhile: Callable[[], None] = lambda: None, **params: Any) -> Course:
        """Update and wait. `meanwhile` runs once, if a read finds the resource in transition."""
        self.settle(self.cluster)
        before, reads = self.settle(address), list[Document]()
        self.begin_update(address, **params)

        def is_done() -> bool:
            reads.append(latest := self.get(address))
            if not in_transition(latest["status"]):
                return latest != before or reads[-_QUIET_POLLS:] == [before] * _QUIET_POLLS
            if not any(in_transition(earlier["status"]) for earlier in reads[:-1]):
                meanwhile()
            return False

        self.wait(is_done)
        if reads[-1]["status"] != ACTIVE:
            raise WrongState(f"The update ended as {reads[-1]['status']}. {reads[-1].get('errorInfo', '')}")
        return Course(before, reads)

    def set_idle_time(self, seconds: int, meanwhile: Callable[[], None] = lambda: None) -> None:
        """Send the whole of `slurmConfiguration`, in case AWS drops what an update leaves out."""
        slurm = self.original.get("slurmConfiguration", {})
        kept = {name: value for name, value in slurm.items() if name not in ("authKey", "jwtAuth")}
        # Older Slurm versions refuse these members even when they are off.
        kept = {name: value for name, value in kept.items() if value and value != {"mode": "NONE"}}
        self._has_updated_cluster = True
        self.update(self.cluster, meanwhile, slurmConfiguration=kept | {IDLE_TIME[-1]: seconds})

    def settle(self, address: Address) -> Document:
        """Wait until it is not in transition. A new resource may take a while to show."""
        misses = count(1)

        def is_done() -> bool:
            document = pcs.get(self.place, address)
            return not in_transition(document["status"]) if document else next(misses) > _MOST_MISSES

        self.wait(is_done)
        return self.get(address)

    def wait(self, is_done: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _LIMIT_SECONDS
        while not is_done():
            if time.monotonic() > deadline:
                raise WrongState("A write has not ended after an hour.")
            self.pause()

    def delete(self, kind: Kind) -> None:
        """Delete the test's own resource. A listing finds one whose create lost its reply."""
        rows = pcs.list_resources(self.place, kind, self.cluster.id)
        listed = {row.address for row in rows if row.name == self.name and row.status != DELETED}
        for address in listed | {each for each in self._created if each.kind is kind}:
            self.settle(self.cluster)
            self.settle(address)
            self.send(kind, delete_call(address))
            self._created = [each for each in self._created if each != address]
            self.wait(partial(self._is_gone, address))

    def redacted(self, text: str) -> str:
        """AWS's words, without the names, IDs and ARNs that they may quote."""
        names = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True)))
        return re.sub(rf"\b({names})\b", "...", _DETAILS.sub("...", text))

    def _is_gone(self, address: Address) -> bool:
        document = pcs.get(self.place, address)
        if document and document["status"] == "DELETE_FAILED":
            raise WrongState("It ended as DELETE_FAILED.")
        return document is None

    def _restore_cluster(self) -> None:
        def edits() -> list[str]:
            specs = (spec_of(Kind.CLUSTER, each, None) for each in (self.original, self.settle(self.cluster)))
            return [".".join(edit.path) for edit in diff(Kind.CLUSTER, *specs)]

        if self._has_updated_cluster and (edits() or self.get(self.cluster)["status"] != ACTIVE):
            self.set_idle_time(self.idle_time)
            if left := edits():
                raise WrongState(f"These differ from before the test: {', '.join(left)}.")
