"""Fits the standard library to WASI, which has no processes, threads, sockets or file modes.

What can work without them is made to. The rest says plainly that it cannot run here.
"""

import asyncio
import mimetypes
import os
import shutil
import socket
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
import urllib.request
import zipfile
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NoReturn

NO_PROGRAMS = "Native programs cannot run in this sandbox. Do not retry; ask the user to run it."
NO_NETWORK = "There is no network in this sandbox. Use the fetch tool."
NO_THREADS = "Threads cannot start in this sandbox. Use a plain loop."
NO_LINKS = "Links cannot be made in this sandbox. Copy the file, or ask the user."
NO_MODES = "File modes cannot be changed in this sandbox. Ask the user to run chmod."


class TimerLoop(asyncio.BaseEventLoop):
    """An event loop that only ever waits for time to pass. The usual one needs a socket pair."""

    def __init__(self) -> None:
        super().__init__()
        self._selector = self

    def select(self, timeout: float | None) -> list[object]:
        if timeout is None:
            raise RuntimeError("every task is waiting, and nothing can wake one")
        time.sleep(timeout)
        return []

    async def shutdown_default_executor(self, timeout: float | None = None) -> None:
        """It has no threads to wait for."""

    def _process_events(self, events: list[object]) -> None:
        """There are none."""

    def _write_to_self(self) -> None:
        """No other thread exists to wake the loop."""


def refusal(kind: type[Exception], message: str) -> Callable[..., NoReturn]:
    def refuse(*_args: object, **_options: object) -> NoReturn:
        raise kind(message)

    return refuse


def skip(*_args: object, **_options: object) -> None:
    """Stands in for copying a mode or an owner."""


def run_at_once(_pool: object, task: Callable[..., Any], /, *args: Any, **options: Any) -> Future[Any]:
    """Stands in for handing a task to a pool of threads."""
    future: Future[Any] = Future()
    try:
        future.set_result(task(*args, **options))
    except Exception as error:  # noqa: BLE001
        future.set_exception(error)
    return future


def copy_times(source: str, target: str, *, follow_symlinks: bool = True) -> None:
    found = os.stat(source, follow_symlinks=follow_symlinks)
    os.utime(target, ns=(found.st_atime_ns, found.st_mtime_ns))


def give_archives_usual_modes() -> None:
    """WASI reports every mode as 000, and such an archive would unpack into unreadable files."""
    tar_entry, zip_entry = tarfile.TarFile.gettarinfo, zipfile.ZipInfo.from_file

    def for_tar(*args: Any, **options: Any) -> tarfile.TarInfo:
        entry = tar_entry(*args, **options)
        entry.mode |= 0o755 if entry.isdir() else 0o644
        return entry

    def for_zip(*args: Any, **options: Any) -> zipfile.ZipInfo:
        entry = zip_entry(*args, **options)
        entry.external_attr |= (0o755 if entry.is_dir() else 0o644) << 16
        return entry

    tarfile.TarFile.gettarinfo = for_tar  # type: ignore[method-assign]
    zipfile.ZipInfo.from_file = staticmethod(for_zip)  # type: ignore[method-assign]


def install() -> None:
    replacements: list[tuple[object, str, object]] = [
        (os, "system", refusal(OSError, NO_PROGRAMS)),
        (os, "fork", refusal(OSError, NO_PROGRAMS)),
        (subprocess.Popen, "__init__", refusal(OSError, NO_PROGRAMS)),
        (socket.socket, "__init__", refusal(OSError, NO_NETWORK)),
        (socket, "getaddrinfo", refusal(OSError, NO_NETWORK)),
        (urllib.request.OpenerDirector, "open", refusal(OSError, NO_NETWORK)),
        (threading.Thread, "start", refusal(RuntimeError, NO_THREADS)),
        (os, "chmod", refusal(OSError, NO_MODES)),
        (os, "symlink", refusal(OSError, NO_LINKS)),
        (os, "_exit", sys.exit),
        (ThreadPoolExecutor, "submit", run_at_once),
        (shutil, "copymode", skip),
        (shutil, "copystat", copy_times),
        (tarfile.TarFile, "chmod", skip),
        (asyncio, "new_event_loop", TimerLoop),
        (asyncio.events, "new_event_loop", TimerLoop),
        (mimetypes, "knownfiles", []),
        (tempfile, "tempdir", "/tmp"),
        (os, "devnull", "/tmp/.null"),
    ]
    for owner, name, replacement in replacements:
        setattr(owner, name, replacement)
    give_archives_usual_modes()
