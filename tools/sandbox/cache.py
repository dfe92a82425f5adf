"""The per-user cache of programs, shared by checkouts and by parallel test workers."""

import fcntl
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


def root() -> Path:
    if chosen := os.environ.get("GPUFLEET_CACHE"):
        return Path(chosen).expanduser().resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "gpufleet"


def built(name: str, what: str, build: Callable[[Path], None]) -> Path:
    """Return a cached file or folder. `build` makes it at a scratch path, so an interrupted build never counts."""
    target = root() / name
    if not target.exists():
        with _exclusive(name, what):
            if not target.exists():
                scratch = target.with_name(f".{target.name}.partial")
                shutil.rmtree(scratch, ignore_errors=True)
                scratch.mkdir(parents=True)
                with _progress(what):
                    build(scratch / target.name)
                (scratch / target.name).rename(target)
                shutil.rmtree(scratch)
    return target


def installed(name: str, what: str, install: Callable[[Path], None]) -> Path:
    """Like `built`, for a folder that cannot be moved once it is filled."""
    target = root() / name
    marker = target / ".complete"
    if not marker.exists():
        with _exclusive(name, what):
            if not marker.exists():
                shutil.rmtree(target, ignore_errors=True)
                with _progress(what):
                    install(target)
                marker.touch()
    return target


@contextmanager
def _exclusive(name: str, what: str) -> Iterator[None]:
    path = root() / "locks" / name.replace("/", "_")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            _say(f"Waiting for another process: {what}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def _progress(what: str) -> Iterator[None]:
    start = time.monotonic()
    done = threading.Event()

    def remind() -> None:
        while not done.wait(20):
            _say(f"  still at it after {time.monotonic() - start:.0f} s")

    _say(what)
    threading.Thread(target=remind, daemon=True).start()
    try:
        yield
    finally:
        done.set()
    _say(f"  done in {time.monotonic() - start:.0f} s")


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
