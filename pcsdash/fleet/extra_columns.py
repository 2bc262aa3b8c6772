"""The columns that a person has added to each list of resources."""

from collections.abc import Sequence

from django.db.transaction import atomic

from pcsdash.access.models import User
from pcsdash.pcs.kinds import Kind
from pcsdash.refusals import Invalid, checked_text

TAG_PREFIX = "tag:"
MOST_COLUMNS = 12
OFFERED = {
    Kind.CLUSTER: ("running", "ami", "owner"),
    Kind.NODE_GROUP: ("running", "ami", "owner"),
    Kind.QUEUE: ("owner",),
}


def chosen_by(user: User, kind: Kind) -> list[str]:
    return list(user.extra_columns.get(kind, ()))


def choose(user: User, kind: Kind, columns: Sequence[str]) -> None:
    if len(columns := list(dict.fromkeys(columns))) > MOST_COLUMNS:
        raise Invalid(f"Choose at most {MOST_COLUMNS} columns.")
    for column in columns:
        if column.startswith(TAG_PREFIX):
            checked_text("A tag's key", column.removeprefix(TAG_PREFIX), 128, required=True)
        elif column not in OFFERED[kind]:
            raise Invalid(f"A {kind.label} list can add {', '.join(OFFERED[kind])} and {TAG_PREFIX}KEY.")
    with atomic():
        row = User.objects.select_for_update(no_key=True).filter(pk=user.pk)
        user.extra_columns = row.get().extra_columns | {kind.value: columns}
        row.update(extra_columns=user.extra_columns)
