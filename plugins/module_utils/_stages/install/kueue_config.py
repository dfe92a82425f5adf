"""Checks gpufleet_kueue_config: Kueue refuses to start on a field that it does not know."""

from __future__ import annotations

import re
from typing import Any

from ..._inventory.durations import GoDuration
from ..._inventory.fields import Boolean, Choice, Field, ListOf, MapOf, Number, Text, child, describe, is_empty
from ..._inventory.kubernetes_fields import Selector
from ..._inventory.problems import Problems
from ..._inventory.wording import nearest, suggest
from ..._kube.names import MANAGED_NAMESPACE_LABEL, TOKEN_PREFIX
from ..._kube.objects import Obj, dig, merged
from ..._kube.version import Version
from ..._model.job_kinds import GATED_FRAMEWORKS, SUSPENDED_FRAMEWORKS
from ..._model.namespaces import NAME_LABEL
from ..._model.releases import (
    CLAIMS_BEHIND_A_GATE,
    DRA,
    EXACT_FAIR_SHARES,
    LOCAL_QUEUE_METRICS,
    NODE_TAINTS_GATE,
    OLD_DRA_GATE,
    RECOVERY_TIMEOUT,
    UNLISTED_CONFIG_FIELDS,
    WAITS_FOR_PODS_BY_DEFAULT,
    WITHOUT_MXJOB,
    misjudges_node_taints,
    places_by_pod_spec,
)
from .feature_gates import check_gate_names, check_gates

VARIABLE = "gpufleet_kueue_config"


class _Duration(GoDuration):
    """What Go reads stays as it is, so that Kueue need not restart. Days and weeks, which Go lacks, become hours."""

    def convert(self, value: Any, path: str, problems: Problems) -> str:
        text = str(value).strip()
        is_valid = re.fullmatch(r"0|(([0-9]{1,6}(\.[0-9]*)?|\.[0-9]+)(ns|us|ms|s|m|h))+", text)
        return text if is_valid else super().convert(value, path, problems)


_DURATION = _Duration()
_SELECTOR = "managedJobsNamespaceSelector"
_SWITCH, _COUNT, _TEXT, _TEXTS = Boolean(), Number(0, 2**31 - 1), Text(), ListOf(Text(), words=True)
_STRATEGIES = ["LessThanOrEqualToFinalShare", "LessThanInitialShare"]
_FIELDS: dict[str, Any] = {
    "apiVersion": _TEXT,
    "kind": _TEXT,
    "namespace": _TEXT,
    "pprofBindAddress": _TEXT,
    "manageJobsWithoutQueueName": _SWITCH,
    _SELECTOR: {"matchLabels": None, "matchExpressions": None},
    "featureGates": MapOf(_TEXT, _SWITCH),
    "webhook": {"port": _COUNT, "host": _TEXT, "certDir": _TEXT},
    "leaderElection": {
        "leaderElect": _SWITCH,
        **dict.fromkeys(("leaseDuration", "renewDeadline", "retryPeriod"), _DURATION),
        **dict.fromkeys(("resourceLock", "resourceName", "resourceNamespace"), _TEXT),
    },
    "metrics": {
        "bindAddress": _TEXT,
        "enableClusterQueueResources": _SWITCH,
        "customLabels": None,
        "localQueueMetrics": None,
    },
    "health": dict.fromkeys(("healthProbeBindAddress", "readinessEndpointName", "livenessEndpointName"), _TEXT),
    "controller": {"groupKindConcurrency": MapOf(_TEXT, _COUNT), "cacheSyncTimeout": None},
    "tls": {"minVersion": _TEXT, "cipherSuites": _TEXTS, "curvePreferences": None},
    "internalCertManagement": {"enable": _SWITCH, "webhookServiceName": _TEXT, "webhookSecretName": _TEXT},
    "waitForPodsReady": {
        "enable": _SWITCH,
        "timeout": _DURATION,
        "blockAdmission": _SWITCH,
        "recoveryTimeout": _DURATION,
        "requeuingStrategy": {
            "timestamp": Choice(("Eviction", "Creation")),
            **dict.fromkeys(("backoffLimitCount", "backoffBaseSeconds", "backoffMaxSeconds"), _COUNT),
        },
    },
    "clientConnection": {"qps": None, "burst": _COUNT},
    "integrations": {"frameworks": _TEXTS, "externalFrameworks": _TEXTS, "labelKeysToCopy": _TEXTS, "podOptions": None},
    "multiKueue": {
        **dict.fromkeys(("gcInterval", "workerLostTimeout"), _DURATION),
        **dict.fromkeys(("origin", "dispatcherName", "externalFrameworks", "clusterProfile")),
        "incrementalDispatcherConfig": None,
    },
    "fairSharing": {"enable": _SWITCH, "preemptionStrategies": ListOf(Choice(_STRATEGIES), words=True)},
    "admissionFairSharing": {
        "usageHalfLifeTime": _DURATION,
        "usageSamplingInterval": _DURATION,
        "resourceWeights": None,
    },
    "resources": {
        "excludeResourcePrefixes": _TEXTS,
        "transformations": None,
        "deviceClassMappings": None,
        "quotaCheckStrategy": Choice(("BlockUndeclared", "IgnoreUndeclared")),
    },
    "objectRetentionPolicies": {"workloads": {"afterFinished": _DURATION, "afterDeactivatedByKueue": _DURATION}},
    "visibilityServer": {"bindAddress": _TEXT, "bindPort": _COUNT},
    "queueVisibility": None,
}
_FRAMEWORKS = (*SUSPENDED_FRAMEWORKS, *GATED_FRAMEWORKS)
_MXJOB = "kubeflow.org/mxjob"
_GONE_IN_V1BETA2 = {
    ("queueVisibility",): "Remove it.",
    ("integrations", "podOptions"): "Use managedJobsNamespaceSelector.",
    ("fairSharing", "enable"): "Remove it: fairSharing is on whenever it is present.",
    (
        "waitForPodsReady",
        "enable",
    ): "Remove it: waitForPodsReady is on whenever it is present. From 0.19 it is always on, "
    "unless featureGates.DisableWaitForPodsReady is true.",
}


