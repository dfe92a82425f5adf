"""Warns where the rules of teams and priority classes will not hold, and of the CronJobs that they will stop."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..._engine.comparison import Comparison
from ..._engine.context import Context
from ..._inventory.wording import join_truncated
from ..._kube.client import ignoring_forbidden
from ..._kube.names import (
    DENIED_PRIORITIES_ANNOTATION,
    MAX_GPUS_ANNOTATION,
    MAX_RUNTIMES_ANNOTATION,
)
from ..._kube.objects import Ref, annotations_of, dig
from ..._model.patches import MetadataPatch

_REFUSING = (DENIED_PRIORITIES_ANNOTATION, MAX_GPUS_ANNOTATION, MAX_RUNTIMES_ANNOTATION)


def warn_of_unkept_rules(context: Context, modes: Mapping[str, str]) -> None:
    settings, warn = context.settings, context.problems.warn
    restricts = any(each.teams is not None for each in settings.priority_classes)
    unbound = [
        team.name
        for team in settings.teams
        if restricts or team.per_user or any(q.max_runtime or q.max_gpus is not None for q in team.all_queues)
        if any(modes.get(namespace) != "deny" for namespace in team.namespaces)
    ]
    if unbound:
        warn(
            f"The admission mode of {join_truncated(unbound)} is not deny, so work there is accepted even if it breaks "
            "max_runtime, max_gpus, per_user or the teams of a priority class."
        )
    retention = dig(context.kueue.config, "objectRetentionPolicies", "workloads", "afterDeactivatedByKueue")
    if retention and any(q.max_runtime or q.default_runtime for team in settings.teams for q in team.all_queues):
        warn(
            f"Kueue deletes a user's Job {retention} after it has reached its time limit, as its configuration has "
            "objectRetentionPolicies.workloads.afterDeactivatedByKueue. Remove that to keep such Jobs."
        )


def warn_of_cron_jobs(comparison: Comparison, patches: Iterable[MetadataPatch]) -> None:
    """Name the CronJobs of namespaces whose rules change. The refusal of their Jobs would show only in events."""
    live = comparison.context.cluster.objects
    changing = {
        patch.ref.name
        for patch in patches
        if (namespace := live.get(patch.ref))
        and any(patch.annotations.get(key) not in (None, annotations_of(namespace).get(key)) for key in _REFUSING)
    }
    if changing:
        with ignoring_forbidden():
            if refs := sorted(
                ref for ref in map(Ref.of, comparison.running.objects("CronJob")) if ref.namespace in changing
            ):
                comparison.context.problems.warn(
                    f"The next Jobs of {join_truncated(map(str, refs), 20)} must keep the new rules on time, size and "
                    "priority. To try one: kubectl create job trial --from=cronjob/NAME --dry-run=server"
                )
