"""The variables that set up KAI Scheduler."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from ..._inventory.durations import GoDuration
from ..._inventory.fields import AnyMapping, Boolean, Choice, MapOf, Number, Option, Record, Text
from ..._inventory.kubernetes_fields import DNS_LABEL, LABEL_KEY
from ..._inventory.settings import PoolSettings, Settings, Shard
from ..._kube.objects import Obj
from ..._kube.version import Version
from ..._model.releases import OLDEST_KAI, PINNED_KAI

_RELEASE = r"v?([0-9]{1,4})\.([0-9]{1,4})\.([0-9]{1,4})"
_ACTIONS = ("allocate", "consolidation", "preempt", "reclaim", "stalegangeviction")


@dataclass(frozen=True)
class KaiConfig:
    """None leaves a setting at KAI's default, or as an existing installation has it."""

    namespace: str | None = None
    replicas: int | None = None
    scheduler_name: str | None = None
    pool_label: str | None = None
    queue_label: str | None = None
    json_logs: bool | None = None
    service_annotations: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class KaiSettings:
    kai_install: str = "helm"
    kai_version: str | None = None
    kai_chart: str = "oci://ghcr.io/kai-scheduler/kai-scheduler/kai-scheduler"
    kai_helm_values: Obj = field(default_factory=dict)
    kai_config: KaiConfig = field(default_factory=KaiConfig)


def kai_pools(settings: Settings) -> list[PoolSettings]:
    return [pool for pool in settings.pools if pool.scheduler == "kai"]


def _bad_version(text: str) -> str | None:
    version = Version.parse(text) if re.fullmatch(_RELEASE, text) else None
    if not version:
        return f"is not a release. Give all three numbers, as in {PINNED_KAI}."
    return f"is older than {OLDEST_KAI}, the oldest supported KAI." if version.series < OLDEST_KAI.series else None


_VERSION = Text(_bad_version, _RELEASE, f"a release with all three numbers, such as {PINNED_KAI}")
_STRATEGY = Choice(("binpack", "spread"))

_SHARD = Record(
    {
        "placement": Option(
            Record(
                {
                    "gpu": Option(_STRATEGY, "For pods with GPUs. binpack by default."),
                    "cpu": Option(_STRATEGY, "For other pods. binpack by default."),
                },
                shorthand="gpu",
            ),
            "Whether pods are packed onto few nodes or spread over many.",
        ),
        "queue_depth": Option(
            MapOf(Choice(_ACTIONS), Number(1, 10**6)), "Most jobs of each queue that an action tries in one cycle."
        ),
        "min_runtime": Option(
            Record(
                {
                    "preempt": Option(GoDuration(), "Before a job of its own team may evict it."),
                    "reclaim": Option(GoDuration(), "Before the owner of borrowed quota may evict it."),
                }
            ),
            "How long a job runs undisturbed.",
        ),
    },
    Shard,
)

_CONFIG = Record(
    {
        "namespace": Option(DNS_LABEL, "Where KAI runs. kai-scheduler by default."),
        "replicas": Option(Number(1, 20), "Replicas of each of its services."),
        "scheduler_name": Option(DNS_LABEL, "The schedulerName of its pods. kai-scheduler by default."),
        "pool_label": Option(LABEL_KEY, "The label that names a shard. kai.scheduler/node-pool by default."),
        "queue_label": Option(LABEL_KEY, "The label that names a queue. kai.scheduler/queue by default."),
        "json_logs": Option(Boolean(), "Log as JSON."),
        "service_annotations": Option(MapOf(LABEL_KEY, Text(), empty=""), "Annotations for each of its Services."),
    },
    KaiConfig,
)

KAI_VARIABLES = {
    "kai_install": Option(Choice(("helm", "external")), "How KAI's operator is installed."),
    "kai_version": Option(_VERSION, "The release of KAI. Unset keeps what is installed."),
    "kai_chart": Option(Text(), "Reference or path of KAI's Helm chart."),
    "kai_helm_values": Option(AnyMapping(), "Further values for that chart."),
    "kai_config": Option(_CONFIG, "KAI's own settings."),
}


KAI_POOL_OPTIONS = {
    "scheduler": Option(Choice(("kueue", "kai")), "Who keeps its quota."),
    "shard": Option(_SHARD, "How KAI schedules it."),
}
