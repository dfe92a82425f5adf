"""The stage `monitoring`: alerts, as a PrometheusRule."""

from __future__ import annotations

from ..._engine.context import Context
from ..._engine.desired import Desired, prunable_objects
from ..._engine.read import OURS, ignoring_forbidden, list_kinds
from ..._engine.reader import Reader
from ..._engine.stage import StageDefinition
from ..._inventory.variables import POOLING
from ..._kube.kinds import KindInfo
from ..._kube.names import SYSTEM_NAMESPACE
from ..._kube.objects import Objects, dig, new_object, with_metadata
from ..install.checks import how_to_configure
from .alerts import rule_groups
from .variables import MONITORING_VARIABLES, MonitoringSettings, check_monitoring_settings, metrics_config

RULE_KIND = KindInfo("PrometheusRule", "monitoring.coreos.com/v1", "prometheusrules", True)
RULE_NAME = "gpufleet"
_VARIABLE = "gpufleet_alerts"


def read_rules(reader: Reader) -> bool:
    """Return whether the cluster has the kind, if alerts are asked for."""
    is_wanted = reader.settings.of(MonitoringSettings).alerts and not reader.uninstalling
    with ignoring_forbidden(optional=not is_wanted):
        list_kinds(reader.client, reader.snapshot, [RULE_KIND], OURS)
    served = dig(reader.client.get(f"/apis/{RULE_KIND.api_version}"), "resources") if is_wanted else None
    return any(item["name"] == RULE_KIND.plural for item in served or [])


def plan_monitoring(context: Context, is_served: bool | None, after: Objects) -> Desired:
    settings, objects = context.settings.of(MonitoringSettings), []
    if settings.alerts:
        _check(context, bool(is_served), after)
        spec = {"groups": rule_groups(context.fleet.pools, context.settings.teams)}
        rule = new_object(RULE_KIND, RULE_NAME, SYSTEM_NAMESPACE, spec=spec)
        objects.append(with_metadata(rule, "labels", settings.alert_labels))
    pruned = prunable_objects(context.snapshot.objects, objects, "monitoring") if context.settings.prune else []
    return Desired(objects, pruned=pruned)


def _check(context: Context, is_served: bool, after: Objects) -> None:
    if not is_served:
        context.problems.error(
            _VARIABLE, "the cluster has no PrometheusRule CRD. Install the Prometheus Operator first."
        )
    if SYSTEM_NAMESPACE not in after.names("Namespace"):
        context.problems.error(_VARIABLE, f"needs the namespace {SYSTEM_NAMESPACE}. Run the role queues first.")
    if context.kueue.config is not None and not context.kueue.reports_resources:
        advice = how_to_configure(context, "metrics")
        context.problems.error(_VARIABLE, f"needs metrics.enableClusterQueueResources in Kueue. {advice}")


MONITORING = StageDefinition(
    name="monitoring",
    variables=MONITORING_VARIABLES,
    settings=MonitoringSettings,
    shared_variables=(*POOLING, "teams"),
    kinds=(RULE_KIND,),
    read=read_rules,
    plan=plan_monitoring,
    optional=True,
    complete_settings=check_monitoring_settings,
    kueue_config=metrics_config,
)
