"""Trackable resources (TRES): their names and weights. The controller exits on one that it does not track."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from pcsdash.slurm import parsers
from pcsdash.slurm.objections import Objection, refusal, warning
from pcsdash.slurm.settings import Context, Settings, value_of
from pcsdash.slurm.values import DECIMAL, CommaList

_ALWAYS_TRACKED = ("billing", "cpu", "energy", "fs/disk", "mem", "node", "pages", "vmem")
_NAMED = re.compile(r"(bb|fs|gres|ic|license)/[^\s=]+", re.IGNORECASE)
_NAMES_IN_WORDS = "Billing, CPU, Energy, Mem, Node, Pages, VMem, or a name after FS/, GRES/, IC/ or License/"
_SLIPS = {
    **dict.fromkeys(("gpu", "gpus"), "GRES/gpu"),
    **dict.fromkeys(("cpus", "core", "cores"), "CPU"),
    **dict.fromkeys(("memory", "ram"), "Mem"),
    "nodes": "Node",
}


@dataclass(frozen=True)
class Names(CommaList):
    @property
    def hint(self) -> str:
        return "a comma-separated list of resources, such as license/solver"

    def check_entry(self, name: str, entry: str, version: str | None) -> Iterator[Objection]:
        if not _is_tres(entry):
            yield _not_a_tres(name, entry, "")


@dataclass(frozen=True)
class Weights(CommaList):
    @property
    def hint(self) -> str:
        return "a comma-separated list of resource=weight pairs, such as CPU=1.0,Mem=0.25G"

    def check_entry(self, name: str, entry: str, version: str | None) -> Iterator[Objection]:
        tres, _, weight = entry.partition("=")
        # Slurm reads the number and the first letter of its unit, and ignores the rest.
        read = re.match(rf"[+-]?{DECIMAL}(?:e[+-]?[0-9]+)?(?:[kmgtp]|\Z)", weight, re.IGNORECASE)
        if not read:
            yield refusal("invalid_value", f"{entry} is not valid in {name}, which must be {self.hint}.")
        elif not _is_tres(tres):
            yield _not_a_tres(name, tres, f"={weight}")
        elif read[0] != weight:
            yield warning("ambiguous_value", f"Slurm reads {entry} in {name} as {tres}={read[0]}.")


WEIGHTS = Weights()


def untracked(
    name: str, settings: Settings, cluster: Settings | None, context: Context
) -> Iterator[Objection]:
    """The weights in the setting `name` that are for a TRES which the cluster does not track."""
    if cluster is None:
        return
    tracked = {*_ALWAYS_TRACKED, *parsers.options(value_of(cluster, "AccountingStorageTRES"))}
    for entry in parsers.items(value_of(settings, name)):
        tres = entry.partition("=")[0].strip()
        if not _is_tres(tres) or tres.lower() in _ALWAYS_TRACKED:
            continue
        if context.accounting is False:
            fix = "Turn accounting on first."
        elif tres.lower() in tracked or tres.lower().startswith("gres/"):  # PCS adds the node groups' GRES.
            continue
        else:
            fix = "It must be in the cluster's AccountingStorageTRES."
        message = f"{name} weighs {tres}, which would not be tracked. That stops the controller. {fix}"
        yield warning("untracked_tres", message)


def _is_tres(text: str) -> bool:
    return text.lower() in _ALWAYS_TRACKED or bool(_NAMED.fullmatch(text))


def _not_a_tres(name: str, text: str, weight: str) -> Objection:
    kind, colon, rest = text.partition(":")
    meant = f"{kind}/{rest}" if _is_tres(f"{kind}/{rest}") else _SLIPS.get(kind.lower(), "")
    if kind.lower() in ("gpu", "gpus"):
        meant += colon + rest
    advice = f"Write {meant}{weight}." if meant else f"A TRES is {_NAMES_IN_WORDS}."
    return refusal(
        "invalid_value", f"{text} in {name} is not a TRES, so the controller would not start. {advice}"
    )
