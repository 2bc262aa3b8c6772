"""The process that loads a script from stdin. Usage: `child.py STARLARK_FOLDER SECONDS BYTES`.

It prints faults, which AWS documents as wrong, and doubts, where AWS's lists are incomplete. Each is the end
of a sentence about the script. The `starlark` package is closer to PCS's dialect than starlark-rust is: it
refuses recursion, and compares floats as AWS describes. This file uses its syntax tree, so it is pinned.
"""

import dataclasses
import importlib
import json
import math
import pkgutil
import re
import sys
from collections.abc import Iterator
from typing import Any

ENTRY_POINTS = {
    "slurm_job_submit": ("job_desc", "part_list", "submit_uid"),
    "slurm_job_modify": ("job_desc", "job_rec", "part_list", "modify_uid"),
}
MODULES: dict[str, dict[str, Any]] = {
    "log": dict.fromkeys(("user", "info", "verbose", "debug", "error"), lambda text: None),
    "math": {name: getattr(math, name) for name in ("ceil", "floor", "sqrt", "pow", "log", "pi", "e")}
    | {"round": round},
    # AWS does not give the values of the first two.
    "slurm": {"ACCEPT_JOB": 0, "REJECT_JOB": -1, "NO_VAL": 2**32 - 2, "INFINITE": 2**32 - 1}
    | {"NO_VAL64": 2**64 - 2, "INFINITE64": 2**64 - 1},
}
LUA_ONLY = re.compile(r"slurm\.(SUCCESS|ERROR|ESLURM_\w+)")
NOT_IN_AWS_GUIDE = {"sum", "set", "json"}
MOST_SAID = 10


class Loader:
    def __init__(self, starlark: Any, source: str) -> None:
        self.starlark, self.source = starlark, source
        self.faults: dict[str, str] = {}  # by subject, so that each is said once
        self.doubts: dict[str, str] = {}
        self.modules = {name: dict(members) for name, members in MODULES.items()}

    def load(self) -> None:
        try:
            self._read_names()
            namespaces = {name: self.starlark.namespace(name, each) for name, each in self.modules.items()}
            self._check_entry_points(self.starlark.exec_file(self.source, "", predeclared=namespaces).globals)
        except self.starlark.StarlarkSyntaxException as error:
            first = error.errors[0]
            self.faults[""] = f"has a syntax error on line {first.position.line}: {first.message[:150]}."
        except self.starlark.EvalError as error:
            # The stand-in for a member that AWS may have can be the cause.
            said = self.faults if self.modules == MODULES else self.doubts
            said[""] = f"does not load: {error.message[:200]}."

    def _read_names(self) -> None:
        """Find the typos in every branch, not only in the lines that loading runs."""
        tree, places = self.starlark.parse(self.source), self.starlark.Lexer(self.source, file="").locs
        self.starlark.resolve(tree, places)
        defined = {*tree.globals, *MODULES, *self.starlark.make_universal().keys() - NOT_IN_AWS_GUIDE}
        for node in _walk(tree.statements):
            kind = type(node).__name__
            if kind == "LoadStatement":
                self.faults["load"] = "uses load(), but a plugin is one file."
            elif kind == "Identifier" and _is_global(node) and node.name not in defined:
                line = places.position(node.start).line
                self.doubts.setdefault(node.name, _undefined(node.name, line))
            elif kind == "DotExpression" and _is_global(node.obj) and node.obj.name not in tree.globals:
                self._check_member(node.obj.name, node.name.name, places.position(node.start).line)

    def _check_member(self, module: str, member: str, line: int) -> None:
        name = f"{module}.{member}"
        if module not in MODULES or member in MODULES[module]:
            return
        if LUA_ONLY.fullmatch(name):
            advice = "Return slurm.ACCEPT_JOB or slurm.REJECT_JOB."
            self.faults.setdefault(name, f"uses {name[:60]} on line {line}, which only Lua has. {advice}")
        else:
            self.doubts.setdefault(name, _undefined(name, line))
        self.modules[module][member] = 0

    def _check_entry_points(self, defined: dict[str, Any]) -> None:
        for name, parameters in ENTRY_POINTS.items():
            kinds = [type(each).__name__ for each in getattr(defined.get(name), "params", ())]
            least = kinds.count("MandatoryParameter")
            most = math.inf if "StarParameter" in kinds else least + kinds.count("OptionalParameter")
            if not least <= len(parameters) <= most:
                self.faults[name] = f"must define {name}({', '.join(parameters)})."


def _undefined(name: str, line: int) -> str:
    return (
        f"uses {name[:60]} on line {line}, which neither it nor AWS's guide defines. If PCS lacks it, "
        "jobs are rejected."
    )


def _is_global(node: Any) -> bool:
    binding = getattr(node, "binding", None)
    return binding is not None and binding.scope.value not in ("local", "free")


def _walk(nodes: list[Any]) -> Iterator[Any]:
    pending = nodes[::-1]
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += reversed(node)
        elif dataclasses.is_dataclass(node):
            yield node
            pending += [getattr(node, each.name) for each in reversed(dataclasses.fields(node))]


def main(starlark_folder: str, seconds: int, memory: int) -> None:
    sys.path.append(starlark_folder)
    starlark = importlib.import_module("starlark")
    # The package imports parts of itself on first use, and no file can be opened after the next step.
    for module in pkgutil.iter_modules([f"{starlark_folder}/starlark/eval"]):
        importlib.import_module(f"starlark.eval.{module.name}")
    importlib.import_module("limits").restrict(seconds, memory)
    # Only this package refuses tabs. Starlark's Go interpreter counts one as up to eight spaces.
    source = re.sub(r"(?m)^[ \t]+", lambda indent: indent[0].expandtabs(), sys.stdin.buffer.read().decode())
    loader = Loader(starlark, source)
    loader.load()
    said = {"faults": loader.faults, "doubts": loader.doubts}
    print(json.dumps({kind: list(texts.values())[:MOST_SAID] for kind, texts in said.items()}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
