"""Run a script's callbacks on a submission, in the same order as sbatch, srun and salloc."""

import codecs
import re
from collections.abc import Callable
from dataclasses import replace
from itertools import zip_longest
from pathlib import PurePosixPath

from pcsdash.filters.bench.arguments import Component, Setting, read_command_line, read_job_script
from pcsdash.filters.bench.catalogue import EARLY
from pcsdash.filters.bench.checks import conflicts, doubts
from pcsdash.filters.bench.names import keys_mentioned, options_parameters
from pcsdash.filters.bench.options import Options
from pcsdash.filters.bench.plugin import DEFAULT_CLUSTER_NAME, LOG_USER_WARNING, Plugin, Transcript, readable
from pcsdash.filters.bench.process import lua_process
from pcsdash.filters.bench.result import Change, Level, Message, Result, Undecidable, Verdict
from pcsdash.filters.bench.spelling import Fatal, Unmodelled
from pcsdash.filters.bench.submission import REFERENCE_SLURM, Submission, SubmissionError

CALLBACKS = SETUP_DEFAULTS, PRE_SUBMIT, POST_SUBMIT = (
    "slurm_cli_setup_defaults",
    "slurm_cli_pre_submit",
    "slurm_cli_post_submit",
)
JOB_ID, NO_STEP = 1000, 4294967294
MOST_COMPONENTS = 128


class Broken(Exception):
    """Slurm cannot load the script."""


class Rejected(Exception):
    """A callback returned an error code."""


def run(script: bytes, submission: Submission) -> Result:
    """The script's verdict on the submission. Raises `SubmissionError` if Slurm would not get that far."""
    if submission.lua_version or submission.slurm_version == REFERENCE_SLURM:
        return Trial(script, submission, submission.lua_version or "5.1").result()
    # The Lua version of a node's Slurm depends on its operating system, so try the newest and the oldest.
    result = Trial(script, submission, "5.4").result()
    if result.verdict is Verdict.UNKNOWN:
        return result
    old = Trial(script, submission, "5.1").result()
    if (old.verdict, old.changes) == (result.verdict, result.changes):
        return result
    difference = "sets other values" if old.verdict is result.verdict else f"gets the verdict {old.verdict}"
    warning = f"This is with Lua 5.4. Where Slurm was built with Lua 5.1, the script {difference}."
    # The first error is the cause. What post_submit does cannot change a verdict.
    errors = [each.text for each in old.printed if each.level is Level.ERROR and each not in result.messages]
    reasons = [text for text in old.warnings if text not in result.warnings and POST_SUBMIT not in text]
    warning = " ".join([warning, *reasons[-1:], *(errors[:1] if old.raised else ())])
    return replace(result, messages=(*result.messages, Message(Level.WARNING, warning)))


