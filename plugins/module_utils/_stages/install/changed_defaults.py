"""Warnings about what Kueue will do differently after this run, where that evicts or ignores work."""

from __future__ import annotations

from collections.abc import Iterator

from ..._cluster.cluster import Installation
from ..._engine.context import Context
from ..._inventory.wording import join_truncated
from ..._kube.objects import Obj, differences, dig
from ..._model.job_kinds import GATED_FRAMEWORKS
from ..._model.kueue import flag_gates
from ..._model.releases import DEFAULT_PRIORITY_CLASS, POD_FRAMEWORKS_BY_DEFAULT, Feature
from .release import Release
from .variables import InstallSettings

_LIST = "gpufleet_kueue_config.integrations.frameworks"


def changed_defaults(context: Context, installed: Installation | None) -> Iterator[str]:
    kueue, target = context.kueue, context.kueue.version

    def gains(feature: Feature) -> bool:
        return feature.is_in(target) and not (installed and feature.is_in(installed.version))

    if installed and installed.config is not None:
        before, after = _frameworks(installed.config), _frameworks(kueue.config)
        if dropped := [name for name in before if name not in after]:
            advice = "install their operators on every worker" if context.settings.workers else f"list them in {_LIST}"
            yield (
                f"Kueue will no longer manage {join_truncated(dropped, 20)}: such jobs that wait never start, and new "
                f"ones bypass quota or stay suspended. To keep them, {advice}."
            )
        added = [name for name in GATED_FRAMEWORKS if name in after and name not in before]
        if added and not _frameworks(context.settings.of(InstallSettings).kueue_config):
            yield (
                f"Kueue will also manage {join_truncated(added)}, as it does by default from "
                f"{POD_FRAMEWORKS_BY_DEFAULT.since}. In managed namespaces, those "
                "that name a queue, or have a LocalQueue named default, will wait for quota and can be evicted. "
                "To prevent that, set gpufleet_kueue_config.integrations.frameworks."
            )
    classes = context.cluster.objects.names("WorkloadPriorityClass")
    if gains(DEFAULT_PRIORITY_CLASS) and "default" in classes | {
        item.name for item in context.settings.priority_classes
    }:
        yield (
            "From 0.20, the WorkloadPriorityClass named default applies to every job that names none, which changes "
            "who preempts whom. Rename it if that is not meant."
        )


def lost_by_adoption(context: Context, installed: Installation, release: Release, values: Obj) -> Iterator[str]:
    if lost := differences(installed.config or {}, context.kueue.config or {}):
        yield (
            f"Taking Kueue over changes these settings of its configuration: {join_truncated(lost, 20)}. "
            "To keep them, copy them to gpufleet_kueue_config."
        )
    theirs = {key: value for key, value in release.history.values.items() if key != "managerConfig"}
    if dropped := differences(theirs, values):
        advice = " To keep them, copy them to gpufleet_kueue_helm_values." if release.chart else ""
        yield f"Taking Kueue over drops these values of its Helm release: {join_truncated(dropped, 20)}.{advice}"
    kept = {**flag_gates(context.kueue.deployment), **(dig(context.kueue.config, "featureGates") or {})}
    if gates := [name for name, on in flag_gates(installed.deployment).items() if kept.get(name) != on]:
        yield (
            f"Taking Kueue over drops the feature gates {join_truncated(gates, 20)} from its arguments. "
            "To keep them, copy them to gpufleet_kueue_config.featureGates."
        )


def _frameworks(config: Obj | None) -> list[str]:
    frameworks = dig(config, "integrations", "frameworks") or []
    return [str(name) for name in frameworks] if isinstance(frameworks, list) else [str(frameworks)]
