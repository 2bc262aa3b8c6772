"""Parse values as Slurm does. Each parser returns None for text that Slurm would not accept."""

import math
import re

UNLIMITED = math.inf

_NO_LIMIT = ("unlimited", "infinite")
_TRUTH = {
    "yes": True,
    "true": True,
    "up": True,
    "1": True,
    "no": False,
    "false": False,
    "down": False,
    "0": False,
}
_UNIT_SECONDS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}
_TIME_UNIT = r"w(?:eeks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?"
_TIME_PART = rf"([0-9]{{1,9}}(?:\.[0-9]{{1,9}})?) *({_TIME_UNIT}) *"


def minutes(text: str) -> float | None:
    """A time such as 90, 1:30:00 or 2-12, rounded up to whole minutes."""
    if text.lower() in (*_NO_LIMIT, "-1"):
        return UNLIMITED
    match = re.fullmatch(r"(?:([0-9]{1,9})-)?([0-9]{1,9}(?::[0-9]{1,9}){0,2})", text)
    if not match:
        return None
    parts = [int(part) for part in match[2].split(":")]
    # The first part is hours after a number of days or before two more parts, and otherwise minutes.
    units = (3600, 60, 1) if match[1] or len(parts) == 3 else (60, 1)
    seconds = int(match[1] or 0) * 86400 + sum(part * unit for part, unit in zip(parts, units, strict=False))
    return math.ceil(seconds / 60)


def spoken_seconds(text: str) -> int | None:
    """The seconds in a duration such as "1h30m" or "2 days", which Slurm itself does not accept."""
    if not re.fullmatch(f"(?:{_TIME_PART})+", text.lower()):
        return None
    return round(sum(float(n) * _UNIT_SECONDS[unit[0]] for n, unit in re.findall(_TIME_PART, text.lower())))


def spoken_megabytes(text: str) -> int | None:
    """The megabytes in a size such as "4G" or "512 MB", which slurm.conf itself does not accept."""
    match = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) *([mgt])(?:i?b)?", text.lower())
    return round(float(match[1]) * 1024 ** "mgt".index(match[2])) if match else None


def time_text(seconds: int) -> str:
    """A time in Slurm's own form, such as 01:30:00 or 2-00:00:00."""
    days, rest = divmod(seconds, 86400)
    clock = f"{rest // 3600:02}:{rest // 60 % 60:02}:{rest % 60:02}"
    return f"{days}-{clock}" if days else clock


def number(text: str) -> float | None:
    """A whole number. As in C, a leading 0 is octal and 0x is hexadecimal; a final k multiplies by 1,024."""
    if text.lower() in _NO_LIMIT:
        return UNLIMITED
    match = re.fullmatch(r"\+?(?:0x([0-9a-f]{1,16})|(0[0-7]{0,22})|([1-9][0-9]{0,19}))(k?)", text.lower())
    if not match:
        return None
    value = int(match[1], 16) if match[1] else int(match[2], 8) if match[2] else int(match[3])
    return value * 1024 if match[4] else value


def truth(text: str) -> bool | None:
    return _TRUTH.get(text.lower())


def items(text: str) -> list[str]:
    """The entries of a comma-separated list. A comma in brackets, as in /dev/nvidia[0,2], does not split."""
    return re.findall(r"(?:\[[^\[\]]*\]|[^,])+", text)


def options(text: str) -> set[str]:
    """The names, in lower case, in a list of flags and name=value options."""
    return {item.partition("=")[0].strip().lower() for item in items(text)}


def gres_count(text: str) -> int | None:
    match = re.fullmatch(r"([0-9]{1,19})([kmgtp]?)", text.lower())
    if not match:
        return None
    return int(match[1]) << (10 * " kmgtp".index(match[2] or " "))


def device_count(files: str) -> int:
    """How many device files an expression such as /dev/nvidia[0-3,6] names."""

    def width(ranges: str) -> int:
        spans = re.findall(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", ranges)
        return sum(int(last or first) - int(first) + 1 for first, last in spans)

    return sum(math.prod(map(width, re.findall(r"\[([^\[\]]*)\]", item))) for item in items(files))
