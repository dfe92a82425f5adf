"""For how long each running workload has used none of its GPUs. Any sample that shows use ends such a spell."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from .._kube.objects import Ref
from .._metrics.prometheus import Prometheus
from .._model.discovery.resources import KNOWN
from .._model.scheduling.workload import Workload
from .holders import Holder
from .metrics import FRESH_SECONDS, Histories, Window, read_histories
from .options import Options
from .verdicts import IDLE, judge

# Spells that are longer than this count as equal.
_LONGEST_COMPARED = 7 * 86_400


def idle_longest_first(
    limits: Sequence[tuple[Workload, int]], holders: Sequence[Holder], prometheus: Prometheus, options: Options
) -> list[Workload]:
    """Return the workloads that have been idle for the seconds that each is given with."""
    now, pods = prometheus.now(), _pods_by_workload([workload for workload, _ in limits], holders)
    idle = []
    for seconds in sorted({seconds for _, seconds in limits}):
        due = [w for w, limit in limits if limit == seconds and _last_start(pods.get(w.ref, ()), now) <= now - seconds]
        if due:
            window, given = Window.ending(now, seconds, "max"), replace(options, window=seconds)
            histories = read_histories(prometheus, given, window)
            due = [each for each in due if _all_claimed_devices_report(each, pods[each.ref], histories)]
            idle += [w for w in due if all(_is_idle(pod, histories, window, given) for pod in pods[w.ref])]
    if len(idle) < 2:
        return idle
    starts = {workload.ref: _last_start(pods[workload.ref], now) for workload in idle}
    window = Window.ending(now, int(min(now - min(starts.values()), _LONGEST_COMPARED)), "max")
    histories = read_histories(prometheus, options, window)

    def idle_since(workload: Workload) -> float:
        ends = (end for pod in pods[workload.ref] for end in _busy_until(pod, histories, window, options))
        return max([starts[workload.ref], *ends])

    return sorted(idle, key=lambda workload: (idle_since(workload), workload.ref))


def _pods_by_workload(workloads: Sequence[Workload], holders: Sequence[Holder]) -> Mapping[Ref, list[Holder]]:
    """Leave out a workload of which some pod with devices is not found."""
    by_owner = {ref: workload.ref for workload in workloads for ref in (workload.ref, *workload.owners)}
    found = defaultdict(list)
    for pod in holders:
        if ref := next(filter(None, map(by_owner.get, pod.owners)), None):
            found[ref].append(pod)

    def expected(workload: Workload) -> int:
        # Requests do not show which pods claim their devices.
        with_devices = [each for each in workload.pod_sets if KNOWN.among(each.per_pod)]
        return sum(each.fewest for each in with_devices or workload.pod_sets)

    return {each.ref: found[each.ref] for each in workloads if len(found[each.ref]) >= expected(each)}


def _last_start(pods: Sequence[Holder], now: float) -> float:
    return max((pod.started or now for pod in pods), default=now)


def _all_claimed_devices_report(workload: Workload, pods: Sequence[Holder], histories: Histories) -> bool:
    """A pod does not say how many devices it claims. Kueue has counted them, under a name that no pod requests."""
    if all(pod.devices for pod in pods):
        return True
    requested = {resource for each in workload.pod_sets for resource in each.per_pod}
    claimed = sum(n for (_, resource), n in workload.held.items() if resource not in {*requested, "pods"})
    return 0 < claimed <= sum(len(histories.get((p.namespace, p.name), {})) for p in pods if not p.devices)


def _is_idle(pod: Holder, histories: Histories, window: Window, options: Options) -> bool:
    # The GPU may have worked while nothing was measured.
    least_hours = (window.buckets[-1][1] - window.buckets[0][0] - FRESH_SECONDS) / 3600
    verdicts = judge(pod, histories.get((pod.namespace, pod.name), {}), window, options)
    is_idle = all(each.state == IDLE and each.hours >= least_hours for each in verdicts)
    return is_idle and not any(_busy_until(pod, histories, window, options))


def _busy_until(pod: Holder, histories: Histories, window: Window, options: Options) -> Iterator[float]:
    devices = histories.get((pod.namespace, pod.name), {})
    for history in (history for of_device in devices.values() for history in of_device):
        readings = [*history.percent.items(), (window.now, history.lately or 0)]
        yield from (end for end, percent in readings if percent >= options.threshold)
