"""What an import has read, and what it must tell the user."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._cluster.cluster import Cluster
from .._inventory.problems import Problems
from .._kube.names import MANAGED_BY_LABEL
from .._kube.objects import Obj, Ref, is_ours


@dataclass
class Findings:
    problems: Problems
    # The source, when it is a cluster.
    live: Cluster | None = None
    # Whether that cluster serves mutating policies.
    mutates: bool = False
    # Kueue's objects, as v1beta2.
    objects: dict[Ref, Obj] = field(default_factory=dict)
    # Where each was read, for messages.
    paths: dict[Ref, str] = field(default_factory=dict)
    # Variables that hold no objects, each with the reason for its value.
    settings: dict[str, tuple[object, str]] = field(default_factory=dict)
    # Where each guess of a first inventory comes from, by variable and the entry's name.
    sources: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    mended: list[str] = field(default_factory=list)
    not_carried: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, obj: Obj, path: str) -> None:
        self.objects[Ref.of(obj)] = obj
        self.paths[Ref.of(obj)] = path

    def is_live(self, ref: Ref) -> bool:
        """Tell whether the object exists in the source cluster, where adopting it must change nothing."""
        return self.live is not None and ref in self.live.objects

    def leave_out(self, ref: Ref, why: str) -> None:
        live = self.live.objects.get(ref) if self.live else None
        fate = " It stays in the cluster, unmanaged." if live else ""
        if live and is_ours(live):
            fate = (
                " An earlier run has adopted it, so site.yml will delete it with these variables. To keep it, remove "
                f"the cause and import again, or take its label {MANAGED_BY_LABEL} off."
            )
        self.not_carried.append(f"{ref}: {why}{fate}")
