"""The process that runs a script. Usage: `child.py LUPA_FOLDER LUA_MODULE SECONDS BYTES PRELUDE`.

Lua's hooks cannot stop a loop inside `pcall` or a slow pattern, so the kernel enforces the limits. This file
imports little, because it starts again for every run.
"""

import importlib
import sys

# The memory that Python and lupa use before a script is loaded.
INTERPRETER_BYTES = 32 * 2**20


def main(lupa_folder: str, lua_module: str, seconds: int, memory: int, prelude: str) -> None:
    sys.path.append(lupa_folder)
    runtime = importlib.import_module(lua_module).LuaRuntime(
        register_eval=False, register_builtins=False, max_memory=memory - INTERPRETER_BYTES
    )
    importlib.import_module("limits").restrict(seconds, memory)
    runtime.execute(prelude)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4]), sys.argv[5])
