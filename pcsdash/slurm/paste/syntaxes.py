"""Decode JSON, YAML, Terraform and the AWS CLI's shorthand into one form of document.

Values stay as they were written: YAML's own rules would turn NO into false, and 48:00:00 into 172800.
No error quotes the text, which may hold a password.
"""

import json
import re
import shlex
from collections.abc import Callable, Iterator
from functools import cache

import yaml

from pcsdash.slurm.paste.documents import Computed, Document, Object
from pcsdash.slurm.paste.entries import PasteError, uncommented

_OPTION = "--slurm-configuration"
_COMMAND_RESOURCES = {"cluster": "cluster", "compute-node-group": "computeNodeGroup", "queue": "queue"}
_EXPANSION = r"\$\{[^${}]*+\}|\$\([^()]*+\)|\$[\w({@*]\w*+|`[^`\n]*+`"
_SHELL_TOKEN = re.compile(rf"""'[^']*+'|"(?:\\.|[^"\\])*+"|\\.|(?<!\S)#[^\n]*+|{_EXPANSION}""", re.DOTALL)
_EXPANDED = "\ufffd"  # It marks what a shell would replace. A paste that has one is refused before this.


def decode(text: str) -> Document | None:
    """None if the text is in none of these syntaxes."""
    text = text.replace("\xa0", " ")  # as copied from a web page
    if not (decoder := _decoder_for(uncommented(text))):
        return None
    line = text[: len(text) - len(text.lstrip())].count("\n") + 1
    try:
        return Document(line, decoder(text, line))
    except RecursionError as error:
        raise PasteError(line, "this is nested too deeply.") from error


def _decoder_for(text: str) -> Callable[[str, int], object] | None:
    def has(pattern: str) -> bool:
        return re.search(pattern, text, re.IGNORECASE | re.MULTILINE) is not None

    if has(rf"{_OPTION}\b|\A\W*+aws pcs "):
        return _command
    if has(r'parameter_name"? *+=|_custom_settings *+[={]|^ *+resource +"'):
        return _terraform
    if has(r"\bparameterName *+=|CustomSettings *+=|\A[\s']*+\[ *+\{ *+\w++="):
        return _shell_words
    if has(r"\A[\s']*+[\[{]") and not has(r"[{,] *+ParameterName *+:"):
        return _json
    if has(r'(ParameterName|CustomSettings)"? *+:|^ *+- ++\w++: |^Resources:'):
        return _yaml
    return None


def _json(text: str, line: int) -> object:
    # JSON copied from a command line is wrapped in the shell's single quotes.
    if quoted := re.fullmatch(r"(\s*+)'(.*)'\s*+", text, re.DOTALL):
        text = quoted[1] + quoted[2]
    lines = _object_lines(text)
    try:
        return json.loads(
            text, object_pairs_hook=lambda pairs: _object(next(lines), pairs), parse_int=str, parse_float=str
        )
    except json.JSONDecodeError as error:
        cause = f"this is not valid JSON ({error.msg}, column {error.colno})."
        raise PasteError(error.lineno, cause) from error


def _object_lines(text: str) -> Iterator[int]:
    """The line on which each object opens, in the order in which objects close, which is the decoder's."""
    line, opened = 1, []
    for token in re.finditer(r'"(?:\\.|[^"\\])*"|[{}\n]', text):
        if token[0] == "\n":
            line += 1
        elif token[0] == "{":
            opened.append(line)
        elif token[0] == "}":
            yield opened.pop()


def _object(line: int, members: list[tuple[str, object]]) -> object:
    is_function = len(members) == 1 and re.match(r"Ref\Z|Fn::", members[0][0])
    return Computed("CloudFormation") if is_function else Object(line, members)


def _yaml(text: str, line: int) -> object:
    @cache  # An alias is the same node again.
    def plain(node: yaml.Node | None) -> object:
        if node is None or node.tag.endswith(":null"):
            return None
        if isinstance(node, yaml.ScalarNode):
            is_literal = node.tag.startswith("tag:") or (node.tag == "!Sub" and "${" not in node.value)
            if is_literal and "{{resolve:" not in node.value:
                return node.value.rstrip("\n")
        elif isinstance(node, yaml.SequenceNode) and node.tag.startswith("tag:"):
            return [plain(item) for item in node.value]
        elif node.tag.startswith("tag:"):
            members = [(str(plain(key)), plain(value)) for key, value in node.value]
            return _object(node.start_mark.line + 1, members)
        return Computed("CloudFormation")

    try:
        return plain(yaml.compose(text, yaml.SafeLoader))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = "this is not valid YAML. Indent with spaces, not tabs, and copy the first line whole."
        raise PasteError(mark.line + 1 if mark else line, cause) from error


