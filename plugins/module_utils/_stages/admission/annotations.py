"""The annotations that tell the policies a namespace's queues and limits. Members cannot edit a Namespace."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence

from ..._engine.context import Context
from ..._inventory.wording import join_truncated
from ..._kube.kueue_api import flavor_names
from ..._kube.names import (
    LEVELS_ANNOTATION,
    LIMITS_PREFIX,
    PINNING_ANNOTATION,
    PRIORITIES_ANNOTATION,
    QUEUE_ANNOTATIONS,
    QUEUES_ANNOTATION,
    TEAM_LABEL,
    USERS_PREFIX,
    WORKLOAD_DEFAULTS_ANNOTATION,
)
from ..._kube.objects import Obj, Objects, Ref, annotations_of, dig, labels_of, stage_of
from ..._model.namespaces import listed_namespaces
from ..._model.pinning import pinning_queues
from ..._model.releases import TOPOLOGY_AWARE_SCHEDULING
from ..._model.shapes import Shapes
from ..._policy.validating import StagePolicies
from .default_record import DefaultRecords
from .record import Records
from .team_rules import TeamRules
from .variables import AdmissionSettings

# Half of what the API server allows for all annotations of an object.
MOST_BYTES = 128 * 2**10
# A longer name fits neither an annotation's key nor a job's label.
_LONGEST_NAME = 63


def plan_annotations(
    context: Context, after: Objects, namespaces: Collection[str], of_stages: Sequence[StagePolicies]
) -> dict[str, dict[str, str | None]]:
    if not namespaces:
        return {}
    fleet = context.fleet
    nodes = fleet.nodes
    if "node_pools" not in context.stages:
        # Until that stage runs, jobs go by the labels that nodes have now.
        planned = {node.name: node.labels for node in nodes}
        nodes = [*nodes, *(node for node in context.cluster.nodes if node.labels != planned[node.name])]
    shapes = Shapes(nodes, fleet, context.settings.of(AdmissionSettings).admission_check_node_size)
    records = Records(after, context.kueue, shapes, fleet.pools)
    queues: dict[str, dict[str, Obj]] = defaultdict(dict)
    for queue in after.of("LocalQueue"):
        queues[queue["metadata"]["namespace"]][queue["metadata"]["name"]] = queue
    teams = {obj["metadata"]["name"]: labels_of(obj).get(TEAM_LABEL) for obj in context.cluster.objects.of("Namespace")}
    teams |= listed_namespaces(context.settings)
    rules, defaults = TeamRules(context.settings), DefaultRecords(context, after)
    priorities = ",".join(sorted(after.names("WorkloadPriorityClass")))
    pinning = pinning_queues(after)
    annotations = {
        name: {
            **without_annotations(live := context.cluster.objects.get(Ref("Namespace", "", name))),
            **_annotations(context, name, dict(sorted(queues[name].items())), records),
            **rules.annotations(teams.get(name), queues[name], annotations_of(live) if live else {}),
            WORKLOAD_DEFAULTS_ANNOTATION: defaults.of(name, teams.get(name), queues[name]),
            PRIORITIES_ANNOTATION: priorities,
            PINNING_ANNOTATION: ",".join(sorted(q for q in queues[name] if (name, q) in pinning)) or None,
            LEVELS_ANNOTATION: _topology_levels(context, after, queues[name]) or None,
            **{
                key: text for each in of_stages for key, text in each.annotations.get(teams.get(name) or "", {}).items()
            },
        }
        for name in namespaces
    }
    defaults.warn()
    return annotations


def without_annotations(namespace: Obj | None) -> dict[str, str | None]:
    keys = annotations_of(namespace) if namespace else {}
    return {key: None for key in keys if key in QUEUE_ANNOTATIONS or key.startswith((LIMITS_PREFIX, USERS_PREFIX))}


def _topology_levels(context: Context, after: Objects, local_queues: dict[str, Obj]) -> str:
    def spec(kind: str, name: str | None) -> Obj:
        return dig(after.get(Ref(kind, "", name or "")), "spec") or {}

    entries = []
    for name, queue in sorted(local_queues.items()):
        target = after.get(Ref("ClusterQueue", "", queue["spec"].get("clusterQueue", "")))
        # Without the feature, Kueue ignores what a job asks for.
        if target and stage_of(queue) and context.kueue.has(TOPOLOGY_AWARE_SCHEDULING):
            topologies = {spec("ResourceFlavor", flavor).get("topologyName") for flavor in flavor_names(target)}
            levels = {level["nodeLabel"] for each in topologies for level in spec("Topology", each).get("levels", [])}
            entries += [f"{name}={level}" for level in sorted(levels) or [""]]
    return ",".join(entries)


def _annotations(context: Context, namespace: str, queues: dict[str, Obj], records: Records) -> dict[str, str]:
    annotations = {QUEUES_ANNOTATION: ",".join(queues)}
    room, left_out = MOST_BYTES - len(annotations[QUEUES_ANNOTATION]), []
    for name, queue in queues.items():
        # Someone else's queue can change between runs, so its limits would go stale.
        if not stage_of(queue) or len(name) > _LONGEST_NAME:
            continue
        if record := records.of(queue["spec"].get("clusterQueue", ""), namespace):
            if (size := len(LIMITS_PREFIX + name + record)) > room:
                left_out.append(name)
            else:
                annotations[LIMITS_PREFIX + name], room = record, room - size
    if left_out:
        context.problems.warn(
            f"Namespace {namespace} has no room for the limits of {join_truncated(left_out)}, so oversized jobs are "
            "not refused."
        )
    return annotations
