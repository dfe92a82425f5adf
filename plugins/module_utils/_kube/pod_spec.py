"""What a pod asks for, where it may run, and whether it has ended."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from .names import TOKEN_PREFIX
from .objects import Obj, dig
from .quantity import Amounts, amounts
from .selectors import has_labels, requirement_matches


class BoundPod(NamedTuple):
    namespace: str
    node: str
    requests: Amounts


def has_ended(pod: Obj) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def containers_of(spec: Obj) -> list[Obj]:
    return [*(spec.get("containers") or ()), *(spec.get("initContainers") or ())]


def pod_specs_in(value: object) -> Iterator[Obj]:
    """Yield the pod specs in an object of any kind."""
    if isinstance(value, dict) and "containers" in value:
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from pod_specs_in(item)


def without_tokens(resources: Amounts) -> Amounts:
    return {resource: amount for resource, amount in resources.items() if not resource.startswith(TOKEN_PREFIX)}


def tokens_of(spec: Obj) -> frozenset[str]:
    limits = (dig(container, "resources", "limits") or () for container in spec.get("containers") or ())
    return frozenset(resource for each in limits for resource in each if resource.startswith(TOKEN_PREFIX))


def _requests(owner: Obj) -> Counter[str]:
    resources = owner.get("resources") or {}
    return Counter(without_tokens({**amounts(resources.get("limits")), **amounts(resources.get("requests"))}))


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
