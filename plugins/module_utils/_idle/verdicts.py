"""Which of a pod's devices are idle. Whatever the data does not show is unknown."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from .._inventory.durations import format_duration
from .holders import Holder
from .metrics import FRESH_SECONDS, History, Window
from .options import Options

IDLE, BUSY, UNKNOWN = "idle", "busy", "unknown"
# The part of a pod's time in the window that must have samples.
COVERAGE = 0.8


@dataclass(frozen=True)
class Verdict:
    state: str
    # In cards.
    gpus: float
    percent: float | None = None
    # The hours that have samples.
    hours: float = 0
    reason: str = ""


def judge(
    pod: Holder, devices: Mapping[tuple[str, str], list[History]], window: Window, options: Options
) -> list[Verdict]:
    def unknown(number: int, reason: str) -> list[Verdict]:
        return [Verdict(UNKNOWN, number * pod.part / pod.sharers, reason=reason)]

    if pod.vendor not in ("nvidia", "amd"):
        return unknown(pod.devices, "only NVIDIA's and AMD's exporters are read")
    started, min_age = pod.started or window.now, min(options.min_age, options.window)
    # Earlier samples are of another pod with the same name, as a StatefulSet makes them.
    ends = {end: end - start for start, end in window.buckets if start >= started}
    if not ends or window.now - started < min_age:
        return unknown(pod.devices, f"started too recently (under {format_duration(max(min_age, window.step))} ago)")

    seen = [histories for histories in devices.values() if any(end in h.percent for h in histories for end in ends)]
    if pod.devices and len(seen) > pod.devices:
        return unknown(pod.devices, "more devices report than it holds; set gpufleet_prometheus_labels")
    verdicts = [_judge_device(pod, histories, ends, options) for histories in seen]
    if len(seen) < pod.devices or not seen:
        reason = "shares its GPU, and no series names it" if pod.sharers > 1 else "no series names it"
        if not pod.devices and pod.vendor == "nvidia":
            reason += "; for claims, dcgm-exporter needs KUBERNETES_ENABLE_DRA"
        verdicts += unknown(pod.devices - len(seen), "some of its GPUs have no series" if seen else reason)
    return verdicts


def _judge_device(pod: Holder, histories: list[History], ends: Mapping[int, int], options: Options) -> Verdict:
    """`ends` has the seconds in each bucket, by its end."""
    part = next((history.part for history in histories if history.part), None)
    gpus = (part or pod.part) / pod.sharers
    usable = [history for history in histories if history.metric.sees_parts or not (part or pod.part < 1)]
    if not usable:
        needed = "DCGM_FI_PROF_GR_ENGINE_ACTIVE" if pod.vendor == "nvidia" else "gpu_gfx_busy_instantaneous"
        return Verdict(UNKNOWN, gpus, reason=f"part of a card needs the metric {needed}")
    if all(history.lately is None for history in usable):
        return Verdict(UNKNOWN, gpus, reason=f"no sample in the last {format_duration(FRESH_SECONDS)}")
    seconds = {end: max(history.seconds.get(end, 0) for history in usable) for end in ends}
    sampled = sum(seconds.values())
    if sampled < COVERAGE * sum(ends.values()):
        return Verdict(UNKNOWN, gpus, reason=f"samples cover under {COVERAGE:.0%} of the time")
    # Where two metrics disagree, the higher one counts.
    percent = sum(max(history.percent.get(end, 0) for history in usable) * seconds[end] for end in ends) / sampled
    if percent < options.threshold:
        return Verdict(IDLE, gpus, percent, sampled / 3600)
    if pod.sharers > 1:
        return Verdict(UNKNOWN, gpus, reason="shares a busy GPU, and the series does not say who uses it")
    return Verdict(BUSY, gpus, percent, sampled / 3600)
