"""Real Slurm, from a Debian root that `.ci/slurm-root` has built. Nothing here builds or installs anything.

The root is Debian 13's, with Slurm 24.11, unless `pytest --slurm-root` names another.
"""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from pcsdash.slurm.versions import major
from tests.support.programs import NOBODY_LISTENS, free_port, give_up

DEFAULT_ROOT = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pcsdash/slurm-trixie"
NOBODY = 65534
# The daemons listen on loopback only. Cloud nodes take jobs while they "boot", so no slurmd is needed.
CONTROLLER = """\
ClusterName=genomics
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={port}
SlurmdPort={closed}
SlurmUser=root
StateSaveLocation={folder}
SlurmctldPidFile={folder}/pid
AuthType=auth/none
CredType=cred/none
MailProg=/bin/true
SelectType=select/cons_tres
ResumeProgram=/bin/true
SuspendProgram=/bin/true
SuspendTime=600
ResumeTimeout=600
"""
LOOPBACK_ONLY = "NoCtldInAddrAny,NoInAddrAny"


class Slurm:
    def __init__(self, root):
        self.root = Path(root)
        if not os.path.lexists(self.root / "usr/sbin/slurmctld"):  # a link that resolves only inside the root
            give_up(f"There is no Slurm in {self.root}. `.ci/slurm-root trixie` builds it, as root.")
        if subprocess.run(self.command("/bin/true"), capture_output=True).returncode:
            give_up("Running Slurm needs root, or user namespaces.")

    @cached_property
    def version(self):
        with self.folder() as folder:
            (folder / "slurm.conf").write_text(self.configuration(folder))
            return major(self.run(folder, "sbatch", "--version").stdout.split()[-1])

    def command(self, *words, folder=None, user=0):
        """The command that runs these words inside the root, as its user of that number."""
        mapped = [f"--map-user={user}", f"--map-group={user}"]
        switched = [f"--setuid={user}", f"--setgid={user}"]
        place = [f"--root={self.root}", f"--wd={self.inside(folder) if folder else '/'}"]
        return ["unshare", *(mapped if os.geteuid() else switched), *place, *map(str, words)]

    def inside(self, path):
        return Path("/", path.relative_to(self.root))

    @contextmanager
    def folder(self):
        with tempfile.TemporaryDirectory(dir=self.root / "tmp") as name:
            Path(name).chmod(0o755)
            yield Path(name)

    def configuration(self, folder):
        return CONTROLLER.format(folder=self.inside(folder), port=free_port(), closed=NOBODY_LISTENS)

    def environment(self, folder):
        return {"PATH": "/usr/bin:/usr/sbin", "SLURM_CONF": str(self.inside(folder / "slurm.conf"))}

    def run(self, folder, *words, environment=()):
        """Run a command to its end in the folder, with the slurm.conf that is there."""
        return subprocess.run(
            self.command(*words, folder=folder),
            env=self.environment(folder) | dict(environment),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=120,
        )
