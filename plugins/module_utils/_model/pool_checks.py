"""What is wrong with a pool: its `reserve`, system nodes in it, and DaemonSets that its taints shut out."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .._inventory.fields import typed_keys
from .._inventory.problems import Problems
from .._inventory.settings import PoolSettings
from .._inventory.wording import join_truncated, suggest
from .._kube.node import Node
from .._kube.objects import dig
from .._kube.quantity import Amounts, format_quantity
from .capacity import Daemon, installed_resources
from .discovery.pools import SYSTEM_TAINTS, is_for_the_system
from .discovery.registry import VENDORS
from .discovery.resources import KNOWN
from .taints import pool_taints

_TERMS = ("affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")


def check_reserve(
    pool: PoolSettings, nodes: Sequence[Node], counted: Amounts, left: Amounts, problems: Problems
) -> None:
    each_node = "It is taken off each node, not off the pool."
    for resource in typed_keys(pool.reserve):
        amount = pool.reserve.get(resource, 0)
        path = f"{pool.path}.reserve.{resource}"
        sizes = {node.name: size for node in nodes if (size := installed_resources(node).get(resource))}
        smaller = [name for name, size in sizes.items() if size < amount]
        if nodes and not any(resource in node.capacity for node in nodes):
            known = {name for node in nodes for name in installed_resources(node)}
            problems.error(path, f"no node of the pool has this resource. {suggest(resource, known)}")
        elif counted.get(resource) and not left.get(resource) and resource in ("cpu", "memory"):
            problems.error(path, f"leaves nothing for jobs. {each_node}")
        elif smaller and len(smaller) == len(sizes):
            most = format_quantity(resource, max(sizes.values()))
            problems.error(path, f"is more than any node has, which is at most {most}. {each_node}")
        elif smaller:
            problems.warn(f"{path} is more than {join_truncated(smaller)} has. {each_node}")


def warn_of_system_nodes(pool: PoolSettings, nodes: Sequence[Node], problems: Problems) -> None:
    if not SYSTEM_TAINTS.intersection(pool.tolerate) and (names := [n.name for n in nodes if is_for_the_system(n)]):
        problems.warn(
            f"Pool {pool.name} has the system nodes {join_truncated(names)}, so jobs may compete with the cluster's "
            "own services. Select them in gpufleet_exclude_nodes, which may need the consent `shrink`. To keep them, "
            "list their taint under the pool's `tolerate`."
        )


def awaited_daemons(template: Node, daemons: Iterable[Daemon]) -> list[Daemon]:
    """Return the DaemonSets that will select a launched node once a labeller has found its accelerators."""
    devices = KNOWN.among(template.capacity)
    names, domains = set(map(KNOWN.vendor_of, devices)), tuple(f"{each.partition('/')[0]}/" for each in devices)
    markers = {key for vendor in VENDORS if vendor.name in names for key in vendor.markers}

    def selects_hardware(daemon: Daemon) -> bool:
        required = (item for term in dig(daemon.spec, *_TERMS) or [] for item in term.get("matchExpressions") or [])
        keys = [
            *(daemon.spec.get("nodeSelector") or {}),
            *(i["key"] for i in required if i["operator"] in ("In", "Exists")),
        ]
        return any(key in markers or key.startswith(domains) for key in keys)

    return list(filter(selects_hardware, daemons))


def warn_of_shut_out(pool: PoolSettings, daemons: Iterable[Daemon], problems: Problems) -> None:
    blocking = [taint for taint in pool_taints(pool) if taint["effect"] == "NoSchedule"]
    if not (shut_out := sorted({daemon.name for daemon in daemons if not daemon.tolerates(blocking)})):
        return
    consequence = (
        "They cannot start on the nodes that are launched"
        if pool.autoscale
        else "Their pods go on running, but cannot come back after an update or start on new nodes"
    )
    problems.warn(
        f"Pool {pool.name}: the DaemonSets {join_truncated(shut_out, 10)} do not tolerate "
        f"{join_truncated(taint['key'] for taint in blocking)}. {consequence}. Give them the toleration, above all "
        "the GPU driver and device plugin."
    )
