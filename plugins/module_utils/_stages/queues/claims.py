"""What resource claims need in Kueue's Configuration, and warnings of the claims that will not be counted or start."""

from __future__ import annotations

from collections.abc import Mapping

from ..._cluster.cluster import Cluster
from ..._engine.context import Context
from ..._inventory.settings import Settings
from ..._inventory.wording import count, join_truncated
from ..._kube.failure import Failure
from ..._kube.objects import Obj, Ref, dig
from ..._model.claims import MOST_CLASSES, MOST_MAPPINGS, OTHER_DEVICES, class_mappings, is_claimed_only, vendor_of
from ..._model.fleet import Fleet, Pool
from ..._model.releases import (
    CLAIMS_BEHIND_A_GATE,
    CLAIMS_WITH_CONSTRAINTS_AND_CONFIG,
    DRA,
    OLD_DRA_GATE,
    places_by_pod_spec,
)
from ..install.variables import InstallSettings
from .per_user import SECTION, takes_turns
from .variables import SharingSettings

_FORBIDDEN = "This account may not list DeviceClasses. See awx/rbac/plan.yaml."


def counts_device_classes(settings: Settings, cluster: Cluster) -> bool:
    """Tell whether Kueue's Configuration depends on the nodes, as it must map the cluster's DeviceClasses."""
    return settings.of(SharingSettings).dra and bool(cluster.device_classes)


def claims_config(settings: Settings, cluster: Cluster, fleet: Fleet) -> Obj:
    """Return what Kueue needs to count the devices of claims in these pools."""
    if cluster.device_classes is None and settings.of(SharingSettings).dra and cluster.kueue.claim_resources:
        raise Failure(f"{_FORBIDDEN} Without them, the run would take Kueue's mappings of them away.")
    if not counts_device_classes(settings, cluster):
        return {}
    classes, kinds = cluster.device_classes or (), fleet.hardware_by_pool()
    pools = [kinds[name] for name, pool in fleet.pools.items() if pool.uses_kueue and name in kinds]
    mappings = class_mappings(classes, pools, fleet.accelerators)
    config: Obj = {"resources": {"deviceClassMappings": mappings}}
    # Without the gate, older releases let every claim through. That is right if there are no accelerators to count.
    if any(each.dra_devices for pool in pools for each in pool) and any(map(vendor_of, classes)):
        config["featureGates"] = {OLD_DRA_GATE: True}
    others = [each["name"] for each in mappings if each["name"].startswith(OTHER_DEVICES)]
    if others and takes_turns(settings):
        config[SECTION] = {"resourceWeights": dict.fromkeys(others, 0)}
    return config


def check_claims(context: Context, pools: Mapping[str, Pool]) -> None:
    fleet, kueue, warn = context.fleet, context.kueue, context.problems.warn
    classes = [Ref.of(each).name for each in context.cluster.device_classes or ()]
    if kueue.counts_claims and (unmapped := sorted(set(classes) - kueue.claim_resources.keys())):
        warn(f"Jobs that claim a device of {join_truncated(unmapped)} never start. {_why_unmapped(context)}")
    for name, pool in pools.items():
        left_out = [
            n.name for n in pool.nodes if is_claimed_only(fleet.hardware[n.name]) and n.name not in fleet.claimed
        ]
        if left_out and not pool.autoscale_limits:
            warn(
                f"Pool {name}: the devices of {count(len(left_out), 'node')} ({join_truncated(left_out)}) are "
                f"published only through DRA, and have no quota. {_why_uncounted(context, pool)}"
            )
    for resource in sorted(set(context.fleet.claims.of_drivers.values())):
        having = {name: pool for name, pool in pools.items() if pool.capacity.get(resource)}
        without = [name for name, pool in having.items() if not any(each.dra_devices for each in pool.hardware)]
        if without and len(without) < len(having):
            warn(
                f"Claims count as {resource}, so Kueue may send a job with one to {join_truncated(without)}, where "
                "no device can be claimed. Such jobs should select their pool, with the label gpufleet/pool."
            )
        if having and resource not in context.accelerators:
            warn(f"Kueue counts claimed accelerators as {resource}. List that in gpufleet_accelerators.")
    _warn_of_changes(context, pools)


def _why_unmapped(context: Context) -> str:
    install = context.settings.of(InstallSettings)
    if not context.settings.of(SharingSettings).dra:
        return "Kueue has no mapping for them, as gpufleet_dra is false."
    if dig(install.kueue_config, "resources", "deviceClassMappings") and not install.is_external:
        return "Add them to resources.deviceClassMappings in gpufleet_kueue_config, or remove that list."
    if dig(context.kueue.config, "resources") == context.kueue.needed_config.get("resources", {}):
        return f"Kueue maps at most {MOST_CLASSES} classes to each of {MOST_MAPPINGS} resources."
    return f"Kueue has no mapping for them. {_how_to_count(context)}"


def _why_uncounted(context: Context, pool: Pool) -> str:
    if context.fleet.claims.of_drivers and pool.units and not pool.is_cpu_only and pool.units != ["cpu"]:
        return "They count once the pool's other nodes have left the device plugin too."
    if not context.settings.of(SharingSettings).dra:
        return "That is because gpufleet_dra is false."
    if context.cluster.device_classes is None:
        return _FORBIDDEN
    if not any(map(vendor_of, context.cluster.device_classes)):
        return "That needs Kubernetes 1.34, and a DeviceClass that selects their driver."
    if not CLAIMS_BEHIND_A_GATE.is_in(context.kueue.version):
        return f"That needs Kueue {CLAIMS_BEHIND_A_GATE.since} or later."
    return _how_to_count(context)


def _how_to_count(context: Context) -> str:
    advice = context.kueue.how_to_configure("resources")
    needs_gate = context.kueue.is_external and not context.kueue.counts_claims
    gate = DRA.gate if DRA.is_in(context.kueue.version) else OLD_DRA_GATE
    return f"{advice} It also needs the feature gate {gate}." if needs_gate else advice


def _warn_of_changes(context: Context, pools: Mapping[str, Pool]) -> None:
    before, after, warn = context.cluster.kueue, context.kueue, context.problems.warn
    names = context.fleet.claims.of_drivers
    has_devices = any(each.dra_devices for pool in pools.values() for each in pool.hardware)
    if (
        context.cluster.installation
        and has_devices
        and any(before.claim_resources.get(d) != r for d, r in names.items())
    ):
        warn(
            f"Kueue restarts, and then counts claims as {join_truncated(sorted(names.values()))}. Jobs that already "
            "hold such devices go on and are not counted, so new jobs may wait for a device."
        )
    needed = CLAIMS_WITH_CONSTRAINTS_AND_CONFIG
    if after.claim_resources and not before.counts_claims and not needed.is_in(after.version):
        warn(
            f"Kueue {after.version} never admits a claim with constraints or a configuration, such as a "
            f"ComputeDomain's. If jobs have those, use Kueue {needed.since}, or set gpufleet_dra to false."
        )
    if after.claim_resources and not places_by_pod_spec(after.version) and (placed := context.target.placed_pools):
        warn(
            f"Kueue {after.version} never admits a job with a resource claim to {join_truncated(placed)}, where it "
            "places pods on nodes. The policies refuse such jobs. Upgrade it."
        )
