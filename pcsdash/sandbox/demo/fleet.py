"""The demo fleet."""

from dataclasses import dataclass
from datetime import timedelta

from pcsdash.sandbox.control import Sandbox
from pcsdash.sandbox.demo import activity, blueprints
from pcsdash.sandbox.demo.large import add_more_jobs, more_clusters
from pcsdash.sandbox.model import Json
from pcsdash.sandbox.world import now


@dataclass(frozen=True)
class DemoAccount:
    """With a `role_arn`, assume it using the first account's keys. Without one, use the account's own."""

    name: str
    id: str
    regions: tuple[str, ...]
    access_key: str
    secret_key: str
    role_arn: str | None
    external_id: str | None


def populate(sandbox: Sandbox, *, large: bool = False) -> list[DemoAccount]:
    """Build the fleet, with the same ARNs each time, and slow the sandbox so that people can watch it."""
    fleet = blueprints.read("fleet.yaml")
    for owner, name, blueprint in more_clusters(["research", "engineering"]) if large else ():
        fleet[owner]["clusters"][name] = blueprint
    with sandbox.world() as world:
        world.random.seed(f"demo-{len(world.resources)}")
        arns: dict[str, str] = {}
        for account in fleet.values():
            for name, blueprint in account["clusters"].items():
                made = blueprints.build(sandbox, name, blueprint, account=account["id"])
                _age(sandbox, list(made.values()))
                arns |= made
        behaviour = world.behaviour
        behaviour.transition_seconds = 8
        behaviour.replacement_seconds = 90
        behaviour.termination_seconds = 10
        behaviour.churn_seconds = 240
        behaviour.launch_retry_seconds = 600
        behaviour.failed_boot_seconds = 20
        behaviour.trail_delay_seconds = 20
        behaviour.trail_calls_per_second = 2
        behaviour.call_log_limit = 10_000
        if large:
            behaviour.max_clusters = 10
            add_more_jobs(sandbox, arns)
        activity.enliven(sandbox, arns)
        world.random.seed()
    return [_described(sandbox, name, account) for name, account in fleet.items()]


def _age(sandbox: Sandbox, arns: list[str]) -> None:
    """Date a cluster and its children from the weeks after their Slurm version came to PCS."""
    with sandbox.world() as world:
        version = world.resources[arns[0]].version
        days = {"24.05": 700, "24.11": 520, "25.05": 400, "25.11": 230}.get(version, 90)
        created = now() - timedelta(days=days - world.random.randrange(40))
        for arn in arns:
            created += timedelta(minutes=6)
            modified = now() - timedelta(hours=world.random.randrange(30, 900))
            resource = world.resources[arn]
            resource.document = resource.document | {"createdAt": created, "modifiedAt": modified}


def _described(sandbox: Sandbox, name: str, account: Json) -> DemoAccount:
    regions = tuple(sorted({cluster["region"] for cluster in account["clusters"].values()}))
    external_id = account.get("external_id")
    role_arn = sandbox.role_arn(account["id"], external_id) if external_id else None
    return DemoAccount(name, account["id"], regions, *sandbox.keys(account["id"]), role_arn, external_id)
