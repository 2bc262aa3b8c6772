"""Reading jobs and nodes from a cluster's Slurm REST API. It sends nothing but GETs."""

import ipaddress
import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import jwt
import requests

from pcsdash import threads
from pcsdash.aws.errors import NoAnswer, NotFound, Refused

# PCS serves this API over plain HTTP, so a token is short-lived and names a user with no privilege.
_USER, _UID = "nobody", 65534
_TOKEN_SECONDS = 60
_CONNECT_SECONDS, _REPLY_SECONDS = 3, 15
_MAX_BYTES = 128 * 2**20
_INVALID_JOB_ID = 2017

# The members that pcsdash uses. The others are dropped while parsing, because a job has over a hundred.
_MEMBERS = {
    "errors", "error", "error_number", "description", "jobs", "job_state", "state_reason", "partition",
    "nodes", "name", "state", "state_flags", "reason", "instance_id",
}  # fmt: skip


@dataclass(frozen=True)
class Job:
    queues: tuple[str, ...]  # a pending job may wait in several
    states: frozenset[str]
    reason: str
    nodes: str  # a host list, such as "gpu-[1-3],spot-7"


@dataclass(frozen=True)
class Node:
    name: str
    states: frozenset[str]
    reason: str
    instance_id: str = ""


@dataclass(frozen=True)
class SlurmRest:
    """A client for one cluster's Slurm REST API. Each method can raise an AwsError."""

    address: str
    port: str
    key: bytes = field(repr=False)
    # Before 26.05, Slurm reads the user name from its own `sun` claim. 26.05 deprecates that claim.
    names_user: bool = True

    def newest_version(self) -> str:
        """The newest version of the API that the server offers, such as "v0.0.43"."""
        paths = self._get("/openapi/v3", dict).get("paths")
        found = re.findall(r"(?m)^/slurm/(v\d+\.\d+\.\d+)/jobs/?$", "\n".join(map(str, paths or ())))
        if not found:
            raise Refused("NoApiVersion", "The Slurm REST API offers no version that lists jobs.")
        return str(max(found, key=lambda version: [int(part) for part in version[1:].split(".")]))

    def jobs(self, version: str) -> list[Job]:
        return [_job(row) for row in self._listing(version, "jobs")]

    def job(self, version: str, job_id: str) -> list[Job]:
        """Its records: none if Slurm does not know it, and several for an array."""
        try:
            return [_job(row) for row in self._listing(version, "jobs", f"job/{quote(job_id, safe='')}")]
        except NotFound:
            return []

    def nodes(self, version: str) -> list[Node]:
        return [
            Node(
                _text(node, "name"),
                _states(node, "state", "state_flags"),
                _text(node, "reason"),
                _text(node, "instance_id"),
            )
            for node in self._listing(version, "nodes")
        ]

    def _listing(self, version: str, name: str, route: str = "") -> list[dict[str, Any]]:
        path = f"/slurm/{version}/{route or name}"
        reply = self._get(path, lambda pairs: {k: v for k, v in pairs if k in _MEMBERS})
        rows = reply.get(name)
        # Treating a malformed reply as empty would wrongly report that no job is at risk.
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            raise NoAnswer("UnreadableReply", f"The Slurm REST API's reply has no list of {name}.")
        return rows

    def _get(self, path: str, make_object: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        token = self._token()
        status, body = threads.run(lambda: _download(self._origin() + path, token))
        try:
            # The server's messages are stored and shown, so remove the token in case the server echoes it.
            text = body.decode(errors="replace").replace(token, "(token)")
            reply = json.loads(text, object_pairs_hook=make_object)
        except (ValueError, RecursionError):
            reply = None
        errors = reply.get("errors") if isinstance(reply, dict) else None
        if status == 200 and isinstance(reply, dict) and not errors:
            return reply
        first = errors[0] if isinstance(errors, list) and errors and isinstance(errors[0], dict) else {}
        said = " ".join(dict.fromkeys(filter(None, [_text(first, "error"), _text(first, "description")])))
        message = f"The Slurm REST API answered HTTP {status}: {said[:300] or 'no readable reply'}"
        if status in (401, 403, 511):
            raise Refused("TokenRefused", message)
        if first.get("error_number") == _INVALID_JOB_ID:
            raise NotFound("NoSuchJob", message)
        raise NoAnswer("SlurmError", message)

    def _origin(self) -> str:
        try:
            address, port = ipaddress.ip_address(self.address), int(self.port)
        except ValueError as error:
            raise Refused("BadEndpoint", f"The cluster's REST endpoint is invalid: {error}") from None
        return f"http://[{address}]:{port}" if address.version == 6 else f"http://{address}:{port}"

    def _token(self) -> str:
        now = int(time.time())
        identity = {"name": _USER, "gecos": "pcsdash", "dir": "/", "shell": "/bin/false", "gids": [_UID]}
        claims = {"iat": now, "exp": now + _TOKEN_SECONDS, "uid": _UID, "gid": _UID, "id": identity}
        return jwt.encode(claims | ({"sun": _USER} if self.names_user else {}), self.key, "HS256")


def _download(url: str, token: str) -> tuple[int, bytearray]:
    headers = {"X-SLURM-USER-TOKEN": token, "Accept": "application/json"}
    body, deadline = bytearray(), time.monotonic() + _REPLY_SECONDS
    try:
        with requests.Session() as session:
            # Send the token only to the cluster: use no proxy, and follow no redirect.
            session.trust_env = False
            timeout = (_CONNECT_SECONDS, _REPLY_SECONDS)
            with session.get(
                url, headers=headers, timeout=timeout, stream=True, allow_redirects=False
            ) as reply:
                for chunk in reply.iter_content(2**16):
                    body += chunk
                    if len(body) > _MAX_BYTES or time.monotonic() > deadline:
                        raise NoAnswer("ReplyTooLong", f"The reply from {url} was too large or too slow.")
                return reply.status_code, body
    except requests.RequestException as error:
        # The exception holds the request, and therefore the token, so it is not chained.
        raise NoAnswer(
            "Unreachable",
            f"No answer from {url} ({type(error).__name__}). The workers need a route to that address, and "
            "the cluster's security group must let them in.",
        ) from None


def _job(row: dict[str, Any]) -> Job:
    queues = tuple(_text(row, "partition").split(","))
    return Job(queues, _states(row, "job_state"), _text(row, "state_reason"), _text(row, "nodes"))


def _text(row: dict[str, Any], name: str) -> str:
    return str(row.get(name) or "")


def _states(row: dict[str, Any], *names: str) -> frozenset[str]:
    """The row's states. Older API versions give one state and separate flags; newer ones give a list."""
    values = [row.get(name) or [] for name in names]
    words = (word for value in values for word in (value if isinstance(value, list) else [value]))
    return frozenset(str(word).upper() for word in words)
