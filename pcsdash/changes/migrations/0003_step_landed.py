"""Record on each step what its last call carried, and what it has changed in AWS."""

from typing import Any

from django.db import migrations

Rows = list[dict[str, Any]]


def fill(apps: Any, schema_editor: Any) -> None:
    steps = apps.get_model("changes", "Step").objects
    for pk in list(steps.exclude(sent_at=None).values_list("pk", flat=True)):
        step = steps.get(pk=pk)
        earlier, carried = _split(step)
        if step.state == "succeeded":
            landed = step.edit_rows
        elif step.operation != "update":
            landed = []
        elif step.state == "failed" and (step.accepted or step.error.startswith("It ended ")):
            landed = earlier + _shown_at_its_end(apps, step, carried)
        elif step.state == "conflict" and step.accepted:
            landed = earlier + carried  # The call was verified, and the conflict was over the tags after it.
        else:
            landed = earlier
        moving = [row for row in landed if row["before"] != row["after"]]
        steps.filter(pk=pk).update(carried_rows=carried, landed_rows=moving)


def _split(step: Any) -> tuple[Rows, Rows]:
    """The edits of its earlier calls, and those of its last. The order is update, untag, tag."""
    if step.operation != "update":
        return [], step.edit_rows
    last = {"UntagResource": 1, "TagResource": 2}.get(step.call.get("operation"), 0)

    def call_of(row: dict[str, Any]) -> int:
        return 0 if row["path"][0] != "tags" else 1 if row["after"] is None else 2

    rows = step.edit_rows
    return [row for row in rows if call_of(row) < last], [row for row in rows if call_of(row) == last]


def _shown_at_its_end(apps: Any, step: Any, carried: Rows) -> Rows:
    revisions = apps.get_model("fleet", "Revision").objects.filter(resource__arn=step.arn)
    if revision := revisions.filter(at__lte=step.ended_at).order_by("at").last():
        return [row for row in carried if _value(revision.spec, row["path"]) == row["after"]]
    # The revisions went when the account was removed. The log stays.
    events = apps.get_model("audit", "Event").objects
    event = events.filter(action="step.failed", change_id=step.change_id, arn=step.arn).first()
    return [row for row in carried if event and row in event.detail.get("shown", [])]


def _value(tree: Any, path: list[str]) -> Any:
    for key in path:
        tree = tree.get(key) if isinstance(tree, dict) else None
    return tree


class Migration(migrations.Migration):
    dependencies = [
        ("audit", "0001_initial"),
        ("changes", "0002_gates_restores_and_freezes"),
        ("fleet", "0002_tag_index"),
    ]

    operations = [
        migrations.RunPython(fill, migrations.RunPython.noop),
    ]
