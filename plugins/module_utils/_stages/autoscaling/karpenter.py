"""A Karpenter NodePool for a pool."""

from __future__ import annotations

from ..._engine.context import Context
from ..._inventory.autoscale_settings import Autoscale
from ..._inventory.durations import seconds_in
from ..._inventory.wording import join_truncated
from ..._kube.objects import Obj, Ref, dig, new_object
from ..._kube.quantity import amounts, format_quantity
from ..._model.fleet import Pool
from ..._model.taints import pool_taints
from .kinds import NODE_CLASSES, NODE_POOL_KIND
from .read import AutoscalingFacts
from .template import disruption, launch_requirements, template_labels, without_empty

_EKS_AUTO_MODE = "eks.amazonaws.com"
_LONGEST_EKS_LIFE = 21 * 86_400


def node_pool(context: Context, facts: AutoscalingFacts, pool: Pool, autoscale: Autoscale) -> Obj:
    settings = pool.settings
    node_class = _node_class(context, facts, autoscale)
    machine = {
        "nodeClassRef": node_class,
        "taints": pool_taints(settings),
        "startupTaints": autoscale.startup_taints,
        "expireAfter": _expire_after(context, autoscale, node_class),
        "terminationGracePeriod": autoscale.termination_grace_period,
    }
    template = {
        "metadata": without_empty({"labels": template_labels(settings), "annotations": autoscale.annotations}),
        "spec": {"requirements": launch_requirements(autoscale), **without_empty(machine)},
    }
    # No memory limit: Karpenter counts a machine's whole size, so a slightly low one would block the last node.
    limits = {
        "nodes": str(autoscale.max_nodes),
        **{r: format_quantity(r, pool.installed.get(r, 0)) for r in pool.units},
    }
    _warn_of_other_limits(context, pool, limits)
    spec = {"template": template, "limits": limits, "disruption": disruption(autoscale), "weight": autoscale.weight}
    return new_object(NODE_POOL_KIND, pool.name, spec=without_empty(spec))


def _expire_after(context: Context, autoscale: Autoscale, node_class: Obj) -> str:
    if node_class.get("group") != _EKS_AUTO_MODE:
        # Karpenter's own default drains every node after 30 days, whatever runs on it.
        return autoscale.expire_after or "Never"
    path, grace = f"{autoscale.path}.expire_after", autoscale.termination_grace_period or "24h"
    most = (_LONGEST_EKS_LIFE - seconds_in(grace)) // 3600
    limit = f"EKS Auto Mode ends every node after 21 days, of which {grace} are for draining it"
    if not autoscale.expire_after:
        context.problems.warn(
            f"{limit}. So jobs are evicted from nodes that are {most}h old. To accept that, set {path}."
        )
    elif (seconds_in(autoscale.expire_after) or _LONGEST_EKS_LIFE) > most * 3600:
        context.problems.error(path, f"must be at most {most}h: {limit}.")
    return autoscale.expire_after or f"{max(most, 1)}h"


def _warn_of_other_limits(context: Context, pool: Pool, ours: Obj) -> None:
    """Warn of NodePool limits that someone else has set and that are too low. They survive an apply."""
    live = amounts(dig(context.cluster.objects.get(Ref("NodePool", "", pool.name)), "spec", "limits"))
    for resource in sorted(live.keys() - ours.keys()):
        if live[resource] < pool.installed.get(resource, 0):
            context.problems.warn(
                f"NodePool {pool.name} also has a limit of {format_quantity(resource, live[resource])} {resource}, "
                "which stops it short of max_nodes while its quota admits more. Remove that limit from the NodePool."
            )


def _node_class(context: Context, facts: AutoscalingFacts, autoscale: Autoscale) -> Obj:
    cluster, path = context.cluster, f"{autoscale.path}.node_class"
    given = autoscale.node_class or {}
    served = [{"group": group, "kind": kind} for group, kind in NODE_CLASSES.items() if group in cluster.groups]
    if "group" not in given and len(served) != 1:
        found = (
            f"has {join_truncated(item['kind'] for item in served)}"
            if served
            else "has no node class that is known here"
        )
        context.problems.error(path, f"needs group and kind, as the cluster {found}.")
        return given
    reference = given if "group" in given else {**served[0], **given}
    if reference["kind"] not in cluster.other_kinds:
        cause = f"the cluster has no CRD for {reference['kind']} in {reference['group']}."
        context.problems.error(path, f"{cause} Install Karpenter's provider for your cloud.")
    elif Ref(reference["kind"], "", reference["name"]) in facts.missing_node_classes:
        context.problems.error(path, f"there is no {reference['kind']} '{reference['name']}'. Create it first.")
    return reference
