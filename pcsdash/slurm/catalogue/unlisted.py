"""Real Slurm settings that AWS does not list for PCS. They are not misspellings of the ones that it does."""

_CLUSTER = """
    AccountingStorageBackupHost AccountingStorageExternalHost AccountingStorageHost AccountingStorageLoc
    AccountingStorageParameters AccountingStoragePort AccountingStorageType AccountingStorageUser
    AccountingStoreJobComment AcctGatherEnergyType AcctGatherFilesystemType AcctGatherInterconnectType
    AcctGatherNodeFreq AcctGatherProfileType AllowSpecResourcesUsage AuthAltTypes AuthInfo AuthType BackupAddr
    BackupController BatchStartTimeout BcastExclude BcastParameters BurstBufferType CertgenParameters
    CertgenType CertmgrParameters CertmgrType ClusterName ControlAddr ControlMachine CpuFreqDef
    CpuFreqGovernors CredType CryptoType DataParserParameters DebugFlags DefMemPerGPU DefMemPerNode
    DependencyParameters DisableRootJobs EioTimeout EpilogMsgTime EpilogSlurmctld EpilogTimeout FastSchedule
    FederationParameters GetEnvTimeout GpuFreqDef GresTypes GroupUpdateForce GroupUpdateTime HashPlugin
    HealthCheckTimeout HttpParserType InactiveLimit InteractiveStepOptions JobAcctGatherFrequency
    JobAcctGatherParams JobAcctGatherType JobCompHost JobCompLoc JobCompParams JobCompPassScript JobCompPort
    JobCompType JobCompUser JobContainerType JobFileAppend JobSubmitPlugins KillOnBadExit LaunchType
    LicenseParameters LogTimeFormat MailDomain MailProg MaxBatchRequeue MaxDBDMsgs MaxJobCount MaxJobId
    MaxMemPerCPU MaxMemPerNode MaxNodeCount MaxStepCount MaxTasksPerNode MCSParameters MCSPlugin
    MessageTimeout MetricsAuthUsers MetricsParameters MpiDefault MpiParams NamespaceType NodeFeaturesPlugins
    PluginDir PlugStackConfig PrEpParameters PrEpPlugins PriorityParameters PrioritySiteFactorParameters
    PrioritySiteFactorPlugin PriorityType ProctrackType PrologEpilogTimeout PrologSlurmctld PrologTimeout
    PropagatePrioProcess PropagateResourceLimits PropagateResourceLimitsExcept RebootProgram ReconfigFlags
    ResumeFailProgram ResumeProgram ResumeRate ResumeTimeout ResvEpilog ResvOverRun ResvProlog ReturnToService
    SchedulerTimeSlice SchedulerType ScronParameters SelectType SlurmctldAddr SlurmctldDebug SlurmctldHost
    SlurmctldHttpAuthParameters SlurmctldLogFile SlurmctldPidFile SlurmctldPort SlurmctldPrimaryOffProg
    SlurmctldPrimaryOnProg SlurmctldSyslogDebug SlurmctldTimeout SlurmdDebug SlurmdHttpAuthParameters
    SlurmdLogFile SlurmdParameters SlurmdPidFile SlurmdPort SlurmdSpoolDir SlurmdSyslogDebug SlurmdTimeout
    SlurmdUser SlurmSchedLogFile SlurmSchedLogLevel SlurmUser SrunEpilog SrunProlog StateSaveLocation
    SuspendExcNodes SuspendExcParts SuspendExcStates SuspendProgram SuspendRate SuspendTime SuspendTimeout
    SwitchParameters SwitchType TaskPlugin TCPTimeout TLSParameters TLSType TmpFS TopologyParam TopologyPlugin
    TreeWidth UrlParserType UsePAM VSizeFactor WaitTime X11Parameters
"""
_NODE = """
    BcastAddr Boards CoreSpecCount CoresPerSocket CpuBind CPUs Feature NodeAddr NodeHostname NodeName Port
    Procs Reason RestrictedCoresPerGPU SocketsPerBoard State ThreadsPerCore TmpDisk
"""
_PARTITION = """
    AllocNodes AllowGroups Alternate DownNodes ExclusiveTopo Hidden LLN MaxCPUsPerNode MaxCPUsPerSocket
    MaxNodes MinNodes Nodes NodeSet PartitionName Priority ReqResv RootOnly Shared
"""
_SLURMDBD = """
    ArchiveDir ArchiveEvents ArchiveJobs ArchiveResvs ArchiveScript ArchiveSteps ArchiveSuspend ArchiveTXN
    ArchiveUsage DbdAddr DbdBackupHost DbdHost DbdPort DebugLevel DebugLevelSyslog DisableCoordDBD LogFile
    MaxPurgeLimit PidFile StorageBackupHost StorageHost StorageLoc StorageParameters StoragePassScript
    StoragePort StorageType StorageUser TrackSlurmctldDown
"""
_CGROUP = """
    AllowedDevicesFile AllowedKmemSpace CgroupAutomount CgroupJobIdPaths CgroupMountpoint CgroupPlugin
    CgroupSlice ConstrainKmemSpace EnableControllers EnableExtraControllers IgnoreSystemdOnFailure
    MaxKmemPercent MemorySwappiness MinKmemSpace SystemdTimeout TaskAffinity
"""
# Slurm has dropped these, but old files still have them.
_FORMER = """
    CacheGroups CheckpointType CoreSpecPlugin DefaultStorageHost DefaultStorageLoc DefaultStoragePort
    DefaultStorageType DefaultStorageUser ExtSensorsFreq ExtSensorsType JobCheckpointDir
    JobCredentialPrivateKey JobCredentialPublicCertificate KeepAliveTime Layouts MemLimitEnforce
    MsgAggregationParams PowerParameters PowerPlugin RoutePlugin SallocDefaultCommand SbcastParameters
    SchedulerAuth SchedulerPort SchedulerRootFilter SlurmctldPlugstack
"""
_NAMES = frozenset(f"{_CLUSTER} {_NODE} {_PARTITION} {_SLURMDBD} {_CGROUP} {_FORMER}".lower().split())


def is_unlisted(name: str) -> bool:
    return name.lower() in _NAMES
