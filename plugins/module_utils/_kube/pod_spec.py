"""What a pod asks for, where it may run, and whether it has ended."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from .objects import Obj, dig
from .quantity import Amounts, amounts
from .selectors import has_labels, requirement_matches


def has_ended(pod: Obj) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def _requests(owner: Obj) -> Counter[str]:
    resources = owner.get("resources") or {}
    return Counter({**amounts(resources.get("limits")), **amounts(resources.get("requests"))})


def pod_requests(spec: Obj) -> Amounts:
    """Total a pod as the scheduler does: init containers run alone, except beside earlier sidecars."""
    sidecars: Counter[str] = Counter()
    starting: Counter[str] = Counter()
    for container in spec.get("initContainers") or []:
        if container.get("restartPolicy") == "Always":
            sidecars += _requests(container)
        else:
            starting |= sidecars + _requests(container)
    total = sum((_requests(container) for container in spec.get("containers") or []), sidecars) | starting
    pod_level = amounts(dig(spec, "resources", "requests"))
    return dict(Counter({**total, **pod_level}) + Counter(amounts(spec.get("overhead"))))


def selects_node(spec: Obj, name: str, labels: Mapping[str, str]) -> bool:
    """Match a pod's node selector and required node affinity."""
    if not has_labels(spec.get("nodeSelector") or {}, labels):
        return False
    required = dig(spec, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    return not required or any(
        any(term.values())
        and all(requirement_matches(requirement, labels) for requirement in term.get("matchExpressions") or [])
        and all(requirement_matches(field, {"metadata.name": name}) for field in term.get("matchFields") or [])
        for term in required.get("nodeSelectorTerms") or []
    )
