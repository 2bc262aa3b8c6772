"""Released names that have moved. Programs can still import each one from its old module.

A row maps "module" to the module that now has its names, or "module:name" to "module:name". Both sides leave
out "pcsdash.". A row for one name wins over its module's row. pcsdash itself uses only the new names.
"""

import sys
from collections.abc import Sequence
from functools import partial, reduce
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

# fmt: off
MOVED: dict[str, str] = {
}
# fmt: on


class OldModules(MetaPathFinder):
    """Handles the import of each module that has lost a name, whether or not its file still exists."""

    def __init__(self, table: dict[str, str], package: str = "pcsdash") -> None:
        self.table = {f"{package}.{old}": f"{package}.{new}" for old, new in table.items()}
        self.modules = {old.partition(":")[0] for old in self.table}

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname not in self.modules:
            return None
        # A module that is gone stands in as an empty package, since modules below it may have moved too.
        spec = PathFinder.find_spec(fullname, path) or ModuleSpec(fullname, None, is_package=True)
        spec.loader = _Forwarding(spec.loader, partial(self._resolve, fullname))
        return spec

    def _resolve(self, module: str, name: str) -> Any:
        if place := self.table.get(f"{module}:{name}"):
            new_module, _, new_name = place.partition(":")
            return reduce(getattr, new_name.split("."), import_module(new_module))
        if (place := self.table.get(module)) and not name.startswith("__"):
            return getattr(import_module(place), name)
        raise AttributeError(f"module {module!r} has no attribute {name!r}")


class _Forwarding(Loader):
    """Loads a module as usual, and then gives it a `__getattr__` for the names that it lacks."""

    def __init__(self, loader: Loader | None, resolve: partial[Any]) -> None:
        self.loader, self.resolve = loader, resolve

    def exec_module(self, module: ModuleType) -> None:
        if self.loader:
            module.__loader__ = self.loader
            self.loader.exec_module(module)
        vars(module)["__getattr__"] = self.resolve


def keep_importable() -> None:
    sys.meta_path.insert(0, OldModules(MOVED))
