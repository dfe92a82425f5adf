"""Why Kueue passes over a flavor for a set of pods, whatever its quota."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ..._kube.objects import Obj, dig
from ..._kube.pod_spec import selects_node
from ..._kube.selectors import tolerates
from .workload import PodSet

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_LEVEL_FIELDS = ("required", "preferred", "podSetSliceRequiredTopology")


def untolerated(taints: Iterable[Obj], tolerations: list[Obj]) -> str | None:
    for taint in taints:
        if taint["effect"] != "PreferNoSchedule" and not tolerates(tolerations, taint):
            return f"{taint['key']}{'=' + taint['value'] if taint.get('value') else ''}:{taint['effect']}"
    return None


def placement_objection(pod_set: PodSet, flavor: Obj, keys: Collection[str]) -> str | None:
    """Return why the flavor's taints or node labels rule the pods out, or None.

    Kueue compares only the labels in `keys`.
    """
    placement, labels = pod_set.placement, flavor.get("nodeLabels") or {}
    tolerations = [*placement["tolerations"], *(flavor.get("tolerations") or [])]
    if taint := untolerated(flavor.get("nodeTaints") or [], tolerations):
        return f"it has the taint {taint}, which the job does not tolerate"
    for key, value in placement["nodeSelector"].items():
        if key in keys and labels.get(key) != value:
            return f"the job selects {key}={value}, and the flavor has {labels.get(key, 'no such label')}"
    terms = [
        {"matchExpressions": [item for item in term.get("matchExpressions") or [] if item["key"] in keys]}
        for term in dig(placement, "affinity", "nodeAffinity", _REQUIRED, "nodeSelectorTerms") or []
    ]
    narrowed = {"affinity": {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": terms}}}}
    if terms and all(term["matchExpressions"] for term in terms) and not selects_node(narrowed, "", labels):
        named = sorted({item["key"] for term in terms for item in term["matchExpressions"]})
        return f"the job's node affinity on {', '.join(named)} does not match its labels"
    return None


def topology_objection(pod_set: PodSet, levels: list[str] | None, implied: bool) -> str | None:
    """Return why the flavor's topology rules the pods out, or None.

    `levels` are those of the flavor's topology. `implied` tells that every flavor of the queue has one.
    """
    wanted = [pod_set.topology[field] for field in _LEVEL_FIELDS if pod_set.topology.get(field)]
    if not wanted and pod_set.topology.get("unconstrained") is None:
        return None if implied or levels is None else "it takes only jobs with a topology annotation"
    if levels is None:
        return "the job asks for topology-aware placement, and the flavor has no topology"
    missing = [level for level in wanted if level not in levels]
    return f"the job asks for the topology level {missing[0]}, and it has {', '.join(levels)}" if missing else None
