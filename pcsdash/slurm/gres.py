"""Check a node group's GRES records, and its `Gres` setting against them."""

import re
from collections.abc import Iterator, Sequence

from pcsdash.slurm import parsers
from pcsdash.slurm.objections import Objection, refusal, warning
from pcsdash.slurm.settings import Context, GresRecord, Settings, value_of
from pcsdash.slurm.versions import major

_SHARED = ("mps", "shard")  # Slices of a GPU, whose counts PCS does not check.


def check(settings: Settings, context: Context) -> Iterator[Objection]:
    records = context.gres_records
    for record in records:
        yield from _check_record(record)
    gpus = [each for each in records if value_of(each, "Name").lower() == "gpu" or _detects(each)]
    if len(gpus) > 1:
        yield refusal("gres_record", f"A node group has at most one GPU record. {_as_one(gpus)}")
    if (
        major(context.version or "") == "25.11"
        and any(map(_detects, records))
        and not value_of(settings, "Sockets")
    ):
        yield warning("setting_needs", "On Slurm 25.11, a GRES record with AutoDetect needs Sockets set too.")
    for entry in parsers.items(value_of(settings, "Gres")):
        yield from _check_declared(entry.strip(), records)


def _as_one(gpus: Sequence[GresRecord]) -> str:
    """How to merge several GPU records."""
    if any(map(_detects, gpus)):
        return "An AutoDetect record counts as one: keep it or the Name=gpu record."
    files = [value_of(record, "File") for record in gpus]
    numbers = sorted(
        int(match[1]) for file in files if (match := re.fullmatch(r"/dev/nvidia([0-9]{1,4})", file))
    )
    if len(numbers) == len(files) and numbers == list(range(numbers[0], numbers[0] + len(files))):
        return f"Write one record with File=/dev/nvidia[{numbers[0]}-{numbers[-1]}]."
    return "Write one record whose File names every device, as in File=/dev/nvidia[0-3]."


def _detects(record: GresRecord) -> bool:
    return value_of(record, "AutoDetect").lower() not in ("", "off")


def _check_record(record: GresRecord) -> Iterator[Objection]:
    name, files, multiple = (value_of(record, key) for key in ("Name", "File", "MultipleFiles"))
    which = "The GRES record " + (
        " ".join(f"{key}={record[key]}" for key in sorted(record)) or "that is empty"
    )
    if not name and not _detects(record):
        yield refusal("gres_record", f"{which} needs a Name, or an AutoDetect other than off.")
    if name.lower() == "gpu" and not (files or multiple or _detects(record)):
        yield refusal("gres_record", f"{which} needs File, MultipleFiles or AutoDetect.")
    if files and multiple:
        yield refusal("gres_record", f"{which} has both File and MultipleFiles. Keep one.")
    count, devices = parsers.gres_count(value_of(record, "Count")), parsers.device_count(files)
    if count and devices and count != devices and name.lower() not in _SHARED:
        yield warning(
            "gres_record", f"{which} counts {count} but names {devices} files, which drains the node."
        )


def _check_declared(entry: str, records: Sequence[GresRecord]) -> Iterator[Objection]:
    name, *details = entry.replace(":no_consume", "").split(":")
    count = parsers.gres_count(details[-1]) if details else None
    kinds = details if count is None else details[:-1]
    named = [record for record in records if value_of(record, "Name").lower() == name.lower()]
    detected = [record for record in records if _detects(record) and not value_of(record, "Name")]
    if name.lower() == "gpu" and (detected or any(map(_detects, named))):
        return  # Only the node knows what it will find.
    if not named:
        yield refusal("gres_mismatch", f"{entry} in Gres needs a GRES record with Name={name}. Add one.")
        return
    # PCS checks the type only if the record has one.
    if kinds and name.lower() == "gpu" and any(value_of(record, "Type") for record in named):
        named = [record for record in named if value_of(record, "Type").lower() == kinds[0].lower()]
        if not named:
            yield refusal(
                "gres_mismatch", f"{entry} in Gres needs a GRES record with Type={kinds[0]}. Add one."
            )
            return
    offered = sum(map(_count, named))
    if count and count > offered and name.lower() not in _SHARED:
        yield refusal(
            "gres_mismatch",
            f"{entry} in Gres is more than the {offered} in the GRES records. Lower the count.",
        )


def _count(record: GresRecord) -> int:
    count = parsers.gres_count(value_of(record, "Count"))
    return count if count is not None else parsers.device_count(value_of(record, "File")) or 1
