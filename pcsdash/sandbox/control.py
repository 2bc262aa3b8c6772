"""The `Sandbox` class, through which tests and the demo control the simulator."""

from collections.abc import Collection
from contextlib import suppress
from functools import cache
from typing import Any, Self

import botocore.session
from botocore.config import Config

from pcsdash.sandbox.behaviour import Behaviour
from pcsdash.sandbox.calls import Call
from pcsdash.sandbox.errors import AwsError
from pcsdash.sandbox.faults import Fault, Hook, Rule
from pcsdash.sandbox.gateway import OPERATIONS, Gateway
from pcsdash.sandbox.pcs import documents
from pcsdash.sandbox.seeding import locate
from pcsdash.sandbox.server import Server
from pcsdash.sandbox.services import sts
from pcsdash.sandbox.surroundings import Surroundings
from pcsdash.sandbox.world import DEFAULT_ACCOUNT, EventQueue, Member, World

Operations = str | Collection[str] | None

_INCOMPATIBLE = (
    "{} failed. The Slurm custom settings of the cluster might be incompatible. "
    "Check the settings and try again."
)


class Sandbox(Surroundings):
    def __init__(self, port: int = 0) -> None:
        self._gateway = Gateway(port)
        self._servers: list[Server] = []
        self._clients: dict[tuple[str, str, str], Any] = {}

    def start(self) -> Self:
        """Start listening. After `stop()`, this restarts on the same port with the same state."""
        if self._servers:
            return self
        with self.world() as world:
            self._servers.append(Server(self._gateway, world.port))
            if world.port == 0:
                world.port = self._servers[0].port
                for resource in world.resources.values():
                    if documents.is_on(resource.document, "slurmRest"):
                        documents.provision(world, resource)
            # Only IPv6 clusters' Slurm REST endpoints need this, and not every machine has ::1.
            with suppress(OSError):
                self._servers.append(Server(self._gateway, world.port, ipv6=True))
        return self

    def stop(self) -> None:
        while self._servers:
            self._servers.pop().stop()
        self._gateway.release_hung_calls()
        while self._clients:
            self._clients.popitem()[1].close()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def reset(self) -> None:
        """Clear all state except role credentials, which a cached client may still hold."""
        with self.world() as old:
            self._gateway.world = World(old.port, old.sessions)
            self.clear_faults()
            self.calls.clear()

    @property
    def port(self) -> int:
        if not self._gateway.world.port:
            raise RuntimeError("The sandbox has no port until it is started.")
        return self._gateway.world.port

    @property
    def endpoint(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def behaviour(self) -> Behaviour:
        return self._gateway.world.behaviour

    def keys(self, account: str = DEFAULT_ACCOUNT) -> tuple[str, str]:
        """The access key and secret key of the account's user `dashboard`."""
        return sts.access_key(account), sts.SECRET_KEY

    def environment(self, account: str = DEFAULT_ACCOUNT) -> dict[str, str]:
        access_key, secret_key = self.keys(account)
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ACCESS_KEY_ID": access_key,
            "AWS_SECRET_ACCESS_KEY": secret_key,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def role_arn(
        self, account: str = DEFAULT_ACCOUNT, external_id: str | None = None, name: str = "pcsdash"
    ) -> str:
        """Make a role that anyone in the account's partition can assume, or change its external ID."""
        with self.world() as world:
            arn = f"arn:{world.partition(account)}:iam::{account}:role/{name}"
            world.roles[arn] = external_id
            return arn

    def add_member(self, account: str, name: str, *units: str, state: str = "ACTIVE") -> None:
        """Put an account in the default account's organization, under these units, outermost first."""
        with self.world() as world:
            world.members[account] = Member(name, state, units)

    def disable_region(self, region: str, account: str = DEFAULT_ACCOUNT) -> None:
        with self.world() as world:
            world.region(account, region).enabled = False

    def limit_regions(self, *regions: str, account: str = DEFAULT_ACCOUNT) -> None:
        """Deny every other region, as a service control policy does."""
        with self.world() as world:
            world.allowed_regions[account] = set(regions)

    def add_event_queue(self) -> EventQueue:
        """From now on, forward every PCS write to an SQS queue."""
        with self.world() as world:
            world.event_queue = EventQueue(f"{self.endpoint}/{DEFAULT_ACCOUNT}/pcsdash-events")
            return world.event_queue

    def expire_credentials(self) -> None:
        """Expire every role session now, earlier than the expiry that its holder was given."""
        with self.world() as world:
            for session in world.sessions.values():
                session.expires = 0

    def client(self, service: str = "pcs", account: str | None = None, region: str | None = None) -> Any:
        """A client without retries for the account's user `operator`, to act as an outside user."""
        with self.world() as world:
            place = locate(world, account, region)
            key = (service, place.account, place.name)
            if key not in self._clients:
                self._clients[key] = _session().create_client(
                    service,
                    region_name=place.name,
                    endpoint_url=self.endpoint,
                    aws_access_key_id=sts.access_key(place.account, outsider=True),
                    aws_secret_access_key=sts.SECRET_KEY,
                    config=Config(retries={"total_max_attempts": 1}, proxies={}),
                )
            return self._clients[key]

    def settle(self, arn: str | None = None) -> None:
        """Finish one transition now, or all of them."""
        with self.world() as world:
            world.finish([arn] if arn else list(world.transitions))

    def inject(
        self,
        fault: Fault | str | AwsError,
        operation: Operations = None,
        account: str | None = None,
        region: str | None = None,
        arn: str | None = None,
        times: int | None = None,
        skip: int = 0,
        rate: float = 1.0,
    ) -> Rule[Fault | AwsError]:
        """Inject a fault into matching calls.

        The first `skip` calls pass. Each later one fails with probability `rate`, up to `times` times if set.
        """
        if not isinstance(fault, AwsError) and fault not in list(Fault):
            raise ValueError(f"{fault!r} is not a fault. Choose from: {', '.join(Fault)}.")
        effect = fault if isinstance(fault, AwsError) else Fault(fault)
        rule: Rule[Fault | AwsError] = Rule(
            effect, _known(operation), account, region, arn, times, skip, rate
        )
        self._gateway.faults.append(rule)
        return rule

    def before(
        self, operation: Operations, hook: Hook, arn: str | None = None, times: int | None = 1, skip: int = 0
    ) -> None:
        """Run `hook(call)` when a call has arrived but is not yet applied. By default it runs once."""
        self._gateway.before.append(Rule(hook, _known(operation), arn=arn, times=times, skip=skip))

    def after(
        self, operation: Operations, hook: Hook, arn: str | None = None, times: int | None = 1, skip: int = 0
    ) -> None:
        """Run `hook(call)` when a call is applied and its reply is not yet sent."""
        self._gateway.after.append(Rule(hook, _known(operation), arn=arn, times=times, skip=skip))

    def fail_next_update(self, arn: str | None = None, code: str = "UpdateFailed", message: str = "") -> None:
        """Accept the next update of this resource, or of any, and end it in UPDATE_FAILED."""
        self._fail("update", arn, code, message or _INCOMPATIBLE.format("Update"))

    def fail_next_create(
        self, name: str | None = None, code: str = "CreateFailed", message: str = ""
    ) -> None:
        self._fail("create", name, code, message or _INCOMPATIBLE.format("Create"))

    def fail_next_delete(self, arn: str | None = None, code: str = "DeleteFailed", message: str = "") -> None:
        self._fail("delete", arn, code, message or "Delete failed. Try again.")

    def _fail(self, verb: str, subject: str | None, code: str, message: str) -> None:
        with self.world() as world:
            world.failures[verb, subject] = {"code": code, "message": message}

    def clear_faults(self) -> None:
        """Remove all faults, hooks and planned failures, and release hung calls."""
        self._gateway.clear_faults()

    @property
    def calls(self) -> list[Call]:
        """Every authenticated call, in order of arrival. Clear the list to restart counting."""
        return self._gateway.calls

    @property
    def writes(self) -> list[Call]:
        return [call for call in self.calls if call.is_write]

    def count(self, operation: Operations = None) -> int:
        names = _known(operation)
        return sum(names is None or call.operation in names for call in self.calls)


def _known(operation: Operations) -> frozenset[str] | None:
    """Validate operation names. A misspelt one would match nothing, so a test for no calls would pass."""
    if operation is None:
        return None
    names = frozenset([operation] if isinstance(operation, str) else operation)
    if unknown := names - OPERATIONS:
        raise ValueError(f"The sandbox has no operation {min(unknown)}. Use API names, such as GetCluster.")
    return names


@cache
def _session() -> botocore.session.Session:
    """A session that ignores AWS profiles, which a test may have broken on purpose."""
    return botocore.session.Session(session_vars={"profile": (None, None, None, None)})
