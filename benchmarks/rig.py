"""The set-up that the parts share. Each piece is created when a part first needs it."""

import multiprocessing
import os
import platform
import re
import subprocess
import sys
import time
import uuid
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import psutil

from benchmarks import history
from benchmarks.deployment import Deployment, Usage, watch
from benchmarks.fleet import LATENCY, Aws, AwsProcess, Fleet
from benchmarks.table import note
from pcsdash.fleet.models import Location, Resource
from tests.support.programs import ROOT, Process, command_environment, require_program

RELEASE = "69f7640"  # the commit that pcsdash is compared with


class Rig:
    def __init__(self, cleanup: ExitStack, folder: Path, fleet: Fleet, **options: int) -> None:
        self.cleanup, self.folder, self.events = cleanup, folder, options["events"]
        self.requests, self.interval = options["requests"], options["interval"]
        self.rounds, self.soak = options["rounds"], options["soak"]
        self.large, self.tenfold = fleet, fleet.tenfold()
        self.first_syncs: defaultdict[tuple[Fleet, Path], list[Usage]] = defaultdict(list)
        self._deployments: dict[tuple[Fleet, Path], Deployment] = {}
        process: Any = cleanup.enter_context(AwsProcess(ctx=multiprocessing.get_context("spawn")))
        self.aws: Aws = process.Aws()
        self._roles = cache(self.aws.seed)
        os.environ.update(self.aws.environment())

    @cached_property
    def release(self) -> Path:
        """A checkout of the release, from git."""
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        (folder := self.folder / RELEASE).mkdir()
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        return folder

    def deploy(self, fleet: Fleet, source: Path = ROOT) -> Deployment:
        folder = self.folder / uuid.uuid4().hex
        return Deployment(self.cleanup, folder, source, self._roles(fleet), self.interval)

    def sync_afresh(self, fleet: Fleet, source: Path = ROOT) -> None:
        """Time the first sync of a new deployment, which `synced` then returns."""
        note(f"First sync of {fleet.resources:,} resources, by {'this tree' if source == ROOT else RELEASE}")
        deployment = self.deploy(fleet, source)
        self.first_syncs[fleet, source].append(self._first_sync(deployment, fleet))
        self._deployments[fleet, source] = deployment

    def synced(self, fleet: Fleet, source: Path = ROOT) -> Deployment:
        """The fleet's deployment, after its first sync. The models now point at it."""
        if (fleet, source) not in self._deployments:
            self.sync_afresh(fleet, source)
        self._deployments[fleet, source].connect()
        return self._deployments[fleet, source]

    def with_history(self, source: Path = ROOT) -> Deployment:
        deployment = self.synced(self.large, source)
        history.fill(self.events // 10)
        return deployment

    @cached_property
    def enlarged(self) -> tuple[Deployment, Deployment]:
        """This tree and the release, on the same data: ten copies of the large fleet, and the whole log."""
        released = self.synced(self.large, self.release).copy("released", self.release)
        history.multiply_fleet(10)
        history.fill(self.events)
        note("Migrating a copy")
        ours = released.copy("ours", ROOT)
        history.add_usage()
        ours.sql("VACUUM ANALYZE")
        return ours, released

    def baseline(self, threads: int) -> Any:
        """A boto3 script that has begun to read the large fleet."""
        command = [sys.executable, "-m", "benchmarks.baselines", threads, *self._roles(self.large)]
        process = Process(command, self.folder / f"baseline-{threads}.log", env=command_environment())
        self.cleanup.callback(process.kill)
        return process.start()

    @cached_property
    def serial(self) -> Any:
        return self.baseline(threads=1)

    def description(self) -> str:
        cpuinfo = Path("/proc/cpuinfo")
        model = re.search(r"model name\s*: (.*)", cpuinfo.read_text() if cpuinfo.exists() else "")
        return (
            f"{psutil.cpu_count()} cores of {model[1] if model else platform.machine()}, "
            f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}, "
            f"Python {platform.python_version()}, PostgreSQL {_version('postgres')}, "
            f"Redis {_version('redis-server')}. The large fleet has {self.large.resources:,} resources in "
            f"{self.large.regions} regions, and each call to AWS takes {LATENCY * 1000:.0f} ms more."
        )

    def _first_sync(self, deployment: Deployment, fleet: Fleet) -> Usage:
        """Time the first sync by one worker and beat, from the first region's start to the last's end."""
        background, steps = deployment.worker()
        with deployment.running(background, steps), deployment.running(deployment.process("beat")):
            usage = watch(background, until=lambda: not Location.objects.filter(tried_at=None).exists())
            ended = time.time()
        self.aws.take_calls()
        if (found := Resource.objects.count()) != fleet.resources:
            raise RuntimeError(f"The sync found {found} resources:\n{background.output[-3000:]}")
        deployment.script("evaluate_findings")  # as the worker would on its next run
        starts = Location.objects.values_list("imported_at", flat=True)
        return replace(usage, seconds=ended - min(filter(None, starts)).timestamp())


def _version(program: str) -> str:
    output = subprocess.run([require_program(program), "--version"], capture_output=True, text=True).stdout
    return str(re.findall(r"\d+\.[\d.]+", output)[0])
