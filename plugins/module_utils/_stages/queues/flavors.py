"""A ResourceFlavor for each pool, and their Topologies."""

from __future__ import annotations

from ..._engine.context import Context
from ..._inventory.kueue_objects import checked_object
from ..._inventory.wording import join_truncated
from ..._kube.names import HOSTNAME_LABEL, POOL_LABEL
from ..._kube.node import Node
from ..._kube.objects import Obj, Ref, annotations_of, dig, is_ours, new_object
from ..._model.discovery.registry import VENDORS
from ..._model.fleet import Pool
from ..._model.node_labels import CAPACITY_TYPE, INSTANCE_TYPE, without_platform
from ..._model.releases import NODE_TAINTS_GATE, TOPOLOGY_AWARE_SCHEDULING, misjudges_node_taints
from ..._model.taints import hardware_taints, lasting_taints, pool_tolerations
from .platforms import platform_labels, platform_taints

# Kueue gives a topology-aware flavor to an ordinary job only if every flavor of the queue has a topology.
PLAIN_TOPOLOGY = "gpufleet-nodes"
TAINTS_ANNOTATION = "gpufleet/hardware-taints"


def plan_flavors(context: Context, pools: list[Pool]) -> list[Obj]:
    topology_aware = _with_a_topology(context, pools)
    objects: dict[Ref, Obj] = {}
    flavors = {pool.name: context.cluster.objects.get(Ref("ResourceFlavor", "", pool.name)) for pool in pools}
    specs = {name: live.get("spec", {}) for name, live in flavors.items() if live and is_ours(live)}
    platforms = platform_labels(context, pools, specs)
    for pool in pools:
        live, current = flavors[pool.name], specs.get(pool.name)
        recorded = annotations_of(live).get(TAINTS_ANNOTATION) if live else None
        has_topology = pool.name in topology_aware or bool(pool.settings.topology)
        taints = None if pool.autoscale_limits else _taints_of_hardware(pool, recorded, current, has_topology)
        spec = (
            _declared_spec(pool, current, context)
            if pool.autoscale_limits
            else _discovered_spec(pool, current, taints or [], context)
        )
        spec["nodeLabels"] = {**spec["nodeLabels"], **platforms[pool.name]}
        flavor = new_object("ResourceFlavor", pool.name, spec=spec)
        made = [pool.autoscale_limits.recorded_on(flavor) if pool.autoscale_limits else flavor]
        if taints is not None:
            flavor["metadata"]["annotations"] = {TAINTS_ANNOTATION: " ".join(taints) or "none"}
        if has_topology:
            spec["topologyName"] = name = pool.name if pool.settings.topology else PLAIN_TOPOLOGY
            levels = [{"nodeLabel": label} for label in pool.settings.topology or [HOSTNAME_LABEL]]
            made.append(new_object("Topology", name, spec={"levels": levels}))
            _check_levels(pool, context)
            _warn_of_misjudged_taints(pool, context)
            _warn_of_unplaceable_sizes(pool, context)
        for obj in made:
            path = f"{pool.settings.path or f'Pool {pool.name}'} ({obj['kind']})"
            checked_object(obj, context.kueue.api, path, context.problems)
            objects[Ref.of(obj)] = obj
    return list(objects.values())


def _taints_of_hardware(pool: Pool, recorded: str | None, current: Obj | None, has_topology: bool) -> list[str] | None:
    """A topology freezes a flavor's tolerations. So it gets the usual one at once, and a later node changes none."""
    is_frozen = has_topology and recorded is not None and dig(current, "topologyName")
    taints = hardware_taints(pool.settings, [] if is_frozen else pool.nodes, recorded, pool.accelerators)
    if taints is None or is_frozen or not has_topology:
        return taints
    return sorted({*taints, *(f"{unit}:NoSchedule" for unit in pool.units if unit != "cpu")})


def gets_first_node(live: Obj, wanted: Obj) -> bool:
    """Tell whether a flavor was made for a pool without nodes, which now has some."""
    was_empty = is_ours(live) and dig(live, "spec", "nodeLabels") == {POOL_LABEL: Ref.of(live).name}
    return was_empty and TAINTS_ANNOTATION not in annotations_of(live) and TAINTS_ANNOTATION in annotations_of(wanted)


def _with_a_topology(context: Context, pools: list[Pool]) -> list[str]:
    """Return the pools whose flavors get a topology, even if they state none.

    A flavor with a topology counts only the nodes that exist, so an autoscaled pool's can have none.
    """
    if context.target.placement.on_nodes:
        return list(context.target.placed_pools)
    aware, autoscaled = [p.name for p in pools if p.settings.topology], [p.name for p in pools if p.autoscale_limits]
    if aware and autoscaled:
        context.problems.warn(
            f"Beside the autoscaled {join_truncated(autoscaled)}, Kueue gives {join_truncated(aware)} only to jobs "
            "whose pods have a "
            'topology annotation, such as kueue.x-k8s.io/podset-unconstrained-topology: "true".'
        )
    return [pool.name for pool in pools] if aware and not autoscaled else []


