"""Pure-Python packages from the workspace's virtual environment, and what pytest needs to run here."""

import importlib.abc
import importlib.machinery
import os
import sys
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

# WASI cannot duplicate a file descriptor, which the usual capture and the fault handler do.
PYTEST_OPTIONS = "--capture=sys -p no:faulthandler -p no:cacheprovider"
PYTEST_FILES = {
    *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "pyproject.toml"),
    *("tox.ini", "setup.cfg", "setup.py", "conftest.py", "__init__.py"),
}
LIBRARY_FOLDERS: set[str] = set()


class Packages(importlib.abc.MetaPathFinder):
    """Comes last, so that a script which needs only the standard library never looks for `.venv`."""

    def __init__(self, workspace: str) -> None:
        self.workspace = workspace
        self.folders: list[str] | None = None

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> Any:
        if path is not None:
            return None
        if self.folders is None:
            self.folders = site_folders(self.workspace)
        spec = importlib.machinery.PathFinder.find_spec(name, self.folders)
        if spec is not None:
            # Packages find their own versions and plugins along sys.path.
            sys.path.extend(folder for folder in self.folders if folder not in sys.path)
        return spec


class PytestWatch(importlib.abc.MetaPathFinder):
    """Finds nothing. It only learns that pytest is starting."""

    def __init__(self, workspace: str) -> None:
        self.workspace = workspace

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> None:
        if name == "_pytest":
            os.environ["PYTEST_ADDOPTS"] = f"{PYTEST_OPTIONS} {os.environ.get('PYTEST_ADDOPTS', '')}"
            hide_what_pytest_looks_for(self.workspace)
            # `tmp_path` asks who owns its folder, and takes this for "unknown".
            os.getuid = lambda: -1


def install(workspace: str) -> None:
    sys.meta_path.insert(0, PytestWatch(workspace))
    sys.meta_path.append(Packages(workspace))


def site_folders(workspace: str) -> list[str]:
    library = f"{workspace}/.venv/lib"
    versions = sorted(os.listdir(library)) if os.path.isdir(library) else []
    folders = [f"{library}/{name}/site-packages" for name in versions if name.startswith("python")]
    return [
        found for folder in filter(os.path.isdir, folders) for found in [folder, *editable(folder, workspace)]
    ]


def editable(folder: str, workspace: str) -> list[str]:
    """The workspace's own folders that `pip install -e` has named in .pth files."""
    lines: list[str] = []
    for name in sorted(os.listdir(folder)):
        if name.endswith(".pth"):
            with open(f"{folder}/{name}", encoding="utf-8-sig", errors="replace") as file:
                lines += file.read().splitlines()
    return [line for line in lines if f"{line}/".startswith(f"{workspace}/")]


def hide_what_pytest_looks_for(workspace: str) -> None:
    """pytest looks for its settings in every folder up to `/`, and for the files of the library in a
    traceback. Each look would be a refusal."""

    def is_hidden(path: str) -> bool:
        folder, name = os.path.split(path)
        if name in PYTEST_FILES and folder and workspace.startswith(folder.rstrip("/") + "/"):
            return True
        return top_folder(path) in LIBRARY_FOLDERS - {top_folder(workspace)}

    def hiding(look: Callable[..., os.stat_result]) -> Callable[..., os.stat_result]:
        def stat(path: Any, **options: Any) -> os.stat_result:
            if isinstance(path, str | os.PathLike) and is_hidden(os.fsdecode(path)):
                raise FileNotFoundError(2, "No such file or directory", path)
            return look(path, **options)

        return stat

    os.stat, os.lstat = hiding(os.stat), hiding(os.lstat)


def top_folder(path: str) -> str:
    return "/".join(path.split("/")[:2])


def note_library_folders() -> None:
    """Runs last while the component is built, which is the only time that these exist."""
    files = [getattr(module, "__file__", None) for module in sys.modules.values()]
    LIBRARY_FOLDERS.update(top_folder(file) for file in files if file)
