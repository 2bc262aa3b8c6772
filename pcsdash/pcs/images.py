"""What EC2 says about an AMI, and whether it suits a node group. PCS finds out only when nodes launch."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date

from pcsdash.pcs.situation import Notice, Review
from pcsdash.prose import listed

# AWS's images say `slurm-25.05` in their name, or `Slurm: 25.05.7-1, 25.11.2-1.` in their description.
_SLURM = re.compile(r"slurm[-_: ]+((?:[0-9]{2}\.[0-9]{2}[-.0-9]*(?:, ?)?)+)", re.IGNORECASE)


@dataclass(frozen=True)
class Image:
    id: str
    name: str
    architecture: str
    state: str
    created_on: date | None = None
    deprecated_on: date | None = None  # may be in the future
    slurm_versions: tuple[str, ...] = ()  # empty if the image does not say

    def __str__(self) -> str:
        return f"{self.id} ({self.name})" if self.name else self.id

    def is_deprecated(self, today: date) -> bool:
        return self.deprecated_on is not None and self.deprecated_on <= today


def slurm_versions_in(text: str) -> tuple[str, ...]:
    return tuple(sorted({each.strip()[:5] for run in _SLURM.findall(text) for each in run.split(",")} - {""}))


def review_image(image: Image, architectures: Collection[str], version: str, today: date) -> Review:
    """`architectures` are those that the group's instances can run, and `version` is its cluster's Slurm."""
    review = Review()
    if image.state != "available":
        review.refusals.append(Notice("ami_unavailable", f"The AMI {image} is {image.state}, not available."))
    if architectures and image.architecture not in architectures:
        needed = " or ".join(sorted(architectures))
        message = f"The AMI {image} is {image.architecture}, and the group's instances need {needed}."
        review.refusals.append(Notice("ami_architecture", message))
    if image.slurm_versions and version and version not in image.slurm_versions:
        message = (
            f"The AMI {image} says that it has Slurm {listed(image.slurm_versions)}, and the cluster needs "
            f"{version}. Its nodes may fail to join, and be replaced over and over."
        )
        review.warnings.append(Notice("ami_slurm_version", message, image.id))
    if image.is_deprecated(today):
        message = f"The AMI {image} has been deprecated since {image.deprecated_on}. It still launches."
        review.warnings.append(Notice("ami_deprecated", message, image.id))
    return review
