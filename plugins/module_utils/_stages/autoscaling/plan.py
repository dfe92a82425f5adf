"""Plans the objects of Karpenter and Exostellar."""

from __future__ import annotations

import re

from ..._cluster.cluster import Cluster
from ..._engine.context import Context
from ..._engine.desired import Desired, prunable_objects
from ..._inventory.crd_schema import conform
from ..._inventory.problems import Problems
from ..._inventory.wording import join_truncated
from ..._kube.kinds import KindInfo
from ..._kube.objects import Obj, Objects, Ref, crd_ref, dig
from .exostellar import exostellar_objects
from .karpenter import node_pool
from .kinds import KARPENTER_KINDS, NODE_OVERLAY_KIND, NODE_POOL_KIND
from .overlay_rules import Verdict
from .overlay_summary import overlay_data, overlay_lines
from .overlays import VARIABLE, check_overlays, overlay_object, warn_of_smaller_machines
from .read import AutoscalingFacts
from .variables import node_overlays

_NEEDS = {"NodePool": "Karpenter 1.0", "NodeOverlay": "Karpenter 1.7"}


def plan_autoscaling(context: Context, facts: AutoscalingFacts, objects: Objects) -> Desired:
    settings, overlays, plan = context.settings, node_overlays(context.settings), Desired()
    for pool in context.fleet.pools.values():
        autoscale = pool.settings.autoscale
        if autoscale and autoscale.provider == "karpenter" and autoscale.node_class:
            if _is_served(context, NODE_POOL_KIND, f"{autoscale.path}.provider"):
                obj = node_pool(context, facts, pool, autoscale)
                plan.objects.append(_checked(context, NODE_POOL_KIND, obj, autoscale.path))
        elif autoscale and autoscale.provider == "exostellar" and autoscale.exostellar:
            made = exostellar_objects(context, pool.settings, autoscale, autoscale.exostellar)
            plan.objects += made
            # Exostellar's schema is not public, so the server validates its objects.
            plan.dry_run |= dict.fromkeys(map(Ref.of, made), autoscale.path)
    if overlays and _is_served(context, NODE_OVERLAY_KIND, VARIABLE):
        plan.objects += [
            _checked(context, NODE_OVERLAY_KIND, overlay_object(each, settings), each.path) for each in overlays
        ]
        _warn_of_gate(context, facts)
    if settings.prune:
        plan.pruned = prunable_objects(objects, plan.objects, "autoscaling")
    if (overlays or settings.pools_of("karpenter")) and not settings.invalid:
        verdict = _judge_overlays(context, objects.changed([], [*plan.objects, *plan.pruned]))
        plan.summary, plan.results = overlay_lines(verdict), {"overlays": overlay_data(verdict)}
    return plan


def _judge_overlays(context: Context, staying: Objects) -> Verdict:
    """Check the overlays together with `staying`, the cluster's objects that this run neither writes nor deletes."""
    pools, others = context.fleet.pools.values(), [obj for kind in KARPENTER_KINDS for obj in staying.of(kind.name)]
    verdict = check_overlays(context.settings, [pool.settings for pool in pools], others, context.problems)
    for pool in pools:
        if pool.autoscale_limits:
            warn_of_smaller_machines(verdict, pool.settings, pool.autoscale_limits.node, context.problems)
    return verdict


def overlay_gate(cluster: Cluster, facts: AutoscalingFacts) -> bool | None:
    """Tell whether Karpenter's feature gate NodeOverlay is on.

    Return None if neither its Deployment nor an overlay tells.
    """
    if not facts.karpenter:
        return True if any(dig(obj, "status", "conditions") for obj in cluster.objects.of("NodeOverlay")) else None
    for container in facts.karpenter["spec"]["template"]["spec"]["containers"]:
        variables = [item for item in container.get("env") or [] if item["name"] == "FEATURE_GATES"]
        # A flag wins over the variable.
        texts = [item.get("value") or "" for item in variables] + (container.get("args") or [])
        if values := re.findall(r"\bNodeOverlay=(\w+)", " ".join(texts)):
            return bool(values[-1].lower() in ("true", "t", "1"))
        if container.get("envFrom") or any("valueFrom" in item for item in variables):
            return None
    return False


def _warn_of_gate(context: Context, facts: AutoscalingFacts) -> None:
    gate, overlays = overlay_gate(context.cluster, facts), node_overlays(context.settings)
    names = join_truncated(overlay.name for overlay in overlays)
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


def _is_served(context: Context, kind: KindInfo, path: str) -> bool:
    if crd_ref(kind) in context.cluster.objects:
        return True
    context.problems.error(path, f"the cluster has no CRD {kind.crd_name}. Install {_NEEDS[kind.name]} or later.")
    return False


def _checked(context: Context, kind: KindInfo, obj: Obj, path: str) -> Obj:
    """Check an object against the installed CRD, and return it. Older releases lack some fields and operators."""
    versions = dig(context.cluster.objects.get(crd_ref(kind)), "spec", "versions")
    served = next(version for version in versions if obj["apiVersion"].endswith(f"/{version['name']}"))
    schema = dig(served, "schema", "openAPIV3Schema", "properties", "spec") or {}
    if not context.problems.has_error_at(path):
        found = Problems()
        conform(obj["spec"], schema, "spec", found)
        for error in found.errors:
            cause = f"the installed Karpenter does not accept {error.path} of its {obj['kind']}. Change it, or upgrade."
            context.problems.error(path, cause)
    return obj
