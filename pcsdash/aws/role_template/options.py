"""What a user can ask of a template."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from botocore import xform_name

from pcsdash.aws.permissions import OPTIONAL
from pcsdash.refusals import Invalid

FEATURES = {xform_name(need.sid, "-"): need for need in OPTIONAL}

_PARTITION = r"arn:aws[a-z-]*"
# By option: its pattern, and that in words. No pattern admits a character that YAML, HCL or Fn::Sub acts on.
PATTERNS = {
    "role_name": (r"[\w+=,.@-]{1,64}", "an IAM role's name, such as pcsdash"),
    "trust": (
        _PARTITION + r":iam::\d{12}:(root|(role|user)/[\w+=,.@/-]{1,576})",
        "an IAM principal's ARN, such as arn:aws:iam::123456789012:role/pcsdash-server",
    ),
    "external_id": (
        r"[\w+=,.@:/-]{2,1224}",
        "an external ID: 2 to 1,224 letters, digits or any of _+=,.@:/-",
    ),
    "bucket": (r"[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]", "an S3 bucket's name"),
    "organization_id": (r"o-[a-z0-9]{10,32}", "an organization's ID, such as o-a1b2c3d4e5"),
    "event_bus": (_PARTITION + r":events:[a-z0-9-]+:\d{12}:event-bus/[\w./-]{1,256}", "an event bus's ARN"),
}


class TemplateFormat(StrEnum):
    CLOUDFORMATION = "cloudformation"
    STACKSET = "stackset"
    TERRAFORM = "terraform"

    @property
    def filename(self) -> str:
        return "pcsdash.tf" if self is TemplateFormat.TERRAFORM else f"pcsdash-{self}.yaml"


@dataclass(frozen=True)
class Options:
    format: TemplateFormat = TemplateFormat.CLOUDFORMATION
    role_name: str = "pcsdash"
    trust: str = ""  # the server's own principal; a template asks for this, or the bucket, if it is not given
    external_id: str = ""
    writable: bool = False
    features: Sequence[str] = ()  # keys of FEATURES, or "all"
    bucket: str = ""
    events: bool = False  # make the queue and its bus, and forward to them
    organization_id: str = ""  # whose accounts may forward to that bus
    event_bus: str = ""  # forward to this bus, which another stack has made
    no_role: bool = False  # for an account's second region, as a role is global


def check_text(option: str, value: str) -> None:
    pattern, words = PATTERNS[option]
    if not re.fullmatch(pattern, value, flags=re.ASCII):
        raise Invalid(f"{value[:100]!r} is not {words}.")


def checked(options: Options) -> Options:
    for option in PATTERNS:
        if (value := getattr(options, option)) or option == "role_name":
            check_text(option, value)
    if unknown := set(options.features) - {*FEATURES, "all"}:
        raise Invalid(f"{min(unknown)[:100]!r} is not a feature. Choose from {', '.join(FEATURES)} or all.")
    if options.no_role and not (options.events or options.event_bus):
        raise Invalid("With no role and no events, the template would be empty.")
    return replace(
        options,
        features=[name for name in FEATURES if {name, "all"} & set(options.features)],
        events=options.events and not options.event_bus,
    )
