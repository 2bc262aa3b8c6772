"""Simulates Slurm's cli_filter/lua plugin: calls the script, and answers its requests."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from pcsdash.filters.bench import constants
from pcsdash.filters.bench.catalogue import EARLY, Option
from pcsdash.filters.bench.checks import may_end_the_command
from pcsdash.filters.bench.names import EXTRA_KEYS, unknown_name_warning
from pcsdash.filters.bench.node import look_up
from pcsdash.filters.bench.options import Options
from pcsdash.filters.bench.process import Fields, LuaProcess
from pcsdash.filters.bench.result import Level, Message, Undecidable
from pcsdash.filters.bench.spelling import UNCHECKED, Fatal, Refused, minutes
from pcsdash.filters.bench.submission import REFERENCE_SLURM
from pcsdash.slurm.versions import at_least

MOST_PRINTED = 200
MOST_REMARKS = 50
LONGEST_MESSAGE = 2000
DEFAULT_CLUSTER_NAME = "bench"
LOG_USER_WARNING = "slurm.log_user never works in a CLI filter: it raises an error. Use slurm.log_error."


class Transcript:
    """The messages of one run, limited to a readable number and length."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self._printed = self._remarks = 0

    def print(self, level: Level, text: str) -> None:
        self._printed += 1
        if self._printed <= MOST_PRINTED:
            self._add(level, text)
        elif self._printed == MOST_PRINTED + 1:
            self._add(Level.NOTE, f"Only the script's first {MOST_PRINTED} messages are shown.")

    def remark(self, level: Level, text: str) -> None:
        """Add a minor message. These are capped, because a script can cause any number of them."""
        if self._remarks < MOST_REMARKS:
            self._remarks += self.explain(text, level)

    def explain(self, text: str, level: Level = Level.WARNING) -> bool:
        """Add a reason for the verdict. These are never capped. Returns whether the message was new."""
        new = Message(level, readable(text[:LONGEST_MESSAGE])) not in self.messages
        if new:
            self._add(level, text)
        return new

    def _add(self, level: Level, text: str) -> None:
        self.messages.append(Message(level, readable(text[:LONGEST_MESSAGE])))


