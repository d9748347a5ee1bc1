"""Keeps the standard library in memory: its folder exists only while the component is built."""

import importlib
import importlib.abc
import importlib.util
import io
import linecache
import os
import sys
import zlib
import zoneinfo
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

import tzdata  # type: ignore[import-untyped]

ROOT = os.path.dirname(zoneinfo.__path__[0])
OWN_FOLDER = os.path.dirname(__file__)

# Imported into the snapshot, so that a script pays nothing for them. The rest is compiled on import.
PRELOADED = """
    _strptime argparse ast asyncio base64 bisect calendar collections concurrent.futures configparser
    contextlib copy csv dataclasses datetime decimal difflib doctest email.parser email.policy
    encodings.ascii encodings.cp1252 encodings.cp437 encodings.latin_1 encodings.utf_16
    encodings.utf_8_sig enum filecmp fnmatch fractions functools glob gzip hashlib heapq hmac html.parser
    inspect ipaddress itertools json logging math operator pathlib pickle platform pprint random re
    runpy secrets shlex shutil sqlite3 statistics string struct subprocess tarfile tempfile textwrap
    time tomllib typing unicodedata unittest unittest.mock urllib.parse urllib.request uuid
    xml.dom.minidom xml.etree.ElementTree zipfile
"""
LEFT_OUT = {"curses", "ensurepip", "idlelib", "pydoc_data", "tkinter", "turtledemo", "venv"}

SOURCES = {
    str(path): zlib.compress(path.read_bytes(), 1)
    for path in Path(ROOT).rglob("*.py")
    if path.relative_to(ROOT).parts[0] not in LEFT_OUT
}
ZONE_FOLDER = Path(tzdata.__file__).parent
ZONES = {
    name: (ZONE_FOLDER / "zoneinfo" / name).read_bytes()
    for name in (ZONE_FOLDER / "zones").read_text().split()
}


class Folder(importlib.abc.SourceLoader):
    """Finds and loads the modules of one folder of the standard library."""

    def __init__(self, path: str) -> None:
        if not (path + "/").startswith(ROOT + "/"):
            raise ImportError("not in the standard library")
        self.path = path

    def find_spec(self, name: str, target: ModuleType | None = None) -> ModuleSpec | None:
        if self.get_filename(name) not in SOURCES:
            return None
        return importlib.util.spec_from_loader(name, self)

    def get_filename(self, name: str) -> str:
        stem = f"{self.path}/{name.rpartition('.')[2]}"
        package = f"{stem}/__init__.py"
        return package if package in SOURCES else f"{stem}.py"

    def get_data(self, path: str) -> bytes:
        return zlib.decompress(SOURCES[path])


class TopLevel(importlib.abc.MetaPathFinder):
    """Comes after sys.path, as the library's folder would."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return Folder(ROOT).find_spec(name) if path is None else None


def install() -> None:
    for name in PRELOADED.split():
        importlib.import_module(name)
    sys.path_hooks.insert(0, Folder)
    sys.meta_path.append(TopLevel())
    sys.path_importer_cache.clear()
    show_sources_in_tracebacks()
    zoneinfo.reset_tzpath([])
    zoneinfo.available_timezones = lambda: set(ZONES)
    sys.modules["zoneinfo._common"].load_tzdata = open_zone  # type: ignore[attr-defined]


def show_sources_in_tracebacks() -> None:
    """Otherwise linecache looks on the host for these files, and is refused."""
    from_disk = linecache.updatecache

    def update(filename: str, module_globals: dict[str, Any] | None = None) -> list[str]:
        if filename in SOURCES:
            return zlib.decompress(SOURCES[filename]).decode().splitlines(keepends=True)
        if os.path.dirname(filename) == OWN_FOLDER:
            return []
        return from_disk(filename, module_globals)

    linecache.clearcache()
    linecache.updatecache = update


def open_zone(key: str) -> io.BytesIO:
    if key not in ZONES:
        raise zoneinfo.ZoneInfoNotFoundError(f"No time zone found with key {key}")
    return io.BytesIO(ZONES[key])


def yield_to_modules_in(workspace: str) -> None:
    """Natively, a workspace's own calendar.py comes before the library's. Preloading must not change that."""
    for name in filter(is_preloaded, module_names(workspace)):
        for loaded in [key for key in sys.modules if key.partition(".")[0] == name]:
            del sys.modules[loaded]


def module_names(folder: str) -> Sequence[str]:
    return [
        name.removesuffix(".py")
        for name in os.listdir(folder)
        if name.endswith(".py") or (name in sys.modules and os.path.isfile(f"{folder}/{name}/__init__.py"))
    ]


def is_preloaded(name: str) -> bool:
    return getattr(getattr(sys.modules.get(name), "__spec__", None), "origin", None) in SOURCES
