"""Checks of settings that depend on other settings, or on their cluster."""

from collections.abc import Iterator

from pcsdash.slurm import parsers, tres
from pcsdash.slurm.catalogue import Scope, lookup
from pcsdash.slurm.objections import Objection, refusal, warning
from pcsdash.slurm.settings import Context, Settings, options_of, value_of
from pcsdash.slurm.versions import at_least, parse

JOB_LIMITS = {"SMALL": 256, "MEDIUM": 8192, "LARGE": 16384}

_PREEMPTING = {"cancel", "requeue", "suspend", "on"}
_SELECT_UNITS = {f"cr_{unit}{memory}" for unit in ("cpu", "core", "socket") for memory in ("", "_memory")}


def check(scope: Scope, settings: Settings, context: Context) -> Iterator[Objection]:
    yield from _accounting(scope, settings, context)
    for rule in _RULES.get(scope, ()):
        yield from rule(settings, context)


def _known_to_be(version: str | None, minimum: str) -> bool:
    return parse(version) is not None and at_least(version, minimum)


def _accounting(scope: Scope, settings: Settings, context: Context) -> Iterator[Objection]:
    # AWS says that some settings need accounting, but not which ones, so this only warns.
    if context.accounting is not False:
        return
    for name in settings:
        setting = lookup(scope, name)
        if setting and (setting.needs_accounting or scope is Scope.SLURMDBD):
            message = f"{setting.name} relies on accounting. With accounting off, AWS may refuse it."
            yield warning("needs_accounting", message)


def _metrics(settings: Settings, context: Context) -> Iterator[Objection]:
    serves_http = "enable_http" in options_of(settings, "CommunicationParameters")
    if serves_http:
        yield warning("open_endpoint", "enable_http serves anyone who can reach port 6817, with no sign-in.")
    if not value_of(settings, "MetricsType"):
        return
    if not serves_http:
        yield warning(
            "setting_needs", "MetricsType does nothing until CommunicationParameters has enable_http."
        )
    if value_of(settings, "PrivateData"):
        yield warning("setting_conflict", "MetricsType does nothing while PrivateData is set.")


def _prolog(settings: Settings, context: Context) -> Iterator[Objection]:
    flags = options_of(settings, "PrologFlags")
    if flags and "contain" not in flags and "enable_stepmgr" in options_of(settings, "SlurmctldParameters"):
        yield refusal(
            "setting_needs", "enable_stepmgr needs Contain: add it to PrologFlags, or remove PrologFlags."
        )
    if "nohold" in flags and flags & {"contain", "x11"}:
        yield refusal("setting_conflict", "PrologFlags cannot have NoHold with Contain or X11. Remove one.")


def _health_check(settings: Settings, context: Context) -> Iterator[Objection]:
    states = options_of(settings, "HealthCheckNodeState")
    for flag in sorted(states & {"reboot_only", "start_only"}) if len(states) > 1 else ():
        message = f"{flag.upper()} must be the only flag in HealthCheckNodeState. Remove the rest."
        yield refusal("setting_conflict", message)
    program = value_of(settings, "HealthCheckProgram")
    interval = parsers.number(value_of(settings, "HealthCheckInterval"))
    if program and not interval and not states & {"start_only", "reboot_only"}:
        yield warning(
            "setting_needs", "HealthCheckProgram is not repeated until HealthCheckInterval is above 0."
        )


def _array_size(settings: Settings, context: Context) -> Iterator[Objection]:
    size, limit = parsers.number(value_of(settings, "MaxArraySize")), JOB_LIMITS.get(context.size or "")
    if size and limit and size > limit:
        yield refusal(
            "invalid_value",
            f"MaxArraySize={size} is more jobs than a {context.size} cluster tracks. Write {limit} or less.",
        )


def _preemption(settings: Settings, context: Context) -> Iterator[Objection]:
    modes = options_of(settings, "PreemptMode")
    if modes & {"suspend", "on"} and "gang" not in modes:
        yield refusal("setting_needs", "Only GANG resumes a suspended job. Write PreemptMode=SUSPEND,GANG.")
    elif modes & {*_PREEMPTING, "priority", "within"} and not _preempts(settings):
        yield refusal(
            "setting_needs", "Slurm rejects this PreemptMode without a PreemptType, such as preempt/qos."
        )
    if _preempts(settings) and not modes & _PREEMPTING:
        yield refusal(
            "setting_needs", "Slurm rejects this PreemptType without a PreemptMode, such as REQUEUE."
        )


def _preempts(cluster_settings: Settings) -> bool:
    return value_of(cluster_settings, "PreemptType").lower() not in ("", "preempt/none")


