"""The field table. To teach the forms, pages, calls and exports a new field of AWS's, add a row here."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from pcsdash.pcs.kinds import Kind

Path = tuple[str, ...]


class Shape(Enum):
    TEXT = auto()
    CHOICE = auto()
    NUMBER = auto()
    LIST = auto()  # of strings, or of records that hold one string
    RECORDS = auto()  # a list of records: scripts, plugins, gres.conf lines
    SETTINGS = auto()  # name/value pairs in AWS's document, a map in a spec
    TAGS = auto()
    BOOLEAN = auto()  # false when absent, unless the row has another default


class Impact(Enum):
    """What changing a field does to a node group's nodes or to a cluster's jobs."""

    NONE = auto()
    PAUSES_SUBMISSIONS = auto()
    REPLACES_NODES = auto()
    LATER_LAUNCHES = auto()
    RESIZES = auto()
    UNDOCUMENTED = auto()


@dataclass(frozen=True)
class Field:
    kind: Kind
    path: Path
    label: str
    shape: Shape
    section: str
    impact: Impact
    # What AWS assumes when the field is absent.
    default: Any
    # What an update sends to remove the value; None where it is removed by leaving it out of its unit.
    cleared: Any
    # The part of the request that is sent whole when this field changes.
    unit: Path
    editable: bool
    required: bool
    # The field means nothing, and is never sent, unless that other field has one of these values.
    only_if: tuple[Path, tuple[str, ...]] | None
    ordered: bool
    # What AWS assumes for members that are absent from one of the RECORDS.
    record_defaults: Mapping[str, Any]
    # Which part of the Slurm catalogue names its settings.
    scope: str
    # Whether the field is too new for many versions of Terraform's awscc provider. The export then says so.
    recent: bool = False

    @property
    def key(self) -> str:
        return ".".join(self.path)

    @property
    def is_map(self) -> bool:
        """Whether each entry is a leaf of its own."""
        return self.shape in (Shape.SETTINGS, Shape.TAGS)


def _path(key: str) -> Path:
    return tuple(key.split("."))


def _row(
    kind: Kind,
    section: str,
    key: str,
    label: str,
    shape: Shape,
    impact: Impact = Impact.NONE,
    *,
    default: Any = None,
    cleared: Any = None,
    unit: str = "",
    editable: bool = True,
    required: bool = False,
    only_if: tuple[str, ...] = (),
    ordered: bool = True,
    record_defaults: Mapping[str, Any] | None = None,
    scope: str = "",
    recent: bool = False,
) -> Field:
    if shape is Shape.BOOLEAN:
        default = bool(default)
    condition = (_path(only_if[0]), only_if[1:]) if only_if else None
    return Field(
        kind, _path(key), label, shape, section, impact, default, cleared, _path(unit or key),
        editable, required, condition, ordered, record_defaults or {}, scope, recent,
    )  # fmt: skip


C, G, Q = Kind
TEXT, CHOICE, NUMBER, LIST, RECORDS, SETTINGS, TAGS, BOOLEAN = Shape
_, PAUSES, REPLACES, LATER, RESIZES, UNDOCUMENTED = Impact
_SLURM = "slurmConfiguration"
_MONITORING = "instanceHealthChecks.healthMonitoring"
_DEEP = "instanceHealthChecks.deepHealthChecks.onStart"
_SCRIPT = {"arguments": [], "onError": "TERMINATE", "executionPolicy": "FIRST_BOOT_ONLY"}

# fmt: off
FIELDS: tuple[Field, ...] = (
    _row(C, "General", "name", "Name", TEXT, editable=False, required=True),
    _row(C, "General", "size", "Size", CHOICE, editable=False, required=True),
    _row(C, "General", "scheduler.type", "Scheduler", CHOICE, default="SLURM", editable=False),
    _row(C, "General", "scheduler.version", "Slurm version", TEXT, PAUSES, required=True),
    _row(C, "General", f"{_SLURM}.scaleDownIdleTimeInSeconds", "Scale down after", NUMBER, PAUSES,
         default=600),
    _row(C, "General", f"{_SLURM}.slurmRest.mode", "Slurm REST API", CHOICE, PAUSES, default="NONE"),
    _row(C, "Network", "networking.subnetIds", "Subnet", LIST, editable=False, required=True),
    _row(C, "Network", "networking.securityGroupIds", "Security groups", LIST, editable=False, required=True,
         ordered=False),
    _row(C, "Network", "networking.networkType", "Network type", CHOICE, default="IPV4", editable=False),
    _row(C, "Accounting", f"{_SLURM}.accounting.mode", "Accounting", CHOICE, PAUSES, default="NONE",
         unit=f"{_SLURM}.accounting"),
    _row(C, "Accounting", f"{_SLURM}.accounting.defaultPurgeTimeInDays", "Purge records after", NUMBER,
         PAUSES, default=-1, unit=f"{_SLURM}.accounting", only_if=(f"{_SLURM}.accounting.mode", "STANDARD")),
    _row(C, "Slurm", f"{_SLURM}.slurmCustomSettings", "Slurm settings", SETTINGS, PAUSES, cleared=[],
         scope="cluster"),
    _row(C, "Slurm", f"{_SLURM}.slurmdbdCustomSettings", "slurmdbd settings", SETTINGS, PAUSES, cleared=[],
         scope="slurmdbd"),
    _row(C, "Slurm", f"{_SLURM}.cgroupCustomSettings", "cgroup settings", SETTINGS, PAUSES, cleared=[],
         scope="cgroup"),
    _row(C, "Slurm", f"{_SLURM}.jobSubmitPlugins", "Job submit plugin", RECORDS, PAUSES, cleared=[],
         recent=True),
    _row(C, "Tags", "tags", "Tags", TAGS),

    _row(G, "General", "name", "Name", TEXT, editable=False, required=True),
    _row(G, "General", "instanceConfigs", "Instance types", LIST, editable=False, required=True,
         ordered=False),
    _row(G, "Scaling", "scalingConfiguration.minInstanceCount", "Minimum instances", NUMBER, RESIZES,
         required=True, unit="scalingConfiguration"),
    _row(G, "Scaling", "scalingConfiguration.maxInstanceCount", "Maximum instances", NUMBER, RESIZES,
         required=True, unit="scalingConfiguration"),
    _row(G, "Scaling", f"{_SLURM}.scaleDownIdleTimeInSeconds", "Scale down after", NUMBER, default=-1),
    _row(G, "Scaling", "purchaseOption", "Purchase option", CHOICE, UNDOCUMENTED, default="ONDEMAND"),
    _row(G, "Scaling", "spotOptions.allocationStrategy", "Spot strategy", CHOICE, LATER,
         default="price-capacity-optimized", unit="spotOptions", only_if=("purchaseOption", "SPOT")),
    _row(G, "Launch", "amiId", "AMI", TEXT, REPLACES, cleared=""),
    _row(G, "Launch", "launchTemplateMode", "Launch template mode", CHOICE, REPLACES, default="CUSTOM",
         recent=True),
    _row(G, "Launch", "customLaunchTemplate.id", "Launch template", TEXT, REPLACES, required=True,
         unit="customLaunchTemplate", only_if=("launchTemplateMode", "CUSTOM")),
    _row(G, "Launch", "customLaunchTemplate.version", "Launch template version", TEXT, REPLACES,
         required=True, unit="customLaunchTemplate", only_if=("launchTemplateMode", "CUSTOM")),
    _row(G, "Launch", "iamInstanceProfileArn", "Instance profile", TEXT, UNDOCUMENTED, required=True),
    _row(G, "Launch", "sshKeyName", "Key pair", TEXT, REPLACES, cleared="", recent=True),
    _row(G, "Network", "subnetIds", "Subnets", LIST, LATER, required=True),
    _row(G, "Network", "securityGroupIds", "Security groups", LIST, REPLACES, cleared=[], ordered=False,
         recent=True),
    _row(G, "Slurm", f"{_SLURM}.slurmCustomSettings", "Slurm settings", SETTINGS, UNDOCUMENTED, cleared=[],
         scope="node_group"),
    _row(G, "Slurm", f"{_SLURM}.gresCustomSettings", "GRES records", RECORDS, UNDOCUMENTED, cleared=[],
         scope="gres", recent=True),
    _row(G, "Lifecycle actions", "nodeLifecycleActions.stages.nodeBootstrapped", "Scripts before slurmd",
         RECORDS, REPLACES, unit="nodeLifecycleActions", record_defaults=_SCRIPT),
    _row(G, "Lifecycle actions", "nodeLifecycleActions.stages.nodeReady", "Scripts after slurmd",
         RECORDS, REPLACES, unit="nodeLifecycleActions", record_defaults=_SCRIPT),
    _row(G, "Lifecycle actions", "nodeLifecycleActions.scriptCachingPolicy", "Script caching", CHOICE,
         REPLACES, default="CACHE_ONCE", unit="nodeLifecycleActions"),
    _row(G, "Health checks", f"{_MONITORING}.mode", "Health monitoring", CHOICE, REPLACES, default="NONE",
         unit="instanceHealthChecks", recent=True),
    _row(G, "Health checks", f"{_MONITORING}.repairAction", "On a fault", CHOICE, REPLACES, default="AUTO",
         unit="instanceHealthChecks", recent=True, only_if=(f"{_MONITORING}.mode", "STANDARD")),
    _row(G, "Health checks", f"{_DEEP}.profile", "GPU check at start", CHOICE, REPLACES, default="NONE",
         unit="instanceHealthChecks", recent=True),
    _row(G, "Health checks", f"{_DEEP}.repairAction", "On a failed GPU check", CHOICE, REPLACES,
         default="AUTO", unit="instanceHealthChecks", recent=True,
         only_if=(f"{_DEEP}.profile", "QUICK", "MEDIUM", "LONG")),
    _row(G, "Tags", "tags", "Tags", TAGS),

    _row(Q, "General", "name", "Name", TEXT, editable=False, required=True),
    _row(Q, "General", "computeNodeGroupConfigurations", "Node groups", LIST, PAUSES, cleared=[],
         ordered=False),
    _row(Q, "Slurm", f"{_SLURM}.slurmCustomSettings", "Slurm settings", SETTINGS, PAUSES, cleared=[],
         scope="queue"),
    _row(Q, "Tags", "tags", "Tags", TAGS),
)
# fmt: on

# The paths that more than one module names.
SLURM_SETTINGS: Path = (_SLURM, "slurmCustomSettings")
CLI_FILTER: Path = (*SLURM_SETTINGS, "CliFilterPlugins")
VERSION: Path = ("scheduler", "version")
IDLE_TIME: Path = (_SLURM, "scaleDownIdleTimeInSeconds")
ACCOUNTING: Path = (_SLURM, "accounting", "mode")
SLURM_REST: Path = (_SLURM, "slurmRest", "mode")
JOB_SUBMIT_PLUGINS: Path = (_SLURM, "jobSubmitPlugins")
MINIMUM: Path = ("scalingConfiguration", "minInstanceCount")
MAXIMUM: Path = ("scalingConfiguration", "maxInstanceCount")
STAGES: Path = ("nodeLifecycleActions", "stages")
BOOTSTRAP_SCRIPTS: Path = (*STAGES, "nodeBootstrapped")
SCRIPT_CACHING: Path = ("nodeLifecycleActions", "scriptCachingPolicy")
GPU_CHECK: Path = _path(f"{_DEEP}.profile")
LAUNCH_TEMPLATE = "customLaunchTemplate"
QUEUE_GROUPS: Path = ("computeNodeGroupConfigurations",)

_BY_KIND = {kind: {field.path: field for field in FIELDS if field.kind == kind} for kind in Kind}


def fields_of(kind: Kind) -> list[Field]:
    return list(_BY_KIND[kind].values())


def field_at(kind: Kind, path: Path) -> Field | None:
    """The field that a path names, or the map that holds the entry which it names."""
    if field := _BY_KIND[kind].get(path):
        return field
    holder = _BY_KIND[kind].get(path[:-1])
    return holder if holder and holder.is_map else None


def label_at(kind: Kind, path: Path) -> str:
    """What to call a leaf: its field's label, or else the name of its setting or tag."""
    field = field_at(kind, path)
    return field.label if field and not field.is_map else path[-1]


def is_system_tag(key: str) -> bool:
    """AWS's own tags, which are shown and never copied, edited or exported."""
    return key.lower().startswith("aws:")


def own_tags(tags: Mapping[str, str] | None) -> dict[str, str]:
    """The tags without AWS's."""
    return {key: value for key, value in (tags or {}).items() if not is_system_tag(key)}
