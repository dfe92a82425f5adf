"""What `gpufleet_placement: nodes` needs besides a topology on each flavor."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from ..._engine.context import Context, Placement
from ..._inventory.wording import count, join_truncated
from ..._kube.kueue_api import flavor_names, nominal_quotas
from ..._kube.names import AUTOSCALED_SUFFIX, DRA_SUFFIX, HOSTNAME_LABEL, QUEUE_SUFFIXES, TEAM_LABEL
from ..._kube.objects import Obj, Objects, Ref, dig, labels_of, new_object
from ..._model.fleet import Pool
from ..._model.namespaces import listed_namespaces
from ..._model.pinning import pinning_queues
from ..._model.releases import TOPOLOGY_AWARE_SCHEDULING, places_by_pod_spec

_LONGEST_LABEL_VALUE = 63
_VARIABLE = "gpufleet_placement"


def _suffix_of(pool: Pool) -> str:
    """Kueue counts only nodes that exist and sees no claimed device on them, so these pools can have no topology."""
    return AUTOSCALED_SUFFIX if pool.autoscale_limits else DRA_SUFFIX if pool.has_claimed_devices else ""


def placed_pools(live: Objects, pools: Mapping[str, Pool]) -> list[str]:
    """Return the pools on whose nodes Kueue places pods, under the placement `nodes`."""
    placed = [name for name, pool in pools.items() if not (_suffix_of(pool) or pool.parts)]
    # Placing CPU jobs is not worth a second queue for all the jobs that want accelerators.
    is_all_claimed = any(p.has_claimed_devices for p in pools.values()) and all(pools[n].is_cpu_only for n in placed)
    if is_all_claimed and not any(name.endswith(DRA_SUFFIX) for name in live.names("ClusterQueue")):
        return []
    return placed


def pools_by_queue(context: Context, queue: str, pools: Mapping[str, Pool]) -> dict[str, list[str]]:
    """Return the ClusterQueues that one of a team's queues needs, each with its pools.

    Kueue checks nodes for an ordinary job only if every flavor of its queue has a topology. So the pools that can have
    none get further queues.
    """
    queues: dict[str, list[str]] = {queue: []}
    places = context.target.placement.on_nodes
    for name, pool in pools.items():
        other = queue + _suffix_of(pool)
        # Once jobs name a further queue, it stays, even if the other pools lose their last node.
        is_apart = (
            other != queue
            and places
            and (Ref("ClusterQueue", "", other) in context.cluster.objects or context.target.placed_pools)
        )
        queues.setdefault(other if is_apart else queue, []).append(name)
    return queues


def moving_flavors(live: Objects, wanted: Mapping[Ref, Obj]) -> dict[str, set[str]]:
    """Return the flavors that leave each ClusterQueue for another queue of the same team."""
    losses = {}
    for queue in live.of("ClusterQueue"):
        name = Ref.of(queue).name
        stem = name.removesuffix(AUTOSCALED_SUFFIX).removesuffix(DRA_SUFFIX)
        siblings = filter(None, (wanted.get(Ref("ClusterQueue", "", stem + suffix)) for suffix in QUEUE_SUFFIXES))
        left = flavor_names(queue) - flavor_names(wanted.get(Ref.of(queue)) or queue)
        if left and (lost := left & set().union(*map(flavor_names, siblings))):
            losses[name] = lost
    return losses


def empty_requests(context: Context, objects: Objects) -> list[Obj]:
    """Return LimitRanges that give every container a request of nothing, where Kueue pins pods.

    Kueue counts that a pod without any request fits no node, and retries it without end, ahead of its queue's other
    jobs. A default for a real resource will not do, as Kueue would count it in place of a container's limit.
    """
    if not places_by_pod_spec(context.kueue.version):
        return []
    nothing = {"gpufleet/nothing": "0"}
    spec = {"limits": [{"type": "Container", "default": nothing, "defaultRequest": nothing}]}
    namespaces = {namespace for namespace, _ in pinning_queues(objects)} & listed_namespaces(context.settings).keys()
    return [new_object("LimitRange", "gpufleet-placement", namespace, spec=spec) for namespace in sorted(namespaces)]


def check_placement(context: Context, pools: Mapping[str, Pool], after: Objects) -> None:
    """Report what keeps the placement `nodes` from holding, and what turning it on does."""
    if not context.target.placement.on_nodes:
        _warn_of_kept_second_queues(context)
        return
    if not context.kueue.has(TOPOLOGY_AWARE_SCHEDULING):
        needed = TOPOLOGY_AWARE_SCHEDULING
        context.problems.error(
            _VARIABLE, f"nodes needs Kueue {needed.since} or later, or its feature gate {needed.gate}."
        )
    for pool in (pool for pool in context.settings.pools if pool.topology[-1:] not in ([], [HOSTNAME_LABEL])):
        cause = f"must end in {HOSTNAME_LABEL}, or Kueue could not see single nodes for `gpufleet_placement: nodes`."
        context.problems.error(f"{pool.path}.topology", cause)
    _check_second_queues(context, pools)
    _warn_of_turning_on(context, pools)
    _warn_of_unplaced_work(context, pools, after)


def placement_lines(placement: Placement) -> list[str]:
    advice = "To place pods on nodes anyway, set `gpufleet_placement: nodes`."
    return ["", f"Kueue compares totals, not nodes, as {placement.cause}. {advice}"] if placement.cause else []


def _check_second_queues(context: Context, pools: Mapping[str, Pool]) -> None:
    written = {queue.name: queue.path for queue in context.settings.cluster_queues}
    new = defaultdict(set)
    for queue in (queue for team in context.settings.teams for queue in team.all_queues):
        for name in pools_by_queue(context, queue.key, pools).keys() - {queue.key}:
            suffix = name.removeprefix(queue.key)
            if len(local := queue.name + suffix) > _LONGEST_LABEL_VALUE:
                cause = f"jobs cannot name its queue '{local}' in a label. Shorten it."
                context.problems.error(f"{queue.path}.name", cause)
            if name in written:
                context.problems.error(
                    f"{written[name]}.name", f"'{name}' is also a queue of the team {queue.team or queue.name}."
                )
            if Ref("ClusterQueue", "", name) not in context.cluster.objects:
                new[suffix].add(local)
    for suffix, names in new.items():
        reached = join_truncated(name for name, pool in pools.items() if _suffix_of(pool) == suffix)
        why, reached = (
            ("Kueue cannot place pods on nodes that do not exist yet", f"the autoscaled {reached}")
            if suffix == AUTOSCALED_SUFFIX
            else ("Kueue cannot place pods by the devices of claims", reached)
        )
        context.problems.warn(
            f"{why}, so only the queues {join_truncated(sorted(names))} lead to {reached}. Jobs for those pools must "
            "name them, including jobs that wait already."
        )


def _warn_of_kept_second_queues(context: Context) -> None:
    names = {q.key + end for team in context.settings.teams for q in team.all_queues for end in QUEUE_SUFFIXES[1:]}
    if not context.settings.prune and (kept := sorted(names & set(context.cluster.objects.names("ClusterQueue")))):
        context.problems.warn(
            f"The queues {join_truncated(kept)} keep the teams' quota in their pools, as gpufleet_prune is "
            "false. Prune or delete them."
        )


def _warn_of_turning_on(context: Context, pools: Mapping[str, Pool]) -> None:
    live = context.cluster.objects
    changing = {
        name
        for name in context.target.placed_pools
        if (flavor := live.get(Ref("ResourceFlavor", "", name))) and not dig(flavor, "spec", "topologyName")
    }
    if changing:
        queues = [queue for queue in live.of("ClusterQueue") if flavor_names(queue) & changing]
        running = sum(dig(queue, "status", "admittedWorkloads") or 0 for queue in queues)
        context.problems.warn(
            f"`gpufleet_placement: nodes` is one-way: Kueue never takes a topology off the flavors "
            f"{join_truncated(sorted(changing))}, so going back needs `replace`, and `drain` if they hold work. "
            f"Their queues have {count(running, 'running job')}. None is evicted, and their pods count on their nodes. "
            "Kueue cannot take lent GPUs back from those jobs, so owners wait until they end."
        )


def _warn_of_unplaced_work(context: Context, pools: Mapping[str, Pool], after: Objects) -> None:
    warn = context.problems.warn
    if pools and all(pool.autoscale_limits for pool in pools.values()):
        warn("`gpufleet_placement: nodes` checks no nodes, as all of Kueue's pools are autoscaled.")
    elif any(pool.has_claimed_devices for pool in pools.values()) and not context.target.placed_pools:
        warn("`gpufleet_placement: nodes` checks no nodes, as Kueue cannot see claimed devices. Its timeout holds.")
    aware = {Ref.of(flavor).name for flavor in after.of("ResourceFlavor") if dig(flavor, "spec", "topologyName")}
    not_of_teams = {Ref.of(q).name: flavor_names(q) for q in after.of("ClusterQueue") if TEAM_LABEL not in labels_of(q)}
    if mixed := sorted(name for name, flavors in not_of_teams.items() if flavors & aware and flavors - aware):
        warn(
            f"The queues {join_truncated(mixed)} have flavors with and without a topology. Kueue gives their ordinary "
            "jobs only those without. Give all of their flavors a topology, or split the queues."
        )
    written = [queue.name for queue in context.settings.cluster_queues]
    unaware = [name for name in written if not_of_teams.get(name) and not not_of_teams[name] & aware]
    if unaware and "placement" in context.settings.given:
        warn(
            f"`gpufleet_placement: nodes` does not hold for {join_truncated(unaware)}, whose flavors have no topology."
        )
    placing = (after.get(Ref("ClusterQueue", "", name)) for name in written if not_of_teams.get(name, set()) & aware)
    if without_pods := [Ref.of(q).name for q in placing if q and all(r != "pods" for _, r, _ in nominal_quotas(q))]:
        warn(f"Pods without any request never start in {join_truncated(without_pods)}. Add a quota of `pods` there.")
