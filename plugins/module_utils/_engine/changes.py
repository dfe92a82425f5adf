"""Changes, and the steps in which a stage makes them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from .._inventory.problems import Risk
from .._kube.kinds import KindInfo
from .._kube.objects import Obj, Ref
from .execute import Step, Writes
from .waits import WaitUntilGone, WaitUntilReady, names_of
from .writes import Write

# The last four are side effects of other changes, and have no write of their own.
Action = Literal["create", "update", "replace", "delete", "evict", "suspend", "drain", "terminate"]


@dataclass
class Change:
    """One difference, as people see it, and the write that removes it."""

    action: Action
    ref: Ref
    before: Obj | None
    after: Obj | None
    write: Write | None = None
    # For a replacement that needs consent: the fields that cannot be changed in place.
    immutable_fields: Sequence[str] = ()

    def __str__(self) -> str:
        return f"{self.action} {self.ref}"


@dataclass
class Steps:
    """What a stage does, in order, with the changes that people are shown for it and the risks that it runs."""

    ordered: list[Step] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    risks: list[Risk] = field(default_factory=list)

    def __add__(self, later: Steps) -> Steps:
        return Steps(self.ordered + later.ordered, self.changes + later.changes, self.risks + later.risks)

    def add(self, step: Step) -> None:
        self.ordered.append(step)

    def write(self, changes: Iterable[Change], shown: bool = True) -> None:
        """Add writes that may run at the same time.

        Pass `shown=False` for those that only serve another, listed change.
        """
        listed = list(changes)
        if writes := [change.write for change in listed if change.write]:
            self.add(Writes(writes))
        if shown:
            self.changes += listed

    def wait_until_ready(self, what: str, kind: KindInfo, refs: Iterable[Ref], advice: str = "") -> None:
        if names := names_of(refs):
            self.add(WaitUntilReady(what, kind, names, advice))

    def wait_until_gone(self, what: str, kind: KindInfo, refs: Iterable[Ref]) -> None:
        if names := names_of(refs):
            self.add(WaitUntilGone(what, kind, names))
