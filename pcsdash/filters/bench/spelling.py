"""How Slurm parses an option's value, and how it formats that value for a script.

Each function takes the typed value and returns what the script reads. It raises `Refused` if Slurm would
refuse the value, and returns `Unmodelled` if the bench does not know Slurm's result.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from pcsdash.filters.bench.submission import REFERENCE_SLURM, Submission
from pcsdash.slurm import parsers
from pcsdash.slurm.versions import at_least

INT_MAX = 2**31 - 1
UNLIMITED, INVALID = -1, -2
# What C's strtol accepts, limited in length so that Python's int() stays fast.
_INTEGER = r"\s*[+-]?[0-9]{1,30}"


@dataclass(frozen=True)
class Unmodelled:
    typed: str


Value = str | Unmodelled | None


class Refused(Exception):
    """Slurm logs an error and keeps going."""


class Fatal(Refused):
    """Slurm logs an error and exits, even when it was the script that gave the value."""


@dataclass(frozen=True)
class Typed:
    name: str
    text: str | None  # None for an option given without a value.
    previous: Value
    submission: Submission
    folder: str

    @property
    def version(self) -> str:
        return self.submission.slurm_version

    @property
    def refused(self) -> Refused:
        return Refused(f"Invalid --{self.name} specification")


def minutes(text: str) -> int | None:
    """`slurm.time_str2mins`. None where Slurm's arithmetic overflows or goes negative."""
    total = parsers.minutes(f"{text}0" if re.fullmatch(r"[0-9]+-", text) else text)
    if total is None:
        return None if re.fullmatch(r"-[0-9:]+|[0-9:-]*[0-9]{10}[0-9:-]*", text[:100]) else INVALID
    if total == parsers.UNLIMITED:
        return UNLIMITED
    return int(total) if total * 60 <= INT_MAX - 59 else None


def _time(typed: Typed) -> Value:
    total = minutes(typed.text or "")
    if total is None:
        return Unmodelled(typed.text or "")
    if total == INVALID:
        raise typed.refused
    return "UNLIMITED" if total in (UNLIMITED, 0) else parsers.time_text(total * 60)


def _size(typed: Typed) -> Value:
    match = re.fullmatch(rf"({_INTEGER})(?:([kmgt])b?)?", typed.text or "", re.IGNORECASE | re.ASCII)
    if not match or int(match[1]) < 0:
        raise typed.refused
    kilobytes = int(match[1]) * 1024 ** "kmgt".index((match[2] or "m").lower())
    size = (kilobytes + 1023) // 1024
    if size >= 2**53:
        return Unmodelled(match[0])
    for unit in ("", "G", "T", "P"):
        if size % 1024:
            return f"{size}{unit}"
        size //= 1024
    return f"{size}?"


def _count(typed: Typed) -> Value:
    text = typed.text or ""
    if not re.fullmatch(_INTEGER, text, re.ASCII) or not 0 < int(text) <= INT_MAX:
        raise Fatal(f'Invalid numeric value "{text}" for --{typed.name}.')
    return str(int(text))


def _nodes(typed: Typed) -> Value:
    text = typed.text or ""
    match = re.fullmatch(r"([0-9]{1,6})(k?)(?:-([0-9]{1,6})(k?))?", text.lower())
    if not match:
        if re.fullmatch(r"[-+0-9km,: ]+", text.lower()) and re.search(r"[0-9]", text):
            return Unmodelled(text)
        raise Refused(f'"{text}" is not a valid node count')
    least = int(match[1]) * (1024 if match[2] else 1)
    most = int(match[3]) * (1024 if match[4] else 1) if match[3] else least
    if 0 < most < least:
        raise Refused(f"Maximum node count {most} is less than minimum node count {least}")
    return str(least) if least == most else f"{least}-{most}"