def _one_of_each(settings: Settings, context: Context) -> Iterator[Objection]:
    for name, rivals in (("PreemptMode", {"off", *_PREEMPTING}), ("SelectTypeParameters", _SELECT_UNITS)):
        chosen = [item for item in parsers.items(value_of(settings, name)) if item.lower() in rivals]
        if len({item.lower() for item in chosen}) > 1:
            yield refusal(
                "setting_conflict", f"{name} takes only one of {', '.join(chosen)}. Remove the rest."
            )


def _allocation_unit(settings: Settings, context: Context) -> Iterator[Objection]:
    flags = options_of(settings, "SelectTypeParameters")
    if flags and not flags & _SELECT_UNITS:
        message = (
            "SelectTypeParameters needs a unit, or the controller exits. Add CR_CPU, CR_Core or CR_Socket."
        )
        yield refusal("setting_needs", message)


def _counts_memory(cluster_settings: Settings) -> bool:
    return any(flag.endswith("_memory") for flag in options_of(cluster_settings, "SelectTypeParameters"))


def _default_memory(settings: Settings, context: Context) -> Iterator[Objection]:
    if _counts_memory(settings) and not parsers.number(value_of(settings, "DefMemPerCPU")):
        yield warning(
            "setting_needs",
            "SelectTypeParameters counts memory, so without DefMemPerCPU a job with no --mem takes all of "
            "a node's memory, and runs alone.",
        )
    if value_of(settings, "DefMemPerCPU") and not _counts_memory(settings):
        yield _memory_is_not_counted("DefMemPerCPU")


def _memory_limits(settings: Settings, context: Context) -> Iterator[Objection]:
    if context.cluster_settings is None or _counts_memory(context.cluster_settings):
        return
    if value_of(settings, "MemSpecLimit"):
        yield _memory_is_not_counted("MemSpecLimit")
    if parsers.truth(value_of(settings, "ConstrainRAMSpace")):
        yield _memory_is_not_counted("ConstrainRAMSpace")


def _memory_is_not_counted(name: str) -> Objection:
    return warning(
        "setting_needs",
        f"{name} does not keep jobs from overfilling a node: memory is not counted until the cluster's "
        "SelectTypeParameters has a value such as CR_CPU_Memory. The default is CR_CPU.",
    )


def _priority_weights(settings: Settings, context: Context) -> Iterator[Objection]:
    return tres.untracked("PriorityWeightTRES", settings, settings, context)


def _billing_weights(settings: Settings, context: Context) -> Iterator[Objection]:
    return tres.untracked("TRESBillingWeights", settings, context.cluster_settings, context)


def _protocols(settings: Settings, context: Context) -> Iterator[Objection]:
    options = options_of(settings, "CommunicationParameters")
    if "disableipv4" in options and "enableipv6" not in options:
        yield refusal(
            "setting_needs", "DisableIPv4 in CommunicationParameters needs EnableIPv6: add that too."
        )


def _binding(settings: Settings, context: Context) -> Iterator[Objection]:
    for entry in parsers.items(value_of(settings, "TaskPluginParam")):
        if entry.lower().partition("autobind=")[2] not in ("", "none", "cores", "sockets", "threads"):
            yield refusal("invalid_value", "Autobind in TaskPluginParam must be cores, sockets or threads.")


def _usage_decay(settings: Settings, context: Context) -> Iterator[Objection]:
    never_fades = parsers.minutes(value_of(settings, "PriorityDecayHalfLife")) == 0
    if never_fades and not value_of(settings, "PriorityUsageResetPeriod"):
        yield refusal(
            "setting_needs", "PriorityDecayHalfLife=0 needs PriorityUsageResetPeriod: set that too."
        )


def _retired_in_cluster(settings: Settings, context: Context) -> Iterator[Objection]:
    if not _known_to_be(context.version, "26.05"):
        return
    if "enable_job_state_cache" in options_of(settings, "SchedulerParameters"):
        yield refusal(
            "setting_removed",
            "Slurm 26.05 has no enable_job_state_cache. Remove it from SchedulerParameters.",
        )
    if "userclaimfield" in options_of(settings, "AuthAltParameters"):
        yield warning("deprecated", "userclaimfield in AuthAltParameters is deprecated from Slurm 26.05.")


def _node_layout(settings: Settings, context: Context) -> Iterator[Objection]:
    sockets = value_of(settings, "Sockets")
    if "l3cache_as_socket" in options_of(settings, "Parameters") and not sockets:
        yield refusal("setting_needs", "l3cache_as_socket needs Sockets: set that too.")
    if sockets:
        yield warning(
            "hardware_layout", f"If the hardware does not match Sockets={sockets}, nodes end in INVALID_REG."
        )
    kept, real = (parsers.number(value_of(settings, name)) for name in ("MemSpecLimit", "RealMemory"))
    if kept and real and kept >= real:
        yield refusal(
            "setting_conflict", f"MemSpecLimit={kept} leaves none of RealMemory={real} for jobs. Lower it."
        )


