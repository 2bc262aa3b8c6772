"""Each declared resource before and after the apply, as specs that hold only what is known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from pcsdash.iac.declared import Action, Declared, is_unknown, member, source_of
from pcsdash.iac.properties import UNNAMED, Values, values_of
from pcsdash.pcs.edits import Edit, applied, diff
from pcsdash.pcs.fields import Path, Shape, field_at, fields_of
from pcsdash.pcs.kinds import ACTIVE, Kind
from pcsdash.pcs.model import faults, shape_of
from pcsdash.pcs.patches import blank
from pcsdash.pcs.paths import dig
from pcsdash.pcs.situation import Notice, Relative
from pcsdash.pcs.spec import Spec, applies, value_at
from pcsdash.slurm.catalogue import Scope


@dataclass(frozen=True)
class Outcome:
    declared: Declared
    old: Spec  # as it is now
    # The two sides of the create or update. Neither has a value that is unknown or refused.
    before: Spec
    after: Spec
    unknown: set[Path]
    refusals: dict[Path, Notice]  # of values that AWS's model does not allow
    strange: list[str]
    # The ID of its cluster, now and afterwards, or "" if that is not known.
    old_cluster: str
    new_cluster: str
    becomes_unknown: set[Path]  # without what is sensitive both now and afterwards
    new_names: list[tuple[Scope, str]]  # the settings that it gains, even if their values are not known

    @property
    def kind(self) -> Kind:
        return self.declared.kind

    @property
    def is_new(self) -> bool:
        return self.declared.action in (Action.CREATE, Action.REPLACE)

    @property
    def left_out(self) -> set[Path]:
        return self.unknown | self.refusals.keys()

    def knows(self, path: Path) -> bool:
        """Whether `after` has the value that this path will really have."""
        row = field_at(self.kind, path)
        deciding = {path[:-1], (*path[:-1], UNNAMED), row and row.only_if and row.only_if[0]}
        if dig(self.after, path) is not None and row and row.is_map:
            return True
        return not any(
            each in deciding or (each[:-1], each[-1].lower()) == (path[:-1], path[-1].lower())
            for each in self.left_out
        )

    @cached_property
    def edits(self) -> list[Edit]:
        edits = diff(self.kind, self.before, self.after)
        return [Edit(edit.path, None, edit.after) for edit in edits] if self.is_new else edits

    @cached_property
    def as_it_is(self) -> Relative:
        status = member(self.declared.before, "status")
        name = self.old.get("name") or self.declared.address
        return Relative(
            self.kind, self.declared.old_id, name, status if isinstance(status, str) else ACTIVE, self.old
        )

    @cached_property
    def as_it_will_be(self) -> Relative:
        name, status = self.after.get("name") or self.declared.address, self.as_it_is.status
        return Relative(self.kind, self.declared.new_id, name, ACTIVE if self.is_new else status, self.after)


def outcomes_of(resources: Sequence[Declared]) -> list[Outcome]:
    ids = {each.address: each.new_id for each in resources}
    return [_outcome(each, ids) for each in resources]


def cluster_named(properties: dict[str, object], ids: Mapping[str, str]) -> str:
    """The ID of the cluster that a node group's or queue's properties name, or "" if that is not known."""
    value = member(properties, "clusterId")
    return value.rpartition("/")[2] if isinstance(value, str) else ids.get(source_of(value), source_of(value))


def _outcome(declared: Declared, ids: Mapping[str, str]) -> Outcome:
    kind, action = declared.kind, declared.action
    old = values_of(kind, declared.before, ids)
    new = old if action in (Action.NONE, Action.DELETE) else values_of(kind, declared.after, ids)
    is_new = action in (Action.CREATE, Action.REPLACE)
    before = blank(kind) if is_new else old.spec
    unknown = new.unknown if is_new else new.unknown | old.unknown | old.malformed.keys()
    refusals = {
        path: Notice("invalid_value", message)
        for path, message in new.malformed.items()
        if path not in unknown
    }
    # A setting that seems to go may be the one whose name is not known, and likewise one that seems to come.
    for holder in [path[:-1] for path in unknown if path[-1] == UNNAMED]:
        for spec, other, side in ((before, new.spec, new), (new.spec, before, old)):
            if (*holder, UNNAMED) in side.unknown and not is_new:
                paths = ((*holder, name) for name in dig(spec, holder) or ())
                unknown = unknown | {path for path in paths if value_at(kind, other, path) is None}
    before, after = (_without(kind, spec, unknown | refusals.keys()) for spec in (before, new.spec))
    refusals |= _refusals(kind, before, after, unknown | refusals.keys(), is_new)
    before, after = (_without(kind, spec, set(refusals)) for spec in (before, after))
    if kind is Kind.CLUSTER:
        clusters = declared.old_id, declared.new_id
    else:
        was = cluster_named(declared.before, ids)
        clusters = was, cluster_named(declared.after, ids) if is_new else was
        # Terraform makes no plan without one.
        if (
            declared.may_exist
            and not is_unknown(declared.after)
            and member(declared.after, "clusterId") is None
        ):
            refusals["clusterId",] = Notice("missing_value", "ClusterId is required.")
    news = new.unknown - old.unknown, _new_names(kind, Values() if is_new else old, new)
    return Outcome(declared, old.spec, before, after, unknown, refusals, new.strange, *clusters, *news)


def _new_names(kind: Kind, old: Values, new: Values) -> list[tuple[Scope, str]]:
    found = []
    for row in fields_of(kind):
        had = {name.lower() for name in old.names.get(row.path, [UNNAMED] if row.path in old.unknown else [])}
        names = () if UNNAMED in had else dict.fromkeys(new.names.get(row.path, ()))
        found += [(Scope(row.scope), name) for name in names if name != UNNAMED and name.lower() not in had]
    return found


def _without(kind: Kind, spec: Spec, paths: set[Path]) -> Spec:
    return applied(kind, spec, [Edit(path, None, None) for path in paths]) if paths else spec


def _refusals(kind: Kind, before: Spec, after: Spec, left_out: set[Path], is_new: bool) -> dict[Path, Notice]:
    """What a patch with these values would be refused for. A value that does not change is not judged."""
    found, edits = {}, diff(kind, before, after)
    for edit in edits:
        row = field_at(kind, edit.path)
        if row is None or row.shape is Shape.SETTINGS or edit.after is None:
            continue
        value = {edit.path[-1]: edit.after} if row.shape is Shape.TAGS else edit.after
        if message := " ".join(faults(shape_of(row), value, row.label)):
            found[edit.path] = Notice("invalid_value", message)
        elif not is_new and is_fixed(kind, edit):
            message = f"{row.label} cannot be changed once a {kind.label} exists."
            found[edit.path] = Notice("fixed_field", message)
    changed = {edit.path for edit in edits}
    for row in fields_of(kind):
        # Both tools make up a name if there is none.
        is_needed = row.required and row.path != ("name",) and applies(row, after)
        is_known = not left_out & {row.path, row.only_if and row.only_if[0]}
        if is_needed and is_known and (is_new or row.path in changed) and dig(after, row.path) is None:
            found[row.path] = Notice("missing_value", f"{row.label} is required.")
    return found


def is_fixed(kind: Kind, edit: Edit) -> bool:
    """Whether only a new resource can have this edit. The order of instance types does not count."""
    row = field_at(kind, edit.path)
    if row is None or row.editable or edit.before is None or edit.after is None:
        return False
    return row.shape is not Shape.LIST or sorted(map(str, edit.before)) != sorted(map(str, edit.after))
