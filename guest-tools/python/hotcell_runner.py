"""`run_python`: runs a script as `python3 script.py` would.

componentize-py imports this module once, while it builds the component, and keeps the memory.
Every call starts from that snapshot.
"""

import atexit
import gc
import io
import linecache
import os
import random
import sys
import traceback
import types

import hotcell_stdlib
import hotcell_wasi
from componentize_py_types import Err
from wit_world import exports
from wit_world.imports import environment

SCRIPT = "<script>"
NO_MODULE = (
    "This sandbox has only the standard library (less ssl, ctypes, bz2, lzma, mmap and the GUI modules) "
    "and the workspace's pure-Python modules. pip cannot run here. Do without it, or ask the user to run this."
)


class Tools(exports.Tools):
    def run_python(self, code: str) -> str:
        enter(environment.initial_cwd() or "/")
        status = run(code)
        if status != 0:
            raise Err(f"exit status {status}")
        return "exit status 0"


def enter(workspace: str) -> None:
    os.chdir(workspace)
    os.environ.clear()
    os.environ.update({"HOME": "/tmp", "PATH": "/tmp/bin", **dict(environment.get_environment())})
    random.seed()
    sys.argv = ["script.py"]
    sys.path[:] = [workspace]


def run(code: str) -> int:
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__file__ = os.path.abspath("script.py")
    code = code.removeprefix("\ufeff")
    linecache.cache[SCRIPT] = (len(code), None, code.splitlines(keepends=True), SCRIPT)
    try:
        hotcell_stdlib.yield_to_modules_in(os.getcwd())
        exec(compile(code, SCRIPT, "exec"), main.__dict__)  # noqa: S102
        status = 0
    except SystemExit as request:
        status = exit_status(request.code)
    except BaseException as error:  # noqa: BLE001
        report(error)
        status = 1
    shut_down(main)
    return status


def exit_status(code: object) -> int:
    if code is None:
        return 0
    if isinstance(code, int):
        return code % 256
    print(code, file=sys.__stderr__)
    return 1


def report(error: BaseException) -> None:
    if isinstance(error, ModuleNotFoundError):
        error.add_note(NO_MODULE)
    from_script = error.__traceback__.tb_next if error.__traceback__ else None
    traceback.print_exception(type(error), error, from_script, file=sys.__stderr__)


def shut_down(main: types.ModuleType) -> None:
    """Does what the end of a process would, so that a file left open is still written."""
    atexit._run_exitfuncs()
    for found in gc.get_objects():
        if issubclass(type(found), io.IOBase):
            try:
                found.flush()
            except (OSError, ValueError):
                pass  # It is closed, or only for reading.
    for name in reversed(list(main.__dict__)):
        main.__dict__.pop(name, None)
    gc.collect()


hotcell_stdlib.install()
hotcell_wasi.install()
sys.dont_write_bytecode = True
# The collector then leaves the snapshot's pages alone, and they stay shared between calls.
gc.collect()
gc.freeze()
