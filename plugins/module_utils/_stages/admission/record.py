"""A queue's limits as the text that a policy reads with split(). docs/policies.md describes the format."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from ..._kube.names import LIMITS_FORMAT
from ..._kube.objects import Obj, Objects, Ref, dig
from ..._kube.quantity import Amounts, amounts, format_quantity
from ..._kube.selectors import tolerates
from ..._model.fleet import Pool, missing_capacity
from ..._model.kueue import Kueue
from ..._model.maintenance import reopened
from ..._model.quota_tree import Key, QuotaTree
from ..._model.releases import LENDING_LIMIT
from ..._model.shapes import Shapes

_format_quantity = lru_cache(maxsize=4096)(format_quantity)


class Records:
    def __init__(self, objects: Objects, kueue: Kueue, shapes: Shapes, pools: Mapping[str, Pool]) -> None:
        self._parts = {name: pool.parts for name, pool in pools.items() if pool.parts}
        # A job may wait for a repair, or for the end of maintenance.
        self._out_of_service = missing_capacity(pools)
        objects = reopened(objects)
        self._objects, self._kueue, self._shapes = objects, kueue, shapes
        self._tree = QuotaTree.from_objects(objects, kueue.has(LENDING_LIMIT))
        self._defaults = default_requests(objects.of("LimitRange"))
        resources = dig(kueue.config, "resources") or {}
        self._transformed = sorted({item["input"] for item in resources.get("transformations") or []})
        nothing_is_checked = kueue.config is None or resources.get("quotaCheckStrategy") == "IgnoreUndeclared"
        excluded = resources.get("excludeResourcePrefixes") or []
        self._unchecked = "*" if nothing_is_checked or "" in excluded else ",".join(excluded)
        # Caches: teams share flavors, and a team's namespaces share its queue.
        self._queues: dict[str, tuple[tuple[str, ...], list[str]] | None] = {}
        self._node_descriptions: dict[tuple[object, ...], str] = {}

    def of(self, cluster_queue: str, namespace: str) -> str | None:
        """Return a ClusterQueue's limits record for one namespace, or None when its limits are not known."""
        if cluster_queue not in self._queues:
            self._queues[cluster_queue] = self._queue(cluster_queue)
        if not (queue := self._queues[cluster_queue]):
            return None
        resources, groups = queue
        defaults = _row(resources, map(self._defaults.get(namespace, {}).get, resources))
        return "|".join([LIMITS_FORMAT, ",".join(resources), self._unchecked, defaults, *groups])

    def _queue(self, name: str) -> tuple[tuple[str, ...], list[str]] | None:
        queue = self._objects.get(Ref("ClusterQueue", "", name))
        if not queue or (maxima := self._tree.maxima(name)) is None:
            return None
        maxima = {key: most + self._out_of_service.get(key, 0) for key, most in maxima.items()}
        groups = dig(queue, "spec", "resourceGroups") or []
        covered = [resource for group in groups for resource in group["coveredResources"]]
        resources = tuple(dict.fromkeys([*covered, *self._transformed]))
        counted = [None if r in self._transformed or self._kueue.ignores(r) else r for r in resources]
        checks = dig(queue, "spec", "admissionChecksStrategy", "admissionChecks") or []
        texts = []
        for group in groups:
            names = [flavor["name"] for flavor in group["flavors"]]
            siblings, flavors = frozenset(names), []
            for flavor in names:
                if flavor in self._parts:
                    flavors += self._of_parts(name, flavor, siblings, resources, maxima)
                    continue
                # An admission check may provision nodes, or send the job to another cluster.
                elsewhere = any(flavor in (check.get("onFlavors") or names) for check in checks)
                key = (flavor, siblings, resources, elsewhere)
                if key not in self._node_descriptions:
                    self._node_descriptions[key] = self._describe_nodes(*key)
                most = _row(resources, (maxima.get((flavor, r)) if r else None for r in counted))
                flavors.append(f"{flavor} {most} {self._node_descriptions[key]}")
            if flavors:
                texts.append(";".join(flavors))
        return resources, texts

    def _of_parts(
        self, queue: str, flavor: str, siblings: Iterable[str], resources: Sequence[str], maxima: Mapping[Key, int]
    ) -> list[str]:
        """Describe each part of a pool as a flavor of its own, as a job must fit one of them."""
        counted = [r for r in resources if r not in self._transformed and not self._kueue.ignores(r)]
        routing, rows = self._describe_nodes(flavor, siblings, resources, True).partition(" ")[2], dict[str, str]()
        for part in self._parts[flavor]:
            # A cluster that has not been told of the queue yet will give it no more than the pool.
            there = part.maxima.get(queue, part.capacity)
            most = {
                r: min(maxima[flavor, r], there.get(r, maxima[flavor, r] if r == "pods" else 0))
                for r in counted
                if (flavor, r) in maxima
            }
            shapes = "/".join(_row(resources, map(shape.get, resources)) for shape in part.largest) or "-"
            rows.setdefault(f"{_row(resources, map(most.get, resources))} {shapes} {routing}", part.name)
        return [f"{flavor}@{name} {row}" for row, name in rows.items()]

    def _describe_nodes(self, flavor: str, siblings: Iterable[str], resources: Sequence[str], elsewhere: bool) -> str:
        """Return the part of the record that describes a flavor's nodes: their shapes, labels and taints."""
        spec = self._spec(flavor)
        labels = (spec or {}).get("nodeLabels") or {}
        nodes = [] if elsewhere or spec is None else self._shapes.reached(labels)
        shapes = "/".join(_row(resources, shape) for shape in self._shapes.largest(nodes, resources))
        # A job that selects a sibling's label cannot run here if no node has that label.
        others = {key for name in siblings for key in dig(self._spec(name), "nodeLabels") or {}} - labels.keys()
        known = nodes and not self._shapes.is_declared(nodes)
        absent = [key for key in others if known and not any(key in node.labels for node in nodes)]
        taints = [
            f"{taint['key']}:{taint.get('value') or ''}:{taint['effect']}"
            for taint in dig(spec, "nodeTaints") or []
            if taint["effect"] != "PreferNoSchedule" and not tolerates(dig(spec, "tolerations") or [], taint)
        ]
        described = sorted([*(f"{key}={value}" for key, value in labels.items()), *absent])
        return " ".join(part or "-" for part in (shapes, ",".join(described), ",".join(taints)))

    def _spec(self, flavor: str) -> Obj | None:
        obj = self._objects.get(Ref("ResourceFlavor", "", flavor))
        return None if obj is None else obj.get("spec") or {}


def _row(resources: Sequence[str], values: Iterable[int | None]) -> str:
    return ",".join(
        "" if value is None else _format_quantity(r, value) for r, value in zip(resources, values, strict=True)
    )


def default_requests(limit_ranges: Iterable[Obj]) -> dict[str, Amounts]:
    """Return the default requests by namespace. The smallest counts, as it is undefined which LimitRange wins."""
    by_namespace: dict[str, Amounts] = {}
    for limit_range in limit_ranges:
        for item in dig(limit_range, "spec", "limits") or []:
            if item.get("type") == "Container":
                defaults = by_namespace.setdefault(limit_range["metadata"]["namespace"], {})
                # The API server fills defaultRequest from the others, in this order.
                given = [item.get(field) or {} for field in ("min", "max", "default", "defaultRequest")]
                for resource, value in amounts({r: q for quantities in given for r, q in quantities.items()}).items():
                    defaults[resource] = min(value, defaults.get(resource, value))
    return by_namespace
