"""The names by which pods will reach KAI."""

from __future__ import annotations

from dataclasses import replace

from ..._engine.context import Context
from ..._kube.names import POOL_LABEL
from ..._kube.objects import Obj, dig
from ..._model.fleet import Fleet
from ..._model.snapshot import Snapshot
from .api import CONFIG, KAI_NAMESPACE, NAME_FIELDS, KaiNames
from .variables import KaiSettings, kai_pools


def kai_names(context: Context) -> KaiNames:
    """Return the names that hold after this run.

    What the inventory leaves unset follows an existing installation, and else KAI's defaults.
    """
    settings, config = context.settings.of(KaiSettings), context.snapshot.objects.get(CONFIG)
    if config and "kai" not in context.stages:
        # The Config stays as it is, whatever the inventory has come to say.
        return KaiNames.of(config)
    follows = settings.kai_install == "external" or not kai_pools(context.settings)
    given = {name: value for name in NAME_FIELDS if (value := getattr(settings.kai_config, name))}
    return replace(KaiNames.of(config if follows else None), **given)


def kai_namespace(settings: KaiSettings, snapshot: Snapshot, operator: Obj | None) -> str:
    present = dig(snapshot.objects.get(CONFIG), "spec", "namespace") or dig(operator, "metadata", "namespace")
    return str(present or settings.kai_config.namespace or KAI_NAMESPACE)


def label_shard_nodes(context: Context, fleet: Fleet) -> None:
    """Add the label by which a shard finds its nodes to each KAI pool's labels."""
    label = kai_names(context).pool_label
    for pool in fleet.pools.values():
        if not pool.uses_kueue and label != POOL_LABEL:
            pool.settings = replace(pool.settings, labels={**pool.settings.labels, label: pool.name})
