"""A digest of the settings that Kueue schedules by. It tells an edit from a run that only follows the cluster."""

from __future__ import annotations

from dataclasses import fields, is_dataclass

from .._inventory.settings import Settings
from .._kube.objects import compact_json, digest

# A reservation is its own consent, so those are not among them.
_VARIABLES = (
    *("pools", "exclude_nodes", "capacity", "accelerators", "departments", "teams", "priority_classes", "prune"),
    *("strict_isolation", "topologies", "resource_flavors", "cohorts", "cluster_queues", "workers"),
)
# These keys of an entry change nothing for a job that runs.
_IGNORED = {
    *("path", "description", "members", "limits", "admission_mode", "pod_security", "workload_defaults"),
    *("max_gpus", "max_idle"),
}


def settings_digest(settings: Settings, *resolved: object) -> str:
    return digest([*(_plain(getattr(settings, name)) for name in _VARIABLES), *resolved])


def _plain(value: object) -> object:
    if is_dataclass(value):
        return {f.name: _plain(getattr(value, f.name)) for f in fields(value) if f.name not in _IGNORED}
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = list(map(_plain, value))
        return sorted(items, key=compact_json) if all(map(is_dataclass, value)) else items
    return str(value)
