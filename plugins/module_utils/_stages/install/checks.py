"""Checks that the cluster has, or will have, a Kueue that the stages can use."""

from __future__ import annotations

import json

from ..._engine.context import Context
from ..._kube.objects import dig
from ..._model.releases import OLDEST_KUEUE
from .kueue_config import with_needs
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
        advice = how_to_configure(context, "metrics")
        context.problems.error(path, f"needs metrics.enableClusterQueueResources in Kueue. {advice}")


def how_to_configure(context: Context, section: str) -> str:
    """Return a sentence that says how a section which a stage needs gets into Kueue's configuration."""
    if not context.settings.of(InstallSettings).is_external:
        return "Run the role install too, and do not turn it off in gpufleet_kueue_config."
    needed = context.needed_kueue_config
    spelt = with_needs({"apiVersion": dig(context.kueue.config, "apiVersion")}, needed, context.kueue.version)[section]
    return f"Add `{section}: {json.dumps(spelt)}` to its Configuration, and restart it."
