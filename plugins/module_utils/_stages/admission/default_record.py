"""A namespace's workload defaults as the text that the mutating policy reads. docs/defaults.md has the format."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ..._engine.context import Context
from ..._inventory.settings import Team
from ..._inventory.wording import join_truncated
from ..._inventory.workload_defaults import MultiNode, Volume, WorkloadDefaults
from ..._kube.names import WORKLOAD_DEFAULTS_ANNOTATION
from ..._kube.objects import Obj, Objects, Ref, dig, is_terminating, stage_of
from ..._kube.quantity import format_quantity
from ..._model.releases import POD_SET_GROUPS, TOPOLOGY_AWARE_SCHEDULING
from .default_checks import defaults_of
from .default_room import SIZED, Room, Rooms
from .record import default_requests

_SHARED_MODES = {"ReadWriteMany", "ReadOnlyMany"}
# With any of these in a LimitRange, a request that it has not chosen may get a pod refused.
_BOUNDS = ("min", "max", "default", "maxLimitRequestRatio")


class DefaultRecords:
    def __init__(self, context: Context, after: Objects) -> None:
        self._context, self._after, self._rooms = context, after, Rooms(context, after)
        self._teams = {team.name: team for team in context.settings.teams}
        self._requests = default_requests(after.of("LimitRange"))
        self._bounded = {
            (obj["metadata"]["namespace"], resource)
            for obj in after.of("LimitRange")
            for item in dig(obj, "spec", "limits") or []
            for bound in _BOUNDS
            for resource in item.get(bound) or {}
        } | {
            (obj["metadata"]["namespace"], name.removeprefix("requests."))
            for obj in after.of("ResourceQuota")
            for name in dig(obj, "spec", "hard") or {}
        }
        # Each warning, with the namespaces that it is about.
        self._warnings: dict[str, set[str]] = defaultdict(set)

    def of(self, namespace: str, team_name: str | None, local_queues: dict[str, Obj]) -> str | None:
        team = self._teams.get(team_name or "")
        defaults = defaults_of(self._context.settings, team)
        lines = [*self._plain(namespace, defaults), *self._sizes(namespace, team, defaults, local_queues)]
        return "\n".join(lines) or None

    def warn(self) -> None:
        for text, namespaces in self._warnings.items():
            self._context.problems.warn(f"Workload defaults in {join_truncated(sorted(namespaces))}: {text}")

    def _plain(self, namespace: str, defaults: WorkloadDefaults) -> Iterator[str]:
        if name := defaults.scheduler_name:
            live = self._context.cluster.objects.get(Ref("Namespace", "", namespace))
            known = (dig(live, "metadata", "annotations", WORKLOAD_DEFAULTS_ANNOTATION) or "").split("\n")
            if (line := f"scheduler {name}") not in known:
                text = (
                    f"jobs will go to the scheduler {name}. No run can tell whether it exists, so check that it does."
                )
                self._warnings[text].add(namespace)
            yield line
        if defaults.shared_memory:
            yield f"shared-memory {format_quantity('memory', defaults.shared_memory)}"
        for name, value in defaults.env.items():
            yield f"env {name} " + value.replace("%", "%25").replace("\n", "%0A")
        for number, volume in enumerate(defaults.volumes):
            if access := self._access(namespace, volume):
                yield f"volume gpufleet-{number} {volume.claim} {volume.mount_path} {access} {volume.env}"
        if image := defaults.ray.get("image"):
            yield f"ray-image {image}"

    def _access(self, namespace: str, volume: Volume) -> str | None:
        """Return how the claim is mounted, or None if a pod with it might never start."""
        claim = self._after.get(Ref("PersistentVolumeClaim", namespace, volume.claim))
        modes = _SHARED_MODES.intersection(dig(claim, "spec", "accessModes") or ())
        if not claim or is_terminating(claim):
            cause = "does not exist"
        elif not modes:
            cause = "is for one node only, and not ReadWriteMany or ReadOnlyMany"
        elif dig(claim, "spec", "volumeMode") == "Block":
            cause = "is a block device"
        elif dig(claim, "status", "phase") != "Bound":
            cause = "is not Bound"
        else:
            return "ro" if volume.read_only or "ReadWriteMany" not in modes else "rw"
        text = f"the claim {volume.claim} {cause}, so jobs do not get {volume.mount_path}. Correct that, and run again."
        self._warnings[text].add(namespace)
        return None

    def _sizes(
        self, namespace: str, team: Team | None, defaults: WorkloadDefaults, local_queues: dict[str, Obj]
    ) -> Iterator[str]:
        multi_node, head = team.multi_node if team else None, defaults.ray.get("head_memory")
        if not (defaults.per_gpu or head or multi_node):
            return
        rooms = self._rooms.of(
            [each["spec"].get("clusterQueue", "") for each in filter(stage_of, local_queues.values())]
        )
        for resource, amount in defaults.per_gpu.items():
            if amount != 0 and self._is_free(namespace, resource):
                yield f"{resource} {'auto' if amount is None else format_quantity(resource, amount)}"
                if short := [n for n, room in rooms.items() if room.resources and room.parts[resource] < (amount or 1)]:
                    text = f"one GPU's part of {join_truncated(short)} has too little {resource} for per_gpu, so jobs"
                    self._warnings[f"{text} that may go there get only that part."].add(namespace)
        if head and self._is_free(namespace, "memory"):
            yield f"ray-head-memory {format_quantity('memory', head)}"
        for resource in SIZED:
            if amount := self._requests.get(namespace, {}).get(resource):
                yield f"container-{resource} {format_quantity(resource, amount)}"
        if team and multi_node:
            yield self._topology(namespace, team, multi_node, rooms)
        for name, room in rooms.items():
            yield _flavor(name, room, multi_node)

    def _is_free(self, namespace: str, resource: str) -> bool:
        if is_bounded := (namespace, resource) in self._bounded:
            text = f"a LimitRange or a ResourceQuota bounds {resource}, so jobs get no default request for it."
            self._warnings[text].add(namespace)
        return not is_bounded

    def _topology(self, namespace: str, team: Team, wish: MultiNode, rooms: dict[str, Room]) -> str:
        kueue, path = self._context.kueue, f"{team.path}.multi_node"
        if not kueue.has(needed := TOPOLOGY_AWARE_SCHEDULING):
            self._context.problems.error(path, f"needs Kueue {needed.since} or later, or its gate {needed.gate}.")
        elif rooms and not any(wish.level in room.domains for room in rooms.values()):
            levels = join_truncated(sorted({level for room in rooms.values() for level in room.domains})) or "none"
            cause = f"no pool of the team has {wish.level} in its `topology`. Their levels: {levels}."
            self._context.problems.error(path, cause)
        elif lacking := [name for name, room in rooms.items() if room.resources and wish.level not in room.domains]:
            text = f"multi_node holds only for jobs whose nodeSelector rules out {join_truncated(lacking)}, where the"
            self._warnings[f"{text} topology lacks {wish.level}."].add(namespace)
        groups = "grouped" if POD_SET_GROUPS.is_in(kueue.version) else "apart"
        return f"topology {wish.level} {'required' if wish.required else 'preferred'} {groups}"


def _flavor(name: str, room: Room, multi_node: MultiNode | None) -> str:
    fields = (
        name,
        ",".join(room.resources) or "-",
        ",".join(room.labels) or "-",
        *(format_quantity(resource, room.parts[resource]) for resource in SIZED),
        room.node_accelerators,
        room.domains.get(multi_node.level, -1) if multi_node else -1,
        room.node_memory,
        room.quota_memory,
    )
    return " ".join(map(str, ("flavor", *fields)))
