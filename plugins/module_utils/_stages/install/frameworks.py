"""Turns on Kueue's integration for each kind of job that the cluster has a CRD for."""

from __future__ import annotations

from ..._engine.context import Context
from ..._engine.stage_reader import StageReader
from ..._inventory.wording import join_truncated
from ..._kube.names import QUEUE_LABEL
from ..._kube.objects import Obj, dig, merged
from ..._kube.version import Version
from ..._model.integrations import Integrations
from ..._model.job_kinds import JobKind
from .helm import has_own_config
from .variables import InstallSettings

_FRAMEWORKS = ("integrations", "frameworks")


def added_frameworks(reader: StageReader, released: Obj, version: Version | None) -> list[str]:
    """Return the frameworks that the release's Configuration lacks, unless the inventory chooses them itself."""
    settings, listed = reader.settings.of(InstallSettings), dig(released, *_FRAMEWORKS) or []
    if dig(settings.kueue_config, *_FRAMEWORKS) or has_own_config(settings) or not listed or reader.settings.workers:
        return []
    installed = dig(reader.cluster.kueue.config, *_FRAMEWORKS) or []
    return [
        kind.framework
        for kind in reader.served_job_kinds()
        if kind.framework not in listed
        and _can_queue(kind, version)
        and (kind.queueing == "suspend" or "pod" in listed)
        if kind.framework in installed or not _would_stop_work(reader, kind, listed)
    ]


def with_frameworks(config: Obj, added: list[str]) -> Obj:
    listed = dig(config, *_FRAMEWORKS) or []
    return merged(config, {"integrations": {"frameworks": [*dict.fromkeys([*listed, *added])]}}) if added else config


def warn_of_unqueued_kinds(context: Context, served: list[JobKind]) -> None:
    integrations, version = Integrations.of(context.kueue), context.kueue.version
    if off := [kind.framework for kind in served if _can_queue(kind, version) and not integrations.reach(kind)]:
        context.problems.warn(
            f"The cluster has {join_truncated(off, 20)}, but Kueue does not queue them. Add them to "
            "integrations.frameworks in its Configuration. Kueue then suspends those that run and name a queue."
        )


def _can_queue(kind: JobKind, version: Version | None) -> bool:
    return bool(version and kind.integrated_from and version.series >= kind.integrated_from.series)


def _would_stop_work(reader: StageReader, kind: JobKind, queued: list[str]) -> bool:
    """Tell whether the integration has to wait, and say so. Kueue stops what names a queue and it has not admitted."""
    if kind.queueing == "suspend" and "drain" in reader.settings.allow:
        return False
    takes_all = reader.settings.of(InstallSettings).kueue_config.get("manageJobsWithoutQueueName")
    running = reader.work.running(queued, reader.problems, kind)
    if names := sorted(str(each.ref) for each in running if each.labelled or takes_all):
        now = " To do it now, add `drain` to gpufleet_allow." if kind.queueing == "suspend" else ""
        reader.problems.warn(
            f"Kueue does not queue {kind.plural} yet, as it would stop {join_truncated(names, 20)}. A run turns "
            f"that on once they have ended, or no longer have the label {QUEUE_LABEL}.{now}"
        )
    return bool(names)
