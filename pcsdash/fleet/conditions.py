"""Conditions on a resource's name and spec, in SQL that means the same on SQLite and on PostgreSQL."""

import json
import re
from collections.abc import Mapping
from typing import Any

from django.db.models import BooleanField, Func, Q, TextField, Value
from django.db.models.expressions import Col
from django.db.models.fields.json import KT
from django.db.models.functions import Cast, Coalesce, Lower

from pcsdash.pcs.fields import FIELDS, Path, Shape
from pcsdash.slurm.catalogue import Scope, lookup
from pcsdash.slurm.values import CommaList

_SETTINGS_PATHS = sorted({field.path for field in FIELDS if field.shape is Shape.SETTINGS})
# Totals read these of every row, and unpacking the JSON would take most of their time. On PostgreSQL they are
# generated columns, which the model does not declare.
_STORED = {
    "document__createdAt": "stored_created",
    "spec__amiId": "stored_ami",
    "spec__instanceConfigs": "stored_types",
    "spec__purchaseOption": "stored_purchase",
    "spec__scalingConfiguration__minInstanceCount": "stored_minimum",
}


class HasTag(Func):
    """Whether the resource has the tag's key and, if one is given, its value, in that letter case.

    Django's own JSON lookups splice keys into a path, where digits and quotes change their meaning.
    Here both are query parameters.
    """

    output_field = BooleanField()

    def __init__(self, key: str, value: str | None) -> None:
        super().__init__("spec")
        self.key, self.value = key, value

    def as_postgresql(self, compiler: Any, connection: Any, **extra: Any) -> tuple[str, list[Any]]:
        # These are the operators that the index `resource_by_tag` serves.
        spec, params = compiler.compile(self.source_expressions[0])
        if self.value is None:
            return f"({spec} -> 'tags' ? %s)", [*params, self.key]
        return f"({spec} -> 'tags' @> %s::jsonb)", [*params, json.dumps({self.key: self.value})]

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> tuple[str, list[Any]]:
        spec, params = compiler.compile(self.source_expressions[0])
        tags = f"SELECT 1 FROM json_each({spec}, '$.tags') tag"
        sql = f"EXISTS ({tags} WHERE tag.key = %s AND tag.value = coalesce(%s, tag.value))"
        return sql, [*params, self.key, self.value]


class HasSetting(Func):
    """Whether a map of settings has an entry, in any letter case. The value may be in an array."""

    output_field = BooleanField()

    def __init__(self, path: Path, key: str, value: str | None) -> None:
        super().__init__("spec")
        self.path, self.key, self.value = path, key, value

    def as_postgresql(self, compiler: Any, connection: Any, **extra: Any) -> tuple[str, list[Any]]:
        # `lower_slurm` is a generated column that the model does not declare: the spec's Slurm configuration
        # in lower case. The indexes `resource_by_setting_*` serve these expressions and operators.
        table = compiler.quote_name_unless_alias(self.source_expressions[0].alias)  # type: ignore[attr-defined]
        test, params = self.test_of(f"coalesce({table}.lower_slurm -> '{self.path[-1].lower()}', '{{}}')")
        return f"({test})", params

    def test_of(self, entries: str) -> tuple[str, list[Any]]:
        if self.value is None:
            return f"{entries} ? lower(%s)", [self.key]
        shapes = [json.dumps({self.key: value}, ensure_ascii=False) for value in (self.value, [self.value])]
        return f"({entries} @> lower(%s)::jsonb OR {entries} @> lower(%s)::jsonb)", shapes

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> tuple[str, list[Any]]:
        spec, params = compiler.compile(self.source_expressions[0])
        sql = f"SELECT 1 FROM json_each({spec}, %s) entry WHERE lower(entry.key) = lower(%s)"
        params = [*params, ".".join(("$", *self.path)), self.key]
        if self.value is not None:
            items = (
                "json_each(CASE entry.type WHEN 'array' THEN entry.value ELSE json_array(entry.value) END)"
            )
            sql += f" AND EXISTS (SELECT 1 FROM {items} item WHERE lower(item.value) = lower(%s))"
            params.append(self.value)
        return f"EXISTS ({sql})", params


class HasEntry(HasSetting):
    """Whether a list setting has this entry, or one of this name, such as `matlab:5` for `matlab`."""

    @property
    def pattern(self) -> str:
        # A repeated setting is searched as the JSON text of its array, so a quote also ends an entry.
        return rf'(?i)(^|[,"])\s*{re.escape(self.value or "")}\s*($|[,"=:])'

    def test_of(self, entries: str) -> tuple[str, list[Any]]:
        return f"{entries} ? lower(%s) AND {entries} ->> lower(%s) ~ %s", [self.key, self.key, self.pattern]

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> tuple[str, list[Any]]:
        spec, params = compiler.compile(self.source_expressions[0])
        sql = f"SELECT 1 FROM json_each({spec}, %s) entry WHERE lower(entry.key) = lower(%s)"
        params = [*params, ".".join(("$", *self.path)), self.key, self.pattern]
        return f"EXISTS ({sql} AND entry.value REGEXP %s)", params


