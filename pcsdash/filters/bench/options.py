"""The options of one submission, as the user and then the script set them."""

import re
from collections.abc import Iterable

from pcsdash.filters.bench.arguments import Setting
from pcsdash.filters.bench.catalogue import DISTURBS, Option, catalogue, option_variables
from pcsdash.filters.bench.result import Undecidable
from pcsdash.filters.bench.spelling import SPELLERS, Refused, Typed, Unmodelled, Value, mail_accumulates
from pcsdash.filters.bench.submission import Submission, SubmissionError

DEFAULT_FOLDER = "/home/user"
_LAYOUT = DISTURBS["extra-node-info"]
_OLD_NAMES = ("cpu_bind", "pack-group", "tasks-per-node")  # Typed by a user, they count as the new ones.


class Options:
    def __init__(self, submission: Submission) -> None:
        self.submission = submission
        self.known = catalogue(submission.command, submission.slurm_version)
        self.folder = submission.environment.get("PWD", DEFAULT_FOLDER)
        self.argv: list[str] = []
        self._values: dict[str, Value] = {} if submission.command == "salloc" else {"chdir": self.folder}
        self._set: set[str] = set()
        self.from_environment: set[str] = set()
        self.spoilt: set[str] = set()  # Options that hold the remains of a refused value.

    def read(self, name: str) -> str | None:
        """What `options[name]` gives the script."""
        value = self._value(self.known[name])
        if isinstance(value, Unmodelled):
            what = f"--{name}={value.typed}" if value.typed else f"the option {name} here"
            raise Undecidable(f"The script reads {what}, and the bench does not know how Slurm formats that.")
        return value

    def is_modelled(self, name: str) -> bool:
        return not isinstance(self._value(self.known[name]), Unmodelled)

    def names_set(self) -> list[str]:
        return sorted(self._set)

    def shown(self) -> dict[str, str | None]:
        """The options that are set, for display. A value is shown as typed if Slurm's format is not known."""
        values = {name: self._value(self.known[name]) for name in self.names_set()}
        return {
            name: value.typed if isinstance(value, Unmodelled) else value for name, value in values.items()
        }

    def assign(self, option: Option, text: str | None) -> None:
        text = text if option.takes_value else None
        typed = Typed(option.name, text, self._value(option), self.submission, self.folder)
        # Where mail types accumulate, after one is refused, Slurm refuses every later one.
        if option.kind == "mail" and option.name in self.spoilt and mail_accumulates(typed.version):
            raise typed.refused
        try:
            self._values[option.slot] = SPELLERS[option.kind](typed)
        except Refused:
            # These parsers store their result before they check it.
            if option.kind == "size":
                self._values[option.slot] = None
            elif option.kind in ("nodes", "mail"):
                self._values[option.slot] = Unmodelled(text or "")
                self.spoilt.add(option.name)
            raise
        self._set.add(option.name)
        self.spoilt.discard(option.name)
        for other in DISTURBS.get(option.name, ()):
            if self.known[other].available:
                self._values[other] = Unmodelled("")
        self._derive(option)

    def _derive(self, option: Option) -> None:
        """--extra-node-info is another way to write three options, and reads as those that are set."""
        value = self._values[option.slot]
        if option.name == "extra-node-info" and isinstance(value, str):
            self._values.update(zip(_LAYOUT, [*value.split(":"), "-2", "-2"], strict=False))
        elif option.name in _LAYOUT:
            counts = [self._value(self.known[name]) for name in _LAYOUT]
            if isinstance(counts[0], str) and counts[0] != "-2":
                self._values["extra-node-info"] = ":".join(str(each) for each in counts if each != "-2")

    def imply(self, name: str, value: Value) -> None:
        """Give an option a value that Slurm fills in by itself, which does not count as set."""
        if name not in self._set and self.known[name].available:
            self._values[name] = value

    def apply(self, settings: Iterable[Setting]) -> None:
        """Apply the user's own options. The command exits on an invalid one, before the script is called."""
        for option, text in settings:
            if option.name in _OLD_NAMES:
                option = self.known[option.slot]
            self.from_environment.discard(option.name)
            try:
                self.assign(option, text if option.needs_value else text or None)
            except Refused as error:
                command = self.submission.command
                raise SubmissionError(f"{command} itself refuses --{option.name}={text}: {error}") from error

    def apply_environment(self) -> None:
        for variable, option in option_variables(self.submission.command, self.submission.slurm_version):
            text = self.submission.environment.get(variable)
            if text is None:
                continue
            if option.takes_value or re.fullmatch(r"|yes|[+-]?0*[1-9][0-9]*", text.lower()):
                self.apply([(option, text)])
                self.from_environment.add(option.name)
            else:
                self._reset(option)

    def start_component(self) -> None:
        for option in self.known.values():
            if option.reset_for_each_component:
                self._reset(option)

    def _reset(self, option: Option) -> None:
        self._values.pop(option.slot, None)
        for names in (self._set, self.from_environment, self.spoilt):
            names.discard(option.name)

    def _value(self, option: Option) -> Value:
        return self._values.get(option.slot, option.unset)
