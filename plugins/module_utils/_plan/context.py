"""What every stage's planner is given."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from .._core.kueue_api import KueueApi
from .._core.objects import Obj, dig
from .._core.problems import Problems
from .._core.version import Version
from .._snapshot.snapshot import Snapshot
from .._validate.settings import Settings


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
        gates = dict(dig(self.config, "featureGates") or {})
        for container in dig(self.deployment, "spec", "template", "spec", "containers") or []:
            for argument in container.get("args") or []:
                if argument.startswith("--feature-gates="):
                    pairs = (pair.partition("=") for pair in argument.partition("=")[2].split(","))
                    gates.update({name.strip(): value.strip() == "true" for name, _, value in pairs})
        return bool(gates.get(gate, self.version is None or self.version.series >= on_since))


@dataclass
class Context:
    settings: Settings
    snapshot: Snapshot
    stages: Collection[str]
    kueue: Kueue
    problems: Problems

    def allows(self, risk: str) -> bool:
        return risk in self.settings.allow