def _terraform(text: str, line: int) -> object:
    # Loading the grammar takes longer than most pages do.
    import hcl2
    from lark.exceptions import LarkError

    def plain(value: object) -> object:
        if isinstance(value, dict):
            return Object(line, [(key, plain(inner)) for key, inner in value.items()])
        if isinstance(value, list):
            return [plain(item) for item in value]
        if isinstance(value, str):
            return Computed("Terraform") if re.search(r"[$%]\{|\A<<", value) else value
        return None if value is None else json.dumps(value)

    # Entries copied from inside a list are no file by themselves.
    body = text.strip()
    wrapping = {"[": "items = %s", "{": "items = [%s\n]"}.get(body[0])
    source = "\n" * (line - 1) + (wrapping or "%s") % body.removesuffix(",") + "\n"
    options = hcl2.SerializationOptions(strip_string_quotes=True, with_comments=False, explicit_blocks=False)
    try:
        found = hcl2.loads(source, serialization_options=options)
    except (LarkError, RuntimeError) as error:
        cause = "this is not valid Terraform. Paste whole blocks, with their closing brackets."
        raise PasteError(max(getattr(error, "line", line), line), cause) from error
    return plain(found["items"] if wrapping else found)


def _command(text: str, line: int) -> object:
    text = _marked(text)
    words = _split(text.replace(f"{_OPTION}=", f"{_OPTION} "), line)
    if words.count(_OPTION) != 1:
        raise PasteError(line, f"paste one command that has {_OPTION}.")
    value = re.split(r" --[a-z]", " ".join(words[words.index(_OPTION) + 1 :]))[0]
    if value.startswith("file://"):
        raise PasteError(line, "this command reads its settings from a file. Paste that file.")
    if value == _EXPANDED:
        raise PasteError(line, f"only the shell can work out {_OPTION}. Replace it with the value itself.")
    is_json = re.match(r'\s*+\{\s*+"', value)
    found = _computed(_json("\n" * (line - 1) + value, line) if is_json else _Shorthand(value, line).whole())
    verb = re.search(r"\b(?:create|update)-(cluster|compute-node-group|queue)\b", text)
    return Object(line, [(_COMMAND_RESOURCES[verb[1]], found)]) if verb else found


def _shell_words(text: str, line: int) -> object:
    """Shorthand, with or without the quotes that a shell would remove."""
    text = _marked(text)
    is_quoted = re.search(r"""\A\s*+['"]|=['"][\[{]""", text)
    return _computed(_Shorthand(" ".join(_split(text, line)) if is_quoted else text, line).whole())


def _marked(text: str) -> str:
    """A shell's text without its comments, and with a mark for each variable and substitution."""

    def in_double_quotes(match: re.Match[str]) -> str:
        return _EXPANDED if match[0][0] != "\\" else match[0][1] if match[0][1] in "$`" else match[0]

    def token(match: re.Match[str]) -> str:
        if match[0][0] == '"':
            return re.sub(rf"\\.|{_EXPANSION}", in_double_quotes, match[0])
        return {"#": "", "$": _EXPANDED, "`": _EXPANDED}.get(match[0][0], match[0])

    return _SHELL_TOKEN.sub(token, text)


def _computed(value: object) -> object:
    if isinstance(value, Object):
        return Object(value.line, [(key, _computed(inner)) for key, inner in value.members])
    if isinstance(value, list):
        return [_computed(item) for item in value]
    return Computed("the shell") if isinstance(value, str) and _EXPANDED in value else value


def _split(text: str, line: int) -> list[str]:
    try:
        return shlex.split(re.sub(r"\\ *+\n", "", text))
    except ValueError as error:
        raise PasteError(line, "a quote in this command is never closed.") from error


class _Shorthand:
    """`a=1,b=[{c=2}]`. The AWS CLI's own parser comes only with the whole CLI, which pins botocore."""

    _KEY = re.compile(r"\s*+([\w-]++)\s*+=")
    _QUOTED = re.compile(r"""\s*+(?:"((?:\\.|[^"\\])*+)"|'((?:\\.|[^'\\])*+)')""")
    # A comma ends a bare value only before the next key. Brackets are part of it, as in /dev/nvidia[0-3].
    _BARE = re.compile(r"(?:\\,|\[[^\[\]]*+\]|,(?!\s*+(?:[\w-]++\s*+=|[{}\]]|\Z))|[^,{}\[\]])*+")

    def __init__(self, text: str, line: int) -> None:
        self.text, self.line, self.at = text.strip(), line, 0

    def whole(self) -> object:
        if self.text.startswith("{"):
            self.text = f"[{self.text}]"
        found = self._value() if self.text.startswith("[") else self._members()
        if self.text[self.at :].strip():
            raise self._fault()
        return found

    def _value(self) -> object:
        if self._takes("{"):
            return self._closed(self._members(), "}")
        if self._takes("["):
            items = []
            while not self._takes("]"):
                items.append(self._value())
                if not self._takes(","):
                    return self._closed(items, "]")
            return items
        if quoted := self._match(self._QUOTED):
            return re.sub(r"""\\(["'\\])""", r"\1", quoted[1] or quoted[2] or "")
        bare = self._match(self._BARE)
        return bare[0].strip().replace("\\,", ",") if bare else ""

    def _members(self) -> Object:
        members = []
        while key := self._match(self._KEY):
            members.append((key[1], self._value()))
            if not self._takes(","):
                break
        return Object(self.line, members)

    def _closed(self, value: object, bracket: str) -> object:
        if not self._takes(bracket):
            raise self._fault()
        return value

    def _takes(self, sign: str) -> bool:
        return self._match(re.compile(rf"\s*+{re.escape(sign)}")) is not None

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.at):
            self.at = match.end()
        return match

    def _fault(self) -> PasteError:
        return PasteError(self.line, f"this is not valid AWS CLI shorthand, at character {self.at + 1}.")
