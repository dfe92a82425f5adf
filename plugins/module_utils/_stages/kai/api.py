"""KAI Scheduler's names and units."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

from ..._kube.kinds import KindInfo
from ..._kube.objects import Obj, Ref, dig

CONFIG = Ref("Config", "", "kai-config")
CONFIG_KIND = KindInfo("Config", "kai.scheduler/v1", "configs", readiness="ready")
SHARD_KIND = KindInfo("SchedulingShard", "kai.scheduler/v1", "schedulingshards", readiness="ready")
QUEUE_KIND = KindInfo("Queue", "scheduling.run.ai/v2", "queues")
POD_GROUP_KIND = KindInfo("PodGroup", "scheduling.run.ai/v2alpha2", "podgroups", namespaced=True)
KAI_KINDS = (CONFIG_KIND, SHARD_KIND, QUEUE_KIND)
KAI_NAMESPACE = "kai-scheduler"
POD_GROUP_ANNOTATION = "pod-group-name"
# What KAI counts as one GPU each.
GPUS = ("nvidia.com/gpu", "amd.com/gpu")
UNLIMITED = -1
# A queue's three dimensions: the resources that each adds up, and how many of our units make one of KAI's.
DIMENSIONS = {"gpu": (GPUS, 1), "cpu": (("cpu",), 1), "memory": (("memory",), 10**6)}


@dataclass(frozen=True)
class KaiNames:
    """What a pod must carry to reach a queue."""

    scheduler_name: str = "kai-scheduler"
    pool_label: str = "kai.scheduler/node-pool"
    queue_label: str = "kai.scheduler/queue"

    @classmethod
    def of(cls, config: Obj | None) -> KaiNames:
        given = dig(config, "spec", "global") or {}
        return cls(**{name: given[field] for name, field in NAME_FIELDS.items() if given.get(field)})


NAME_FIELDS = {"scheduler_name": "schedulerName", "pool_label": "nodePoolLabelKey", "queue_label": "queueLabelKey"}


def queue_name(team_or_department: str, pool: str) -> str:
    return f"{team_or_department}-{pool}"


def parent_name(pool: str) -> str:
    """Return the name of a pool's parent queue. No other can have it, as team and pool names have no dot."""
    return f"{pool}.gpufleet"


def in_kai_units(dimension: str, amounts: Mapping[str, int]) -> int | float:
    resources, unit = DIMENSIONS[dimension]
    total = sum(amounts.get(resource, 0) for resource in resources)
    return total // unit if total % unit == 0 else total / unit


def queue_amount(queue: Obj, resource: str, field: str) -> int | None:
    """Return a queue's `quota` or `limit` for a resource in our units, or None if it is unlimited."""
    for dimension, (resources, unit) in DIMENSIONS.items():
        if resource in resources:
            number = dig(queue, "spec", "resources", dimension, field) or 0
            return None if number < 0 else int(Fraction(str(number)) * unit)
    return None
