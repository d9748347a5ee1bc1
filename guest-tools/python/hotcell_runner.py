"""`run_python`: runs a script as `python3 script.py` would.

componentize-py imports this module once, while it builds the component, and keeps the memory.
Every call starts from that snapshot.
"""

import atexit
import gc
import importlib.util
import io
import linecache
import os
import platform
import random
import runpy
import sys
import traceback
import types

import hotcell_packages
import hotcell_stdlib
import hotcell_wasi
from componentize_py_types import Err
from wit_world import exports
from wit_world.imports import environment

SCRIPT = "<script>"
NO_MODULE = (
    "This sandbox has only the standard library (less ssl, ctypes, bz2, lzma, mmap and the GUI modules) "
    "and the pure-Python modules of the workspace and its .venv. pip cannot run here. "
    "Do without it, or ask the user to run this."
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
    hotcell_packages.install(workspace)


def run(code: str) -> int:
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    program, *arguments = environment.get_arguments() or [""]
    try:
        if program == "python":
            os.chdir(os.environ["PWD"])
            run_command_line(arguments, main)
        else:
            run_code(code, main)
        status = 0
    except SystemExit as request:
        status = exit_status(request.code)
    except BaseException as error:  # noqa: BLE001
        report(error)
        status = 1
    shut_down(main)
    return status


def run_command_line(arguments: list[str], main: types.ModuleType) -> None:
    """For `python …` in run_shell."""
    named = filter(None, os.environ.get("PYTHONPATH", "").split(":"))
    sys.path[:] = [os.getcwd(), *map(os.path.abspath, named)]
    match arguments:
        case ["-u" | "-B", *rest]:
            run_command_line(rest, main)
        case ["-V" | "--version"]:
            print("Python", platform.python_version())
        case ["-c", code, *rest]:
            sys.argv = ["-c", *rest]
            run_code(code, main)
        case ["-m", module, *rest]:
            sys.argv = ["-m", *rest]
            hotcell_stdlib.yield_to_modules_in(sys.path[0])
            if importlib.util.find_spec(module) is None:
                sys.exit(f"python: No module named {module}. {NO_MODULE}")
            runpy._run_module_as_main(module)  # type: ignore[attr-defined]
        case [] | ["-", *_]:
            sys.argv = arguments or [""]
            run_code(sys.stdin.read(), main)
        case [file, *_] if os.path.isfile(file):
            sys.argv, main.__file__ = arguments, os.path.abspath(file)
            sys.path[0] = os.path.dirname(main.__file__)
            with open(file, "rb") as source:
                execute(source.read(), main.__file__, main)
        case [word, *_]:
            print(f"python: {word} is no file, and the only options are -c, -m, -u and -V", file=sys.stderr)
            sys.exit(2)


def run_code(code: str, main: types.ModuleType) -> None:
    main.__file__ = os.path.abspath("script.py")
    code = code.removeprefix("\ufeff")
    linecache.cache[SCRIPT] = (len(code), None, code.splitlines(keepends=True), SCRIPT)
    execute(code, SCRIPT, main)


def execute(source: str | bytes, name: str, main: types.ModuleType) -> None:
    hotcell_stdlib.yield_to_modules_in(sys.path[0])
    exec(compile(source, name, "exec"), main.__dict__)  # noqa: S102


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
    from_script = error.__traceback__
    while from_script and from_script.tb_frame.f_globals is globals():
        from_script = from_script.tb_next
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
hotcell_packages.note_library_folders()
sys.dont_write_bytecode = True
# The collector then leaves the snapshot's pages alone, and they stay shared between calls.
gc.collect()
gc.freeze()
