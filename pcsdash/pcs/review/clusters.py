"""A cluster's own fields: its network, accounting, Slurm REST and the job submit plugin."""

from pcsdash.pcs.fields import ACCOUNTING, JOB_SUBMIT_PLUGINS, SLURM_REST, Path
from pcsdash.pcs.paths import dig
from pcsdash.pcs.review.questions import before_and_after, is_create, touches
from pcsdash.pcs.review.verdicts import Verdicts, inform, refuse, warn
from pcsdash.pcs.situation import Situation

_SUBNETS: Path = ("networking", "subnetIds")
_PURGE: Path = ("slurmConfiguration", "accounting", "defaultPurgeTimeInDays")


def _new_cluster(situation: Situation) -> Verdicts:
    if not is_create(situation):
        return
    if len(dig(situation.after, _SUBNETS) or ()) > 1:
        yield refuse("one_subnet", "A cluster takes exactly one subnet. Its node groups may use others.")
    yield inform("fixed_fields", "A cluster's name, size, subnet and security groups can never be changed.")


def _accounting(situation: Situation) -> Verdicts:
    before, after = before_and_after(situation, ACCOUNTING)
    if touches(situation, ACCOUNTING) and after == "STANDARD":
        yield inform("accounting_on", "AWS bills for accounting once the cluster is ACTIVE.")
    elif touches(situation, ACCOUNTING) and before == "STANDARD":
        yield warn(
            "accounting_off",
            "Jobs are no longer recorded, and account and QOS limits stop applying. AWS does not say "
            "whether the existing records survive.",
        )
    old_days, days = before_and_after(situation, _PURGE)
    if not touches(situation, _PURGE) or days in (None, -1):
        return
    if days == 0:
        yield refuse(
            "invalid_purge_time", "Records cannot be purged after 0 days. Use -1 to keep them forever."
        )
    elif not is_create(situation) and old_days is not None and (old_days == -1 or days < old_days):
        yield warn("purges_records", f"Accounting records older than {days} days are deleted permanently.")


def _rest(situation: Situation) -> Verdicts:
    if not touches(situation, SLURM_REST):
        return
    if dig(situation.after, SLURM_REST) == "NONE":
        yield warn("rest_off", "Every program that uses this cluster's Slurm REST API stops working.")
    else:
        yield inform(
            "rest_on", "Slurm REST serves plain HTTP on port 6820 of the controller's private address."
        )


def _job_submit_plugin(situation: Situation) -> Verdicts:
    if not touches(situation, JOB_SUBMIT_PLUGINS):
        return
    if dig(situation.after, JOB_SUBMIT_PLUGINS):
        yield warn(
            "job_submit_plugin",
            "A broken job submit script can reject every job. A wrong checksum, or a script over 1 MB, "
            "leaves the cluster in a failed state.",
        )
    else:
        yield inform("job_submit_plugin_off", "The job submit plugin's rules are no longer enforced.")


RULES = (_new_cluster, _accounting, _rest, _job_submit_plugin)
