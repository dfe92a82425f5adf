"""A Kueue controller: its API, release and configuration."""

from __future__ import annotations

import json
from dataclasses import dataclass, field

from .._kube.kueue_api import KueueApi
from .._kube.names import TOKEN_PREFIX
from .._kube.objects import Obj, dig
from .._kube.version import Version
from .releases import DRA, OLD_DRA_GATE, QUOTA_CHECK_STRATEGY, WAITS_FOR_PODS_BY_DEFAULT, Feature, places_by_pod_spec


@dataclass(frozen=True)
class Kueue:
    """Kueue as a cluster has it, or as it will be after the stage `install`."""

    api: KueueApi
    version: Version | None = None
    # None when someone else's installation keeps it where it cannot be found.
    config: Obj | None = None
    # None when there is no controller to be found.
    deployment: Obj | None = None
    # Whether someone else installs and configures it.
    is_external: bool = False
    # What the inventory needs in its Configuration, as this release spells it.
    needed_config: Obj = field(default_factory=dict)

    def how_to_configure(self, section: str) -> str:
        """Return a sentence that says how a needed section gets into the Configuration."""
        if not self.is_external:
            return "Run the role install too, and do not turn it off in gpufleet_kueue_config."
        return f"Add `{section}: {json.dumps(self.needed_config[section])}` to its Configuration, and restart it."

    def ignores(self, resource: str) -> bool:
        return resource.startswith(tuple(dig(self.config, "resources", "excludeResourcePrefixes") or ()))

    @property
    def allows_tokens(self) -> bool:
        """Tell whether it keeps count of tokens on the nodes, although no queue has a quota of them."""
        is_lenient = dig(self.config, "resources", "quotaCheckStrategy") == "IgnoreUndeclared"
        return places_by_pod_spec(self.version) and (
            (is_lenient and self.has(QUOTA_CHECK_STRATEGY)) or self.ignores(TOKEN_PREFIX)
        )

    def has(self, feature: Feature) -> bool:
        return bool(self.gates.get(feature.gate, feature.is_in(self.version)))

    def has_section(self, name: str) -> bool:
        """Tell whether a section of the configuration is on. In v1beta1, that takes `enable` too."""
        section, is_old = dig(self.config, name), str(dig(self.config, "apiVersion")).endswith("/v1beta1")
        return bool(dig(section, "enable")) if is_old else section is not None

    @property
    def waits_for_pods(self) -> bool:
        """Whether Kueue evicts a job whose pods do not become Ready in time."""
        by_default = WAITS_FOR_PODS_BY_DEFAULT.is_in(self.version)
        return (by_default or self.has_section("waitForPodsReady")) and not self.gates.get("DisableWaitForPodsReady")

    @property
    def counts_claims(self) -> bool:
        """Whether it charges for the devices of resource claims, and so holds back one that it cannot count."""
        return bool(self.gates.get(OLD_DRA_GATE)) or bool(self.gates.get(DRA.gate, DRA.is_in(self.version)))

    @property
    def claim_resources(self) -> dict[str, str]:
        """Return the resource that it charges for each DeviceClass."""
        mappings = dig(self.config, "resources", "deviceClassMappings") if self.counts_claims else None
        return {name: dig(each, "name") for each in mappings or [] for name in dig(each, "deviceClassNames") or []}

    @property
    def reports_resources(self) -> bool:
        """Whether its metrics say how much of each resource a queue has and uses."""
        return bool(dig(self.config, "metrics", "enableClusterQueueResources"))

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