def merged_config(release_config: Obj, overrides: Obj, version: Version | None, problems: Problems) -> Obj:
    """Merge and check the overrides. Mappings merge, lists and scalars replace, and an empty key changes nothing."""
    strict = not UNLISTED_CONFIG_FIELDS.is_in(version)
    config = merged(release_config, _read(overrides, _FIELDS, VARIABLE, strict, problems))
    if _SELECTOR in config:
        config[_SELECTOR] = Selector().read(config[_SELECTOR], f"{VARIABLE}.{_SELECTOR}", problems) or {}
    _check_names(config, version, strict, problems)
    _check_values(config, problems)
    if isinstance(gates := overrides.get("featureGates"), dict):
        check_gate_names(
            [name for name in gates if is_empty(gates[name])], version, f"{VARIABLE}.featureGates", problems
        )
    if str(config.get("apiVersion")).endswith("/v1beta2"):
        _check_v1beta2(config, version, problems)
    return config


def _read(given: Obj, known: dict[str, Any], path: str, strict: bool, problems: Problems) -> Obj:
    result = {}
    for key, value in given.items():
        here, reader = child(path, key), known.get(key)
        if key not in known and (strict or nearest(key, known, strict=True)):
            problems.error(here, f"Kueue has no such setting, and would not start. {suggest(key, known)}")
        elif key not in known:
            problems.warn(f"{here} is a setting that this collection does not know. Kueue must, or it will not start.")
        if isinstance(reader, Field):
            value = reader.read(value, here, problems)
            value = dict(value) if isinstance(value, dict) else value
        elif isinstance(reader, dict) and isinstance(value, dict):
            value = _read(value, reader, here, strict, problems)
        elif isinstance(reader, dict) and value is not None:
            problems.error(here, f"must be a mapping, not {describe(value)}.")
            continue
        if value is not None:
            result[key] = value
    return result


def _check_names(config: Obj, version: Version | None, strict: bool, problems: Problems) -> None:
    for name in dig(config, "integrations", "frameworks") or []:
        if name == _MXJOB:
            if WITHOUT_MXJOB.is_in(version):
                cause = f"Kueue has had no '{name}' since {WITHOUT_MXJOB.since}, and would not start. Remove it."
                problems.error(f"{VARIABLE}.integrations.frameworks", cause)
        elif name not in _FRAMEWORKS and (strict or nearest(name, _FRAMEWORKS, strict=True)):
            cause = f"Kueue has no framework '{name}', and would not start. {suggest(name, _FRAMEWORKS)}"
            problems.error(f"{VARIABLE}.integrations.frameworks", cause)
    check_gates(config.get("featureGates") or {}, version, f"{VARIABLE}.featureGates", problems)


