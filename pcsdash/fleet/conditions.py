"""Conditions on a resource's name and spec, in SQL that means the same on SQLite and on PostgreSQL."""

import json
import re
from typing import Any

from django.db.models import BooleanField, Func, Q, TextField, Value
from django.db.models.fields.json import KT
from django.db.models.functions import Cast, Coalesce, Lower

from pcsdash.pcs.fields import FIELDS, Path, Shape

_SETTINGS_PATHS = sorted({field.path for field in FIELDS if field.shape is Shape.SETTINGS})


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
        # Looking the key up is several times faster than unnesting each row's map.
        spec, params = compiler.compile(self.source_expressions[0])
        entries = f"lower({spec} #>> %s)::jsonb"
        params = [*params, list(self.path), self.key]
        if self.value is None:
            return f"({entries} -> lower(%s) IS NOT NULL)", params
        return f"COALESCE({entries} -> lower(%s) @> to_jsonb(lower(%s)), false)", [*params, self.value]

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


def spec_text(path: str) -> Func:
    """The text at a fixed path, such as `scheduler__version`, or "". For filtering and sorting."""
    return Coalesce(Cast(KT(f"spec__{path}"), TextField()), Value(""), output_field=TextField())


def has_setting(text: str) -> Q:
    """For `Name` or `Name=value`, in any letter case, in any of a resource's lists of settings."""
    name, value = _pair(text)
    return Q(*(HasSetting(path, name, value) for path in _SETTINGS_PATHS), _connector=Q.OR)


def has_tag(text: str) -> Q:
    """For `key` or `key=value`. A key may itself hold "=", so the whole text is tried as a key too."""
    readings = dict.fromkeys([_pair(text), (text, None)])
    return Q(*(HasTag(*reading) for reading in readings), _connector=Q.OR)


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
