# The demo fleet: an invented organisation's twelve clusters. A comment marks each thing that is wrong on
# purpose. `IamInstanceProfileNotFound` is a real errorInfo code; AWS publishes no list, so the other is ours.

research:
  id: "111111111111"
  clusters:
    genomics-prod:
      region: us-east-1
      size: MEDIUM
      tags: {team: genomics, env: prod, cost-centre: "4410"}
      accounting: {mode: STANDARD, defaultPurgeTimeInDays: 365}
      slurmRest: STANDARD
      scaleDownIdleTimeInSeconds: 600
      settings:
        Prolog: /shared/slurm/prolog.sh
        Epilog: /shared/slurm/epilog.sh
        SelectTypeParameters: CR_CPU_Memory
        AccountingStorageEnforce: "associations,limits,safe"
        PriorityWeightFairshare: "10000"
        PriorityWeightAge: "1000"
      slurmdbdCustomSettings: {CommitDelay: "1"}
      cgroupCustomSettings: {ConstrainCores: "yes", ConstrainRAMSpace: "yes"}
      groups:
        login: &login {instance_types: [m7i.xlarge], scaling: [1, 1], sshKeyName: hpc-admin}
        compute:
          instance_types: [c7i.8xlarge]
          scaling: [4, 64]
          subnetIds: &zones [subnet-0a1b2c3d4e5f60001, subnet-0a1b2c3d4e5f60002, subnet-0a1b2c3d4e5f60003]
          settings: {Weight: "10"}
          nodeLifecycleActions:
            stages:
              nodeBootstrapped:
                - name: mount-fsx-lustre
                  scriptSource: {scriptLocation: "s3://example-hpc-scripts/mount-fsx-lustre.sh"}
                  arguments: [--mount-point, /fsx]
                  executionPolicy: EVERY_BOOT
        highmem: {instance_types: [r7i.16xlarge], scaling: [0, 16], settings: {Features: highmem, Weight: "50"}}
        spot: &spot
          instance_types: [c6i.8xlarge, c6a.8xlarge, c7a.8xlarge]
          scaling: [0, 128]
          subnetIds: *zones
          purchaseOption: SPOT
          spotOptions: {allocationStrategy: price-capacity-optimized}
      queues:
        batch: {groups: [compute, spot], settings: {Default: "YES", MaxTime: "2-00:00:00"}}
        highmem: {groups: [highmem], settings: {MaxTime: "7-00:00:00"}}
        short: {groups: [compute], settings: {MaxTime: "01:00:00", PriorityTier: "10"}}

    genomics-dev:
      region: us-east-1
      version: "26.05"
      tags: {team: genomics, env: dev, cost-centre: "4410"}
      scaleDownIdleTimeInSeconds: 300
      settings: {Prolog: /shared/slurm/prolog.sh, CliFilterPlugins: cli_filter/lua}
      groups:
        login: {<<: *login, amiId: &ami-2605 ami-0a1b2c3d4e5f62605}
        compute: &small {instance_types: [c7i.2xlarge], scaling: [0, 8], amiId: *ami-2605, launchTemplateMode: MANAGED}
        # The canary of a rollout that the demo starts, whose AMI does not boot.
        nightly: {instance_types: [c7i.xlarge], scaling: [2, 4], amiId: *ami-2605}
      queues:
        batch: &batch {groups: [compute], settings: {Default: "YES", MaxTime: "24:00:00"}}
        nightly: {groups: [nightly]}

    ml-training:
      region: us-west-2
      version: "26.05"
      size: MEDIUM
      managed_by: cloudformation
      tags: {team: ml, env: prod, cost-centre: "5120"}
      accounting: {mode: STANDARD, defaultPurgeTimeInDays: 90}
      slurmRest: STANDARD
      settings:
        Prolog: /shared/scripts/prolog.d/gpu-check.sh
        PrologFlags: "Alloc,NoHold"
        AccountingStorageEnforce: "associations,limits,safe"
        MetricsType: metrics/openmetrics
        CommunicationParameters: enable_http
      jobSubmitPlugins:
        - {name: site-policy, type: STARLARK, scriptSource: {scriptLocation: "s3://example-hpc-scripts/policy.star"}}
      groups:
        login: {<<: *login, amiId: *ami-2605}
        gpu-h100:
          instance_types: [p5.48xlarge]
          scaling: [8, 8]
          amiId: *ami-2605
          purchaseOption: CAPACITY_BLOCK
          customLaunchTemplate: {id: lt-0a1b2c3d4e5f60002, version: "1"}
          settings: {Features: "h100,efa"}
          instanceHealthChecks:
            healthMonitoring: {mode: STANDARD}
            deepHealthChecks: {onStart: {profile: QUICK, repairAction: REPLACE}}
        gpu-l40s: {instance_types: [g6e.4xlarge], scaling: [0, 24], amiId: *ami-2605, scaleDownIdleTimeInSeconds: 120}
        gpu-next: {instance_types: [p5.48xlarge], scaling: [0, 6], amiId: *ami-2605}
        # Wrong: its instance profile did not exist yet.
        gpu-b200:
          instance_types: [p6-b200.48xlarge]
          scaling: [0, 2]
          amiId: *ami-2605
          status: CREATE_FAILED
          iamInstanceProfileArn: "arn:aws:iam::111111111111:instance-profile/AWSPCS-b200"
          errorInfo: [{code: IamInstanceProfileNotFound, message: Instance Profile AWSPCS-b200 cannot be found.}]
      queues:
        train: {groups: [gpu-h100], settings: {Topology: network-tree, MaxTime: "14-00:00:00"}}
        next: {groups: [gpu-next]}
        finetune: {groups: [gpu-l40s], settings: {Default: "YES", MaxTime: "12:00:00"}}

    cryo-em:
      region: us-east-1
      version: "25.05"
      tags: {team: structural-biology, env: prod}
      accounting: STANDARD
      settings: {CliFilterPlugins: cli_filter/lua, SelectTypeParameters: CR_Core_Memory}
      groups:
        login: {<<: *login, amiId: &ami-2505 ami-0a1b2c3d4e5f62505}
        gpu: {instance_types: [g5.12xlarge], scaling: [2, 12], amiId: *ami-2505}
      queues:
        relion: {groups: [gpu], settings: {Default: "YES"}}

    # Wrong: suspended, long after its Slurm version's end of life.
    teaching-2024:
      region: us-west-2
      version: "24.05"
      status: SUSPENDED
      tags: {team: training, env: dev}
      groups:
        compute: {instance_types: [c6i.xlarge], amiId: ami-0a1b2c3d4e5f62405, status: SUSPENDED}
      queues:
        class: {groups: [compute], status: SUSPENDED}