class Trial:
    """One run: a submission, a script and a Lua version."""

    def __init__(self, script: bytes, submission: Submission, lua_version: str) -> None:
        self.script, self.submission, self.lua_version = script, submission, lua_version
        self.transcript = Transcript()
        self.options = Options(submission)
        self.unfiltered = Options(submission)  # What the options would be with no script.
        self.components: list[dict[str, str | None]] = []
        self.changes: list[Change] = []
        self.raised = self.broken_only_here = False

    def result(self) -> Result:
        return Result(
            verdict=self._verdict(),
            slurm_version=self.submission.slurm_version,
            lua_version=self.lua_version,
            messages=tuple(self.transcript.messages),
            components=tuple(self.components),
            changes=tuple(self.changes),
            raised=self.raised,
            broken_only_here=self.broken_only_here,
        )

    def _verdict(self) -> Verdict:
        try:
            parts = self._read_submission()
            with lua_process(self.lua_version) as lua:
                plugin = Plugin(lua, self.options, self.transcript)
                self._load(plugin)
                self._submit(plugin, parts)
                self._post_submit(plugin, len(parts))
        except Broken as error:
            where = " in this environment" if self.broken_only_here else ""
            self.transcript.explain(f"Every submission would fail{where}. {error}")
            return Verdict.BROKEN
        except Undecidable as error:
            self.transcript.explain(str(error))
            return Verdict.UNKNOWN
        except Fatal as error:
            self.transcript.explain(str(error), Level.ERROR)
            self.transcript.explain("The script set a value that makes the command exit.")
            return Verdict.REJECTED
        except Rejected:
            self.transcript.explain("cli_filter plugin terminated with error", Level.ERROR)
            return Verdict.REJECTED
        return Verdict.ACCEPTED

    def _read_submission(self) -> list[tuple[list[Setting], Component]]:
        """Each component's #SBATCH settings and its part of the command line."""
        directives, warnings = read_job_script(self.submission)
        for warning in warnings:
            self.transcript.remark(Level.WARNING, warning)
        components = read_command_line(self.submission)
        pairs = list(zip_longest(directives, components))
        if len(pairs) > MOST_COMPONENTS:
            raise SubmissionError(f"A heterogeneous job has at most {MOST_COMPONENTS} components.")
        # The command line's last part also applies to each further component of the job script.
        return [(settings or [], component or components[-1]) for settings, component in pairs]

    def _load(self, plugin: Plugin) -> None:
        script = self.script
        if script.startswith(codecs.BOM_UTF8) and self.submission.lua_version in ("5.3", "5.4"):
            self.transcript.explain("This Lua skips the byte order mark (BOM), but Lua 5.1 cannot load it.")
            script = script.removeprefix(codecs.BOM_UTF8)
        if script.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise Broken("The file starts with a byte order mark (BOM). Save it as UTF-8 without one.")
        # Lua skips a first line such as #!/usr/bin/lua in a file, but not in a string.
        source = re.sub(r"\A#[^\n]*", "", script.decode(errors="surrogateescape"))
        if source.startswith("\x1bLua"):
            raise Undecidable("The script is compiled Lua, and the bench runs only source text.")
        if source.startswith("\x1b"):
            raise Broken("The file starts with an escape character, so Lua treats it as compiled code.")
        outcome = plugin.call("load", source)
        self.broken_only_here = plugin.read_unset_variable and (outcome.error is not None or outcome.refuses)
        if outcome.error is not None:
            raise Broken(f"The script does not load: {outcome.error}")
        if outcome.refuses:
            raise Broken(f"The script returns {outcome.number:g} when it is loaded.")
        if missing := [name for name in CALLBACKS if not plugin.call("is_function", name).number]:
            raise Broken(f"The script does not define {' or '.join(missing)} as a global function.")
        for name in keys_mentioned(source, options_parameters(source)):
            plugin.check_name(name)
        members = set(keys_mentioned(source, {"slurm"}))
        if "log_user" in members:
            self.transcript.explain(LOG_USER_WARNING)
        if "CLUSTER_NAME" in members and "SLURM_CLUSTER_NAME" not in self.submission.environment:
            self.transcript.explain(
                f'slurm.CLUSTER_NAME is "{DEFAULT_CLUSTER_NAME}". Set SLURM_CLUSTER_NAME in the environment '
                "to change it.",
                Level.NOTE,
            )

    def _submit(self, plugin: Plugin, parts: list[tuple[list[Setting], Component]]) -> None:
        command = self.submission.command
        program = next((component.argv for _, component in parts if component.argv), [])
        if command == "sbatch":
            self._first_pass(plugin, parts[0][1], program)
        in_allocation = command == "srun" and "SLURM_JOB_ID" in self.submission.environment
        for offset, (directives, component) in enumerate(parts):
            self.options.start_component()
            self.unfiltered.start_component()
            if offset:
                self._imply_from_earlier_component(program)
            if not in_allocation and not (command == "salloc" and offset):
                self._decide(plugin, SETUP_DEFAULTS)
            self._as_the_user(Options.apply, self._late(directives))
            self._as_the_user(Options.apply_environment)
            self._as_the_user(Options.apply, self._late(component.settings))
            if command == "srun":
                self.options.argv = component.argv or self.options.argv
            try:
                self._decide(plugin, PRE_SUBMIT, offset)
            finally:
                self._record(offset)
            self._verify()

    def _as_the_user(self, step: Callable[..., None], *arguments: list[Setting]) -> None:
        """Apply some of the user's options. If they fail only after the script ran, the script caused it."""
        step(self.unfiltered, *arguments)
        try:
            step(self.options, *arguments)
        except SubmissionError as error:
            raise Fatal(str(error.__cause__)) from error

    def _first_pass(self, plugin: Plugin, component: Component, program: list[str]) -> None:
        """sbatch reads its command line once to find the job script, and again after the #SBATCH lines."""
        plugin.early = True
        self._decide(plugin, SETUP_DEFAULTS)
        plugin.early = False
        self._as_the_user(Options.apply, component.settings)
        if program and self.options.read("wrap") is not None:
            raise SubmissionError("sbatch takes --wrap or a job script, not both.")
        if program:
            self.options.argv = [str(PurePosixPath(self.options.folder, program[0])), *program[1:]]

    def _late(self, settings: list[Setting]) -> list[Setting]:
        early = EARLY["sbatch"] if self.submission.command == "sbatch" else ()
        return [(option, text) for option, text in settings if option.name not in early]

    def _imply_from_earlier_component(self, program: list[str]) -> None:
        """The command fills in defaults after each component's callback, and later components see them."""
        named_after_script = program and self.submission.command == "sbatch"
        self.options.imply(
            "job-name", PurePosixPath(program[0]).name if named_after_script else Unmodelled("")
        )
        self.options.imply("chdir", self.options.folder)
        self.options.imply("mpi", Unmodelled(""))

    def _decide(self, plugin: Plugin, callback: str, *arguments: int) -> None:
        outcome = plugin.call(callback, *arguments)
        if outcome.refuses:
            raise Rejected
        if outcome.error is not None:
            self.raised = True
            self.transcript.explain(outcome.error, Level.ERROR)
            self.transcript.explain(
                f"{callback} raised a run-time error, so Slurm skips the rest of it and lets the job through."
            )
        elif outcome.other is not None:
            self.transcript.explain(
                f"{callback} returned {outcome.other}, a non-numeric return code, so Slurm lets the job "
                "through. Return slurm.SUCCESS or slurm.ERROR."
            )

    def _post_submit(self, plugin: Plugin, components: int) -> None:
        """Run the post-submit callback. The job exists by now, so nothing here changes the verdict."""
        step = 0 if self.submission.command == "srun" else NO_STEP
        try:
            for offset in range(components):
                if (error := plugin.call(POST_SUBMIT, offset, JOB_ID, step).error) is not None:
                    self.transcript.explain(f"{POST_SUBMIT} raised an error, after the job was sent: {error}")
        except Undecidable as error:
            self.transcript.explain(f"{POST_SUBMIT} was not run to its end, but cannot undo the job. {error}")

    def _record(self, offset: int) -> None:
        before, after = (
            {name: value and readable(value) for name, value in options.shown().items()}
            for options in (self.unfiltered, self.options)
        )
        self.components.append(after)
        changed = [name for name in after if before.get(name) != after[name]]
        self.changes += [Change(offset, name, before.get(name), after[name]) for name in changed]

    def _verify(self) -> None:
        """Run the command's own checks after the filter. Only failures caused by the script affect the
        verdict.
        """
        command = self.submission.command
        for conflict in conflicts(self.options):
            if conflict not in conflicts(self.unfiltered):
                raise Fatal(f"{conflict}.")
            self.transcript.explain(f"The script lets the job through, but {command} refuses it: {conflict}.")
        for doubt in doubts(self.options):
            if doubt not in doubts(self.unfiltered):
                raise Undecidable(f"The script leaves {doubt}. Only real Slurm can tell if that is valid.")
