"""Runs a stage's steps in order."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any

from .._kube.client import Client, concurrently
from .waits import wait
from .writes import perform


def run_steps(client: Client, steps: Iterable[dict[str, Any]], timeout: float) -> None:
    for step in steps:
        if "wait" in step:
            wait(client, step, timeout)
        else:
            concurrently(partial(perform, client), step["writes"])
