"""A Kueue controller: its API, release and configuration."""

from __future__ import annotations

from dataclasses import dataclass

from .._kube.kueue_api import KueueApi
from .._kube.objects import Obj, dig
from .._kube.version import Version
from .releases import Feature
from .snapshot import Snapshot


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

    def has(self, feature: Feature) -> bool:
        return bool(self.gates.get(feature.gate, feature.is_in(self.version)))

    @property
    def gates(self) -> dict[str, bool]:
        """Return the feature gates that the configuration or the controller's arguments set."""
        return {**(dig(self.config, "featureGates") or {}), **flag_gates(self.deployment)}


def flag_gates(deployment: Obj | None) -> dict[str, bool]:
    """Return the feature gates in the controller's arguments."""
    containers = dig(deployment, "spec", "template", "spec", "containers") or []
    arguments = [argument for container in containers for argument in container.get("args") or []]
    lists = [argument.partition("=")[2] for argument in arguments if argument.startswith("--feature-gates=")]
    pairs = (pair.partition("=") for text in lists for pair in text.split(","))
    return {name.strip(): value.strip() == "true" for name, _, value in pairs}


def installed_kueue(snapshot: Snapshot) -> Kueue:
    if not (installed := snapshot.kueue):
        return Kueue(snapshot.api)
    return Kueue(snapshot.api, installed.version, installed.config, installed.deployment)
