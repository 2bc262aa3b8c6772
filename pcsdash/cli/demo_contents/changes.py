"""The demo's baselines, a freeze, a change that awaits approval, and a good and a bad rollout."""

from datetime import timedelta

from django.utils import timezone

from pcsdash.access.models import User
from pcsdash.changes import actions
from pcsdash.changes.baselines.checking import check
from pcsdash.changes.baselines.library import Definition, save_baseline
from pcsdash.changes.freezes import add_freeze
from pcsdash.changes.health import DEFAULT_SOAK_SECONDS
from pcsdash.changes.planning import plan_update
from pcsdash.fleet.models import Resource
from pcsdash.live import canary
from pcsdash.pcs.kinds import Kind
from pcsdash.pcs.patches import Patch
from pcsdash.sandbox.catalogue import BROKEN_AMI

_BASELINES = (
    Definition(
        "Production clusters run the CLI filter",
        Kind.CLUSTER,
        {"slurmConfiguration": {"slurmCustomSettings": {"CliFilterPlugins": "cli_filter/lua"}}},
        description="It turns away jobs that name no account, before they reach the queue.",
        tag="env=prod",
    ),
    Definition(
        "Production clusters keep job records",
        Kind.CLUSTER,
        {"slurmConfiguration": {"accounting": {"mode": "STANDARD"}}},
        name_pattern="*-prod",
    ),
)


def seed(admin: User, operator: User) -> None:
    for definition in _BASELINES:
        check(save_baseline(admin, definition))
    start = timezone.now().replace(hour=0, minute=0, second=0, microsecond=0) + timedelta(days=14)
    add_freeze(admin, "Grant deadline", start, start + timedelta(days=5), cluster_tag="env=prod")
    idle = {"slurmConfiguration": {"scaleDownIdleTimeInSeconds": 300}}
    _ask(operator, ["cfd-prod", "weather-graviton"], idle, "Release idle nodes sooner", "HPC-1042")
    # Tags take effect at once, so the workers finish this one within seconds.
    tagged = ["genomics-prod", "genomics-dev", "cryo-em", "structures-prod"]
    _ask(admin, tagged, {"tags": {"backup": "nightly"}}, "Mark the clusters that are backed up", "HPC-1038")


def roll_out_a_broken_ami(user: User) -> None:
    """To seven node groups, with the page's defaults. The health gate stops it at its canary."""
    groups = Resource.objects.filter(
        kind="node_group", status="ACTIVE", cluster__name__in=["genomics-dev", "ml-training"]
    ).order_by("pk")
    change = plan_update(
        user, {group: {"amiId": BROKEN_AMI} for group in groups}, "This month's AMI", "HPC-1047"
    )
    suggested = canary.suggest(change)
    assert suggested
    pace = actions.Pace(wave_size=5, canary=suggested.arn, soak_seconds=DEFAULT_SOAK_SECONDS)
    actions.apply(user, change, acknowledge=True, pace=pace)


def _ask(user: User, clusters: list[str], patch: Patch, reason: str, ticket: str) -> None:
    targets = Resource.objects.live().filter(kind=Kind.CLUSTER, name__in=clusters).order_by("name")
    change = plan_update(user, dict.fromkeys(targets, patch), reason, ticket)
    actions.apply(user, change, acknowledge=True, pace=actions.Pace(wave_size=2))
