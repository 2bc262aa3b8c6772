"""Making a database large: copies of its fleet, and a long history on a chain that verifies."""

import json
import random
from datetime import timedelta
from typing import Any

from django.db import connection, transaction
from django.utils import timezone

from benchmarks.fleet import INSTANCE_TYPES
from benchmarks.table import note
from pcsdash.audit.chain import COLUMNS, digest_of, load_key
from pcsdash.audit.models import Event, Head
from pcsdash.fleet.models import Limits, Location, Resource
from pcsdash.live.models import Census, Survey, Topic
from pcsdash.live.usage import KEPT_DAYS

PEOPLE = tuple(f"operator-{number}" for number in range(20))
# Each table's row as JSON text is copied with other IDs, and then with these columns replaced.
_COPIED = {
    "access_account": "'name', name || '-' || n",
    "access_grant": "'id', id + n * 1000000",
    "fleet_location": "'id', id + n * 1000000",
    "fleet_resource": "'id', id + n * 1000000, 'location_id', location_id + n * 1000000, "
    "'cluster_id', cluster_id + n * 1000000",
    "fleet_problem": "'id', id + n * 1000000, 'location_id', location_id + n * 1000000, "
    "'resource_id', resource_id + n * 1000000, 'key', md5(key || n)",
}


def multiply_fleet(times: int) -> None:
    """Copy each account with its mirror and problems. That takes seconds, and a sync would take minutes."""
    with transaction.atomic(), connection.cursor() as cursor:
        for table, columns in _COPIED.items():
            account = "id" if table == "access_account" else "account_id"
            moved = f"replace(to_jsonb(t)::text, {account}, ({account}::bigint + n * 1000)::text)"
            row = f"replace({moved}, 'pcs_', 'pcs_' || n)::jsonb || jsonb_build_object({columns})"
            cursor.execute(
                f"INSERT INTO {table} SELECT twin.* FROM {table} t, generate_series(1, {times - 1}) n, "
                f"LATERAL (SELECT {row} AS value) copied, "
                f"jsonb_populate_record(NULL::{table}, copied.value) twin WHERE t.{account} IS NOT NULL"
            )


def add_usage() -> None:
    """What a month of running leaves: sizes, counts of instances, and a row a day for clusters and groups."""
    now = timezone.now()
    sizes = {name: {"vcpus": 48, "gpus": 4 if name[0] in "gp" else 0} for name in INSTANCE_TYPES}
    locations = list(Location.objects.values_list("pk", flat=True))
    Limits.objects.bulk_create(Limits(location_id=pk, sizes=sizes) for pk in locations)
    groups = Resource.objects.filter(kind="node_group").values_list("pk", flat=True)
    Census.objects.bulk_create((Census(group_id=pk, running=2, present=2) for pk in groups), 2000)
    topics = (Topic.INSTANCES, Topic.SIZES, Topic.USAGE, Topic.IMAGES, Topic.RESERVATIONS)
    Survey.objects.bulk_create(Survey.of_regions(topics, locations))
    Survey.objects.update(read_at=now, tried_at=now)
    with connection.cursor() as cursor:
        born = json.dumps({"createdAt": (now - timedelta(days=90)).isoformat()})
        cursor.execute("UPDATE fleet_resource SET document = document || %s::jsonb", [born])
        cursor.execute(
            "INSERT INTO live_dailyusage (resource_id, day, until, covered_hours, node_hours, used_hours, "
            "idle_hours) SELECT id, current_date - ago, now(), 24, 48, 36, 12 "
            f"FROM generate_series({KEPT_DAYS - 1}, 0, -1) ago, fleet_resource "
            "WHERE kind <> 'queue' ORDER BY 2"
        )
        cursor.execute("VACUUM FULL ANALYZE fleet_resource")


def fill(total: int) -> None:
    """Append events until there are this many. COPY takes a fraction of the time that `log()` would."""
    head = Head.objects.get()
    if head.event_id >= total:
        return
    note(f"Filling the log to {total:,} events")
    key, dice = load_key(head.key_fingerprint), random.Random(0)
    subjects = [
        vars(resource.subject) for resource in Resource.objects.only("arn", "account", "region", "name")
    ]
    time = Event.objects.get(pk=head.event_id).time
    pace = (timezone.now() - time) / (total - head.event_id)
    with transaction.atomic(), connection.cursor() as cursor:
        with cursor.copy(f"COPY audit_event ({', '.join(COLUMNS)}, digest) FROM STDIN") as copy:
            while head.event_id < total:
                head.event_id, time = head.event_id + 1, time + pace
                event = _event(dice, dice.choice(subjects)) | {"id": head.event_id, "time": time}
                values = [event[column] for column in COLUMNS]
                head.digest = digest_of(key, head.digest, values)
                *plain, diff, detail = values
                copy.write_row([*plain, json.dumps(diff), json.dumps(detail), head.digest])
        head.save()
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")  # as autovacuum would have, over the months of such a history


def _event(dice: random.Random, subject: dict[str, str]) -> dict[str, Any]:
    """Half are changes of status, and the rest edits and problems."""
    name, roll = subject["name"], dice.random()
    event: dict[str, Any] = subject | {
        "actor": "pcsdash",
        "source": "worker",
        "outcome": "ok",
        "change_id": None,
        "request_id": "",
        "diff": [],
    }
    if roll < 0.5:
        summary, detail = f"{name} went from UPDATING to ACTIVE", {"before": "UPDATING", "after": "ACTIVE"}
        return event | {"action": "resource.status", "summary": summary, "detail": detail}
    if roll < 0.6:
        detail = {"code": "UpdateFailed", "message": "The launch template does not exist."}
        return event | {"action": "problem.resolved", "summary": "UpdateFailed has cleared", "detail": detail}
    path = ["slurmConfiguration", "slurmCustomSettings", "Weight"]
    return event | {
        "actor": dice.choice(PEOPLE),
        "action": "resource.changed",
        "summary": f"Changed {name}",
        "request_id": f"{dice.getrandbits(128):032x}",
        "diff": [{"path": path, "before": str(dice.randrange(100)), "after": str(dice.randrange(100))}],
        "detail": {"reason": "Prefer the cheaper instances while the reservation lasts"},
    }
