"""The names by which pods will reach KAI."""

from __future__ import annotations

from dataclasses import asdict, replace

from ..._inventory.settings import Settings
from ..._kube.objects import dig
from ..._model.snapshot import Snapshot
from .api import CONFIG, KAI_NAMESPACE, NAME_FIELDS, KaiNames


def kai_names(settings: Settings, snapshot: Snapshot) -> KaiNames:
    """What the inventory leaves unset follows an existing installation, and else KAI's defaults."""
    follows = settings.kai_install == "external" or not settings.uses_kai
    given = {name: value for name in NAME_FIELDS if (value := getattr(settings.kai_config, name))}
    return replace(KaiNames.of(snapshot.objects.get(CONFIG) if follows else None), **given)


def with_running_names(settings: Settings, snapshot: Snapshot) -> Settings:
    """For a run that leaves KAI's Config as it is, whatever the inventory has come to say."""
    if not (config := snapshot.objects.get(CONFIG)):
        return settings
    return replace(settings, kai_config=replace(settings.kai_config, **asdict(KaiNames.of(config))))


def kai_namespace(settings: Settings, snapshot: Snapshot) -> str:
    configured = dig(snapshot.objects.get(CONFIG), "spec", "namespace")
    present = configured or dig(snapshot.kai_operator, "metadata", "namespace")
    return str(present or settings.kai_config.namespace or KAI_NAMESPACE)
