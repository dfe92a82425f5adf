"""Checks a Kueue that someone else installs. Nothing of it is ever written."""

from __future__ import annotations

from ..._engine.context import Context
from ..._inventory.wording import join_truncated
from ..._kube.objects import Obj, differences, dig
from .variables import InstallSettings
from .webhooks import blocks_every_namespace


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
