"""Reading JSON and YAML. A bare YAML value stays text, so 25.10, 48:00:00 and NO mean what they say."""

import json
import re
from typing import Any, BinaryIO

import yaml
from samtranslator.yaml_helper import intrinsics_multi_constructor

MAX_JSON_BYTES = 200_000_000
MAX_YAML_BYTES = 1_000_000  # CloudFormation's own limit
_MAX_YAML_VALUES = 500_000


class Unreadable(Exception):
    """A file cannot be used. The message names the cause, and follows the file's name."""


class _Loader(yaml.SafeLoader):
    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, seen = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise _invalid(key.start_mark, f"the key {key.value!r} is repeated")
                seen.add(key.value)
        return node

    def construct_document(self, node: yaml.Node) -> Any:
        """A few aliases can stand for billions of values, so count them first."""
        pending, count = [node], 0
        while pending:
            if isinstance(each := pending.pop(), yaml.CollectionNode):
                if (count := count + len(each.value)) > _MAX_YAML_VALUES:
                    raise Unreadable(f"Its aliases expand to more than {_MAX_YAML_VALUES:,} values.")
                is_map = isinstance(each, yaml.MappingNode)
                pending += [part for pair in each.value for part in pair] if is_map else each.value
        return super().construct_document(node)


class _TemplateLoader(_Loader):
    """Also reads CloudFormation's short forms, such as !Ref, as their long forms."""


def _as_text(loader: _Loader, node: Any) -> str:
    return str(loader.construct_scalar(node))


def _as_template_text(loader: _Loader, node: Any) -> str:
    """CloudFormation passes a bare True or FALSE on in lower case."""
    text = _as_text(loader, node)
    return text.lower() if text.lower() in ("true", "false") else text


# JSON has no sets either. One is refused, since it is no single value.
for _type in ("bool", "int", "float", "timestamp", "value", "binary", "set"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_type}", _as_text)
_TemplateLoader.add_constructor("tag:yaml.org,2002:bool", _as_template_text)
_TemplateLoader.add_multi_constructor("!", intrinsics_multi_constructor)


def read_yaml(content: bytes, *, functions: bool = False) -> Any:
    if len(content) > MAX_YAML_BYTES:
        raise Unreadable(f"It is larger than {MAX_YAML_BYTES:,} bytes, the limit for YAML.")
    try:
        documents = list(yaml.load_all(content, _TemplateLoader if functions else _Loader))
    except yaml.MarkedYAMLError as error:
        raise _invalid(error.problem_mark, _unquoted(error.problem or "")) from None
    except yaml.reader.ReaderError as error:
        raise Unreadable(f"It is not UTF-8 text, at position {error.position}: {error.reason}.") from None
    except RecursionError:
        raise Unreadable("It is nested too deeply.") from None
    documents = [each for each in documents if each is not None]
    if len(documents) != 1:
        raise Unreadable(
            f"It has {len(documents)} YAML documents. Keep one." if documents else "It is empty."
        )
    return documents[0]


def _invalid(mark: Any, problem: str) -> Unreadable:
    where = f" at line {mark.line + 1}" if mark else ""
    return Unreadable(f"It is not valid YAML{where}: {problem}.")


def _unquoted(problem: str) -> str:
    """PyYAML quotes what it found, which may be a secret. What it expected is safe to show."""
    if problem.startswith(("expected", "could not find expected")):
        return problem.partition(", but ")[0]
    if re.search("alias|tag|cannot start", problem):
        return "a value that starts with a sign such as *, ! or @ needs quotes"
    return re.split("['\"]", problem)[0].strip() or "it has a character that cannot be read"


def read_code(file: BinaryIO, name: str) -> Any:
    """A plan or a template: JSON if it is named so or starts with a brace, and otherwise YAML."""
    content = file.read(MAX_JSON_BYTES + 1)
    if len(content) > MAX_JSON_BYTES:
        raise Unreadable(f"It is larger than {MAX_JSON_BYTES:,} bytes.")
    if content.startswith(b"PK\x03\x04"):
        raise Unreadable(
            "It is a binary plan. Convert it: `terraform show -json PLAN > plan.json`, or `tofu show -json`."
        )
    start = content.lstrip(b"\xef\xbb\xbf\xfe\xff\0 \t\r\n")[:1]
    if start != b"{" and not (start and name.endswith(".json")):
        return read_yaml(content, functions=True)
    try:
        return json.loads(content, parse_float=str, parse_constant=str, object_pairs_hook=_object)
    except RecursionError:
        raise Unreadable("It is nested too deeply.") from None
    except ValueError as error:
        if b'"@level"' in content[:200]:
            raise Unreadable(
                "It is the log of `plan -json`. Plan with -out=PLAN, and run `terraform show -json PLAN`."
            ) from None
        raise Unreadable(f"It is not valid JSON: {error}.") from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for key, value in pairs:
        if key in members:
            raise Unreadable(f"The key {key!r} is repeated in one object.")
        members[key] = value
    return members


def mapping(value: Any, what: str) -> dict[str, Any]:
    """A part of a file that must be a mapping, or absent."""
    if value is not None and not isinstance(value, dict):
        raise Unreadable(f"{what} must be a mapping of names to values.")
    return value or {}
