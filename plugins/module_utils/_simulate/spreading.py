"""kube-scheduler, for the pools in which Kueue does not place pods: each pod gets the emptiest node that holds it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from .._model.fleet import Pool
from .submissions import node_sizes


@dataclass
class _Pods:
    # The free devices of each node of their pool.
    free: list[int]
    devices: int
    pending: int
    nodes: list[int] = field(default_factory=list)


class Spreading:
    """Jobs are known by their index. The pods of one are bound singly, so it can hold nodes without running."""

    def __init__(self, pools: Mapping[str, Pool]) -> None:
        self._free = {(name, unit): node_sizes(pool, unit) for name, pool in pools.items() for unit in pool.units}
        self._jobs: dict[int, _Pods] = {}
        self._pending: dict[int, _Pods] = {}
        self._has_changed = False

    def add(self, job: int, pool: str, device: str, devices: int, pods: int) -> None:
        self._jobs[job] = self._pending[job] = _Pods(self._free[pool, device], devices, pods)
        self._has_changed = True

    def remove(self, job: int) -> None:
        if pods := self._jobs.pop(job, None):
            self._pending.pop(job, None)
            self._has_changed = True
            for node in pods.nodes:
                pods.free[node] += pods.devices

    def bind(self) -> Iterator[int]:
        """Bind the pending pods, the oldest first. Yield the jobs that then have all their pods on nodes."""
        for job, pods in list(self._pending.items()) if self._has_changed else ():
            while pods.pending and (most := max(pods.free)) >= pods.devices:
                pods.nodes.append(node := pods.free.index(most))
                pods.free[node] -= pods.devices
                pods.pending -= 1
            if not pods.pending:
                del self._pending[job]
                yield job
        self._has_changed = False
