"""The consent `replace`: a run would delete an object and make it again."""

from __future__ import annotations

from collections.abc import Iterable

from .._engine.changes import Change
from .._inventory.problems import Risk
from .._inventory.wording import join_truncated


def replacements(changes: Iterable[Change]) -> list[Risk]:
    return [
        Risk(
            "replace",
            str(change.ref),
            f"{join_truncated(change.immutable_fields)} is immutable, so the object must be deleted and made again. "
            "To allow that, add `replace` to gpufleet_allow.",
        )
        for change in changes
        if change.immutable_fields
    ]
