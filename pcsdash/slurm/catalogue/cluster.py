"""Settings of the whole cluster, from slurm.conf."""

from functools import partial

from pcsdash.slurm import tres
from pcsdash.slurm.catalogue.setting import Scope, Setting
from pcsdash.slurm.values import (
    COUNT,
    MAX_16_BITS,
    MAX_64_BITS,
    MEGABYTES,
    OVER_TIME,
    PATH,
    SECONDS,
    TIME,
    YES_NO,
    Choice,
    Exactly,
    Flags,
    Licenses,
    Number,
    PortRange,
    Ranges,
    Time,
    Unchecked,
)
from pcsdash.slurm.versions import CLI_FILTER_SINCE, FILTER_PATH_PARAMETER_SINCE

_SCHEDULER_OPTIONS = Flags(
    "allow_zero_lic assoc_limit_stop batch_sched_delay=# bf_busy_nodes bf_continue "
    "bf_hetjob_immediate bf_hetjob_prio= bf_interval=# bf_job_part_count_reserve=# bf_licenses "
    "bf_max_job_array_resv=# bf_max_job_assoc=# bf_max_job_part=# bf_max_job_start=# "
    "bf_max_job_test=# bf_max_job_user=# bf_max_job_user_part=# bf_max_time=# "
    "bf_min_age_reserve=# bf_min_prio_reserve=# bf_node_space_size=# bf_one_resv_per_job "
    "bf_resolution=# bf_running_job_reserve bf_window=# bf_window_linear=# bf_yield_interval=# "
    "bf_yield_rpc_cnt=# bf_yield_sleep=# build_queue_timeout=# default_queue_depth=# defer "
    "defer_batch disable_hetjob_steps enable_expedited_requeue enable_hetjob_steps "
    "enable_job_state_cache enable_user_top Ignore_NUMA ignore_prefer_validation "
    "max_array_tasks=# max_rpc_cnt=# max_sched_time=# max_script_size=# max_submit_line_size=# "
    "max_switch_wait=# no_env_cache nohold_on_prolog_fail pack_serial_at_end "
    "partition_job_depth=# reduce_completing_frag requeue_delay=# requeue_on_resume_failure "
    "salloc_wait_nodes sbatch_wait_nodes sched_interval=# sched_max_job_start=# "
    "sched_min_interval=# spec_cores_first step_retry_count=# step_retry_time=# "
    "time_min_as_soft_limit whole_hetjob",
    since={"requeue_delay": "25.11", "enable_expedited_requeue": "25.11"},
)
_setting = partial(Setting, Scope.CLUSTER)