def _nice(typed: Typed) -> Value:
    if typed.text is None:
        return "100"
    match = re.match(_INTEGER, typed.text, re.ASCII)
    nice = int(match[0]) if match else 0
    if abs(nice) > INT_MAX - 2:
        raise Refused(f"Invalid --nice value, out of range (+/- {INT_MAX - 2})")
    return str(nice)


def _gres(typed: Typed) -> Value:
    text = typed.text or ""
    if text.lower() == "none":
        return text
    prefix = "gres:" if typed.version == REFERENCE_SLURM else "gres/"
    if text.startswith(prefix) and "," not in text:
        return text
    if "gres" in text or text.lower() in ("help", "list"):
        return Unmodelled(text)
    return ",".join(prefix + part for part in text.split(","))


_MAIL_TYPES = (
    *("ARRAY_TASKS", "INVALID_DEPEND", "BEGIN", "END", "FAIL", "REQUEUE", "STAGE_OUT"),
    *("TIME_LIMIT_50", "TIME_LIMIT_80", "TIME_LIMIT_90", "TIME_LIMIT"),
)


def mail_accumulates(version: str) -> bool:
    """Whether a later --mail-type adds to an earlier one, instead of replacing it."""
    return not at_least(version, "26.05")


def _mail(typed: Typed) -> Value:
    asked = set((typed.text or "").upper().split(","))
    if asked.isdisjoint({*_MAIL_TYPES, "ALL", "NONE"}):
        raise typed.refused
    if isinstance(typed.previous, Unmodelled) and not mail_accumulates(typed.version):
        typed = replace(typed, previous="NONE")
    if not isinstance(typed.previous, str) or ("NONE" in asked and len(asked) > 1):
        return Unmodelled(typed.text or "")
    earlier = typed.previous.split(",") if mail_accumulates(typed.version) else ()
    asked |= {*earlier, *(_MAIL_TYPES[1:7] if "ALL" in asked else ())}
    return ",".join(name for name in _MAIL_TYPES if name in asked) or "NONE"


_SIGNALS = {"1": "HUP", "2": "INT", "3": "QUIT", "9": "KILL", "10": "USR1", "12": "USR2", "15": "TERM"}
_SIGNALS |= {"6": "ABRT", "14": "ALRM", "18": "CONT", "19": "STOP", "20": "TSTP", "23": "URG", "24": "XCPU"}


def _signal(typed: Typed) -> Value:
    match = re.fullmatch(r"([BR]:)?(?:SIG(?=[A-Z]))?(\w+)(?:@([0-9]{1,4}))?", (typed.text or "").upper())
    name = match and _SIGNALS.get(match[2], match[2])
    if not match or name not in _SIGNALS.values() or not isinstance(typed.previous, str):
        return Unmodelled(typed.text or "")
    if match[1] == "R:" or typed.previous.startswith("R:"):
        is_plain = (
            match[1] == "R:" and not typed.previous.startswith("B:") and typed.submission.command != "srun"
        )
        lead = "" if int(match[3] or 60) == 60 else f"@{int(match[3])}"
        return f"R:{name}{lead}" if is_plain else Unmodelled(typed.text or "")
    if match[1] and typed.submission.command != "sbatch":
        raise typed.refused
    batch_shell_only = match[1] or typed.previous.startswith("B:")  # Once given, it stays.
    seconds = int(match[3] or 60)
    return f"{'B:' if batch_shell_only else ''}{name}{'' if seconds == 60 else f'@{seconds}'}"


_HOURS = {"midnight": "00:00", "elevenses": "11:00", "noon": "12:00", "fika": "15:00", "teatime": "16:00"}


