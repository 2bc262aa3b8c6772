"""Parsing dates as people type them. A date means its whole period (a year, a day, a minute).

Times are UTC unless they carry an offset.
"""

import re
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from dateutil import parser
from dateutil.relativedelta import relativedelta
from django.utils.timezone import now

from pcsdash.refusals import Invalid

EXAMPLES = "2026-03-04, 4 March 2026 14:30, March 2026, Q1 2026, yesterday or 7 days ago"

_UNITS = ("year", "month", "day", "hour", "minute", "second")
_MICROSECOND = timedelta(microseconds=1)
_AGO = re.compile(r"(?:last |past )?(\d{1,5}|an? ) ?(min|minute|h|hour|d|day|w|week|month|y|year)s?(?: ago)?")
_AGO_UNITS = {"min": "minute", "h": "hour", "d": "day", "w": "week", "y": "year"}
_NEAR = re.compile(r"(this|last) (week|month|quarter|year)")
_QUARTER = re.compile(r"(?:(\d{4})[-/ ]?)?q([1-4])(?:[-/ ]?(\d{4}))?")
_NEAR_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}
# dateutil misreads these: it takes "1-31 March 2026" as 20:26 on a day in 2001, lets a second time replace
# the first, takes "5m" as five past the hour, and guesses one of three orders for six digits.
_MISREAD = re.compile(r"^\d\d?[-/]\d\d? [A-Z]{3}|:\d\d.*[ ,]\d\d?:\d\d|\d ?[MS]\b|^\d{6}\b|^\d{1,3}$")
_WEEKDAY = re.compile(r"\b(MON|TUE|WED|THU|FRI|SAT|SUN)")
_YEAR_FIRST = re.compile(r"\d{4}(?:[-/. ]?(\d{1,2}))?")
# A text is parsed with each of these as the default. The results agree only in the fields that it states.
_PROBES = (datetime(2000, 1, 1, 0, 0, 0, tzinfo=UTC), datetime(2004, 3, 2, 1, 1, 1, tzinfo=UTC))


def start_of(text: str) -> datetime:
    """The first instant of the period that the text names. Raises Invalid."""
    return span_of(text)[0]


def end_of(text: str) -> datetime:
    """The last instant of the period, so that a range includes all of its last day. Raises Invalid."""
    return span_of(text)[1]


def span_of(text: str) -> tuple[datetime, datetime]:
    words = " ".join(text.lower().split())
    try:
        start, length = _relative(words) or _absolute(words)
        return start.astimezone(UTC), (start + length - _MICROSECOND).astimezone(UTC)
    except (ValueError, ArithmeticError) as error:
        raise Invalid(f"“{text.strip()[:80]}” is not a valid date. Try {EXAMPLES}.") from error


def _relative(words: str) -> tuple[datetime, relativedelta] | None:
    moment = now()
    today = moment.replace(hour=0, minute=0, second=0, microsecond=0)
    if words == "now":
        return moment, _length("microsecond")
    day, _, time = words.partition(" ")
    if day in _NEAR_DAYS:
        return _absolute(f"{today + _length('day', _NEAR_DAYS[day]):%Y-%m-%d} {time}".strip())
    if match := _AGO.fullmatch(words):
        count = int(match[1]) if match[1].isdigit() else 1
        return moment - _length(_AGO_UNITS.get(match[2], match[2]), count), _length("microsecond")
    if (match := _QUARTER.fullmatch(words)) and not (match[1] and match[3]):
        year = int(match[1] or match[3] or today.year)
        return datetime(year, 3 * int(match[2]) - 2, 1, tzinfo=UTC), _length("quarter")
    if match := _NEAR.fullmatch(words):
        start = {
            "week": today - timedelta(days=today.weekday()),
            "month": today.replace(day=1),
            "quarter": today.replace(month=today.month - (today.month - 1) % 3, day=1),
            "year": today.replace(month=1, day=1),
        }[match[2]]
        return start - _length(match[2], int(match[1] == "last")), _length(match[2])
    return None


def _absolute(words: str) -> tuple[datetime, relativedelta]:
    # dateutil reads "UTC+2" the POSIX way, as two hours behind. And a URL turns an offset's + into a space.
    text = re.sub(r"(?:UTC|GMT) ?(?=[+-]\d)", "", words.upper().replace("\N{EN DASH}", "-"))
    text = re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text) if re.search(r"\dT\d", text) else text
    year_first = _YEAR_FIRST.match(text)
    if len(text) > 80 or (year_first and int(year_first[1] or 1) > 12) or _MISREAD.search(text):
        raise ValueError(text)
    orders = [(False, True)] if year_first else [(True, False), (False, False)]
    if re.match(r"\d\d([-/.])\d\d?\1\d\d?\b", text):
        orders.append((False, True))
    readings = sorted({_read(text, *order) for order in orders})
    if len(readings) > 1:
        meanings = " or ".join(f"{start.day} {start:%B %Y}" for start, _ in readings)
        raise Invalid(f"“{words}” could mean {meanings}. Write it like {readings[0][0]:%Y-%m-%d}.")
    start, unit = readings[0]
    if (weekday := _WEEKDAY.search(text)) and weekday[1] != f"{start:%a}".upper():
        raise Invalid(f"“{words}” has the wrong weekday: {start.day} {start:%B %Y} is a {start:%A}.")
    return start, _length(unit)


def _read(text: str, day_first: bool, year_first: bool) -> tuple[datetime, str]:
    """The span's start, and the smallest unit that the text states."""
    one, other = (
        parser.parse(text, default=probe, dayfirst=day_first, yearfirst=year_first, tzinfos=_zone)
        for probe in _PROBES
    )
    stated = [unit for unit in _UNITS if getattr(one, unit) == getattr(other, unit)]
    if not stated:
        raise ValueError(text)
    first, last = _UNITS.index(stated[0]), _UNITS.index(stated[-1])
    if last - first + 1 != len(stated) or stated[0] == "day":
        raise ValueError(text)
    today = now()
    start = one.replace(**{unit: getattr(today, unit) for unit in _UNITS[:first]})
    return start.replace(tzinfo=start.tzinfo or UTC), "microsecond" if start.microsecond else stated[-1]


def _zone(name: str | None, offset: int | None) -> tzinfo:
    if offset is None and name:
        raise Invalid(f"The time zone “{name}” can mean several things. Give an offset, such as +02:00.")
    return timezone(timedelta(seconds=offset or 0))


def _length(unit: str, count: int = 1) -> relativedelta:
    if unit == "quarter":
        return relativedelta(months=3 * count)
    return relativedelta(**{f"{unit}s": count})  # type: ignore[arg-type]
