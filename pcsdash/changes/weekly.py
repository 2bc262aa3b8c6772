"""When a weekly change starts and is restored. Its times follow a zone's clocks through daylight saving."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, time, timedelta
from functools import cache
from itertools import count
from zoneinfo import ZoneInfo, available_timezones

from pcsdash.refusals import Invalid

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")


@cache
def zone_names() -> list[str]:
    return sorted(available_timezones() - {"localtime", "Factory"})


def zone_named(name: str) -> ZoneInfo:
    if name not in zone_names():
        raise Invalid(f"There is no time zone {name[:64]!r}. Give a name such as Europe/London or UTC.")
    return ZoneInfo(name)


@dataclass(frozen=True)
class Moments:
    """A time of day, on some days of the week."""

    days: tuple[str, ...]
    at: time

    def after(self, clock: datetime) -> Iterator[datetime]:
        """The times are naive: they are what a clock in the zone shows."""
        for offset in count():
            moment = datetime.combine(clock.date() + timedelta(days=offset), self.at)
            if moment > clock and DAYS[moment.weekday()] in self.days:
                yield moment

    def __str__(self) -> str:
        days = "every day" if self.days == DAYS else ", ".join(day.capitalize() for day in self.days)
        return f"{days} at {self.at:%H:%M}"


@dataclass(frozen=True)
class Weekly:
    time_zone: str
    starts: Moments
    restores: Moments

    @classmethod
    def like(cls, start: datetime, restore: datetime, time_zone: str, days: Collection[str] = ()) -> "Weekly":
        """The pattern of a first run: once a week, or starting and restored on each of `days`."""
        zone = zone_named(time_zone)
        start = max(start, restore - timedelta(days=8))  # A zone cannot show every earlier time.
        first, last = (each.astimezone(zone).replace(tzinfo=None, microsecond=0) for each in (start, restore))
        if last - first >= timedelta(days=7):
            raise Invalid("A change that repeats weekly must be restored within a week of its start.")
        if unknown := sorted(set(days) - set(DAYS)):
            raise Invalid(f"{unknown[0][:20]!r} is not one of {', '.join(DAYS)}.")
        chosen = tuple(day for day in DAYS if day in days)
        starts, restores = (Moments(chosen or (DAYS[each.weekday()],), each.time()) for each in (first, last))
        if DAYS[first.weekday()] not in starts.days:
            raise Invalid(f"It first starts on a {first:%A} in {time_zone}, which is not one of its days.")
        if (expected := next(restores.after(first))) != last:
            raise Invalid(
                f"On those days, a run that starts on {first:%A at %H:%M} is restored on "
                f"{expected:%A %Y-%m-%d at %H:%M} in {time_zone}. Give that time, or other days."
            )
        if chosen and first.time() == last.time():
            raise Invalid("It would start again as soon as it is restored. Give different times of day.")
        return cls(time_zone, starts, restores)

    def next_run(self, after: datetime) -> tuple[datetime, datetime]:
        """The first start later than `after`, and its restore, in UTC.

        A time that the clocks skip comes that much later, and one that they repeat counts the first time.
        """
        zone = ZoneInfo(self.time_zone)
        day_before = after.astimezone(zone).replace(tzinfo=None) - timedelta(days=1)
        runs = (
            [each.replace(tzinfo=zone).astimezone(UTC) for each in (clock, next(self.restores.after(clock)))]
            for clock in self.starts.after(day_before)
        )
        return next((start, restore) for start, restore in runs if after < start < restore)

    def __str__(self) -> str:
        return f"Starts {self.starts}, and is restored {self.restores} ({self.time_zone})"
