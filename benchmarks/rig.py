"""The set-up that the parts share. Each piece is created when a part first needs it."""

import multiprocessing
import os
import platform
import re
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import psutil

from benchmarks import history
from benchmarks.deployment import Deployment, Usage, watch
from benchmarks.fleet import LATENCY, Aws, AwsProcess, Fleet
from benchmarks.table import note
from pcsdash.fleet.findings.evaluation import evaluate_all
from pcsdash.fleet.models import Location, Resource
from tests.support.programs import Process, command_environment, require_program


class Rig:
    def __init__(
        self, cleanup: ExitStack, folder: Path, fleet: Fleet, events: int, requests: int, interval: int
    ) -> None:
        self.cleanup, self.folder, self.requests, self.interval = cleanup, folder, requests, interval
        self.large, self.tenfold = fleet, fleet.tenfold()
        self.events = {self.large: events // 10, self.tenfold: events}
        self.first_syncs: dict[Fleet, Usage] = {}
        self._deployments: dict[Fleet, Deployment] = {}
        process: Any = cleanup.enter_context(AwsProcess(ctx=multiprocessing.get_context("spawn")))
        self.aws: Aws = process.Aws()
        os.environ.update(self.aws.environment())

    def synced(self, fleet: Fleet) -> Deployment:
        """The fleet's deployment, after its first sync. The models now point at it."""
        if fleet not in self._deployments:
            note(f"First sync of {fleet.resources:,} resources")
            folder, roles = self.folder / str(fleet.accounts), self.aws.seed(fleet)
            self._deployments[fleet] = Deployment(self.cleanup, folder, fleet, roles, self.interval)
            self.first_syncs[fleet] = self._first_sync(self._deployments[fleet])
        if fleet not in self.first_syncs:
            raise RuntimeError("This part needs the first sync, which broke.")
        self._deployments[fleet].connect()
        return self._deployments[fleet]

    def with_history(self, fleet: Fleet) -> Deployment:
        deployment = self.synced(fleet)
        history.fill(self.events[fleet])
        return deployment

    def baseline(self, threads: int) -> Any:
        """A boto3 script that has begun to read the large fleet."""
        command = [sys.executable, "-m", "benchmarks.baselines", threads, *self.synced(self.large).roles]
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

    def _first_sync(self, deployment: Deployment) -> Usage:
        """Time the first sync by one worker and beat, from the first region's start to the last's end."""
        background, steps = deployment.worker()
        with deployment.running(background, steps), deployment.running(deployment.process("beat")):
            usage = watch(background, until=lambda: not Location.objects.filter(tried_at=None).exists())
            ended = time.time()
        self.aws.take_calls()
        if (found := Resource.objects.count()) != deployment.fleet.resources:
            raise RuntimeError(f"The sync found {found} resources:\n{background.output[-3000:]}")
        evaluate_all()  # as the worker would on its next run
        starts = Location.objects.values_list("imported_at", flat=True)
        return replace(usage, seconds=ended - min(filter(None, starts)).timestamp())


def _version(program: str) -> str:
    output = subprocess.run([require_program(program), "--version"], capture_output=True, text=True).stdout
    return str(re.findall(r"\d+\.[\d.]+", output)[0])
