"""The clusters that `pcsdash demo --large` adds to the demo fleet, to make sixty."""

from collections.abc import Iterator
from itertools import product

from pcsdash.sandbox.control import Sandbox
from pcsdash.sandbox.model import Json

_TEAMS = (
    *("astro", "battery", "climate", "combustion", "crash", "fusion", "imaging", "materials"),
    *("neuro", "ocean", "optics", "proteomics", "quantum", "risk", "seismic", "speech"),
)
_STAGES = ("prod", "staging", "dev")
_REGIONS = ("us-east-2", "eu-central-1", "eu-north-1", "ap-northeast-1")
_VERSIONS = ("25.11", "24.11", "26.05", "25.11", "25.11")
_TYPES = ("c7i.8xlarge", "hpc7a.96xlarge", "r7i.16xlarge", "c6i.8xlarge")
# What is wrong on purpose, besides old versions and departures from the baselines.
_CLOSED_QUEUE, _FAILED_UPDATE = "seismic-prod", "ocean-staging"


def more_clusters(accounts: list[str]) -> Iterator[tuple[str, str, Json]]:
    """The account, name and blueprint of each. A team keeps to one of the accounts."""
    for (number, team), stage in product(enumerate(_TEAMS), _STAGES):
        name, version = f"{team}-{stage}", _VERSIONS[number % len(_VERSIONS)]
        groups: dict[str, Json] = {
            "login": {"instance_types": ["m7i.xlarge"], "scaling": [1, 1]},
            "compute": {
                "instance_types": [_TYPES[number % len(_TYPES)]],
                "scaling": [2 + number % 5, 64] if stage == "prod" else [0, 8],
            },
        }
        queues = {"batch": {"groups": ["compute"], "settings": {"Default": "YES", "MaxTime": "24:00:00"}}}
        if stage == "prod" and number % 2 == 0:
            most = 0 if name == _CLOSED_QUEUE else 12
            groups["gpu"] = {"instance_types": ["g6e.4xlarge"], "scaling": [0, most]}
            queues["gpu"] = {"groups": ["gpu"]}
        if name == _FAILED_UPDATE:
            groups["compute"]["status"] = "UPDATE_FAILED"
        for group in groups.values():
            group["amiId"] = f"ami-0a1b2c3d4e5f6{version.replace('.', '')}"
        blueprint: Json = {
            "region": _REGIONS[number // len(accounts) % len(_REGIONS)],
            "version": version,
            "size": "MEDIUM" if stage == "prod" else "SMALL",
            "tags": {"team": team, "env": stage},
            "groups": groups,
            "queues": queues,
        }
        if stage == "prod":
            blueprint |= {"accounting": "STANDARD", "settings": {"CliFilterPlugins": "cli_filter/lua"}}
            blueprint |= {} if version == "24.11" else {"slurmRest": "STANDARD"}
        yield accounts[number % len(accounts)], name, blueprint


def add_more_jobs(sandbox: Sandbox, arns: dict[str, str]) -> None:
    for number, team in enumerate(_TEAMS):
        queue = arns[f"{team}-prod/queues/batch"]
        sandbox.add_jobs(queue, 3 + number % 7, name=team)
        sandbox.add_jobs(queue, number % 4 * 3, name=team, reason="Priority")
    sandbox.add_jobs(arns[f"{_CLOSED_QUEUE}/queues/gpu"], 17, name="migration", reason="PartitionConfig")
