"""The dashboard for Grafana."""

from typing import Any

from ansible_collections.gpufleet.kueue.plugins.module_utils._metrics import promql
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.discovery.resources import KNOWN

_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_OF_QUEUES = 'cluster_queue=~"$queue"'


def _metric(name: str, *matchers: str) -> str:
    return promql.of_leader(name, {}, _OF_QUEUES, *matchers)


def _devices(name: str) -> str:
    devices = _metric(name, 'flavor=~"$pool"', 'resource=~"$resource"')
    return f"max by ({promql.QUOTA_LABELS}) ({devices})"


def _by_queue(expr: str) -> dict[str, str]:
    return {f"sum by (cluster_queue) ({expr})": "{{cluster_queue}}"}


_USED, _OWED = _devices(promql.USAGE), _devices(promql.QUOTA)
_WAITING = f"max by (cluster_queue, status) ({_metric(promql.PENDING)})"
_WAITS = f"sum by (cluster_queue, le) (rate({_metric(promql.WAIT + '_bucket')}[1h]))"
_STATS = {
    "GPUs in use": f"sum({_USED})",
    "GPUs promised to queues": f"sum({_OWED})",
    "Jobs that wait": f"sum({_WAITING})",
    "Queues that are inactive": "sum(max by (cluster_queue) ({}))".format(_metric(promql.STATUS, 'status="pending"')),
}
# Each plot's queries with their legends, its unit, and whether it is stacked.
_PLOTS = {
    "GPUs in use, by queue": (_by_queue(_USED), "short", True),
    "Use and quota, by pool": (
        {f"sum by (flavor) ({_USED})": "{{flavor}} in use", f"sum by (flavor) ({_OWED})": "{{flavor}} promised"},
        "short",
        False,
    ),
    "GPUs borrowed": (_by_queue(f"clamp_min({_USED} - {_OWED}, 0)"), "short", True),
    "Jobs that wait": (_by_queue(_WAITING), "short", True),
    "Wait of the jobs that started in the last hour, 90th percentile": (
        {f"histogram_quantile(0.9, {_WAITS})": "{{cluster_queue}}"},
        "s",
        False,
    ),
    "Evictions in the last hour": (
        {f"sum by (cluster_queue, reason) (increase({_metric(promql.EVICTED)}[1h]))": "{{cluster_queue}}: {{reason}}"},
        "short",
        True,
    ),
}


def _panel(
    kind: str, title: str, queries: dict[str, str], place: tuple[int, ...], defaults: dict[str, Any]
) -> dict[str, Any]:
    targets = [
        {"refId": name, "datasource": _SOURCE, "expr": expr, "legendFormat": legend}
        for name, (expr, legend) in zip("AB", queries.items(), strict=False)
    ]
    return {
        "type": kind,
        "title": title,
        "datasource": _SOURCE,
        "gridPos": dict(zip("xywh", place, strict=True)),
        "fieldConfig": {"defaults": defaults, "overrides": []},
        "targets": targets,
    }


def _variable(name: str, label: str, *matchers: str) -> dict[str, Any]:
    return {
        "name": name,
        "type": "query",
        "datasource": _SOURCE,
        "query": f"label_values({promql.selector(promql.QUOTA, {}, *matchers)}, {label})",
        "refresh": 2,
        "multi": True,
        "includeAll": True,
        "current": {"text": "All", "value": "$__all"},
    }


def dashboard() -> dict[str, Any]:
    plain = {"color": {"mode": "fixed", "fixedColor": "text"}}
    panels = [
        _panel("stat", title, {expr: ""}, (6 * index, 0, 6, 4), plain)
        for index, (title, expr) in enumerate(_STATS.items())
    ]
    for index, (title, (queries, unit, is_stacked)) in enumerate(_PLOTS.items()):
        custom = {"stacking": {"mode": "normal"}, "fillOpacity": 60} if is_stacked else {}
        place = (12 * (index % 2), 4 + 8 * (index // 2), 12, 8)
        panels.append(_panel("timeseries", title, queries, place, {"unit": unit, "min": 0, "custom": custom}))
    devices = promql.matcher("resource", "=~", KNOWN.pattern)
    variables = [
        {"name": "datasource", "type": "datasource", "query": "prometheus"},
        _variable("pool", "flavor"),
        _variable("queue", "cluster_queue"),
        _variable("resource", "resource", devices),
    ]
    return {
        "uid": "gpufleet-kueue",
        "title": "GPU queues",
        "tags": ["gpufleet", "kueue"],
        "schemaVersion": 39,
        "time": {"from": "now-24h", "to": "now"},
        "refresh": "1m",
        "templating": {"list": variables},
        "panels": [{"id": number, **panel} for number, panel in enumerate(panels, 1)],
    }