SETTINGS = (
    _setting(
        "AccountingStorageEnforce",
        Flags("associations limits qos safe nosteps nojobs", closed=True, synonyms="1 2 all wckeys"),
        "Which accounting rules jobs must obey, and which records are left out.",
        needs_accounting=True,
    ),
    _setting(
        "AccountingStorageTRES",
        tres.Names(),
        "Extra resources to record for each job. PCS adds the gres/ entries itself.",
        needs_accounting=True,
    ),
    _setting(
        "AccountingStoreFlags",
        Flags("job_comment job_env job_extra job_script no_stdio"),
        "Extra job details to keep in the accounting database.",
        needs_accounting=True,
    ),
    _setting(
        "AuthAltParameters",
        Flags("disable_token_creation jwks= jwt_key= max_token_lifespan=# userclaimfield="),
        "Options for JWT authentication, which Slurm REST uses.",
    ),
    _setting(
        "CliFilterParameters",
        Flags("cli_filter_lua_path="),
        "Where nodes look for the CLI filter script, if not in the usual place.",
        min_version=FILTER_PATH_PARAMETER_SINCE,
    ),
    _setting(
        "CliFilterPlugins",
        Exactly("cli_filter/lua"),
        "Runs a Lua script in sbatch, salloc and srun. Submission fails on a node without it.",
        min_version=CLI_FILTER_SINCE,
    ),
    _setting(
        "CommunicationParameters",
        Flags(
            "block_null_hash disable_http DisableIPv4 enable_http EnableIPv6 getnameinfo_cache_timeout=# "
            "host_unreach_retry_count=# keepaliveinterval=# keepaliveprobes=# keepalivetime=# NoAddrCache "
            "NoCtldInAddrAny NoInAddrAny",
            since={"enable_http": "25.11"},
        ),
        "Network options of the daemons. enable_http opens the metrics endpoint.",
    ),
    _setting(
        "CompleteWait",
        SECONDS,
        "Time that scheduling waits for ending jobs. Add reduce_completing_frag to SchedulerParameters.",
    ),
    _setting(
        "DefCpuPerGPU", Number(high=MAX_64_BITS), "CPUs for each GPU of a job that does not say how many."
    ),
    _setting("DefMemPerCPU", MEGABYTES, "Memory for each CPU of a job that asks for none."),
    _setting(
        "EnforcePartLimits",
        Choice("ALL ANY NO", closed=True, synonyms="YES UP TRUE 1 DOWN FALSE 0"),
        "Whether a job beyond its queues' limits is rejected at once or left pending.",
    ),
    _setting("Epilog", PATH, "Script run as root on each node after a job. A failure drains the node."),
    _setting(
        "FairShareDampeningFactor",
        Number(high=MAX_16_BITS),
        "Higher values soften the penalty for using more than a fair share.",
    ),
    _setting("FirstJobId", Number(low=1, high=67043328), "The number from which job IDs count."),
    _setting("HealthCheckInterval", SECONDS, "Time between runs of HealthCheckProgram. 0 turns them off."),
    _setting(
        "HealthCheckNodeState",
        Flags(
            "ALLOC ANY CYCLE IDLE MIXED NONDRAINED_IDLE REBOOT_ONLY START_ONLY",
            since={"START_ONLY": "25.11", "REBOOT_ONLY": "26.05"},
        ),
        "Which nodes run HealthCheckProgram, and when.",
    ),
    _setting(
        "HealthCheckProgram", PATH, "Script run as root to test a node. It must drain a bad node itself."
    ),
    _setting(
        "JobRequeue",
        Unchecked(Number(high=1)),
        "1 lets batch jobs restart after a node failure or preemption; 0 does not.",
    ),
    _setting("KillWait", SECONDS, "Time that a job at its limit gets between SIGTERM and SIGKILL."),
    _setting(
        "LaunchParameters",
        Flags(
            "batch_step_set_cpu_freq cray_net_exclusive disable_send_gids enable_nss_slurm "
            "lustre_no_flush mem_sort mpir_use_nodeaddr slurmstepd_memlock slurmstepd_memlock_all "
            "test_exec ulimit_pam_adopt use_interactive_step"
        ),
        "Options for how tasks start on nodes.",
    ),
    _setting(
        "Licenses",
        Licenses(r"[^\s:]+(:[0-9]+)?", "licenses as name or name:count"),
        "Software licenses that jobs can reserve, and how many there are.",
    ),
    _setting(
        "MaxArraySize",
        Number(high=4000001),
        "One more than the highest job array index. At most the job limit of the cluster's size.",
    ),
    _setting(
        "MetricsType",
        Choice("metrics/openmetrics", closed=True, synonyms="openmetrics", exact_case=True),
        "Serves scheduler metrics. Needs enable_http, and PrivateData unset.",
        min_version="25.11",
    ),
    _setting(
        "MinJobAge",
        Number("seconds", low=5),
        "How long a finished job stays in the controller, counting towards the job limit.",
    ),
    _setting("OverTimeLimit", OVER_TIME, "How long a job may run past its time limit."),
    _setting("PreemptExemptTime", TIME, "How long a job runs before it can be preempted."),
    _setting(
        "PreemptMode",
        Flags(
            "OFF CANCEL GANG PRIORITY REQUEUE SUSPEND WITHIN",
            closed=True,
            synonyms="CLUSTER ON",
            since={"PRIORITY": "25.05"},
        ),
        "What happens to a preempted job.",
    ),
    _setting(
        "PreemptParameters",
        Flags(
            "min_exempt_priority=# reclaim_licenses reorder_count=# send_user_signal strict_order "
            "suspend_grace_time youngest_first"
        ),
        "Fine control of which jobs are preempted, and how.",
    ),
    _setting(
        "PreemptType",
        Choice(
            "preempt/none preempt/partition_prio preempt/qos",
            closed=True,
            exact_case=True,
        ),
        "What decides which job may preempt which: queue tier or QOS.",
    ),
    _setting("PriorityCalcPeriod", Time(positive=True), "Time between recalculations of decayed usage."),
    _setting(
        "PriorityDecayHalfLife",
        TIME,
        "Time after which past usage counts half in fair share. 0 turns the decay off.",
    ),
    _setting(
        "PriorityFavorSmall", YES_NO, "Whether small jobs, not large ones, gain from the job size factor."
    ),
    _setting(
        "PriorityFlags",
        Flags(
            "ACCRUE_ALWAYS CALCULATE_RUNNING DEPTH_OBLIVIOUS INCR_ONLY MAX_TRES MAX_TRES_GRES "
            "NO_FAIR_TREE NO_NORMAL_ALL NO_NORMAL_ASSOC NO_NORMAL_PART NO_NORMAL_QOS NO_NORMAL_TRES "
            "SMALL_RELATIVE_TO_TIME",
            advice={"fair_tree": "Fair Tree is the default, so the flag can go."},
        ),
        "Variations on how job priority is calculated.",
    ),
    _setting("PriorityMaxAge", TIME, "The wait after which a pending job gains no more priority from age."),
    _setting(
        "PriorityUsageResetPeriod",
        Choice("NONE NOW DAILY WEEKLY MONTHLY QUARTERLY YEARLY", closed=True),
        "How often recorded usage goes back to zero.",
    ),
    _setting("PriorityWeightAge", COUNT, "How much time spent waiting adds to priority."),
    _setting("PriorityWeightAssoc", COUNT, "How much the user's association adds to priority."),
    _setting("PriorityWeightFairshare", COUNT, "How much unused fair share adds to priority."),
    _setting("PriorityWeightJobSize", COUNT, "How much a job's size adds to priority."),
    _setting("PriorityWeightPartition", COUNT, "How much the queue's PriorityJobFactor adds to priority."),
    _setting("PriorityWeightQOS", COUNT, "How much a job's QOS adds to priority."),
    _setting(
        "PriorityWeightTRES",
        tres.WEIGHTS,
        "How much each requested resource adds to priority.",
    ),
    _setting(
        "PrivateData",
        Flags("accounts cloud events jobs nodes partitions reservations usage users"),
        "What ordinary users may not see about others.",
    ),
    _setting("Prolog", PATH, "Script run as root on each node before a job. A failure drains the node."),
    _setting(
        "PrologFlags",
        Flags("Alloc Contain DeferBatch ForceRequeueOnFail NoHold RunInJob Serial X11", closed=True),
        "When and how the prolog runs. X11 needs xauth in the AMI.",
    ),
    _setting("RequeueExit", Ranges("exit codes"), "Exit codes that put a batch job back in the queue."),
    _setting(
        "RequeueExitHold",
        Ranges("exit codes"),
        "Exit codes that put a batch job back in the queue, held until released.",
    ),
    _setting("SchedulerParameters", _SCHEDULER_OPTIONS, "Tuning of the main and backfill schedulers."),
    _setting(
        "SelectTypeParameters",
        Flags(
            "CR_CPU CR_CPU_Memory CR_Core CR_Core_Memory CR_Socket CR_Socket_Memory "
            "CR_CORE_DEFAULT_DIST_BLOCK CR_LLN CR_ONE_TASK_PER_CORE CR_Pack_Nodes ENFORCE_BINDING_GRES "
            "LL_SHARED_GRES MULTIPLE_SHARING_GRES_PJ ONE_TASK_PER_SHARING_GRES",
            closed=True,
            since={"CR_Socket": "25.11", "CR_Socket_Memory": "25.11"},
        ),
        "The unit in which nodes are allocated, and whether memory counts. Default CR_CPU.",
    ),
    _setting(
        "SlurmctldParameters",
        Flags("enable_stepmgr"),
        "Controller options. enable_stepmgr moves step management to the nodes.",
    ),
    _setting(
        "SrunPortRange",
        Unchecked(PortRange()),
        "Ports on which srun listens. Security groups must let them through.",
    ),
    _setting("TaskEpilog", PATH, "Script run as the user after each task."),
    _setting(
        "TaskPluginParam",
        Flags(
            "Autobind= Cores None OOMKillStep SlurmdOffSpec SlurmdSpecOverride Sockets Threads Verbose",
            since={"SlurmdSpecOverride": "25.05"},
            closed=True,
        ),
        "How tasks are bound to CPUs by default.",
    ),
    _setting(
        "TaskProlog", PATH, "Script run as the user before each task. It can set environment variables."
    ),
    _setting(
        "TrackWCKey",
        YES_NO,
        "Whether jobs are labelled with workload keys. Set it for slurmdbd too.",
        needs_accounting=True,
    ),
    _setting("UnkillableStepProgram", PATH, "Script run when a job's processes survive SIGKILL."),
    _setting(
        "UnkillableStepTimeout",
        SECONDS,
        "Time after SIGKILL at which a step counts as unkillable and its node is drained.",
    ),
)
