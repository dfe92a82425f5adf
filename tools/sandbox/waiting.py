"""Bounded waits that say what they wait for."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def wait_for(what: str, predicate: Callable[[], T | None], timeout: float = 60) -> T:
    """Return the predicate's first truthy value, or raise TimeoutError naming `what`."""
    deadline = time.monotonic() + timeout
    pause = 0.02
    while not (value := predicate()):
        if time.monotonic() >= deadline:
            raise TimeoutError(f"Waited {timeout:g} s for {what}; the last answer was {value!r}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.2)
    return value
