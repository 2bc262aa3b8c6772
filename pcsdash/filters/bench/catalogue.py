"""Which options each Slurm version has, and which environment variables set them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

from pcsdash.filters.bench.submission import COMMANDS
from pcsdash.slurm.versions import at_least

# Aliases: both names share one stored value, so setting either changes both.
ALIASES = {
    "cluster": "clusters",
    "cpu_bind": "cpu-bind",
    "no-bell": "bell",
    "no-requeue": "requeue",
    "oversubscribe": "exclusive",
    "pack-group": "het-group",
    "tasks-per-node": "ntasks-per-node",
}
# Options that change the values of other options, in ways that the bench does not simulate.
DISTURBS = {
    "extra-node-info": ("sockets-per-node", "cores-per-socket", "threads-per-core"),
    "sockets-per-node": ("extra-node-info",),
    "cores-per-socket": ("extra-node-info",),
    "threads-per-core": ("extra-node-info",),
    "core-spec": ("thread-spec",),
    "thread-spec": ("core-spec",),
    "oversubscribe": ("overlap",),
}
# Options that are read before the others, so only the command line can set them.
EARLY = {"sbatch": ("quiet", "verbose", "wrap"), "srun": ("het-group", "pack-group"), "salloc": ()}

_SHARED_VARIABLES = """
    ACCOUNT ACCTG_FREQ BURST_BUFFER=bb CLUSTER_CONSTRAINT CLUSTERS CONSTRAINT CONTAINER CORE_SPEC
    CPU_FREQ_REQ=cpu-freq CPUS_PER_GPU DELAY_BOOT EXCLUSIVE GPU_BIND GPU_FREQ GPUS GPUS_PER_NODE
    GPUS_PER_SOCKET GPUS_PER_TASK GRES GRES_FLAGS HINT MEM_BIND MEM_PER_CPU MEM_PER_GPU MEM_PER_NODE=mem
    NETWORK NO_KILL OVERCOMMIT PARTITION PROFILE QOS REQ_SWITCH=switches RESERVATION SIGNAL SPREAD_JOB
    THREAD_SPEC THREADS_PER_CORE TIMELIMIT=time TRES_BIND TRES_PER_TASK USE_MIN_NODES WCKEY
"""
_VARIABLES = {
    "sbatch": {
        "SLURM_": "CLUSTERS HINT",
        "SBATCH_": _SHARED_VARIABLES
        + """ARRAY_INX=array BATCH DEBUG=verbose DISTRIBUTION ERROR EXPORT GET_USER_ENV IGNORE_PBS INPUT
        JOB_NAME NO_REQUEUE OPEN_MODE OUTPUT REQUEUE WAIT WAIT_ALL_NODES""",
    },
    "salloc": {
        "SLURM_": "CLUSTERS HINT",
        "SALLOC_": _SHARED_VARIABLES + "BELL DEBUG=verbose IMMEDIATE NO_BELL WAIT_ALL_NODES",
    },
    "srun": {
        "SLURM_": _SHARED_VARIABLES
        + """CPU_BIND DEBUG=verbose DEPENDENCY DISTRIBUTION EPILOG EXACT EXPORT_ENV=export JOB_ID=jobid
        JOB_NAME JOB_NUM_NODES=nodes LABELIO=label MPI_TYPE=mpi NPROCS=ntasks NTASKS NTASKS_PER_GPU
        NTASKS_PER_NODE OPEN_MODE OVERLAP PROLOG STDERRMODE=error STDINMODE=input STDOUTMODE=output
        TASK_EPILOG TASK_PROLOG UNBUFFEREDIO=unbuffered WORKING_DIR=chdir""",
        "SRUN_": "CPUS_PER_TASK EXPORT_ENV=export",
    },
}


@dataclass(frozen=True)
class Option:
    """One row of options.txt, as one command sees it."""

    name: str
    short: str | None
    takes_value: bool
    needs_value: bool
    available: bool
    reset_for_each_component: bool
    kind: str
    unset: str | None

    @property
    def slot(self) -> str:
        return ALIASES.get(self.name, self.name)


def _covers(span: str, version: str) -> bool:
    if span.endswith("+"):
        return at_least(version, span.removesuffix("+"))
    first, _, last = span.partition("-")
    return span == "all" or (at_least(version, first) and at_least(last or first, version))


@cache
def catalogue(command: str, version: str) -> Mapping[str, Option]:
    """Every name that a script can read, including the options of the other two commands."""
    options: dict[str, Option] = {}
    for line in files(__package__).joinpath("options.txt").read_text().splitlines():
        if line.startswith("#"):
            continue
        name, short, value, commands, reset, kind, unset, elsewhere, span = line.split()
        available = command in (COMMANDS if commands == "all" else commands.split(","))
        # --wait has one row for sbatch and another for srun.
        if not _covers(span, version) or (name in options and not available):
            continue
        if not available and elsewhere != "same":
            unset = elsewhere
        options[name] = Option(
            name=name,
            short=None if short == "-" else short,
            takes_value=value != "-",
            needs_value=value == "needed",
            available=available,
            reset_for_each_component=reset == "each",
            kind=kind,
            unset=None if unset == "nil" else unset,
        )
    return options


def option_variables(command: str, version: str) -> Iterator[tuple[str, Option]]:
    """The environment variables that set an option, in the order in which they apply."""
    for prefix, entries in _VARIABLES[command].items():
        for entry in entries.split():
            suffix, _, name = entry.partition("=")
            if option := catalogue(command, version).get(name or suffix.lower().replace("_", "-")):
                yield prefix + suffix, option
