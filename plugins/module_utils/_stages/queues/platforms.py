"""Keeps jobs on nodes of their own architecture and operating system, in a cluster that has several."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from ..._engine.context import Context
from ..._inventory.wording import join_truncated
from ..._kube.objects import Obj, dig
from ..._model.discovery.hardware import platform_suffix
from ..._model.fleet import Pool
from ..._model.node_labels import USUAL_PLATFORM
from ..._model.patches import taint_id


def platform_labels(context: Context, pools: Sequence[Pool], current: Mapping[str, Obj]) -> dict[str, dict[str, str]]:
    """Return the labels by which Kueue routes a job that selects a platform. `current` holds today's flavor specs.

    An older Kueue takes a flavor without a label for a mismatch once another has it, so all get it or none does.
    """
    had = {pool.name: dig(current.get(pool.name), "nodeLabels") or {} for pool in pools}
    frozen = {name for name, spec in current.items() if spec.get("topologyName")}
    labels: dict[str, dict[str, str]] = {pool.name: {} for pool in pools}
    for key in USUAL_PLATFORM:
        values = {pool.name: {node.labels.get(key, "") for node in pool.typical_nodes} for pool in pools}
        is_mixed = len(set[str]().union(*values.values()) - {""}) > 1
        unsure = [name for name, found in values.items() if len(found) > 1 or "" in found]
        if is_mixed and unsure:
            context.problems.warn(
                f"The nodes differ in {key}, and {join_truncated(unsure)} can have more than one value of it. So a "
                "job may get a pool in which it finds no node, or one that cannot run its image. Give each value a "
                "pool of its own, with a selector or an autoscaler's requirement."
            )
        is_wanted = is_mixed or any(key in each for each in had.values())
        is_possible = not unsure and all(key in had[name] for name in frozen if values[name])
        for name, found in values.items():
            if is_wanted and is_possible and found:
                labels[name][key] = min(found)
            elif key in had[name] and (name in frozen or not found):
                labels[name][key] = had[name][key]
    return labels


def platform_taints(context: Context, pool: Pool, current: Obj | None) -> list[Obj]:
    """Return the taints that keep other platforms' images off a pool. Only a job itself may tolerate them.

    If no usual pool has the same kind of device, jobs that ask for it are meant for this one, and the flavor does.
    """
    had = [taint for taint in dig(current, "nodeTaints") or [] if taint["key"] not in pool.settings.tolerate]
    if not (nodes := pool.typical_nodes):
        return had
    others = (other for other in context.fleet.pools.values() if other.typical_nodes and not other.is_foreign)
    has_rival = any(pool.is_cpu_only or set(other.units) & set(pool.units) for other in others)
    holders = Counter(taint_id(taint) for node in nodes for taint in node.taints)
    unusual = set(platform_suffix(nodes[0].labels).split("-")) if pool.is_foreign and (has_rival or had) else set()
    of_all = [
        {key: taint[key] for key in ("key", "value", "effect") if taint.get(key)}
        for taint in nodes[0].taints
        if unusual and (taint["key"] in USUAL_PLATFORM or (taint.get("value") or "").lower() in unusual)
        if taint["effect"] != "PreferNoSchedule" and taint["key"] not in pool.settings.tolerate
        if holders[taint_id(taint)] == len(nodes)
    ]
    # A node that joins without the taint does not open the others.
    taints = of_all or [taint for taint in had if holders[taint_id(taint)]]
    if current is None or had or not taints:
        return had if dig(current, "topologyName") else taints
    keys = join_truncated(taint["key"] for taint in taints)
    if current.get("topologyName"):
        context.problems.warn(
            f"Pool {pool.name}: its flavor tolerates {keys}, so jobs for other platforms may land there. A flavor "
            "with a topology cannot change. Give the pool another name, or accept this with its `tolerate`."
        )
        return []
    context.problems.warn(
        f"Pool {pool.name}: from now on it admits only jobs that tolerate {keys} themselves. To admit all as before, "
        "list the key under the pool's `tolerate`."
    )
    return taints
