"""The exporters' series, as one history for each device of each pod."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple

from .._kube.client import concurrently
from .._kube.objects import Obj
from .._metrics.prometheus import Prometheus
from .._metrics.promql import selector
from .._metrics.stretches import Bucket, stretches
from .._model.portions import part_of_card
from .options import Options

# Time is cut into slots, each of which either has a sample or not. A scrape interval up to this fills them all.
SLOT = 120
FRESH_SECONDS = 300
# Slots are added up in Prometheus, so that a longer window gives no larger answer.
_MOST_BUCKETS = 60
PREFIXES = ("", "amd_")

# In order of preference: a scrape's own labels may name the exporter's pod, which renames the workload's.
NAMESPACE_LABELS = ("exported_namespace", "pod_namespace", "namespace")
_POD_LABELS = ("exported_pod", "pod_name", "pod")
# Grouping by these alone merges a device's duplicate scrapes, and the compute cores of a partition.
DEVICE_LABELS = ",".join(
    (
        *(*NAMESPACE_LABELS, *_POD_LABELS),
        *("UUID", "gpu", "GPU_I_ID", "GPU_I_PROFILE", "modelName"),
        *("gpu_id", "gpu_partition_id", "gpu_compute_partition_type", "card_model"),
    )
)


class Metric(NamedTuple):
    name: str
    # Its value at full use.
    full: int
    # Whether it measures a single slice or partition. Other metrics then read 0, or cover the whole card.
    sees_parts: bool


METRICS = (
    Metric("DCGM_FI_DEV_GPU_UTIL", 100, False),
    Metric("DCGM_FI_PROF_GR_ENGINE_ACTIVE", 1, True),
    Metric("gpu_gfx_activity", 100, False),
    Metric("gpu_gfx_busy_instantaneous", 100, True),
)


class Window(NamedTuple):
    now: float
    # The seconds in each bucket. The first and the last may have fewer, so that the others end at multiples of it.
    step: int
    buckets: list[Bucket]
    # What stands for the samples of a bucket: `avg` or `max`.
    statistic: str = "avg"

    @classmethod
    def ending(cls, now: float, seconds: int, statistic: str = "avg") -> Window:
        step, end = SLOT * math.ceil(seconds / SLOT / _MOST_BUCKETS), int(now // SLOT * SLOT)
        start = end - seconds // SLOT * SLOT
        return cls(now, step, list(pairwise([start, *range(start // step * step + step, end, step), end])), statistic)


@dataclass
class History:
    """One metric of one device."""

    metric: Metric
    # The fraction of a card, where the series says that the device is a slice or a partition.
    part: float | None
    # By a bucket's end: the mean utilisation in percent, and the seconds that have samples.
    percent: dict[int, float] = field(default_factory=dict)
    seconds: dict[int, int] = field(default_factory=dict)
    # The utilisation of the last minutes, which may be after the last bucket. None without a sample.
    lately: float | None = None


# By namespace and pod, then by device.
Histories = dict[tuple[str, str], dict[tuple[str, str], list[History]]]


def read_histories(prometheus: Prometheus, options: Options, window: Window) -> Histories:
    def read(named: tuple[str, Metric]) -> list[tuple[Obj, History]]:
        return _read_metric(prometheus, selector(named[0], options.prometheus_labels), named[1], window)

    prefixes = dict.fromkeys((*PREFIXES, *options.prometheus_metric_prefixes))
    histories: Histories = defaultdict(lambda: defaultdict(list))
    for found in concurrently(read, [(prefix + metric.name, metric) for prefix in prefixes for metric in METRICS]):
        for labels, history in found:
            pod = first_label(labels, *NAMESPACE_LABELS), first_label(labels, *_POD_LABELS)
            device = first_label(labels, "UUID", "gpu", "gpu_id"), first_label(labels, "GPU_I_ID", "gpu_partition_id")
            histories[pod][device].append(history)
    return histories


def _read_metric(prometheus: Prometheus, series: str, metric: Metric, window: Window) -> list[tuple[Obj, History]]:
    # Exporters write NaN or a huge number for what they cannot read. Such a slot has no sample.
    # A range is a little shorter than its slot or bucket, as Prometheus 2 includes both of its ends.
    over_time = f"{window.statistic}_over_time"
    slots = f"max by ({DEVICE_LABELS}) ({over_time}({series}[{SLOT * 1000 - 1}ms]) >= 0 <= {metric.full * 1.01})"
    found: dict[frozenset[tuple[str, str]], History] = {}
    for stretch in stretches(window.buckets, window.step, _MOST_BUCKETS):
        bucket = f"({slots})[{stretch.seconds - 1}s:{SLOT}s]"
        if not (means := prometheus.range(f"{over_time}({bucket})", *stretch)):
            continue
        counts = {_key(item): item["values"] for item in prometheus.range(f"count_over_time({bucket})", *stretch)}
        for item in means:
            history = found.setdefault(_key(item), History(metric, _part(item["metric"])))
            history.percent |= {round(end): float(value) * 100 / metric.full for end, value in item["values"]}
            history.seconds |= {round(end): int(value) * SLOT for end, value in counts.get(_key(item), [])}
    function = "max_over_time" if window.statistic == "max" else "last_over_time"
    recent = f"max by ({DEVICE_LABELS}) ({function}({series}[{FRESH_SECONDS}s]) >= 0 <= {metric.full * 1.01})"
    items = prometheus.instant(recent, window.now) if found else []
    lately = {_key(item): float(item["value"][1]) * 100 / metric.full for item in items}
    return [(dict(key), replace(history, lately=lately.get(key))) for key, history in found.items()]


def _part(labels: Obj) -> float | None:
    profile = first_label(labels, "GPU_I_PROFILE", "gpu_compute_partition_type")
    return part_of_card(profile, first_label(labels, "modelName", "card_model"))


def _key(item: Obj) -> frozenset[tuple[str, str]]:
    return frozenset(item["metric"].items())


def first_label(labels: Obj, *names: str) -> str:
    return next((str(labels[name]) for name in names if labels.get(name)), "")
