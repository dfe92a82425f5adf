"""Prints how far a module is while it runs."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import NamedTemporaryFile

from ansible import constants
from ansible.utils.display import Display

_SECONDS = 10


@contextmanager
def showing_progress(subject: str) -> Iterator[str]:
    """Yield the path of a file whose content is printed now and then. A module on another host cannot fill it."""
    done, began = threading.Event(), time.monotonic()

    with NamedTemporaryFile("r", encoding="utf-8", errors="replace", dir=constants.DEFAULT_LOCAL_TMP) as file:

        def show() -> None:
            while not done.wait(_SECONDS):
                file.seek(0)
                state = "".join(filter(str.isprintable, file.read()))[:300] or "still at work"
                Display().display(f"{subject} after {time.monotonic() - began:.0f} s: {state}", stderr=True)

        thread = threading.Thread(target=show, daemon=True)
        thread.start()
        try:
            yield file.name
        finally:
            done.set()
            thread.join()