def _discovered_spec(pool: Pool, current: Obj | None, taints: list[str], context: Context) -> Obj:
    labels = {POOL_LABEL: pool.name, **_model_labels(pool, current, context)}
    had = without_platform(dig(current, "nodeLabels") or {})
    is_frozen = context.target.placement.on_nodes and dig(current, "topologyName")
    if is_frozen and POOL_LABEL in had and had.items() <= labels.items():
        # One more label is not worth replacing the flavor: with a topology, Kueue checks selectors against the nodes.
        labels = had
    return {"nodeLabels": labels, **_taint_fields(pool, pool.nodes, taints, current, context)}


def _declared_spec(pool: Pool, current: Obj | None, context: Context) -> Obj:
    """Return an autoscaled pool's flavor spec.

    No label comes from today's nodes, as an autoscaler launches no node for a label that its template lacks.
    """
    routing = {CAPACITY_TYPE, INSTANCE_TYPE, *(key for vendor in VENDORS for key in vendor.model_keys)}
    models = {key: value for key, value in pool.settings.labels.items() if key in routing}
    taints = [f"{unit}:NoSchedule" for unit in pool.units if unit != "cpu"]
    starting = {taint["key"] for taint in pool.settings.autoscale.startup_taints} if pool.settings.autoscale else ()
    settled = [node for node in pool.nodes if node.ready and not any(t["key"] in starting for t in node.taints)]
    return {"nodeLabels": {POOL_LABEL: pool.name, **models}, **_taint_fields(pool, settled, taints, current, context)}


def _taint_fields(pool: Pool, nodes: list[Node], of_hardware: list[str], current: Obj | None, context: Context) -> Obj:
    left_to_jobs = platform_taints(context, pool, current)
    tolerations = pool_tolerations(pool.settings, nodes, of_hardware, context.problems, left_to_jobs)
    return {"tolerations": tolerations, **({"nodeTaints": left_to_jobs} if left_to_jobs else {})}


def _model_labels(pool: Pool, current: Obj | None, context: Context) -> dict[str, str]:
    """Return the model labels that all nodes share. Kueue matches a node selector only against a flavor's labels."""
    described = [hardware.model_labels for hardware in pool.hardware if hardware.pool_name]
    if not described:
        return {
            key: value for key, value in without_platform(dig(current, "nodeLabels") or {}).items() if key != POOL_LABEL
        }
    uniform = {key: value for key, value in described[0].items() if all(d.get(key) == value for d in described)}
    if differing := sorted({key for labels in described for key in labels} - uniform.keys()):
        context.problems.warn(
            f"Pool {pool.name}: its nodes differ in {join_truncated(differing)}, so Kueue cannot route jobs by that "
            f"label. Jobs for this pool should select {POOL_LABEL}: {pool.name} instead."
        )
    return uniform


def _check_levels(pool: Pool, context: Context) -> None:
    if pool.settings.topology and not context.kueue.has(TOPOLOGY_AWARE_SCHEDULING):
        context.problems.warn(
            f"Pool {pool.name}: Kueue ignores its topology until the feature gate TopologyAwareScheduling is on."
        )
    places_on_nodes = context.target.placement.on_nodes
    for level in pool.settings.topology or ([HOSTNAME_LABEL] if places_on_nodes else []):
        lacking = [node.name for node in pool.nodes if level not in node.labels]
        if lacking and len(lacking) == len(pool.nodes):
            cause = f"no node of the pool has the label {level}, so Kueue would use none of them."
            context.problems.error(
                f"{pool.settings.path}.topology" if pool.settings.topology else f"Pool {pool.name}", cause
            )
        elif lacking:
            context.problems.warn(
                f"Pool {pool.name}: Kueue will not use {join_truncated(lacking)}, for lack of the label {level}."
            )


def _warn_of_misjudged_taints(pool: Pool, context: Context) -> None:
    kueue = context.kueue
    is_affected = misjudges_node_taints(kueue.version) and kueue.gates.get(NODE_TAINTS_GATE, True)
    if is_affected and any(map(lasting_taints, pool.nodes)):
        context.problems.warn(
            f"Pool {pool.name}: Kueue {kueue.version} takes tainted nodes for failed ones, and evicts jobs from them "
            f"as they start. Upgrade it, or set featureGates.{NODE_TAINTS_GATE} to false in its configuration."
        )


def _warn_of_unplaceable_sizes(pool: Pool, context: Context) -> None:
    if any(each.dra_devices for each in pool.hardware):
        context.problems.warn(
            f"Pool {pool.name} has a topology. Kueue does not see DRA devices, and may pin a pod with a claim to a "
            "node without a free one."
        )
    if pool.sizes:
        context.problems.warn(
            f"Pool {pool.name}: Kueue places pods on its nodes, and none of them advertises "
            f"{join_truncated(pool.sizes)}. So jobs that ask for those never start. Have the nodes advertise them, "
            "or use gpufleet_placement: quota and no topology."
        )
