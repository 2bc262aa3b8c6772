"""The names that PCS accepts in each list of custom settings, from the PCS user guide."""


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


CLUSTER = _names("""
    AccountingStorageEnforce AccountingStorageTRES AccountingStoreFlags AuthAltParameters
    CliFilterParameters CliFilterPlugins CommunicationParameters CompleteWait DefCpuPerGPU
    DefMemPerCPU Epilog EnforcePartLimits
    FairShareDampeningFactor FirstJobId HealthCheckInterval HealthCheckNodeState HealthCheckProgram
    JobRequeue KillWait LaunchParameters Licenses MaxArraySize MetricsType MinJobAge OverTimeLimit
    PreemptExemptTime PreemptMode PreemptParameters PreemptType PriorityCalcPeriod PriorityDecayHalfLife
    PriorityFavorSmall PriorityFlags PriorityMaxAge PriorityUsageResetPeriod PriorityWeightAge
    PriorityWeightAssoc PriorityWeightFairshare PriorityWeightJobSize PriorityWeightPartition
    PriorityWeightQOS PriorityWeightTRES PrivateData Prolog PrologFlags RequeueExit RequeueExitHold
    SchedulerParameters SelectTypeParameters SlurmctldParameters SrunPortRange TaskEpilog TaskPluginParam
    TaskProlog TrackWCKey UnkillableStepProgram UnkillableStepTimeout
""")
NODE_GROUP = _names("""
    CpuSpecList Features Gres MemSpecLimit Parameters RealMemory Sockets Weight
""")
QUEUE = _names("""
    AllowAccounts AllowQos Default DefaultTime DenyAccounts DenyQos Exclusive ExclusiveUser GraceTime
    MaxTime OverSubscribe OverTimeLimit PowerDownOnIdle PreemptMode PriorityJobFactor PriorityTier QOS
    SelectTypeParameters Topology TRESBillingWeights
""")
SLURMDBD = _names("""
    AllowNoDefAcct AllResourcesAbsolute CommitDelay DefaultQOS MaxQueryTimeRange Parameters PrivateData
    PurgeEventAfter PurgeJobAfter PurgeJobEnvAfter PurgeJobScriptAfter PurgeResvAfter PurgeStepAfter
    PurgeSuspendAfter PurgeTXNAfter PurgeUsageAfter TrackWCKey
""")
CGROUP = _names("""
    AllowedRAMSpace AllowedSwapSpace ConstrainCores ConstrainDevices ConstrainRAMSpace ConstrainSwapSpace
    IgnoreSystemd MaxRAMPercent MaxSwapPercent MinRAMSpace SignalChildrenProcesses
""")
GRES = _names("""
    AutoDetect Name Type Count Cores Links Flags File MultipleFiles
""")
