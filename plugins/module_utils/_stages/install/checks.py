"""Checks that the cluster has, or will have, a Kueue that the stages can use."""

from __future__ import annotations

from ..._engine.context import Context
from ..._inventory.wording import join_truncated
from ..._kube.objects import Obj, differences, dig
from ..._model.releases import OLDEST_KUEUE, PINNED_KUEUE
from .variables import InstallSettings
from .webhooks import blocks_every_namespace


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
    elif not kueue.version:
        problems.warn(
            f"Kueue's image does not name its release, so it is taken for {PINNED_KUEUE}. Set gpufleet_kueue_version."
        )
    if kueue.version and kueue.version.series < OLDEST_KUEUE.series:
        problems.error("Kueue", f"{kueue.version} is older than {OLDEST_KUEUE}, the oldest supported release.")
    if external and settings.kueue_version and kueue.version and not kueue.version.same_as(settings.kueue_version):
        problems.error("gpufleet_kueue_version", f"is {settings.kueue_version}, but the cluster runs {kueue.version}.")


def check_resource_metrics(context: Context, path: str) -> None:
    if context.kueue.config is not None and not context.kueue.reports_resources:
        advice = context.kueue.how_to_configure("metrics")
        context.problems.error(path, f"needs metrics.enableClusterQueueResources in Kueue. {advice}")


def check_external(context: Context, webhook_configurations: list[Obj]) -> None:
    kueue, warn = context.kueue, context.problems.warn
    if not kueue.deployment:
        return
    namespace = kueue.deployment["metadata"]["namespace"]
    unscoped = [
        hook["name"]
        for configuration in webhook_configurations
        for hook in configuration.get("webhooks") or []
        if dig(hook, "clientConfig", "service", "namespace") == namespace
        and "kueue" in hook["clientConfig"]["service"]["name"]
        and blocks_every_namespace(hook)
    ]
    if unscoped:
        warn(
            f"While Kueue is down, jobs and pods are refused in unmanaged namespaces too. Its webhooks "
            f"{join_truncated(unscoped, 3)} should have a namespaceSelector for the label kueue-managed=true."
        )
    if kueue.config is None:
        warn("Kueue's configuration was not found, so it is not known whether it manages the teams' namespaces.")
        return
    if "batch/job" not in (dig(kueue.config, "integrations", "frameworks") or ["batch/job"]):
        warn("Kueue's configuration lacks batch/job in integrations.frameworks, so Jobs bypass every quota.")
    if unmet := differences(context.settings.of(InstallSettings).kueue_config, kueue.config):
        warn(
            f"gpufleet_kueue_config is not applied to an external Kueue, which differs in {join_truncated(unmet, 10)}."
        )
