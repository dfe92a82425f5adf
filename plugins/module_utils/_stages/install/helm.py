"""Kueue as a Helm release: the values that Helm is given, and whose release it is."""

from __future__ import annotations

from dataclasses import dataclass

from ..._engine.context import Context
from ..._guards.adopt import LEAVE_OR_ADOPT_KUEUE
from ..._inventory.problems import Risk
from ..._inventory.wording import join_truncated
from ..._kube import yaml_text
from ..._kube.helm.chart import Chart
from ..._kube.helm.history import HelmHistory, is_in_release
from ..._kube.objects import Obj, Ref, dig, is_ours, merged
from .variables import InstallSettings

_CONFIG = ("managerConfig", "controllerManagerConfigYaml")


def chart_config(defaults: Obj, settings: InstallSettings) -> Obj:
    """Return the Configuration that gpufleet_kueue_config is merged over, or raise ValueError with the cause."""
    config = yaml_text.load(str(dig(settings.kueue_helm_values, *_CONFIG) or dig(defaults, *_CONFIG) or ""))
    if not isinstance(config, dict):
        raise ValueError(f"has no Configuration in the value {'.'.join(_CONFIG)}")
    return config


def has_own_config(settings: InstallSettings) -> bool:
    return settings.kueue_install == "helm" and bool(dig(settings.kueue_helm_values, *_CONFIG))


def helm_values(settings: InstallSettings, config: Obj) -> Obj:
    assets = {"enablePrometheus": settings.kueue_prometheus, "enableVisibilityAPF": settings.kueue_visibility_apf}
    ours: Obj = {name: True for name, wanted in assets.items() if wanted}
    return merged(settings.kueue_helm_values, {**ours, _CONFIG[0]: {_CONFIG[1]: yaml_text.dump(config)}})


def takeover(context: Context, history: HelmHistory, helm_objects: list[Obj] | None) -> list[Risk]:
    """Return the risk of taking Kueue over, or of switching between Helm and a manifest.

    `helm_objects` is None when this run installs from a manifest.
    """
    if history.records and history.chart_name != "kueue":
        cause = f"Kueue is part of {history.ref}, of the chart {history.chart_name}. Set this variable to external."
        context.problems.error("gpufleet_kueue_install", cause)
    elif objection := _needs_consent(context, history, helm_objects):
        return [Risk("adopt", "gpufleet_kueue_install", objection)]
    return []


def _needs_consent(context: Context, history: HelmHistory, helm_objects: list[Obj] | None) -> str | None:
    switch = "To switch, which keeps every queue and job, add `adopt` and `replace` to gpufleet_allow."
    if history.records and not history.is_ours:
        return f"someone else has installed Kueue, as {history.ref}. {LEAVE_OR_ADOPT_KUEUE}"
    if helm_objects is None:
        return (
            f"an earlier run installed Kueue with helm. Set this variable to helm. {switch}"
            if history.records
            else None
        )
    live = (context.cluster.objects.get(Ref.of(obj)) for obj in helm_objects)
    outside = [obj for obj in live if obj and not is_in_release(obj, history)]
    if foreign := [str(Ref.of(obj)) for obj in outside if not (is_ours(obj) or history.records)]:
        return f"someone else has installed Kueue ({join_truncated(foreign, 3)}). {LEAVE_OR_ADOPT_KUEUE}"
    if any(obj["kind"] == "Deployment" for obj in outside) and not history.records:
        return f"an earlier run installed Kueue from a manifest. Set this variable to manifest. {switch}"
    return None


@dataclass
class HelmPlan:
    """What Helm is to install. These objects carry Helm's label instead of ours."""

    chart: Chart
    values: Obj
    history: HelmHistory
    objects: list[Obj]
    version: str | None
