"""Settings of the accounting daemon, from slurmdbd.conf."""

from functools import partial

from pcsdash.slurm.catalogue.setting import Scope, Setting
from pcsdash.slurm.values import (
    NAME,
    SECONDS,
    TIME,
    YES_NO,
    Flags,
    Pattern,
)

# Slurm accepts any prefix of the unit's name.
_AGE = Pattern(
    r"[0-9]+(h(o(u(rs?)?)?)?|d(a(ys?)?)?|m(o(n(t(hs?)?)?)?)?)?|none",
    "a number of months, or an age such as 12hours, 30days or 6months",
)
_setting = partial(Setting, Scope.SLURMDBD)

SETTINGS = (
    _setting("AllowNoDefAcct", YES_NO, "Whether a user may be without a default account."),
    _setting(
        "AllResourcesAbsolute",
        YES_NO,
        "Whether new license resources are allocated by count, not by percentage.",
    ),
    _setting(
        "CommitDelay",
        SECONDS,
        "Time between database commits. 1 prevents lost records when jobs arrive fast.",
    ),
    _setting("DefaultQOS", NAME, "The QOS that a newly added cluster starts with."),
    _setting("MaxQueryTimeRange", TIME, "The longest period that one accounting query may cover."),
    _setting(
        "Parameters",
        Flags("PreserveCaseResource PreserveCaseUser", since={"PreserveCaseResource": "26.05"}),
        "Whether user and resource names keep their letter case.",
    ),
    _setting(
        "PrivateData",
        Flags("accounts events jobs reservations usage users"),
        "Which accounting records ordinary users may not see about others.",
    ),
    _setting("PurgeEventAfter", _AGE, "How long node and cluster events are kept."),
    _setting("PurgeJobAfter", _AGE, "How long job records are kept."),
    _setting("PurgeJobEnvAfter", _AGE, "How long jobs' stored environments are kept.", min_version="26.05"),
    _setting("PurgeJobScriptAfter", _AGE, "How long jobs' stored scripts are kept.", min_version="26.05"),
    _setting("PurgeResvAfter", _AGE, "How long reservation records are kept."),
    _setting("PurgeStepAfter", _AGE, "How long job step records are kept."),
    _setting("PurgeSuspendAfter", _AGE, "How long records of suspended jobs are kept."),
    _setting("PurgeTXNAfter", _AGE, "How long records of administrators' actions are kept."),
    _setting("PurgeUsageAfter", _AGE, "How long usage totals are kept."),
    _setting("TrackWCKey", YES_NO, "Whether usage is recorded by workload key. Set it for the cluster too."),
)
