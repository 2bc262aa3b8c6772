"""Read Name=Value lines: a few of them, a whole file such as slurm.conf, or scontrol's output."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from pcsdash.slurm import passwords
from pcsdash.slurm.catalogue import Scope, lookup
from pcsdash.slurm.catalogue.unlisted import is_unlisted
from pcsdash.slurm.paste import scontrol
from pcsdash.slurm.paste.entries import Entry, PasteError, which_one

# A word processor turns straight quotes into the curly ones.
_QUOTES = {'"': '"', "'": "'", "\u201c": "\u201d", "\u2018": "\u2019"}
_NAME = re.compile(r"([A-Za-z][A-Za-z0-9_]*+)\s*+=(\s*+)")
_BARE_VALUE = re.compile(r"(?:\\#|[^\s#])*+")
_NEXT_WORD = re.compile(r"[^\s#]|#.*")
# Names that start a line about some queue or nodes, and the scopes to which such a line belongs.
_SUBJECTS = {
    "partitionname": (Scope.QUEUE,),
    "nodename": (Scope.NODE_GROUP, Scope.GRES),
    "nodeset": (),
    "downnodes": (),
}
# Text is taken for a whole file if it has one of these names, or this many others that PCS does not take.
_ONLY_IN_FILES = re.compile(
    r"ClusterName|SlurmctldHost|ControlMachine|SlurmUser|DbdHost|Storage\w+|Cgroup\w+", re.IGNORECASE
)
_MANY_UNLISTED = 3


@dataclass
class _Line:
    number: int
    first_name: str
    pairs: list[tuple[str, str]] = field(default_factory=list)
    fault: PasteError | None = None  # It counts only if the line is wanted.
    empty: str = ""  # a name with no value, which in a whole file is not set
    indented: bool = False
    subject: tuple[str, str] | None = None  # such as ("PartitionName", "gpu")


def read(lines: list[str], scope: Scope, resource_name: str = "") -> list[Entry]:
    parsed = list(_parsed(lines, scope))
    names = {line.first_name for line in parsed if not line.subject}
    is_file = any(map(_ONLY_IN_FILES.fullmatch, names)) or sum(map(is_unlisted, names)) >= _MANY_UNLISTED
    is_printed = scontrol.has_records(lines)
    is_file = is_file and not is_printed
    _extend_subjects(parsed, scope, is_file)
    about_nodes = scope in (Scope.QUEUE, Scope.NODE_GROUP)
    has_subjects = any(line.subject for line in parsed) and not is_printed
    own, left_out = [], []
    for line in parsed:
        if line.subject and scope not in _SUBJECTS[line.subject[0].lower()]:
            left_out.append(f"the {line.subject[0]} lines")
        elif about_nodes and not line.subject and (is_file or (has_subjects and _is_the_clusters(line))):
            left_out.append("the cluster's settings")
        elif is_file and not line.subject and not _is_wanted(line, scope):
            # A line that cannot be read may be the rest of a password.
            is_safe = _is_slurms(line.first_name)
            left_out += [n for n, _ in line.pairs] or [line.first_name if is_safe else f"line {line.number}"]
        else:
            own.append(line)
    if not own and (other := next((line for line in parsed if line.subject), None)) and not is_file:
        assert other.subject
        homes = _SUBJECTS[other.subject[0].lower()] or (Scope.NODE_GROUP,)
        cause = f"a {other.subject[0]} line holds {homes[0].label} settings, not {scope.label} ones."
        raise PasteError(other.number, cause)
    entries = [_entry(line, scope, is_file or is_printed) for line in _for_one(own, scope, resource_name)]
    return [*entries, Entry(1, [], left_out)]


def _is_slurms(name: str) -> bool:
    return name.lower() == "include" or is_unlisted(name) or any(lookup(scope, name) for scope in Scope)


def _is_the_clusters(line: _Line) -> bool:
    names = [name for name, _ in line.pairs] or [line.first_name]
    return all(
        lookup(Scope.CLUSTER, name) or is_unlisted(name) or name.lower() == "include" for name in names
    )


def _is_wanted(line: _Line, scope: Scope) -> bool:
    names = [line.first_name, *(name for name, _ in line.pairs)]
    return any(lookup(scope, name) or passwords.password_in(name) for name in names)


def _entry(line: _Line, scope: Scope, known_only: bool) -> Entry:
    if line.fault:
        raise line.fault
    if line.empty and not known_only:
        raise PasteError(line.number, f"{line.empty} has no value.")
    entry = Entry(line.number, [])
    for name, value in line.pairs:
        is_known = lookup(scope, name) or passwords.password_in(name, value)
        # PCS takes a queue's nodes from its node groups.
        if (scope, name.lower()) == (Scope.QUEUE, "nodes") or scontrol.is_unset(name, value):
            continue
        if not is_known and (known_only or (line.subject and is_unlisted(name))):
            entry.left_out.append(name)
        else:
            entry.pairs.append((name, value))
    return entry


def _extend_subjects(lines: list[_Line], scope: Scope, is_file: bool) -> None:
    """scontrol continues a partition or a node on indented lines. In slurm.conf, each line stands alone."""
    for previous, line in pairwise(lines):
        if line.indented and not line.subject and not is_file and scope is not Scope.GRES:
            line.subject = previous.subject


def _for_one(lines: list[_Line], scope: Scope, resource_name: str) -> list[_Line]:
    """The lines of one partition or set of nodes, after the defaults that it does not override."""
    firsts: dict[str, _Line] = {}
    for line in lines:
        if line.subject and line.subject[1].upper() != "DEFAULT":
            firsts.setdefault(line.subject[1], line)
    # PCS names a group's nodes after it, as in compute-[1-4].
    suffix = "" if scope is Scope.QUEUE else r"(-?(\[.*\]|[0-9]+))?"
    named = [name for name in firsts if re.fullmatch(re.escape(resource_name) + suffix, name)]
    if len(firsts) > 1 and not _agree(lines, named, scope):
        second = list(firsts.values())[1]
        assert second.subject
        raise which_one(second.number, second.subject[0], firsts)
    chosen = next(iter(named or firsts), None)
    own = [line for line in lines if not line.subject or line.subject[1] == chosen]
    overridden = {name.lower() for line in own for name, _ in line.pairs}
    defaults = []
    for line in reversed(lines):
        applies = chosen is None or line.number < firsts[chosen].number
        if line.subject and line.subject[1].upper() == "DEFAULT" and applies:
            line.pairs = [pair for pair in line.pairs if pair[0].lower() not in overridden]
            overridden |= {name.lower() for name, _ in line.pairs}
            defaults.append(line)
    return [*reversed(defaults), *own]


def _agree(lines: list[_Line], subjects: list[str], scope: Scope) -> bool:
    """Whether there are such subjects, and all have the same settings and follow the same DEFAULT lines."""
    settings: defaultdict[str, set[tuple[int, str, str]]] = defaultdict(set)
    defaults = 0
    for line in lines:
        if line.subject:
            defaults += line.subject[1].upper() == "DEFAULT"
            known = [(name.lower(), value) for name, value in line.pairs if lookup(scope, name)]
            settings[line.subject[1]] |= {(defaults, *pair) for pair in [("", ""), *known]}
    return len({frozenset(settings[subject]) for subject in subjects}) == 1


def _parsed(lines: list[str], scope: Scope) -> Iterator[_Line]:
    has_records = scontrol.has_records(lines)
    in_listing = any(
        line.startswith(("Configuration data as of", "SLURM_CONF ", "BOOT_TIME ")) for line in lines
    )
    awaits_password = False
    for number, typed in _joined(lines):
        text = passwords.hidden(typed)
        if not text.strip() or scontrol.is_heading(text):
            continue
        line = _Line(number, re.findall(r"\w*", text.lstrip())[0][:60])
        is_password = awaits_password and not _is_slurms(line.first_name)
        awaits_password = not is_password and text != typed and typed.rstrip(" \t\"'").endswith("=")
        if is_password:
            continue
        line.indented = text[0].isspace() or has_records
        try:
            if pair := scontrol.config_pair(text, scope, in_listing=in_listing):
                line.pairs = [pair]
            elif has_records:
                line.pairs = scontrol.record_pairs(text)
            else:
                line.pairs += _pairs(text.strip(), number, scope)
                line.empty = next((name for name, value in line.pairs if not value), "")
        except PasteError as fault:
            line.fault = fault
        for name, value in line.pairs:
            if name.lower() in _SUBJECTS:
                if line.subject:
                    raise which_one(number, name, [line.subject[1], value])
                line.subject = (name, value)
        line.pairs = [
            ("Features" if name.lower() == "feature" else name, value)
            for name, value in scontrol.unbundled(line.pairs)
            if name.lower() not in _SUBJECTS
        ]
        yield line


def _joined(lines: list[str]) -> Iterator[tuple[int, str]]:
    """Each line with its number, after joining lines that end in a backslash to the next."""
    parts: list[str] = []
    for number, line in enumerate([*lines, ""], start=1):
        if parts and parts[-1].rstrip().endswith(","):  # A list that goes on, often indented.
            parts[-1], line = parts[-1].rstrip(), line.lstrip()
        # A backslash at the end of a comment continues nothing.
        if continued := re.fullmatch(r"((?:\\#|[^#])*)\\(?:\s++#.*|\s*+)", line):
            parts.append(continued[1])
        else:
            yield number - len(parts), "".join(parts) + line
            parts = []


def _pairs(text: str, line: int, scope: Scope) -> Iterator[tuple[str, str]]:
    at = 0
    while (word := _NEXT_WORD.search(text, at)) and not word[0].startswith("#"):
        if not (match := _NAME.match(text, word.start())):
            rest = text[word.start() :][:60]
            shown = "this" if passwords.may_hold_password(text) else repr(rest)
            raise PasteError(line, f"expected Name=Value, not {shown}. Put a value with spaces in quotes.")
        following = _NAME.match(text, match.end())
        takes_options = not lookup(scope, match[1]) or re.search("param|tres", match[1], re.IGNORECASE)
        if match[2] and following and (_is_slurms(following[1]) or not takes_options):
            raise PasteError(line, f"{match[1]} has no value before {following[1]}.")
        value, at = _value(text, match.end(), match[1], line)
        yield match[1], value


def _value(text: str, start: int, name: str, line: int) -> tuple[str, int]:
    """The value at `start`, and where it ends."""
    if closing := _QUOTES.get(text[start : start + 1]):
        end = text.find(closing, start + 1) + 1
        if not end:
            raise PasteError(line, f"the quote after {name}= is never closed.")
        if text[end : end + 1].strip() not in ("", "#"):
            raise PasteError(line, f"there is more text after the quoted value of {name}.")
        value = text[start + 1 : end - 1]
    else:
        end = next(_BARE_VALUE.finditer(text, start)).end()
        value = text[start:end].replace("\\#", "#")
        # Otherwise "a=1, b=2" would silently become two settings.
        if value.endswith((",", ";")):
            raise PasteError(line, f"{name} ends in {value[-1]!r}. Write a list on one line, with no spaces.")
    return value, end