def readable(text: str) -> str:
    """Lua's strings are bytes. Replace those that are not UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


@dataclass(frozen=True)
class Outcome:
    """How a call ended: with an error, a number, or something else, which `other` describes."""

    error: str | None = None
    number: float | None = None
    other: str | None = None

    @property
    def refuses(self) -> bool:
        # Slurm casts the number to an int, so 0.5 is a success.
        return self.number is not None and not abs(self.number) < 1


class Plugin:
    def __init__(self, lua: LuaProcess, options: Options, transcript: Transcript) -> None:
        self.lua, self.options, self.transcript = lua, options, transcript
        self.submission = options.submission
        self.early = False  # True during sbatch's first pass over its options.
        self.read_unset_variable = False
        self._names_checked: set[str] = set()
        self._answers: Mapping[str, Callable[..., Fields | None]] = {
            "argv": lambda: self.options.argv,
            "get": self._get,
            "getenv": self._getenv,
            "json_env": self._json_env,
            "json_options": self._json_options,
            "log": lambda level, text: self.transcript.print(Level(level), f"lua: {text}"),
            "members": self._members,
            "minutes": self._minutes,
            "missing": self._missing,
            "needs_node": self._needs_node,
            "node": lambda kind, name, call: [look_up(self.submission.node, kind, name, call)],
            "output": lambda text: self.transcript.print(Level.OUTPUT, text.removesuffix("\n")),
            "set": self._set,
            "spank": lambda: self._note(
                "The script reads SPANK options, and the bench has no SPANK plugins."
            ),
            "varies": lambda name: self._note(
                f"The script calls {name}, so another run may end differently."
            ),
        }
        self._serve()

    def call(self, name: str, *arguments: object) -> Outcome:
        self.lua.send([name, *map(str, arguments)])
        return self._serve()

    def check_name(self, name: str) -> bool:
        known = name in self.options.known
        if not known and name not in EXTRA_KEYS and len(self._names_checked) < MOST_REMARKS:
            if name not in self._names_checked:
                self._warn(unknown_name_warning(name, self.options.known))
            self._names_checked.add(name)
        return known

    def _serve(self) -> Outcome:
        while True:
            match self.lua.receive():
                case ["ready"]:
                    return Outcome()
                case ["raised", error]:
                    return Outcome(error=error)
                case ["returned_number", str(number)]:
                    return Outcome(number=float(number))
                case ["returned_other", other]:
                    return Outcome(other=other)
                case [str(request), *arguments]:
                    self.lua.send(self._answers[request](*arguments) or ())

    def _warn(self, text: str) -> None:
        self.transcript.remark(Level.WARNING, text)

    def _note(self, text: str) -> None:
        self.transcript.remark(Level.NOTE, text)

    def _members(self) -> Fields:
        """The part of the `slurm` table that depends on the version, as name, kind, value."""
        version = self.submission.slurm_version
        members = [(name, "number", str(value)) for name, value in constants.constants(version).items()]
        cluster = self.submission.environment.get("SLURM_CLUSTER_NAME", DEFAULT_CLUSTER_NAME)
        members.append(("CLUSTER_NAME", "text", cluster))
        if version != REFERENCE_SLURM:
            members.append(("get_qos_priority", "needs_node", ""))
        if at_least(version, "25.11"):
            members.append(("log_user", "raises", "attempt to call a nil value (field 'user_msg')"))
        if at_least(version, "26.05"):
            members += [(name, "needs_node", "") for name in ("to_json", "from_json", "to_yaml", "from_yaml")]
        return [field for member in members for field in member]

    def _get(self, name: str) -> Fields:
        if name == "type":
            return [self.submission.command]
        if name == "chdir" and "PWD" not in self.submission.environment:
            self._note(
                f"The working folder is {self.options.folder}. Set PWD in the environment to change it."
            )
        return [self.options.read(name) if self.check_name(name) else None]

    def _set(self, name: str, text: str) -> None:
        command = self.submission.command
        if name in EXTRA_KEYS:
            self._warn(f'options["{name}"] cannot be set.')
        elif not self.check_name(name):
            return
        elif not (option := self.options.known[name]).available:
            self._note(f"{command} has no --{name}, so setting it does nothing.")
        elif name in EARLY[command] and not self.early:
            self._warn(f"{command} has already read --{name}, so setting it here does nothing.")
        elif option.kind == "exit":
            raise Undecidable(f"The script sets --{name}, which ends the command.")
        elif may_end_the_command(name, text):
            raise Undecidable(
                f'The script sets {name} to "{text}". Only real Slurm can tell if that is valid.'
            )
        else:
            self._assign(option, text)

    def _assign(self, option: Option, text: str) -> None:
        try:
            self.options.assign(option, text)
        except Fatal:
            raise
        except Refused as error:
            self.transcript.print(Level.ERROR, str(error))
            self._warn(f'Slurm refuses "{text}" for {option.name}, and the script carries on without it.')
            return
        if option.name in UNCHECKED or not self.options.is_modelled(option.name):
            self._note(
                f'The bench does not check "{text}" for {option.name}. Slurm ignores an invalid value.'
            )
        if not option.takes_value and text.lower() in ("", "0", "no", "false", "unset"):
            self._warn(f'Any value turns {option.name} on, even "{text}".')

    def _getenv(self, name: str) -> Fields:
        if name not in self.submission.environment:
            self.read_unset_variable = True
            self._note(f"The script reads ${name}, which this environment does not set.")
        return [self.submission.environment.get(name)]

    def _json_env(self) -> Fields:
        hidden = ("SLURM_", "SPANK_", "_SLURM_SPANK_OPTION_")
        variables = self.submission.environment.items()
        return [_json({name: value for name, value in variables if not name.startswith(hidden)})]

    def _json_options(self) -> Fields:
        values = {name: self.options.read(name) for name in self.options.names_set()}
        return [_json({**values, "argv": self.options.argv})]

    def _minutes(self, text: str) -> Fields:
        if (total := minutes(text)) is None:
            # 22.05 formats "no time limit" as a number of days that overflows when it is parsed again.
            raise Undecidable(
                f'slurm.time_str2mins("{text}") is out of range, so Slurm\'s result is undefined.'
            )
        return [str(total)]

    def _missing(self, name: str) -> None:
        if name == "log_user":
            self._warn(LOG_USER_WARNING)
        elif constants.may_exist(name, self.submission.slurm_version):
            raise Undecidable(
                f"The bench does not know whether Slurm has slurm.{name}. If not, it reads as nil, "
                "and returning nil accepts the job. slurm.ERROR always exists."
            )
        else:
            self._warn(f"Slurm {self.submission.slurm_version} has no slurm.{name}: it reads as nil.")

    def _needs_node(self, call: str) -> None:
        raise Undecidable(f"The script uses {call}, which needs a real node.")


def _json(value: Mapping[str, object]) -> str:
    """JSON formatted exactly as Slurm does it, because scripts search this text with patterns."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).replace("/", "\\/")