def _time_limits(settings: Settings, context: Context) -> Iterator[Objection]:
    default, longest = value_of(settings, "DefaultTime"), value_of(settings, "MaxTime")
    default_minutes, max_minutes = parsers.minutes(default), parsers.minutes(longest)
    for name, minutes in (("DefaultTime", default_minutes), ("MaxTime", max_minutes)):
        if minutes == 0:
            jobs = "no job can start" if name == "MaxTime" else "a job that gives no --time is refused"
            message = f"{name}=0 does not mean no limit: {jobs}. Write {name}=UNLIMITED."
            yield warning("zero_time_limit", message)
    if default_minutes is not None and max_minutes is not None and default_minutes > max_minutes:
        yield refusal(
            "setting_conflict",
            f"DefaultTime={default} is longer than MaxTime={longest}. Lower DefaultTime or raise MaxTime.",
        )


def _admission(settings: Settings, context: Context) -> Iterator[Objection]:
    for allow, deny in (("AllowAccounts", "DenyAccounts"), ("AllowQos", "DenyQos")):
        if options_of(settings, allow) - {"all"} and value_of(settings, deny):
            yield warning("setting_conflict", f"Slurm ignores {deny} while {allow} is set.")
    for qos in named_qos(settings):
        yield warning(
            "qos_must_exist",
            f"The QOS {qos} must exist already (see sacctmgr show qos). If it does not, that "
            "can stop the controller on Slurm 25.11 or later.",
        )


def named_qos(queue_settings: Settings) -> list[str]:
    """Each QOS that a queue's settings name, once."""
    names = (
        qos
        for name in ("QOS", "AllowQos", "DenyQos")
        for qos in parsers.items(value_of(queue_settings, name))
        if (name, qos.upper()) != ("AllowQos", "ALL")
    )
    return list(dict.fromkeys(names))


def _sharing(settings: Settings, context: Context) -> Iterator[Objection]:
    exclusive, oversubscribe = (value_of(settings, name).upper() for name in ("Exclusive", "OverSubscribe"))
    if exclusive in ("NODE", "TOPO") and oversubscribe not in ("", "NO"):
        yield warning("setting_conflict", f"Exclusive={exclusive} implies OverSubscribe=NO.")
    if _known_to_be(context.version, "26.05"):
        if value_of(settings, "ExclusiveUser"):
            yield warning("deprecated", "ExclusiveUser is deprecated from Slurm 26.05. Use Exclusive.")
        if oversubscribe == "EXCLUSIVE":
            yield warning(
                "deprecated", "OverSubscribe=EXCLUSIVE is deprecated from Slurm 26.05. Use Exclusive."
            )


def _one_of_each_in_queue(settings: Settings, context: Context) -> Iterator[Objection]:
    for each in _one_of_each(settings, context):
        # The controller starts with two units in a queue, and uses the first.
        yield warning(each.code, each.message) if "SelectTypeParameters" in each.message else each


def _queue_unit(settings: Settings, context: Context) -> Iterator[Objection]:
    value = value_of(settings, "SelectTypeParameters")
    if value and not value.lower().startswith(("cr_core", "cr_socket")):  # Slurm reads only that much.
        message = (
            f"SelectTypeParameters={value} would stop the controller. A queue takes CR_Core or CR_Socket."
        )
        yield refusal("invalid_value", f"{message} Either may end in _Memory.")


def _overrides(settings: Settings, context: Context) -> Iterator[Objection]:
    if context.cluster_settings is None:
        return
    cluster_unit = options_of(context.cluster_settings, "SelectTypeParameters") & _SELECT_UNITS
    if value_of(settings, "SelectTypeParameters") and cluster_unit <= {"cr_cpu", "cr_cpu_memory"}:
        yield warning(
            "setting_needs",
            "A queue's SelectTypeParameters is ignored while the cluster's is CR_CPU or CR_CPU_Memory.",
        )
    if options_of(settings, "PreemptMode") & _PREEMPTING and not _preempts(context.cluster_settings):
        yield warning(
            "setting_needs", "A queue's PreemptMode is ignored until the cluster has a PreemptType."
        )


_RULES = {
    Scope.CLUSTER: (
        _metrics,
        _prolog,
        _health_check,
        _array_size,
        _preemption,
        _one_of_each,
        _allocation_unit,
        _default_memory,
        _priority_weights,
        _protocols,
        _binding,
        _usage_decay,
        _retired_in_cluster,
    ),
    Scope.NODE_GROUP: (_node_layout, _memory_limits),
    Scope.CGROUP: (_memory_limits,),
    Scope.QUEUE: (
        _time_limits,
        _admission,
        _sharing,
        _one_of_each_in_queue,
        _queue_unit,
        _overrides,
        _billing_weights,
    ),
}
