"""Warns of a Kueue whose configuration lets a job hold GPUs without running."""

from __future__ import annotations

from ..._engine.context import Context
from ..._inventory.durations import Duration, format_duration
from ..._inventory.problems import Problems
from ..._kube.objects import dig
from ..._model.kueue import Kueue
from ..._model.releases import RECOVERY_TIMEOUT, RECOVERY_TIMEOUT_BY_DEFAULT
from .variables import SharingSettings


def check_start_timeout(context: Context) -> None:
    kueue, warn, sharing = context.kueue, context.problems.warn, context.settings.of(SharingSettings)
    if kueue.config is None:
        return
    advice = kueue.how_to_configure("waitForPodsReady")
    if not kueue.waits_for_pods:
        warn(
            "A job that starts only in part keeps its GPUs, as Kueue's configuration has no waitForPodsReady. "
            f"{advice} Turning it on by other means than site.yml can evict jobs that have run for longer than its "
            "timeout."
        )
        return
    if RECOVERY_TIMEOUT.is_in(kueue.version) and not _has_recovery_timeout(kueue):
        warn(f"A job that loses a pod for good keeps its GPUs, as Kueue has no recoveryTimeout. {advice}")
    timeout = dig(kueue.config, "waitForPodsReady", "timeout") or format_duration(SharingSettings.start_timeout)
    if "start_timeout" in context.settings.given and Duration().read(timeout, "", Problems()) != sharing.start_timeout:
        warn(f"gpufleet_start_timeout has no effect: Kueue's waitForPodsReady.timeout is {timeout}.")


def _has_recovery_timeout(kueue: Kueue) -> bool:
    given = dig(kueue.config, "waitForPodsReady", "recoveryTimeout")
    if RECOVERY_TIMEOUT_BY_DEFAULT.is_in(kueue.version):
        return given is None or Duration().read(given, "", Problems()) != 0
    return given is not None
