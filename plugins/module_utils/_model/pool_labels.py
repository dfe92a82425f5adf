"""The node labels that tell pools apart. Kueue sees only those of a flavor, unless it places pods on nodes."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from .._kube.names import POOL_LABEL
from .._kube.objects import compact_json
from .discovery.registry import VENDORS
from .fleet import Pool
from .node_labels import is_provisioned

# Neither is a valid value of a label.
ABSENT, UNKNOWN = "/", "?"
# These change while a node runs, and each change would rewrite a policy.
_PASSING = re.compile(r"timestamp|upgrade|state$|gpu\.deploy\.|^gpufleet/(?!pool$)")
# The keys with the most values are left out beyond this, such as the hostnames of a large cluster.
_MOST_CHARACTERS = 40_000

Labels = Mapping[str, str]


@dataclass(frozen=True)
class PoolLabels:
    # What all its nodes have, and the rest for each kind of node.
    shared: Labels
    kinds: list[Labels]
    # The value of a key that is in neither. An autoscaler's next node may have any.
    other: str


@dataclass(frozen=True)
class LabelTable:
    # The values that each key has on some node.
    values: dict[str, list[str]]
    pools: dict[str, PoolLabels]


def label_table(pools: Iterable[Pool]) -> LabelTable:
    """Leave out the pools whose next nodes are unknown."""
    known = [pool for pool in pools if _nodes_of(pool)]
    nodes = {pool.name: _nodes_of(pool) for pool in known}
    every = [labels for each in nodes.values() for labels in each]
    found, holders = defaultdict[str, set[str]](set), defaultdict[str, int](int)
    for key, value in (pair for labels in every for pair in labels.items() if pair[1] != ABSENT):
        found[key].add(value)
        holders[key] += 1
    telling = [key for key in found if (len(found[key]) > 1 or holders[key] < len(every)) and not _PASSING.search(key)]
    keys = sorted(telling, key=lambda key: (key != POOL_LABEL, len(found[key]), key))
    while True:
        values = {key: sorted(found[key]) for key in sorted(keys)}
        described = {p.name: _described(nodes[p.name], keys, UNKNOWN if p.template else ABSENT) for p in known}
        if len(compact_json([values, *map(vars, described.values())])) <= _MOST_CHARACTERS:
            return LabelTable(values, described)
        if len(keys) <= 1:
            return LabelTable({}, {})
        keys = keys[: -max(1, len(keys) // 20)]


def _nodes_of(pool: Pool) -> list[Labels]:
    if pool.template:
        # An autoscaler launches no node for a model's label that its template lacks.
        models = dict.fromkeys((key for vendor in VENDORS for key in vendor.model_keys), ABSENT)
        return [{**models, **pool.settings.labels, POOL_LABEL: pool.name}]
    return [] if any(is_provisioned(node.labels) for node in pool.nodes) else [node.labels for node in pool.nodes]


def _described(nodes: list[Labels], keys: list[str], other: str) -> PoolLabels:
    # Each kind keeps the pool's label, as CEL cannot tell the type of an empty mapping in a list.
    varying = {key for key in keys if key == POOL_LABEL or len({labels.get(key) for labels in nodes}) > 1}
    kinds = {tuple((key, labels[key]) for key in sorted(varying & labels.keys())) for labels in nodes}
    shared = {key: nodes[0][key] for key in sorted(nodes[0].keys() & set(keys) - varying)}
    return PoolLabels(shared, list(map(dict, sorted(kinds))), other)
