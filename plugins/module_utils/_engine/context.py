"""What every stage's planner is given."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

from .._inventory.problems import Problems
from .._inventory.settings import Settings
from .._kube.helm.chart import Chart
from .._kube.helm.history import HelmHistory
from .._kube.kueue_api import KueueApi
from .._kube.objects import Obj, dig
from .._kube.version import Version
from .._model.snapshot import Snapshot
from .installation import flag_gates


@dataclass
class Kueue:
    """Kueue as it will be once the install stage has run."""

    api: KueueApi
    version: Version | None = None
    # None when someone else's installation keeps it where it cannot be found.
    config: Obj | None = None
    # None when there is no controller to be found.
    deployment: Obj | None = None

    def ignores(self, resource: str) -> bool:
        return resource.startswith(tuple(dig(self.config, "resources", "excludeResourcePrefixes") or ()))

    def has_feature(self, gate: str, on_since: tuple[int, int]) -> bool:
        gates = {**(dig(self.config, "featureGates") or {}), **flag_gates(self.deployment)}
        return bool(gates.get(gate, self.version is None or self.version.series >= on_since))


@dataclass
class HelmPlan:
    """What Helm is to install. These objects carry Helm's label instead of ours."""

    chart: Chart
    values: Obj
    history: HelmHistory
    objects: list[Obj]


@dataclass
class Context:
    settings: Settings
    snapshot: Snapshot
    stages: Collection[str]
    kueue: Kueue
    problems: Problems
    # From the install stage's planner: Helm's part, and what an earlier Helm release leaves behind.
    helm: HelmPlan | None = None
    helm_leftovers: list[Obj] = field(default_factory=list)

    def allows(self, risk: str) -> bool:
        return risk in self.settings.allow
