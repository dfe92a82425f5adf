"""The names by which pods will reach KAI."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from ..._cluster.cluster import Cluster
from ..._engine.context import Context
from ..._inventory.settings import Settings
from ..._kube.names import POOL_LABEL
from ..._kube.objects import Obj, dig
from ..._model.fleet import Fleet
from .api import CONFIG, KAI_NAMESPACE, NAME_FIELDS, KaiNames
from .variables import KaiSettings, kai_pools


def kai_names(context: Context) -> KaiNames:
    return _names(context.settings, context.cluster, context.stages)


def _names(settings: Settings, cluster: Cluster, stages: Collection[str]) -> KaiNames:
    """Return the names that hold after this run.

    What the inventory leaves unset follows an existing installation, and else KAI's defaults.
    """
    own, config = settings.of(KaiSettings), cluster.objects.get(CONFIG)
    if config and "kai" not in stages:
        # The Config stays as it is, whatever the inventory has come to say.
        return KaiNames.of(config)
    follows = own.kai_install == "external" or not kai_pools(settings)
    given = {name: value for name in NAME_FIELDS if (value := getattr(own.kai_config, name))}
    return replace(KaiNames.of(config if follows else None), **given)


def kai_namespace(settings: KaiSettings, cluster: Cluster, operator: Obj | None) -> str:
    present = dig(cluster.objects.get(CONFIG), "spec", "namespace") or dig(operator, "metadata", "namespace")
    return str(present or settings.kai_config.namespace or KAI_NAMESPACE)


def with_shard_labels(fleet: Fleet, settings: Settings, cluster: Cluster, stages: Collection[str]) -> Fleet:
    """Add the label by which a shard finds its nodes to each KAI pool's labels."""
    label = _names(settings, cluster, stages).pool_label
    labelled = {
        name: replace(pool, settings=replace(pool.settings, labels={**pool.settings.labels, label: name}))
        for name, pool in fleet.pools.items()
        if not pool.uses_kueue and label != POOL_LABEL
    }
    return replace(fleet, pools=fleet.pools | labelled)
