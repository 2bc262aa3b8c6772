"""The input for a test run: a command line, a job script and an environment."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from pcsdash.slurm import versions

COMMANDS = ("sbatch", "srun", "salloc")
# PCS never offered this version. It stays because saved cases and programs may name it.
REFERENCE_SLURM = "22.05"
SLURM_VERSIONS = (
    REFERENCE_SLURM,
    *(known for known in versions.KNOWN_VERSIONS if versions.at_least(known, versions.CLI_FILTER_SINCE)),
)
DEFAULT_SLURM = SLURM_VERSIONS[-1]
LUA_VERSIONS = ("5.1", "5.3", "5.4")

# By "files", "commands" or "modules", and then by name. None is one that the node lacks.
Node = Mapping[str, Mapping[str, str | None]]


class SubmissionError(ValueError):
    """The submission itself is invalid, so it cannot test the script."""


@dataclass(frozen=True)
class Submission:
    # With or without the command's name in front; sbatch is the default.
    words: Sequence[str] = ()
    job_script: str = ""
    environment: Mapping[str, str] = field(default_factory=dict)
    slurm_version: str = DEFAULT_SLURM
    # None where it is not known which Lua the nodes' Slurm was built with.
    lua_version: str | None = None
    node: Node = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.slurm_version not in SLURM_VERSIONS:
            raise SubmissionError(
                f"The bench knows Slurm {', '.join(SLURM_VERSIONS)}, not {self.slurm_version}."
            )
        if self.lua_version not in (None, *LUA_VERSIONS):
            raise SubmissionError(f"The bench has Lua {', '.join(LUA_VERSIONS)}, not {self.lua_version}.")
        if self.job_script.strip() and self.command != "sbatch":
            raise SubmissionError(f"Only sbatch reads a job script, and this command is {self.command}.")

    @property
    def _names_command(self) -> bool:
        return bool(self.words) and PurePosixPath(self.words[0]).name in COMMANDS

    @property
    def command(self) -> str:
        return PurePosixPath(self.words[0]).name if self._names_command else "sbatch"

    @property
    def arguments(self) -> Sequence[str]:
        return self.words[1:] if self._names_command else self.words


def split_command_line(line: str) -> list[str]:
    """Split a pasted command as a shell would, but expand nothing."""
    try:
        words = shlex.split(re.sub(r"\\\r?\n", "", line).strip().removeprefix("$ "))
    except ValueError as error:
        raise SubmissionError(f"The command line cannot be read: {str(error).lower()}.") from error
    # Slurm would treat either as the job script's name, and ignore every option after it.
    if words and re.match(r"\w+=", words[0]):
        raise SubmissionError(f"Give {words[0]} as part of the environment, not on the command line.")
    if len(words) > 1 and not words[0].startswith("-") and PurePosixPath(words[0]).name not in COMMANDS:
        raise SubmissionError(f"The command must be sbatch, srun or salloc, not {words[0]}.")
    return words


def read_environment(lines: Iterable[str]) -> dict[str, str]:
    """NAME=value as `env` prints it, or `export NAME="value"` as a shell reads it."""
    environment = {}
    for line in filter(str.strip, lines):
        match = re.fullmatch(r"\s*(export\s+)?([A-Za-z_]\w*)=(.*)", line, re.DOTALL)
        if not match:
            raise SubmissionError(f"Write each environment variable as NAME=value, not as {line!r}.")
        environment[match[2]] = _shell_word(match[3]) if match[1] else match[3]
    return environment


def _shell_word(text: str) -> str:
    with suppress(ValueError):
        if len(words := shlex.split(text)) <= 1:
            return "".join(words)
    raise SubmissionError(f"After export, write the value as one shell word, not as {text!r}.")
