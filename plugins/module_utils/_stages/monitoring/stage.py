"""The stage `monitoring`: alerts, as a PrometheusRule."""

from __future__ import annotations

from ..._cluster.reader import our_objects
from ..._engine.context import Context
from ..._engine.desired import Desired, prunable_objects
from ..._engine.stage import StageDefinition
from ..._engine.stage_reader import StageReader
from ..._inventory.variables import POOLING
from ..._kube.client import ignoring_forbidden
from ..._kube.kinds import KindInfo
from ..._kube.names import SYSTEM_NAMESPACE
from ..._kube.objects import Objects, new_object, with_metadata
from ..install.checks import check_resource_metrics
from .alerts import rule_groups
from .variables import MONITORING_VARIABLES, MonitoringSettings, check_monitoring_settings, metrics_config

RULE_KIND = KindInfo("PrometheusRule", "monitoring.coreos.com/v1", "prometheusrules", True)
RULE_NAME = "gpufleet"
_VARIABLE = "gpufleet_alerts"


def read_rules(reader: StageReader) -> None:
    is_wanted = reader.settings.of(MonitoringSettings).alerts and not reader.uninstalling
    with ignoring_forbidden(optional=not is_wanted):
        reader.list_all(our_objects([RULE_KIND]))


def plan_monitoring(context: Context, _facts: None, after: Objects) -> Desired:
    settings, objects = context.settings.of(MonitoringSettings), []
    if settings.alerts:
        _check(context, after)
        shared = context.settings
        spec = {"groups": rule_groups(context.fleet.pools, shared.teams, not shared.workers, shared.cron_job)}
        rule = new_object(RULE_KIND, RULE_NAME, SYSTEM_NAMESPACE, spec=spec)
        objects.append(with_metadata(rule, "labels", settings.alert_labels))
    pruned = prunable_objects(context.cluster.objects, objects, "monitoring") if context.settings.prune else []
    return Desired(objects, pruned=pruned)


def _check(context: Context, after: Objects) -> None:
    if not context.cluster.serves(RULE_KIND):
        context.problems.error(
            _VARIABLE, "the cluster has no PrometheusRule CRD. Install the Prometheus Operator first."
        )
    if SYSTEM_NAMESPACE not in after.names("Namespace"):
        context.problems.error(_VARIABLE, f"needs the namespace {SYSTEM_NAMESPACE}. Run the role queues first.")
    check_resource_metrics(context, _VARIABLE)


MONITORING = StageDefinition(
    name="monitoring",
    variables=MONITORING_VARIABLES,
    settings=MonitoringSettings,
    shared_variables=(*POOLING, "teams", "schedule"),
    kinds=(RULE_KIND,),
    read=read_rules,
    plan=plan_monitoring,
    optional=True,
    complete_settings=check_monitoring_settings,
    kueue_config=metrics_config,
)
