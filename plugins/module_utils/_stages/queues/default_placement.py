"""Which placement holds where the inventory gives none: `nodes`, unless that would keep jobs from starting."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ..._engine.context import Placement
from ..._inventory.problems import Problems
from ..._inventory.settings import Settings
from ..._kube.names import BY_QUOTA_ANNOTATION, HOSTNAME_LABEL, TEAM_LABEL
from ..._kube.objects import Objects, Ref, dig, is_ours, labels_of
from ..._model.division import divide
from ..._model.fleet import Pool
from ..._model.kueue import Kueue
from ..._model.node_labels import is_provisioned
from ..._model.pinning import pinning_queues
from ..._model.pool_record import RECORD, fitted_size
from ..._model.releases import NODE_TAINTS_GATE, TOPOLOGY_AWARE_SCHEDULING, misjudges_node_taints
from .variables import SharingSettings


def choose_placement(settings: Settings, live: Objects, kueue: Kueue, pools: Mapping[str, Pool]) -> Placement:
    if "placement" in settings.given:
        return Placement(settings.of(SharingSettings).placement == "nodes")
    if not settings.teams or settings.workers:
        return Placement(False)
    # Going back would replace the flavors, and so evict.
    local_queues = (live.get(Ref("LocalQueue", *queue)) or {} for queue in pinning_queues(live))
    if any(TEAM_LABEL in labels_of(queue) for queue in local_queues):
        return Placement(True)
    # Such a cause must outlast a moment in which a driver is down or a node group is empty.
    if cause := dig(live.get(RECORD), "metadata", "annotations", BY_QUOTA_ANNOTATION) or next(
        _causes_in_pools(settings, live, pools), ""
    ):
        return Placement(False, cause, is_kept=True)
    # Placing CPU jobs is not worth a second queue for the accelerators that may come.
    if not any(pool.accelerators.among(pool.installed) for pool in pools.values()):
        return Placement(False)
    cause = next(_other_causes(settings, live, kueue, pools), "")
    return Placement(not cause, cause)


def _causes_in_pools(settings: Settings, live: Objects, pools: Mapping[str, Pool]) -> Iterator[str]:
    for name, pool in pools.items():
        if pool.autoscale_limits or any(is_provisioned(node.labels) for node in pool.nodes):
            yield f"an autoscaler launches nodes of {name}"
        if pool.has_claimed_devices or any(each.dra_devices for each in pool.hardware):
            yield f"it cannot see the DRA devices of {name}"
        if pool.sizes:
            yield f"it cannot see how the cards of {name} are shared"
        if divide(pool, settings, {}, Problems(), fitted=fitted_size(live, pool)).risks:
            yield f"the quotas in {name} count on nodes that may yet come"


def _other_causes(settings: Settings, live: Objects, kueue: Kueue, pools: Mapping[str, Pool]) -> Iterator[str]:
    if not kueue.has(TOPOLOGY_AWARE_SCHEDULING):
        yield f"it lacks {TOPOLOGY_AWARE_SCHEDULING.gate}"
    if misjudges_node_taints(kueue.version) and kueue.gates.get(NODE_TAINTS_GATE, True):
        yield f"with {NODE_TAINTS_GATE}, it would evict jobs from tainted nodes"
    for name, pool in pools.items():
        if pool.settings.topology[-1:] not in ([], [HOSTNAME_LABEL]):
            yield f"the topology of {name} does not end in {HOSTNAME_LABEL}"
        if any(HOSTNAME_LABEL not in node.labels for node in pool.nodes):
            yield f"nodes of {name} lack the label {HOSTNAME_LABEL}"
    teams = {team.name for team in settings.teams}
    others = {Ref.of(q).name: q["spec"] for q in live.of("ClusterQueue") if not (is_ours(q) or Ref.of(q).name in teams)}
    for name, spec in sorted((others | {queue.name: queue.spec for queue in settings.cluster_queues}).items()):
        flavors = (flavor for group in _listed(spec, "resourceGroups") for flavor in _listed(group, "flavors"))
        if any(str(dig(flavor, "name")) in pools for flavor in flavors):
            yield f"the queue {name}, which is no team's, uses the pools too"


def _listed(holder: object, key: str) -> list[object]:
    """A hand-written spec has not been checked yet, so it may have any shape."""
    return items if isinstance(items := dig(holder, key), list) else []
