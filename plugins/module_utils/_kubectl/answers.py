"""What each command of `kubectl gpufleet` returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from .._kube.objects import Obj


@dataclass(frozen=True)
class Answer:
    # For -o json and -o yaml.
    data: Obj
    lines: list[str]
    # They go to the standard error, so that a pipe gets only the answer.
    notes: Sequence[str] = field(default_factory=list)
    is_refusal: bool = False
    # What --watch compares for each line, if that is not the line itself.
    states: Sequence[object] = ()