class HasInstanceType(Func):
    """Whether one of a node group's instance types starts with the text, in any letter case."""

    output_field = BooleanField()

    def __init__(self, start: str) -> None:
        super().__init__("spec")
        self.start = start.lower()

    def as_postgresql(self, compiler: Any, connection: Any, **extra: Any) -> tuple[str, list[Any]]:
        # The index `resource_by_instance_type` holds each type as a word, which it can find by its start.
        spec, params = compiler.compile(self.source_expressions[0])
        types = f"lower(jsonb_path_query_array({spec}, '$.instanceConfigs[*].instanceType')::text)"
        words = f"""array_remove(string_to_array(translate({types}, '[] "', ''), ','), '')"""
        quoted = re.sub(r"['\\]", r"\\\g<0>", self.start)
        return f"(array_to_tsvector({words}) @@ %s::tsquery)", [*params, f"'{quoted}':*"]

    def as_sqlite(self, compiler: Any, connection: Any, **extra: Any) -> tuple[str, list[Any]]:
        spec, params = compiler.compile(self.source_expressions[0])
        configs = f"SELECT 1 FROM json_each({spec}, '$.instanceConfigs') config"
        sql = f"EXISTS ({configs} WHERE instr(lower(json_extract(config.value, '$.instanceType')), %s) = 1)"
        return sql, [*params, self.start]


class JsonText(Func):
    """The text at a fixed path, such as `document__createdAt`, or ""."""

    template = "%(expressions)s"
    output_field = TextField()

    def __init__(self, path: str) -> None:
        super().__init__(Coalesce(Cast(KT(path), TextField()), Value(""), output_field=TextField()))
        self.column = _STORED.get(path)

    def as_postgresql(self, compiler: Any, connection: Any, **extra: Any) -> tuple[str, Any]:
        if not self.column:
            return self.as_sql(compiler, connection, **extra)
        (alias,) = {each.alias for each in self.flatten() if isinstance(each, Col)}
        return f"{compiler.quote_name_unless_alias(alias)}.{self.column}", []


def spec_text(path: str) -> Func:
    """The text at a fixed path, such as `scheduler__version`, or "". For filtering, sorting and totals."""
    return JsonText(f"spec__{path}")


def has_setting(text: str) -> Q:
    """For `Name`, `Name=value` or `Name=entry`, in any letter case, among all of a resource's settings."""
    name, value = _pair(text)
    found = [HasSetting(path, name, value) for path in _SETTINGS_PATHS]
    if value and all(isinstance(each.type, CommaList) for scope in Scope if (each := lookup(scope, name))):
        found += [HasEntry(path, name, value) for path in _SETTINGS_PATHS]
    return Q(*found, _connector=Q.OR)


def has_tag(text: str) -> Q:
    """For `key` or `key=value`. A key may itself hold "=", so the whole text is tried as a key too."""
    return Q(*(HasTag(*reading) for reading in _tag_readings(text)), _connector=Q.OR)


def is_tagged(tags: Mapping[str, str], text: str) -> bool:
    """The same test as `has_tag`, on tags that are at hand."""
    return any(key in tags and value in (None, tags[key]) for key, value in _tag_readings(text))


def _tag_readings(text: str) -> list[tuple[str, str | None]]:
    return list(dict.fromkeys([_pair(text), (text, None)]))


def matches(text: str) -> Q:
    """Match part of a name, ID or ARN. Two words match a cluster and a resource in it."""
    if pair := re.fullmatch(r"(?!pcs_)([\w-]+)[ /]+(?!pcs_)([\w-]+)", text):
        return Q(cluster__name__icontains=pair[1], name__icontains=pair[2])
    found = Q(name__icontains=text)
    # Every ARN holds words such as "cluster" and its region, so only what looks like an ID is sought there.
    if "pcs_" in text.lower() or ":" in text:
        return found | Q(arn__icontains=text)
    return found | Q(aws_id=f"pcs_{text}")


def named(pattern: str) -> Q:
    """A whole name in any letter case, where * stands for any text."""
    like = re.sub("[%_!]", r"!\g<0>", pattern.lower()).replace("*", "%")
    sql = {"template": "%(expressions)s ESCAPE '!'", "arg_joiner": " LIKE "}
    return Q(Func(Lower("name"), Value(like), output_field=BooleanField(), **sql))


def _pair(text: str) -> tuple[str, str | None]:
    name, equals, value = text.partition("=")
    return name.strip(), value.strip() if equals else None
