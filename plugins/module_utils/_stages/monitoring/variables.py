"""The variables for alerts, and what they, budgets and the playbook `usage` need in Kueue's Configuration."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..._inventory.fields import Boolean, Option, is_empty
from ..._inventory.kubernetes_fields import LABELS
from ..._inventory.problems import Problems
from ..._inventory.settings import Settings
from ..._kube.names import MANAGED_BY_LABEL
from ..._kube.objects import Obj
from ..._model.releases import LOCAL_QUEUE_METRICS
from ..install.variables import InstallSettings


@dataclass(frozen=True)
class MonitoringSettings:
    alerts: bool = False
    alert_labels: dict[str, str] = field(default_factory=dict)


MONITORING_VARIABLES = {
    "alerts": Option(Boolean(), "Write a PrometheusRule with alerts on Kueue, the queues and the budgets."),
    "alert_labels": Option(LABELS, "Labels by which your Prometheus selects that rule and Kueue's ServiceMonitor."),
}


def check_monitoring_settings(settings: Settings, problems: Problems) -> Settings:
    for key in settings.of(MonitoringSettings).alert_labels:
        if key.startswith("gpufleet/") or key == MANAGED_BY_LABEL:
            problems.error("gpufleet_alert_labels", f"'{key}' is a label that the collection sets itself.")
    return settings


def metrics_config(settings: Settings) -> Obj:
    is_scraped = (
        not is_empty(settings.prometheus.get("prometheus_url")) or settings.of(InstallSettings).kueue_prometheus
    )
    if not (is_scraped or settings.of(MonitoringSettings).alerts):
        return {}
    has_users = any(team.per_user for team in settings.teams)
    gates = {"featureGates": {LOCAL_QUEUE_METRICS.gate: True}} if has_users else {}
    return {"metrics": {"enableClusterQueueResources": True}, **gates}
