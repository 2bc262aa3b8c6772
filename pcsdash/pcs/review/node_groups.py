"""A node group's own fields: scaling, launch template, purchase option and instances."""

import re

from pcsdash.pcs.facts import instance_types
from pcsdash.pcs.fields import GPU_CHECK, IDLE_TIME, MAXIMUM, MINIMUM, STAGES, Path
from pcsdash.pcs.paths import dig
from pcsdash.pcs.regions import partition_of
from pcsdash.pcs.review.questions import before_and_after, is_create, touches
from pcsdash.pcs.review.verdicts import Verdicts, inform, refuse, refuse_value, warn
from pcsdash.pcs.situation import Situation
from pcsdash.prose import listed

_MODE: Path = ("launchTemplateMode",)
_PURCHASE: Path = ("purchaseOption",)
_INTERRUPTIBLE = "INTERRUPTIBLE_CAPACITY_RESERVATION"
# For each kind of reservation: the market type that its launch template must name, and how it ends.
_RESERVATIONS = {
    "CAPACITY_BLOCK": (
        "capacity-block",
        "Keep the maximum within the block's size. When the block expires, its instances end and jobs wait.",
    ),
    _INTERRUPTIBLE: (
        "interruptible-capacity-reservation",
        "Instances can be taken back at two minutes' notice, with no fallback.",
    ),
}


def _scaling(situation: Situation) -> Verdicts:
    if not touches(situation, MINIMUM, MAXIMUM):
        return
    old_minimum, minimum = before_and_after(situation, MINIMUM)
    old_maximum, maximum = before_and_after(situation, MAXIMUM)
    if minimum > maximum:
        yield refuse(
            "minimum_above_maximum", f"The minimum, {minimum}, must not be above the maximum, {maximum}."
        )
        return
    if maximum < (old_maximum or 0):
        yield warn(
            "lowers_maximum",
            f"Lowering the maximum from {old_maximum} to {maximum} terminates the nodes above it. Their "
            "running jobs fail, and are requeued where that is allowed. Login sessions on them end.",
        )
    if minimum > (old_minimum or 0):
        yield inform(
            "raises_minimum", f"The minimum of {minimum} keeps running, and is billed, even with no jobs."
        )
    if not is_create(situation):
        yield inform(
            "scaling_is_slow", "Scaling can take 30 minutes. ACTIVE does not mean that instances exist."
        )


def _idle_time(situation: Situation) -> Verdicts:
    if touches(situation, IDLE_TIME) and dig(situation.after, IDLE_TIME) == 0:
        message = "The scale-down time must be at least 1 second. Use -1 to follow the cluster's."
        yield refuse_value(situation, "invalid_idle_time", message)


def _managed_template(situation: Situation) -> Verdicts:
    if dig(situation.after, _MODE) != "MANAGED":
        return
    for key, what in (("amiId", "an AMI"), ("securityGroupIds", "at least one security group")):
        if touches(situation, _MODE, (key,)) and not situation.after.get(key):
            message = f"A managed launch template needs {what}. Give that, or use a custom template."
            yield refuse("managed_template_needs", message, key)
    purchase = dig(situation.after, _PURCHASE)
    if touches(situation, _MODE, _PURCHASE) and purchase in _RESERVATIONS:
        message = f"{purchase} needs a custom launch template that names the reservation."
        yield refuse("reservation_needs_template", message)


def _purchase(situation: Situation) -> Verdicts:
    if not touches(situation, _PURCHASE):
        return
    purchase = dig(situation.after, _PURCHASE)
    if purchase == "SPOT":
        yield inform(
            "spot",
            "Spot Instances can be taken back while jobs run. The account needs the service-linked role "
            "AWSServiceRoleForEC2Spot.",
        )
    elif purchase in _RESERVATIONS:
        market, ending = _RESERVATIONS[purchase]
        message = f"The launch template must name the reservation and the market type {market}. {ending}"
        yield warn("reservation", message, purchase)
    if purchase == _INTERRUPTIBLE and partition_of(situation.region) == "aws-us-gov":
        yield warn(
            "not_in_govcloud", "GovCloud has no interruptible reservations, so AWS will probably refuse."
        )


def _instance_types(situation: Situation) -> Verdicts:
    if not touches(situation, ("instanceConfigs",)):
        return
    types = instance_types(situation.after)
    if len(set(types)) > 1:
        # Only EC2 knows for sure. But a name's size usually follows the number of vCPUs, and a g after
        # its generation stands for Graviton.
        shapes = {(name.rpartition(".")[2], bool(re.match("[a-z]+[0-9]+g", name))) for name in types}
        message = f"{listed(types)} must have the same architecture, vCPU count and GPU count."
        yield (warn if len(shapes) > 1 else inform)("mixed_instance_types", message)


def _health_checks(situation: Situation) -> Verdicts:
    edits = [edit for edit in situation.edits if edit.path[0] == "instanceHealthChecks"]
    if any(edit.path[-1] in ("mode", "profile") and edit.after != "NONE" for edit in edits):
        yield inform(
            "needs_agent", "Health checks need PCS agent 1.6.0-1 or later. An older one never runs them."
        )


def _gpu_check(situation: Situation) -> Verdicts:
    if not touches(situation, GPU_CHECK) or dig(situation.after, GPU_CHECK) == "NONE":
        return
    # The names of the families with NVIDIA GPUs start with g or p.
    if others := [name for name in instance_types(situation.after) if not name.startswith(("g", "p"))]:
        yield warn("needs_gpus", f"A GPU check needs NVIDIA GPUs, and {listed(others)} may have none.")


def _lifecycle_scripts(situation: Situation) -> Verdicts:
    for edit in situation.edits:
        if edit.path[:-1] != STAGES:
            continue
        names = [script["name"] for script in edit.after or ()]
        for script in edit.after or ():
            if script in (edit.before or ()):
                continue
            name, source = script["name"], script["scriptSource"]
            if names.count(name) > 1:
                yield refuse_value(
                    situation, "repeated_script", f"Two scripts are named {name}. Rename one.", name
                )
            if source.get("s3VersionId") and not source["scriptLocation"].startswith("s3://"):
                message = f"The script {name} is not in S3, so remove its S3 version ID."
                yield refuse_value(situation, "version_needs_s3", message, name)
            yield inform(
                "lifecycle_scripts",
                "Lifecycle scripts need PCS agent 1.5.0-1 or later. By default, a failure ends the node.",
            )


RULES = (
    _scaling,
    _idle_time,
    _managed_template,
    _purchase,
    _instance_types,
    _health_checks,
    _gpu_check,
    _lifecycle_scripts,
)
