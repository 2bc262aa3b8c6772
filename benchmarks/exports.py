"""Exporting and verifying the whole log from the command line."""

from collections.abc import Iterator

from benchmarks.rig import RELEASE, Rig
from benchmarks.table import Row
from pcsdash.audit.models import Event

FLAT = 1.2  # the most that ten times the events may cost in memory


def chain_checks(rig: Rig) -> Iterator[Row]:
    """What a worker spends on the chain in a day, at the default intervals."""
    ours, released = (deployment.script("check_chain") for deployment in rig.enlarged)
    daily = [each["whole"] * each["whole_per_day"] + each["new"] * 1440 for each in (ours, released)]
    yield Row(
        f"Checking a chain of {rig.events:,} events",
        "New events each minute, and the whole log daily",
        f"{daily[0]:,.0f} CPU seconds a day: {1000 * ours['new']:.0f} ms for 100 new events, and "
        f"{ours['whole']:.1f} s for all. {RELEASE}: {daily[1]:,.0f} CPU seconds a day",
        ours["whole_per_day"] == 1,
    )


def export_and_verify(rig: Rig) -> Iterator[Row]:
    file, exports, verifies = rig.folder / "events.csv", [], []
    for deployment in (rig.with_history(), rig.enlarged[0]):
        deployment.connect()
        events = Event.objects.count()
        exports.append(deployment.run("audit", "export", "--format", "csv", "--output", file))
        with file.open("rb") as lines:
            if (written := sum(1 for _ in lines) - 1) != events:
                raise RuntimeError(f"The export has {written} of {events} events.")
        verifies.append(deployment.run("audit", "verify"))
    rate = events / exports[-1].seconds
    figure = f"{rate:,.0f} rows/s: {file.stat().st_size / 1e6:.0f} MB in {exports[-1].seconds:.1f} s"
    yield Row(f"CSV export of {events:,} events", "≥ 30,000 rows/s", figure, rate >= 30_000)
    for work, (tenth, whole) in {"CSV export": exports, "Verify": verifies}.items():
        yield Row(
            f"{work} of {events:,} events",
            "Memory flat, under 200 MB",
            f"{whole.megabytes:.0f} MB ({tenth.megabytes:.0f} MB for a tenth), in {whole.seconds:.1f} s",
            whole.megabytes < min(200, FLAT * tenth.megabytes),
        )
