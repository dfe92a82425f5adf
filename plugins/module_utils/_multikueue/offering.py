"""What a worker's plan tells its manager's: its pools, what each queue can get, and how to reach it."""

from __future__ import annotations

import re
from dataclasses import asdict

from .._engine.plan import Plan
from .._kube.client import Client
from .._kube.kubeconfig import cluster_entry
from .._kube.kueue_api import flavor_names
from .._kube.names import MANAGERS_ACCOUNT, SYSTEM_NAMESPACE
from .._kube.objects import Obj, Ref, dig
from .._kube.quantity import Amounts
from .._model.capacity import Daemon, installed_resources, step_of, total, usable
from .._model.fleet import Pool
from .._model.job_kinds import JobKind
from .._model.maintenance import reopened
from .._model.quota_tree import QuotaTree
from .._model.releases import LENDING_LIMIT
from .._model.shapes import Shapes
from .offer import Offer, OfferedPool
from .worker import queued_frameworks
from .workers import cluster_id

_SERVER = "gpufleet_worker_server"


def plan_offer(plan: Plan, job_kinds: list[JobKind], checks_node_size: bool, client: Client) -> Obj:
    """Return the offer, and how the manager reaches this cluster, as plain data."""
    context, fleet = plan.context, plan.context.fleet
    tree = QuotaTree.from_objects(reopened(plan.after), context.kueue.has(LENDING_LIMIT))
    # By the name of the manager's ClusterQueue: the worker's that its jobs come to.
    targets: dict[str, str] = {}
    for team in context.settings.teams:
        targets |= {f"{team.name}.{name}": team.name for name in team.managers_queues}
        targets |= {queue.key: queue.key for queue in team.all_queues}
    reached = set().union(
        *(flavor_names(plan.after.get(Ref("ClusterQueue", "", q)) or {}) for q in {*targets.values()})
    )
    # A manager can send no claims.
    reached -= {name for name, pool in fleet.pools.items() if pool.has_claimed_devices}
    maxima: list[Obj] = []
    indexes = {}
    for queue in sorted(set(targets.values())):
        most: Obj = {}
        for (flavor, resource), amount in sorted((tree.maxima(queue) or {}).items()):
            if flavor in reached and resource != "pods":
                most.setdefault(flavor, {})[resource] = amount
        maxima += [] if most in maxima else [most]
        indexes[queue] = maxima.index(most)
    shapes = Shapes(fleet.nodes, fleet, checks_node_size)
    offer = Offer(
        cluster=cluster_id(context.cluster.objects),
        pools={
            name: _pool(plan, pool, shapes, [maxima[n].get(name, {}) for n in indexes.values()])
            for name, pool in fleet.pools.items()
            if name in reached
        },
        other_pools=sorted(fleet.pools.keys() - reached),
        frameworks=queued_frameworks(context, job_kinds),
        maxima=maxima,
        queues={name: indexes[queue] for name, queue in targets.items()},
    )
    account = context.cluster.objects.get(Ref("ServiceAccount", SYSTEM_NAMESPACE, MANAGERS_ACCOUNT))
    return {
        "offer": asdict(offer),
        "access": {"cluster": _cluster(plan, client), "account": dig(account, "metadata", "uid")},
    }


def _pool(plan: Plan, pool: Pool, shapes: Shapes, maxima: list[Amounts]) -> OfferedPool:
    """`maxima` are those of the queues that the manager uses. What none of them can get is not offered."""
    flavor = dig(plan.after.get(Ref("ResourceFlavor", "", pool.name)), "spec")
    reachable = total(maxima)
    capacity = {r: min(amount, reachable.get(r, 0)) for r, amount in pool.capacity.items() if r != "pods"}
    resources, daemons = sorted(capacity), list(map(Daemon.from_object, plan.context.cluster.daemon_sets))
    sizes = {tuple(sorted(installed_resources(node).items())): node for node in pool.typical_nodes}
    left = [
        usable(dict(size), [each for each in daemons if each.runs_on(node, [])], pool.settings.reserve)
        for size, node in sizes.items()
    ]
    largest = shapes.largest(shapes.reached(flavor["nodeLabels"]), resources)
    return OfferedPool(
        nodes=pool.autoscale_limits.max_nodes if pool.autoscale_limits else len(pool.nodes),
        units=pool.units,
        counted=pool.counted,
        capacity=capacity,
        labels=flavor["nodeLabels"],
        taints=flavor.get("nodeTaints") or [],
        smallest={r: min(each.get(r, 0) for each in left) // step_of(r) * step_of(r) for r in resources if left},
        largest=[{r: n for r, n in zip(resources, shape, strict=True) if n is not None} for shape in largest],
    )


def _cluster(plan: Plan, client: Client) -> Obj:
    """Return the cluster's entry in the manager's kubeconfig. What Kueue would refuse of it is refused here."""
    configuration, given, error = client.configuration, plan.context.settings.worker_server, plan.context.problems.error
    server = (given or configuration.host).rstrip("/")
    if not re.fullmatch(
        r"https://(\[[0-9a-fA-F:]+\]|[A-Za-z0-9]([-.A-Za-z0-9]*[A-Za-z0-9])?)(:[0-9]{1,5})?(/[!-~]*)?", server
    ):
        cause = "must be an address such as https://east.example.com:6443. Kueue sends its token to no other kind."
        error(_SERVER, cause if given else f"is needed, as the cluster's own address will not do. It {cause}")
    if not configuration.verify_ssl:
        error(
            "gpufleet_kubeconfig", "skips TLS verification, which Kueue refuses for a worker. Give it the cluster's CA."
        )
    return {**cluster_entry(configuration, given), "server": server}
