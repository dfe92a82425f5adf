"""Reads the cluster's PriorityClasses."""

from __future__ import annotations

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from ..._engine.stage_reader import StageReader
from ..._kube.client import ignoring_forbidden
from ..._kube.kinds import KNOWN_KINDS
from ..._kube.names import POD_PRIORITIES_ANNOTATION
from ..._kube.objects import Obj, Objects, Ref, dig
from ..._policy.validating import POLICY

PRIORITY_POLICY = "gpufleet-pod-priority"
# Kubernetes keeps this prefix for its own classes.
SYSTEM_PREFIX = "system-"
VARIABLE = "gpufleet_allowed_pod_priority_classes"


@dataclass
class PodPriorities:
    # Classes that evict nobody, and the global default, which every pod gets anyway.
    harmless: list[str] = field(default_factory=list)
    preempting: list[str] = field(default_factory=list)
    # In a run's record: the preempting classes that it allowed.
    kept: list[str] = field(default_factory=list)
    # The values above 0, which Kueue takes for a job's priority. The global default is left out.
    values: dict[str, int] = field(default_factory=dict)

    def changed(self, added: Sequence[Obj], removed: Collection[str] = ()) -> PodPriorities:
        replaced = {*removed, *(obj["metadata"]["name"] for obj in added)}
        harmless, preempting = set(self.harmless) - replaced, set(self.preempting) - replaced
        values = {name: value for name, value in self.values.items() if name not in replaced}
        for obj in added:
            name, counts = obj["metadata"]["name"], obj["value"] > 0 and not obj.get("globalDefault")
            (preempting if counts and obj.get("preemptionPolicy") != "Never" else harmless).add(name)
            values |= {name: obj["value"]} if counts else {}
        return PodPriorities(sorted(harmless), sorted(preempting), [], dict(sorted(values.items())))


def read_pod_priorities(reader: StageReader) -> PodPriorities | None:
    """Return the classes as they are, or else as a run with more rights has recorded them. None if neither is known."""
    if not reader.cluster.serves(KNOWN_KINDS["PriorityClass"]):
        return None
    with ignoring_forbidden():
        return PodPriorities().changed(reader.client.list_objects(KNOWN_KINDS["PriorityClass"]))
    recorded = recorded_priorities(reader.cluster.objects)
    reader.problems.warn(
        "This account may not list the PriorityClasses, so the policies "
        f"{'go by an earlier run' if recorded else 'refuse only the system classes'}. See awx/rbac/plan.yaml."
    )
    return recorded


def recorded_priorities(objects: Objects) -> PodPriorities | None:
    policy = objects.get(Ref(POLICY, "", PRIORITY_POLICY))
    try:
        return PodPriorities(**json.loads(dig(policy, "metadata", "annotations", POD_PRIORITIES_ANNOTATION)))
    except (TypeError, ValueError):
        return None
