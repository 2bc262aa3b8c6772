"""What a test says about the node: the text of its files, its commands' output, and its Lua modules."""

import json
from collections.abc import Mapping

import yaml

from pcsdash.filters.bench.result import Undecidable
from pcsdash.filters.bench.submission import Node, SubmissionError

_KINDS = {"files": "its text", "commands": "its output", "modules": "its Lua source"}
LARGEST_NODE = 200_000


def read_node(text: str) -> Node:
    """From YAML or JSON."""
    if len(text) > LARGEST_NODE:
        raise SubmissionError(f"The node is described in at most {LARGEST_NODE:,} characters.")
    try:
        node = yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise SubmissionError(f"The node's description is not valid YAML or JSON: {error}") from error
    return checked_node(node or {})


def checked_node(node: object) -> Node:
    if not isinstance(node, Mapping) or not node.keys() <= _KINDS.keys():
        raise SubmissionError("The node's description takes only files, commands and modules.")
    size = 0
    for kind, entries in node.items():
        if not isinstance(entries, Mapping):
            raise SubmissionError(f"Under {kind}, write each name with {_KINDS[kind]}.")
        for name, text in entries.items():
            if not isinstance(name, str) or not isinstance(text, str | None):
                raise SubmissionError(f"Under {kind}, put {name} and its text in quotes, or give it null.")
            size += len(name) + len(text or "")
    if size > LARGEST_NODE:
        raise SubmissionError(f"The node is described in at most {LARGEST_NODE:,} characters.")
    return node


def look_up(node: Node, kind: str, name: str, call: str) -> str | None:
    """None if the node lacks it. If the test does not say, the verdict names what to supply."""
    if name not in node.get(kind, {}):
        example = json.dumps({kind: {name[:500]: _KINDS[kind]}}, ensure_ascii=False)
        raise Undecidable(
            f"The script uses {call}, which needs a real node. Describe the node with {example}, "
            "or with null if it is absent."
        )
    return node[kind][name]
