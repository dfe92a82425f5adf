"""KAI's Config, which must have a single owner: two would undo each other's changes."""

from __future__ import annotations

from ..._engine.context import Context
from ..._engine.desired import Desired
from ..._inventory.problems import Risk
from ..._inventory.wording import join_truncated
from ..._kube.helm.history import NAME_ANNOTATION
from ..._kube.objects import Obj, annotations_of, dig, is_ours, merged, new_object
from .api import CONFIG, CONFIG_KIND, NAME_FIELDS, KaiNames
from .names import kai_names
from .read import KaiFacts
from .variables import KaiSettings

VARIABLE = "gpufleet_kai_config"
_DEPLOYER = "kai-config-deployer"
_OPTIONAL = {"replicas": ("replicaCount", 1), "json_logs": ("jsonLog", False)}


def plan_config(context: Context, facts: KaiFacts) -> Desired:
    """Plan KAI's Config, unless it is someone else's and stays so."""
    settings, cluster = context.settings.of(KaiSettings), context.cluster
    live, given, namespace = cluster.objects.get(CONFIG), settings.kai_config, facts.namespace
    if given.namespace not in (None, namespace):
        cause = f"is {given.namespace}, but KAI runs in {namespace}. It cannot be moved while it is installed."
        context.problems.error(f"{VARIABLE}.namespace", cause)
    names = kai_names(context)
    chosen = {field: getattr(names, name) for name, field in NAME_FIELDS.items()}
    chosen |= {field: value for name, (field, _) in _OPTIONAL.items() if (value := getattr(given, name)) is not None}

    risks: list[Risk] = []
    if facts.release:
        base = facts.release.config
    elif settings.kai_install == "helm" or (
        live and not is_ours(live) and not (risks := _takeover(context, live, names))
    ):
        return Desired()
    elif live and is_ours(live):
        # Our live Config may hold what a chart's values once set.
        base = live["spec"]
    else:
        # nodeScaleAdjuster is on in a bare Config, which keeps the operator from deploying anything.
        adjuster = dig(live, "spec", "nodeScaleAdjuster", "service", "enabled")
        base = {"nodeScaleAdjuster": {"service": {"enabled": bool(adjuster)}}}
    spec = merged(base, {"namespace": namespace, "global": chosen})
    return Desired([new_object(CONFIG_KIND, CONFIG.name, spec=spec)], risks=risks)


def _takeover(context: Context, live: Obj, names: KaiNames) -> list[Risk]:
    """Return the risk of taking someone else's Config over. There is none if it can stay as it is."""
    given, present = context.settings.of(KaiSettings).kai_config, KaiNames.of(live)
    differing = [name for name in NAME_FIELDS if getattr(names, name) != getattr(present, name)]
    for name, (field, default) in _OPTIONAL.items():
        if getattr(given, name) not in (None, dig(live, "spec", "global", field) or default):
            differing.append(name)
    if not differing:
        return []
    differs = f"differs from {CONFIG} in {join_truncated(differing)}, and"
    managers = {entry.get("manager") for entry in live["metadata"].get("managedFields") or []}
    if _DEPLOYER in managers or NAME_ANNOTATION in annotations_of(live):
        cause = (
            "KAI's Helm chart writes it, and would undo the change at its next upgrade. Change that release's values."
        )
        context.problems.error(VARIABLE, f"{differs} {cause}")
        return []
    cause = "someone else writes it. Change it there, or add `adopt` to gpufleet_allow to take it over."
    return [Risk("adopt", VARIABLE, f"{differs} {cause}")]
