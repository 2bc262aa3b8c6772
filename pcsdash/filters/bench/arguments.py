"""Read options from a command line and from #SBATCH lines, by Slurm's rules."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches

from pcsdash.filters.bench.catalogue import Option, catalogue
from pcsdash.filters.bench.result import Undecidable
from pcsdash.filters.bench.submission import REFERENCE_SLURM, Submission, SubmissionError

Setting = tuple[Option, str | None]
_BLANKS = " \t\v\f\r"  # As in C. A no-break space does not count.


@dataclass
class Component:
    """One part of a heterogeneous job. Most jobs have only one."""

    settings: list[Setting] = field(default_factory=list)
    argv: list[str] = field(default_factory=list)


def read_command_line(submission: Submission) -> list[Component]:
    options = _available(submission)
    components, words = [], list(submission.arguments)
    while True:
        settings, words = _read_options(words, options)
        # Only srun gives each component a program of its own.
        ends = ":" in (words if submission.command == "srun" else words[:1])
        end = words.index(":") if ends else len(words)
        # Slurm would treat such a word as the program, and ignore every option after it.
        if end and re.match(r"[\u2010-\u2015\u2212]", words[0]):
            raise SubmissionError(f"{words[0]} starts with a typographic dash. Type plain hyphens.")
        components.append(Component(settings, words[:end]))
        if not ends:
            return components
        words = words[end + 1 :]


def job_script_name(submission: Submission) -> str | None:
    program = read_command_line(submission)[-1].argv
    return program[0] if program and submission.command == "sbatch" else None


def read_job_script(submission: Submission) -> tuple[list[list[Setting]], list[str]]:
    """Each component's #SBATCH settings, and warnings about the job script itself."""
    text, warnings = submission.job_script, []
    if "\0" in text:
        raise SubmissionError("The job script holds NUL bytes, which sbatch refuses. Save it as UTF-8.")
    if text.startswith("\ufeff"):
        warnings.append("sbatch refuses a job script with a byte order mark. The bench ignored the mark.")
    if "\r" in text and "\n" not in text:
        raise SubmissionError("The job script's lines end in CR alone, so sbatch would see only one. Use LF.")
    if "\r\n" in text:
        warnings.append("sbatch refuses a job script with DOS line breaks. The bench read them as Unix ones.")
    lines = re.split(r"\r?\n", text.removeprefix("\ufeff"))
    if text.strip() and not lines[0].startswith("#!"):
        warnings.append("sbatch refuses a job script that does not start with #!. The bench read it anyway.")

    components: list[list[Setting]] = [[]]
    in_header = True
    for number, line in enumerate(lines, start=1):
        directive = re.match(r"#SBATCH|#SLURM\b", line)
        if directive and in_header:
            try:
                _read_directive(line[directive.end() :], components, submission)
            except SubmissionError as error:
                raise SubmissionError(f"Line {number} of the job script: {error}") from error
        elif line.lstrip().startswith("#SBATCH"):
            why = "is indented" if in_header else "comes after the first command"
            warnings.append(f"sbatch ignores line {number} of the job script, because it {why}.")
        elif re.match(r"#(PBS|BSUB)\s", line) and "--ignore-pbs" not in submission.arguments:
            raise Undecidable(f"sbatch translates {line.split()[0]} lines, and the bench does not.")
        elif line.strip(_BLANKS) and not line.lstrip(_BLANKS).startswith("#"):
            in_header = False
    return components, warnings


def _available(submission: Submission) -> dict[str, Option]:
    known = catalogue(submission.command, submission.slurm_version)
    return {name: option for name, option in known.items() if option.available}


def _read_directive(text: str, components: list[list[Setting]], submission: Submission) -> None:
    words = _split_directive(text, submission.slurm_version)
    if words and words[0].lower() in ("hetjob", "packjob"):
        components.append([])
        return
    settings, rest = _read_options(words, _available(submission))
    if rest:
        raise SubmissionError(f"sbatch refuses {rest[0]!r}, which is not an option.")
    components[-1] += settings


def _split_directive(text: str, version: str) -> list[str]:
    """Split an #SBATCH line. Unlike in a shell, # starts a comment mid-word, and \\ escapes in any quotes."""
    words, quote, escaped = [""], "", False
    for character in text:
        if character in _BLANKS and not quote and (not escaped or version == REFERENCE_SLURM):
            words.append("")
            escaped = False
        elif escaped:
            words[-1] += character
            escaped = False
        elif character == "\\":
            escaped = True
        elif character == quote:
            quote = ""
        elif quote:
            words[-1] += character
        elif character in "\"'":
            quote = character
        elif character == "#":
            break
        else:
            words[-1] += character
    if quote:
        raise SubmissionError(f"a {quote} is never closed.")
    return [word for word in words if word]


def _read_options(words: Sequence[str], options: Mapping[str, Option]) -> tuple[list[Setting], list[str]]:
    """Parse like GNU getopt_long, up to the first non-option. Python's getopt has no optional values."""
    settings: list[Setting] = []
    rest = list(words)
    while rest and rest[0].startswith("-") and rest[0] != "-":
        word = rest.pop(0)
        if word == "--":
            break
        if word.startswith("--"):
            name, equals, attached = word[2:].partition("=")
            option, value = _long_option(name, options), attached if equals else None
            if equals and not option.takes_value:
                raise SubmissionError(f"--{option.name} takes no value.")
        else:
            option, value = _short_option(word[1], options), word[2:] or None
            if value and not option.takes_value:
                rest.insert(0, f"-{value}")
                value = None
        if option.kind == "exit":
            raise SubmissionError(f"--{option.name} submits no job.")
        if option.needs_value and value is None:
            if not rest:
                raise SubmissionError(f"--{option.name} needs a value.")
            value = rest.pop(0)
        settings.append((option, value))
    return settings, rest


def _long_option(name: str, options: Mapping[str, Option]) -> Option:
    candidates = [name] if name in options else [known for known in options if known.startswith(name)]
    if len(candidates) == 1:
        return options[candidates[0]]
    if candidates:
        raise SubmissionError(f"--{name} is ambiguous: it could be --{', --'.join(candidates[:5])}.")
    # Pyxis adds --container-image and its like, which are not slips for Slurm's --container-id.
    close = [] if "container-" in name else get_close_matches(name, options, n=1, cutoff=0.8)
    hint = "Leave out the options of SPANK plugins."
    if close:
        hint = f"Did you mean --{close[0]}? {hint}"
    raise SubmissionError(f"This command has no option --{name}. {hint}")


def _short_option(letter: str, options: Mapping[str, Option]) -> Option:
    for option in options.values():
        if option.short == letter:
            return option
    raise SubmissionError(f"This command has no option -{letter}.")