engineering:
  id: "222222222222"
  external_id: pcsdash-demo
  clusters:
    cfd-prod:
      region: eu-west-1
      size: LARGE
      tags: {team: aerodynamics, env: prod, cost-centre: "7300"}
      accounting: {mode: STANDARD, defaultPurgeTimeInDays: 730}
      slurmRest: STANDARD
      settings:
        Licenses: "fluent:400,starccm:128"
        Prolog: /shared/slurm/prolog.sh
        AccountingStorageEnforce: "associations,limits,qos"
        OverTimeLimit: "60"
      groups:
        login: {<<: *login, scaling: [2, 2]}
        hpc7a: {instance_types: [hpc7a.96xlarge], scaling: [6, 256], settings: {Features: efa}}
        viz: {instance_types: [g6.4xlarge], scaling: [0, 6]}
        surrogate: {instance_types: [p4d.24xlarge], scaling: [0, 2]}
      queues:
        solve: {groups: [hpc7a], settings: {Default: "YES", MaxTime: "3-00:00:00", OverSubscribe: EXCLUSIVE}}
        viz: {groups: [viz], settings: {MaxTime: "08:00:00"}}

    # Wrong: its last settings change was rolled back.
    cfd-staging:
      region: eu-west-1
      tags: {team: aerodynamics, env: staging, cost-centre: "7300"}
      status: UPDATE_FAILED
      errorInfo:
        - code: UpdateFailed
          message: >-
            UpdateCluster failed. The Slurm custom settings of the cluster might be incompatible. Check the
            settings and try again.
      settings: {Prolog: /shared/slurm/prolog.sh, OverTimeLimit: "60"}
      groups:
        login: *login
        compute: {instance_types: [hpc7a.96xlarge], scaling: [0, 8]}
        surrogate: {instance_types: [p4d.24xlarge], scaling: [0, 2]}
      queues:
        solve: *batch

    # Wrong: its Slurm version is past end of life.
    eda-regression:
      region: us-east-1
      version: "24.11"
      size: MEDIUM
      managed_by: cloudformation
      tags: {team: silicon, env: prod, cost-centre: "8150"}
      accounting: {mode: STANDARD, defaultPurgeTimeInDays: 30}
      settings: {Licenses: "vcs:200,calibre:40", MaxArraySize: "4001", SchedulerParameters: "defer,bf_continue"}
      groups:
        login: {<<: *login, amiId: &ami-2411 ami-0a1b2c3d4e5f62411}
        spot: {<<: *spot, scaling: [0, 300], amiId: *ami-2411}
        signoff: {instance_types: [r7i.12xlarge], scaling: [2, 20], amiId: *ami-2411}
      queues:
        regress: {groups: [spot], settings: {Default: "YES", MaxTime: "04:00:00"}}
        signoff: {groups: [signoff]}

    weather-graviton:
      region: eu-west-1
      tags: {team: forecasting, env: prod}
      networking: {subnetIds: [subnet-0a1b2c3d4e5f60003], securityGroupIds: [sg-0a1b2c3d4e5f60001], networkType: IPV6}
      settings: {SelectTypeParameters: CR_Core}
      groups:
        login: {instance_types: [m7g.xlarge], scaling: [1, 1], amiId: &ami-arm ami-0a1b2c3d4e5fa2511}
        compute: {instance_types: [hpc7g.16xlarge], scaling: [3, 24], amiId: *ami-arm}
      queues:
        forecast: *batch

    render-farm:
      region: us-east-1
      version: "26.05"
      size: MEDIUM
      tags: {team: visualisation, env: dev}
      scaleDownIdleTimeInSeconds: 60
      groups:
        compute: {<<: *spot, scaling: [0, 200], amiId: *ami-2605}
        preview: {<<: *small, scaling: [2, 4]}
      queues:
        frames: {groups: [compute, preview], settings: {Default: "YES", MaxTime: "06:00:00"}}

govcloud:
  id: "777788889999"
  clusters:
    structures-prod:
      region: us-gov-west-1
      size: MEDIUM
      tags: {team: structures, env: prod, data: controlled}
      accounting: {mode: STANDARD, defaultPurgeTimeInDays: -1}
      settings:
        PrivateData: "jobs,usage,users"
        AccountingStorageEnforce: "associations,limits,safe"
        CliFilterPlugins: cli_filter/lua
      groups:
        login: *login
        compute: {instance_types: [hpc6a.48xlarge], scaling: [2, 48]}
      queues:
        batch: *batch

    structures-test:
      region: us-gov-west-1
      version: "25.05"
      tags: {team: structures, env: staging, data: controlled}
      groups:
        login: {<<: *login, amiId: *ami-2505}
        compute: {instance_types: [c6i.4xlarge], amiId: *ami-2505}
      queues:
        batch: *batch
