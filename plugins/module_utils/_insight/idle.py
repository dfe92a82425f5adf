"""What the module `idle_gpu_info` returns: verdicts on the pods that hold GPUs, added up by workload and by team."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from .._idle.holders import Holder, read_holders
from .._idle.metrics import Histories, Window, read_histories
from .._idle.options import Options, read_options
from .._idle.verdicts import BUSY, COVERAGE, IDLE, UNKNOWN, Verdict, judge
from .._inventory.durations import format_duration
from .._inventory.problems import Problems
from .._inventory.wording import count, table
from .._kube.client import Client
from .._kube.objects import Obj, Ref
from .._metrics.prometheus import Prometheus

PARTLY_IDLE = "partly_idle"


def idle_report(pods: list[Holder], histories: Histories, window: Window, options: Options, problems: Problems) -> Obj:
    members: dict[Ref, list[Holder]] = defaultdict(list)
    for pod in pods:
        members[pod.workload].append(pod)
    workloads = []
    by_team: dict[str, list[Verdict]] = defaultdict(list)
    for ref, group in sorted(members.items()):
        verdicts = [v for p in group for v in judge(p, histories.get((p.namespace, p.name), {}), window, options)]
        state = _state(verdicts)
        if state == UNKNOWN:
            # An idle rank may only be waiting for one that cannot be seen.
            verdicts = [Verdict(UNKNOWN, verdict.gpus, reason=verdict.reason) for verdict in verdicts]
        by_team[group[0].team] += verdicts
        workloads.append(_workload(ref, group, state, verdicts))
    teams: list[Obj] = [{"name": name, **_sums(verdicts)} for name, verdicts in sorted(by_team.items())]
    _warn_of_missing_series(pods, histories, problems)
    report = {
        "method": _method(options),
        "totals": _sums([verdict for verdicts in by_team.values() for verdict in verdicts]),
        "teams": sorted(teams, key=lambda team: -team["wasted_gpu_hours"]),
        "workloads": sorted(workloads, key=lambda workload: -workload["wasted_gpu_hours"]),
    }
    return {**report, "summary": _summary(report)}


def _state(verdicts: list[Verdict]) -> str:
    states = {verdict.state for verdict in verdicts}
    if BUSY in states:
        return PARTLY_IDLE if IDLE in states else BUSY
    return UNKNOWN if UNKNOWN in states else IDLE


def _workload(ref: Ref, pods: list[Holder], state: str, verdicts: list[Verdict]) -> Obj:
    measured = [(verdict.gpus, verdict.percent) for verdict in verdicts if verdict.percent is not None]
    mean = sum(gpus * percent for gpus, percent in measured) / sum(g for g, _ in measured) if measured else None
    return {
        "team": pods[0].team,
        **ref._asdict(),
        "state": state,
        "pods": sorted(pod.name for pod in pods),
        "nodes": sorted({pod.node for pod in pods}),
        "utilization": None if mean is None else round(mean, 2),
        **_sums(verdicts),
        "reasons": sorted({verdict.reason for verdict in verdicts} - {""}),
    }


def _sums(verdicts: list[Verdict]) -> dict[str, float]:
    def total(values: Iterable[float]) -> float:
        return round(sum(values, 0.0), 3)

    return {
        "gpus": total(v.gpus for v in verdicts),
        **{f"{state}_gpus": total(v.gpus for v in verdicts if v.state == state) for state in (IDLE, BUSY, UNKNOWN)},
        "wasted_gpu_hours": total(v.gpus * v.hours for v in verdicts if v.state == IDLE),
    }


def _warn_of_missing_series(pods: list[Holder], histories: Histories, problems: Problems) -> None:
    if pods and not histories:
        problems.warn(
            "Prometheus has no utilisation metric of NVIDIA's or AMD's exporter in the window. "
            "Check that it scrapes them, and gpufleet_prometheus_metric_prefixes and gpufleet_prometheus_labels."
        )
    elif pods and not any((pod.namespace, pod.name) in histories for pod in pods):
        problems.warn(
            "No GPU series names a pod that holds a GPU. Check that this is the cluster's Prometheus, "
            "and that the exporter adds pod labels."
        )


def _method(options: Options) -> list[str]:
    window, threshold = format_duration(options.window), f"{float(options.threshold):g}%"
    return [
        f"Idle: mean utilisation below {threshold} over the last {window}, or since the pod started if that is later.",
        f"That needs a recent sample, and samples for {COVERAGE:.0%} of the time. Pods that have ended are left out.",
        "GPU-hours wasted: each idle device's part of a card, times its hours that have samples.",
    ]


def _summary(report: Obj) -> list[str]:
    def number(row: Obj, key: str) -> str:
        return f"{row[key]:.2f}".rstrip("0").rstrip(".")

    def named(workload: Obj) -> tuple[str, str, str]:
        return workload["team"], str(Ref(*(workload[key] for key in Ref._fields))), number(workload, "gpus")

    totals, workloads = report["totals"], report["workloads"]
    if not workloads:
        return ["No pod holds a GPU."]
    columns = ("gpus", "busy_gpus", "idle_gpus", "unknown_gpus", "wasted_gpu_hours")
    teams = [(team["name"], *(number(team, key) for key in columns)) for team in report["teams"]]
    idle = [
        (*named(w), number(w, "idle_gpus"), f"{w['utilization']:.1f}%", number(w, "wasted_gpu_hours"))
        for w in workloads
        if w["state"] in (IDLE, PARTLY_IDLE)
    ]
    unknown = [(*named(w), "; ".join(w["reasons"])) for w in workloads if w["reasons"]]
    return [
        f"GPUs held by {count(len(workloads), 'workload')}: {number(totals, 'gpus')}. "
        f"Idle: {number(totals, 'idle_gpus')}. Unknown: {number(totals, 'unknown_gpus')}. "
        f"GPU-hours wasted: {number(totals, 'wasted_gpu_hours')}.",
        *table(("TEAM", "GPUS", "BUSY", "IDLE", "UNKNOWN", "GPU-HOURS WASTED"), teams),
        *table(("TEAM", "IDLE WORKLOAD", "GPUS", "IDLE", "MEAN USE", "GPU-HOURS WASTED"), idle),
        *table(("TEAM", "UNKNOWN WORKLOAD", "GPUS", "WHY"), unknown),
        "",
        *report["method"],
    ]


def survey(given: dict[str, Any], connect: Callable[[], Client], problems: Problems) -> Obj:
    options = read_options(given, problems)
    prometheus = Prometheus(options, problems)
    window = Window.ending(prometheus.now(), options.window)
    pods = read_holders(connect(), options.namespaces, problems)
    histories = read_histories(prometheus, options, window) if pods else {}
    return idle_report(pods, histories, window, options, problems)
