"""The variables that set up KAI Scheduler."""

from __future__ import annotations

import re

from ..._inventory.autoscale_settings import KaiConfig, Shard
from ..._inventory.fields import AnyMapping, Boolean, Choice, MapOf, Number, Option, Record, Text
from ..._inventory.kubernetes_fields import DNS_LABEL, LABEL_KEY

# The first release whose chart can leave the Config and the shards to someone else.
_OLDEST_KAI = (0, 16, 0)
_RELEASE = r"v?([0-9]{1,4})\.([0-9]{1,4})\.([0-9]{1,4})"
_DURATION = r"([0-9]{1,6}[smh])+"
_ACTIONS = ("allocate", "consolidation", "preempt", "reclaim", "stalegangeviction")


def _bad_version(text: str) -> str | None:
    if not (match := re.fullmatch(_RELEASE, text)):
        return "is not a release. Give all three numbers, as in v0.16.9."
    oldest = ".".join(map(str, _OLDEST_KAI))
    return (
        f"is older than v{oldest}, the oldest supported KAI." if tuple(map(int, match.groups())) < _OLDEST_KAI else None
    )


def bad_duration(text: str) -> str | None:
    return None if re.fullmatch(_DURATION, text) else "is not a duration such as 30s, 10m or 1h30m."


DURATION = Text(bad_duration, _DURATION, "a duration such as 30s, 10m or 1h30m")
_VERSION = Text(_bad_version, _RELEASE, "a release with all three numbers, such as v0.16.9")
_STRATEGY = Choice(("binpack", "spread"))

SHARD = Record(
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
                    "preempt": Option(DURATION, "Before a job of its own team may evict it."),
                    "reclaim": Option(DURATION, "Before the owner of borrowed quota may evict it."),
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