def _date(typed: Typed) -> Value:
    text = typed.text or ""
    if match := re.fullmatch(r"now(?:\+([0-9]{1,4})(?:(second|minute|hour|day|week)s?)?)?", text):
        later = timedelta(**{f"{match[2] or 'second'}s": int(match[1] or 0)})
        return f"{datetime.now(UTC) + later:%Y-%m-%dT%H:%M:%S}"
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    clock = re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9]))?", _HOURS.get(text, text))
    if clock or text in ("today", "tomorrow"):
        hours, minutes, seconds = map(int, clock.groups("0")) if clock else (0, 0, 0)
        when = midnight + timedelta(hours=hours, minutes=minutes, seconds=seconds)
        is_tomorrow = text == "tomorrow" or (clock is not None and when < datetime.now(UTC))
        return f"{when + timedelta(days=is_tomorrow):%Y-%m-%dT%H:%M:%S}"
    if re.fullmatch(r"20[0-9]{2}-[0-9]{2}-[0-9]{2}(T[0-9]{2}(:[0-9]{2}){1,2})?", text):
        with suppress(ValueError):
            return datetime.fromisoformat(text).isoformat()
    return Unmodelled(text)


def _same(*words: str) -> dict[str | None, str]:
    return {word: word for word in words}


_WORDS: dict[str, dict[str | None, str]] = {
    "bell": {None: "bell-always"},
    "exclusive": {None: "exclusive", **_same("exclusive", "oversubscribe", "user", "mcs", "topo")},
    "kill-on-invalid-dep": _same("yes", "no"),
    "no-bell": {None: "bell-never"},
    "no-kill": {None: "set", "set": "set", "off": "unset", "no": "unset"},
    "no-requeue": {None: "no-requeue"},
    "open-mode": {"append": "a", "a": "a", "truncate": "t", "t": "t"},
    "oversubscribe": {None: "oversubscribe"},
    "requeue": {None: "requeue", "expedite": "expedite"},
    "wait-all-nodes": _same("0", "1"),
}


def _word(typed: Typed) -> Value:
    word = _WORDS[typed.name].get(None if typed.text is None else typed.text.lower())
    too_new = word == "topo" and not at_least(typed.version, "24.05")
    if too_new or (not word and typed.name in ("exclusive", "no-kill")):
        raise typed.refused
    return word or Unmodelled(typed.text or "")


_NUMBER = "0|[1-9][0-9]{0,3}"
_BINDING = "(verbose,)?(none|rank|local|(map|mask)_mem:[0-9a-fx,]+)"
# For each remaining option: what it reads as with no value, and the valid values, which read as typed.
_PLAIN: dict[str, tuple[str | None, str]] = {
    **dict.fromkeys(("acctg-freq", "container-type", "gpu-bind", "gpu-freq", "resources"), (None, ".+")),
    **dict.fromkeys(("core-spec", "gid", "msg-timeout", "relative", "thread-spec"), (None, _NUMBER)),
    **dict.fromkeys(("jobid", "priority", "uid"), (None, "0|[1-9][0-9]{0,8}")),
    **dict.fromkeys(("het-group", "pack-group"), (None, "[0-9,-]+")),
    **dict.fromkeys(("immediate", "kill-on-bad-exit", "oom-kill-step"), ("1", _NUMBER)),
    "accel-bind": (None, "v?g?n?"),
    "bcast": ("set", ".+"),
    "compress": ("lz4", "lz4|none"),
    "extra-node-info": (None, "[1-9][0-9]{0,3}(:[1-9][0-9]{0,3}){0,2}"),
    "get-user-env": ("0", "[0-9]{1,4}[LS]?"),
    "gres-flags": (
        None,
        "(enforce|disable)-binding|(multiple-tasks|one-task)-per-sharing|allow-task-sharing",
    ),
    "kill-command": ("TERM", "|".join(_SIGNALS.values())),
    "mem-bind": (None, _BINDING),
    "mem-update": (None, "[0-9]{1,2}@[1-9][0-9]{0,3}"),
    "propagate": ("ALL", ".+"),
    "resv-ports": ("0", _NUMBER),
    "send-libs": ("set", "(?!)"),
    "slurmd-debug": (None, "quiet|fatal|error|info|verbose"),
    "threads": (None, _NUMBER),
    "tres-bind": (None, ".+"),
    "x11": ("all", "all|batch|first|last"),
}
UNCHECKED = {name for name, (_, pattern) in _PLAIN.items() if pattern == ".+"}
_SYNONYMS = {("priority", "top"): "-3", ("send-libs", "yes"): "set", ("send-libs", "y"): "set"}