def _check_values(config: Obj, problems: Problems) -> None:
    strategies = dig(config, "fairSharing", "preemptionStrategies") or []
    if len(strategies) > 1 and strategies != _STRATEGIES:
        cause = f"must be one strategy, or [{', '.join(_STRATEGIES)}] in this order."
        problems.error(f"{VARIABLE}.fairSharing.preemptionStrategies", cause)
    if dig(config, "resources", "quotaCheckStrategy") == "IgnoreUndeclared" and dig(
        config, "resources", "excludeResourcePrefixes"
    ):
        problems.error(f"{VARIABLE}.resources.excludeResourcePrefixes", "cannot go with IgnoreUndeclared. Remove it.")


def _check_v1beta2(config: Obj, version: Version | None, problems: Problems) -> None:
    for path, advice in _GONE_IN_V1BETA2.items():
        if dig(config, *path) is not None:
            problems.error(".".join((VARIABLE, *path)), f"is gone from this release's Configuration. {advice}")
    if "fairSharing" in config and not config["fairSharing"].get("preemptionStrategies"):
        problems.error(
            f"{VARIABLE}.fairSharing.preemptionStrategies", "is required, as in [LessThanOrEqualToFinalShare]."
        )
    timeout_has_default = WAITS_FOR_PODS_BY_DEFAULT.is_in(version)
    has_timeout = re.search("[1-9]", dig(config, "waitForPodsReady", "timeout") or "")
    if "waitForPodsReady" in config and not (has_timeout or timeout_has_default):
        problems.error(f"{VARIABLE}.waitForPodsReady.timeout", "is required, and above zero, as in 10m.")


def controller_config(base: Obj, overrides: Obj, version: Version | None, namespace: str, problems: Problems) -> Obj:
    """Return the whole Configuration. `base` is the release's, with what the stages need merged over it."""
    config = merged_config(base, overrides, version, problems)
    if dig(overrides, _SELECTOR) is None:
        config[_SELECTOR] = managed_selector(namespace)
    # Our recoveryTimeout follows a timeout that the inventory gives here.
    waiting = config.get("waitForPodsReady") or {}
    if waiting.get("recoveryTimeout") and dig(overrides, "waitForPodsReady", "recoveryTimeout") is None:
        config["waitForPodsReady"] = {**waiting, "recoveryTimeout": waiting["timeout"]}
    resources = config.get("resources") or {}
    if places_by_pod_spec(version) and resources.get("quotaCheckStrategy") != "IgnoreUndeclared":
        excluded = dict.fromkeys([*(resources.get("excludeResourcePrefixes") or ()), TOKEN_PREFIX])
        config["resources"] = {**resources, "excludeResourcePrefixes": list(excluded)}
    return config


def managed_selector(kueue_namespace: str) -> Obj:
    return {
        "matchLabels": {MANAGED_NAMESPACE_LABEL: "true"},
        "matchExpressions": [{"key": NAME_LABEL, "operator": "NotIn", "values": ["kube-system", kueue_namespace]}],
    }


def _for_release(needed: Obj, base: Obj, version: Version | None) -> Obj:
    """Spell what the stages need for the release whose Configuration is `base`. Stages write the newest form."""
    spelt = {section: dict(fields) for section, fields in needed.items()}
    if str(base.get("apiVersion")).endswith("/v1beta1"):
        for section in spelt.keys() & {"fairSharing", "waitForPodsReady"}:
            spelt[section]["enable"] = True
    if not EXACT_FAIR_SHARES.is_in(version):
        spelt.pop("fairSharing", None)
    if "waitForPodsReady" in spelt and not RECOVERY_TIMEOUT.is_in(version):
        spelt["waitForPodsReady"]["recoveryTimeout"] = None
    if not misjudges_node_taints(version):
        spelt.get("featureGates", {}).pop(NODE_TAINTS_GATE, None)
    gates = spelt.get("featureGates", {})
    if DRA.is_in(version):
        gates.pop(OLD_DRA_GATE, None)
    elif not (gates.get(OLD_DRA_GATE) and CLAIMS_BEHIND_A_GATE.is_in(version)):
        gates.pop(OLD_DRA_GATE, None)
        spelt.get("resources", {}).pop("deviceClassMappings", None)
    if LOCAL_QUEUE_METRICS.is_in(version):
        spelt.get("featureGates", {}).pop(LOCAL_QUEUE_METRICS.gate, None)
    return {section: fields for section, fields in spelt.items() if fields}


def with_needs(base: Obj, needed: Obj, version: Version | None) -> Obj:
    """Return the release's Configuration with what the stages need merged over it."""
    spelt = _for_release(needed, base, version)
    config = merged(base, spelt)
    return config | {name: {k: v for k, v in config[name].items() if v is not None} for name in spelt}
