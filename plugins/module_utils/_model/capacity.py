"""What a pool has to give: its nodes' resources, less DaemonSets and the reserve."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .._kube.node import Node
from .._kube.objects import Obj
from .._kube.pod_spec import pod_requests, selects_node
from .._kube.quantity import MI, Amounts, is_bytes
from .._kube.selectors import tolerates


@dataclass(frozen=True)
class Daemon:
    name: str
    spec: Obj
    requests: Amounts

    @classmethod
    def from_object(cls, daemon_set: Obj) -> Daemon:
        metadata, spec = daemon_set["metadata"], daemon_set["spec"]["template"]["spec"]
        return cls(f"{metadata['namespace']}/{metadata['name']}", spec, pod_requests(spec))

    def tolerates(self, taints: Iterable[Obj]) -> bool:
        return all(tolerates(self.spec.get("tolerations") or [], taint) for taint in taints)

    def runs_on(self, node: Node, taints: Iterable[Obj]) -> bool:
        return selects_node(self.spec, node.name, node.labels) and self.tolerates(taints)


def installed_resources(node: Node) -> Amounts:
    """Return a node's allocatable resources, with unhealthy devices counted too."""
    devices = {resource: amount for resource, amount in node.capacity.items() if "/" in resource}
    return _requestable({**node.allocatable, **devices})


def healthy_resources(node: Node) -> Amounts:
    return _requestable(node.allocatable) if node.ready and not node.cordoned else {}


def usable(counted: Amounts, daemons: Sequence[Daemon], reserve: Amounts) -> Amounts:
    left = Counter(counted)
    for taken in (reserve, *(daemon.requests for daemon in daemons)):
        left.subtract(taken)
    return dict(+left)


def total(amounts: Iterable[Amounts]) -> Amounts:
    summed: Counter[str] = Counter()
    for item in amounts:
        summed.update(item)
    return dict(summed)


def step_of(resource: str) -> int:
    """Return the unit to which quotas of a resource are rounded."""
    return MI if is_bytes(resource) else 1


def _requestable(amounts: Amounts) -> Amounts:
    return {
        resource: amount
        for resource, amount in amounts.items()
        if amount > 0 and resource != "pods" and not resource.startswith("attachable-volumes-")
    }