def _other(typed: Typed) -> Value:
    if (typed.name, typed.submission.command) == ("wait", "srun"):
        return "invalid-context"  # Slurm finds sbatch's option of this name first.
    bare, pattern = _PLAIN.get(typed.name, (None, "(?!)"))
    if typed.text is None:
        return bare or Unmodelled("set")
    if re.fullmatch(pattern, typed.text):
        return typed.text
    return _SYNONYMS.get((typed.name, typed.text.lower())) or Unmodelled(typed.text)


def _clock(text: str) -> str | None:
    """A time that keeps its seconds."""
    total = parsers.minutes(text)
    if total is None or total > 2**20:
        return None
    has_seconds = text.count(":") == 2 or (":" in text and "-" not in text)
    short = -int(text.rpartition(":")[2]) % 60 if has_seconds else 0
    return parsers.time_text(int(total) * 60 - short)


def _delay(typed: Typed) -> Value:
    return _clock(typed.text or "") or Unmodelled(typed.text or "")


def _switches(typed: Typed) -> Value:
    match = re.fullmatch(r"([1-9][0-9]{0,3})(?:@(.+))?", typed.text or "")
    if not match or (match[2] and not _clock(match[2])):
        return Unmodelled(typed.text or "")
    return f"{match[1]}@{_clock(match[2])}" if match[2] else match[1]


_FREQUENCIES = {
    word.lower(): word
    for word in (
        *("Low", "Medium", "Highm1", "High"),
        *("Conservative", "OnDemand", "Performance", "PowerSave", "SchedUtil", "UserSpace"),
    )
}


def _frequency(typed: Typed) -> Value:
    text = (typed.text or "").lower()
    if not all(word in _FREQUENCIES or word.isdecimal() for word in re.split("[-:]", text)):
        return Unmodelled(typed.text or "")
    return re.sub(r"\w+", lambda word: _FREQUENCIES.get(word[0], word[0]), text)


def _profile(typed: Typed) -> Value:
    kinds, asked = ("energy", "lustre", "network", "task"), set((typed.text or "").lower().split(","))
    if not asked <= {*kinds, "all", "none"}:
        return Unmodelled(typed.text or "")
    return "None" if "none" in asked else ",".join(kind.title() for kind in kinds if asked & {kind, "all"})


def _distribution(typed: Typed) -> Value:
    text = re.sub(r"\A\*", "block", (typed.text or "").lower())
    layout = r"arbitrary|plane=[1-9][0-9]{0,3}|(block|cyclic)(:(block|f?cyclic)){0,2}(,(no)?pack)?"
    return text if re.fullmatch(layout, text) else Unmodelled(typed.text or "")


def _folder(typed: Typed) -> Value:
    text = typed.text or ""
    return text if text.startswith("/") else f"{typed.folder}/{text}"


SPELLERS: dict[str, Callable[[Typed], Value]] = {
    "count": _count,
    "date": _date,
    "delay": _delay,
    "exit": lambda typed: Unmodelled(""),
    "file": lambda typed: "/dev/null" if (typed.text or "").lower() == "none" else typed.text,
    "flag": lambda typed: "set",
    "folder": _folder,
    "freq": _frequency,
    "gres": _gres,
    "layout": _distribution,
    "mail": _mail,
    "nice": _nice,
    "nodes": _nodes,
    "other": _other,
    "profile": _profile,
    "switches": _switches,
    "signal": _signal,
    "size": _size,
    "tally": lambda typed: str(int(str(typed.previous)) + 1),
    "text": lambda typed: typed.text or "",
    "time": _time,
    "word": _word,
}
