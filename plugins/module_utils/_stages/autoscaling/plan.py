"""The autoscaling stage: what Karpenter and Exostellar need to grow the pools."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ..._engine.context import Context
from ..._engine.desired import Desired, leftovers
from ..._inventory.crd_schema import conform
from ..._inventory.problems import Problems, some
from ..._kube.objects import Obj, Ref, dig
from ..._model.fleet import Fleet
from ..._model.snapshot import Snapshot
from .exostellar import exostellar_objects
from .karpenter import node_pool
from .overlay_rules import Verdict
from .overlays import PLACE, check_overlays, overlay_object, warn_of_lesser_machines
from .read import crd_ref

_NEEDS = {"NodePool": "Karpenter 1.0", "NodeOverlay": "Karpenter 1.7"}


@dataclass
class AutoscalingPlan:
    desired: Desired = field(default_factory=Desired)
    pruned: list[Obj] = field(default_factory=list)
    overlays: Verdict = field(default_factory=Verdict)


def plan_autoscaling(context: Context, fleet: Fleet) -> AutoscalingPlan:
    settings, live, plan = context.settings, context.snapshot.objects, AutoscalingPlan()
    objects = plan.desired.objects
    for pool in fleet.pools.values():
        autoscale = pool.settings.autoscale
        if autoscale and autoscale.provider == "karpenter" and autoscale.node_class:
            if _is_served(context, "NodePool", f"{autoscale.place}.provider"):
                objects.append(_checked(context, node_pool(context, pool, autoscale), autoscale.place))
        elif autoscale and autoscale.provider == "exostellar" and autoscale.exostellar:
            objects += exostellar_objects(context, pool.settings, autoscale, autoscale.exostellar)
    if settings.node_overlays and _is_served(context, "NodeOverlay", PLACE):
        objects += [_checked(context, overlay_object(each, settings), each.place) for each in settings.node_overlays]
        _warn_of_gate(context)
    if settings.prune:
        plan.pruned = leftovers(live, objects, "autoscaling")

    if (settings.node_overlays or settings.pools_of("karpenter")) and not settings.damaged:
        ours = {Ref.of(obj) for obj in (*objects, *plan.pruned)}
        staying = [obj for kind in _NEEDS for obj in live.of(kind) if Ref.of(obj) not in ours]
        pools = [pool.settings for pool in fleet.pools.values()]
        plan.overlays = check_overlays(settings, pools, staying, context.problems)
        for pool in fleet.pools.values():
            if pool.growth:
                warn_of_lesser_machines(plan.overlays, pool.settings, pool.growth.node, context.problems)
    return plan


def overlay_gate(snapshot: Snapshot) -> bool | None:
    """Whether Karpenter heeds overlays. None when its Deployment cannot be seen and no overlay tells."""
    if not snapshot.karpenter:
        return True if any(dig(obj, "status", "conditions") for obj in snapshot.objects.of("NodeOverlay")) else None
    for container in snapshot.karpenter["spec"]["template"]["spec"]["containers"]:
        variables = [item for item in container.get("env") or [] if item["name"] == "FEATURE_GATES"]
        # A flag wins over the variable.
        texts = [item.get("value") or "" for item in variables] + (container.get("args") or [])
        if said := re.findall(r"\bNodeOverlay=(\w+)", " ".join(texts)):
            return bool(said[-1].lower() in ("true", "t", "1"))
        if container.get("envFrom") or any("valueFrom" in item for item in variables):
            return None
    return False


def _warn_of_gate(context: Context) -> None:
    gate, overlays = overlay_gate(context.snapshot), context.settings.node_overlays
    names = some(overlay.name for overlay in overlays)
    if gate is False:
        capacity = " Their capacity counts toward quota all the same." if any(o.capacity for o in overlays) else ""
        context.problems.warn(
            f"Karpenter's feature gate NodeOverlay is off, so it ignores the overlays {names}.{capacity} "
            "Set settings.featureGates.nodeOverlay in its Helm values."
        )
    elif gate is None:
        context.problems.warn(
            f"The overlays {names} need Karpenter's feature gate NodeOverlay, which is off by default. "
            "The cluster does not show whether it is on, so the run does not wait for them."
        )


def _is_served(context: Context, kind: str, place: str) -> bool:
    if crd_ref(kind) in context.snapshot.objects:
        return True
    context.problems.error(place, f"the cluster has no CRD {crd_ref(kind).name}. Install {_NEEDS[kind]} or later.")
    return False


def _checked(context: Context, obj: Obj, place: str) -> Obj:
    """Older releases lack some fields and operators."""
    versions = dig(context.snapshot.objects.get(crd_ref(obj["kind"])), "spec", "versions")
    served = next(version for version in versions if obj["apiVersion"].endswith(f"/{version['name']}"))
    schema = dig(served, "schema", "openAPIV3Schema", "properties", "spec") or {}
    if not any(error.startswith(place) for error in context.problems.errors):
        found = Problems()
        conform(obj["spec"], schema, "spec", found)
        for path, _, _ in (error.partition(": ") for error in found.errors):
            cause = f"the installed Karpenter does not accept {path} of its {obj['kind']}. Change it, or upgrade."
            context.problems.error(place, cause)
    return obj
