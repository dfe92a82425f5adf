"""Checks that the cluster has, or will have, a Kueue that the stages can use."""

from __future__ import annotations

from ..._engine.context import Context
from ..._model.releases import OLDEST_KUEUE
from .variables import InstallSettings


def check_kueue(context: Context) -> None:
    kueue, settings, problems = context.kueue, context.settings.of(InstallSettings), context.problems
    external = settings.is_external
    if "ClusterQueue" not in kueue.api.kinds:
        if external:
            problems.error("gpufleet_kueue_install", "is external, but the cluster has no Kueue. Install it first.")
        elif "install" not in context.stages:
            problems.error("Kueue", "is not installed. Run the role install first, or all of site.yml.")
    elif not kueue.deployment:
        problems.warn("Kueue's CRDs are there, but its controller was not found. No job starts without it.")
    if kueue.version and kueue.version.series < OLDEST_KUEUE.series:
        problems.error("Kueue", f"{kueue.version} is older than {OLDEST_KUEUE}, the oldest supported release.")
    if external and settings.kueue_version and kueue.version and not kueue.version.same_as(settings.kueue_version):
        problems.error("gpufleet_kueue_version", f"is {settings.kueue_version}, but the cluster runs {kueue.version}.")


def check_resource_metrics(context: Context, path: str) -> None:
    if context.kueue.config is not None and not context.kueue.reports_resources:
        advice = context.kueue.how_to_configure("metrics")
        context.problems.error(path, f"needs metrics.enableClusterQueueResources in Kueue. {advice}")
