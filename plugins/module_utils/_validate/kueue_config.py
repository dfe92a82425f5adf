"""Checks gpufleet_kueue_config: Kueue refuses to start on a field that it does not know."""

from __future__ import annotations

from typing import Any

from .._core.objects import Obj, dig
from .._core.problems import Problems, nearest, suggest
from .._core.version import Version
from .fields import Boolean, Field, ListOf, MapOf, Number, Text, child, describe
from .kubernetes_fields import Selector

PLACE = "gpufleet_kueue_config"
# Later releases may have fields that the table lacks.
TABLE_COMPLETE_UP_TO = (0, 17)

_SWITCH, _COUNT, _TEXT, _TEXTS = Boolean(), Number(0, 2**31 - 1), Text(), ListOf(Text(), words=True)
_FIELDS: dict[str, Any] = {
    "apiVersion": _TEXT,
    "kind": _TEXT,
    "namespace": _TEXT,
    "pprofBindAddress": _TEXT,
    "manageJobsWithoutQueueName": _SWITCH,
    "managedJobsNamespaceSelector": {"matchLabels": None, "matchExpressions": None},
    "featureGates": MapOf(_TEXT, _SWITCH),
    "webhook": {"port": _COUNT, "host": _TEXT, "certDir": _TEXT},
    "leaderElection": {
        "leaderElect": _SWITCH,
        **dict.fromkeys(("leaseDuration", "renewDeadline", "retryPeriod"), _TEXT),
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
    "tls": {"minVersion": _TEXT, "cipherSuites": _TEXTS},
    "internalCertManagement": {"enable": _SWITCH, "webhookServiceName": _TEXT, "webhookSecretName": _TEXT},
    "waitForPodsReady": {
        "enable": _SWITCH,
        "timeout": _TEXT,
        "blockAdmission": _SWITCH,
        "recoveryTimeout": _TEXT,
        "requeuingStrategy": {
            "timestamp": _TEXT,
            **dict.fromkeys(("backoffLimitCount", "backoffBaseSeconds", "backoffMaxSeconds"), _COUNT),
        },
    },
    "clientConnection": {"qps": None, "burst": _COUNT},
    "integrations": {"frameworks": _TEXTS, "externalFrameworks": _TEXTS, "labelKeysToCopy": _TEXTS, "podOptions": None},
    "multiKueue": dict.fromkeys(
        ("gcInterval", "origin", "workerLostTimeout", "dispatcherName", "externalFrameworks", "clusterProfile")
    ),
    "fairSharing": {"enable": _SWITCH, "preemptionStrategies": _TEXTS},
    "admissionFairSharing": {"usageHalfLifeTime": _TEXT, "usageSamplingInterval": _TEXT, "resourceWeights": None},
    "resources": {
        "excludeResourcePrefixes": _TEXTS,
        "transformations": None,
        "deviceClassMappings": None,
        "quotaCheckStrategy": _TEXT,
    },
    "objectRetentionPolicies": {"workloads": {"afterFinished": _TEXT, "afterDeactivatedByKueue": _TEXT}},
    "visibilityServer": {"bindAddress": _TEXT, "bindPort": _COUNT},
    "queueVisibility": None,
}
_GONE_IN_V1BETA2 = {
    ("queueVisibility",): "Remove it.",
    ("integrations", "podOptions"): "Use managedJobsNamespaceSelector.",
    ("fairSharing", "enable"): "Remove it: fairSharing is on whenever it is present.",
    ("waitForPodsReady", "enable"): "Remove it: waitForPodsReady is on whenever it is present.",
}


def merged_config(release_config: Obj, overrides: Obj, version: Version | None, problems: Problems) -> Obj:
    """Mappings merge, lists and scalars replace, and a key left empty keeps the release's value."""
    strict = version is not None and version.series <= TABLE_COMPLETE_UP_TO
    config = _merge(release_config, _read(overrides, _FIELDS, PLACE, strict, problems))
    Selector().read(config.get("managedJobsNamespaceSelector"), f"{PLACE}.managedJobsNamespaceSelector", problems)
    if str(config.get("apiVersion")).endswith("/v1beta2"):
        _check_v1beta2(config, version, problems)
    return config


def _read(given: Obj, known: dict[str, Any], place: str, strict: bool, problems: Problems) -> Obj:
    result = {}
    for key, value in given.items():
        here, reader = child(place, key), known.get(key)
        if key not in known and (strict or nearest(key, known, cutoff=0.85)):
            problems.error(here, f"Kueue has no such setting, and would not start. {suggest(key, known)}")
        elif key not in known:
            problems.warn(f"{here} is a setting that this collection does not know. Kueue must, or it will not start.")
        if isinstance(reader, Field):
            value = reader.read(value, here, problems)
        elif isinstance(reader, dict) and isinstance(value, dict):
            value = _read(value, reader, here, strict, problems)
        elif isinstance(reader, dict) and value is not None:
            problems.error(here, f"must be a mapping, not {describe(value)}.")
            continue
        if value is not None:
            result[key] = value
    return result


def _merge(base: Obj, overrides: Obj) -> Obj:
    merged = dict(base)
    for key, value in overrides.items():
        both_mappings = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both_mappings else value
    return merged


def _check_v1beta2(config: Obj, version: Version | None, problems: Problems) -> None:
    for path, advice in _GONE_IN_V1BETA2.items():
        if dig(config, *path) is not None:
            problems.error(".".join((PLACE, *path)), f"is gone from this release's Configuration. {advice}")
    if "fairSharing" in config and not config["fairSharing"].get("preemptionStrategies"):
        problems.error(f"{PLACE}.fairSharing.preemptionStrategies", "is required, as in [LessThanOrEqualToFinalShare].")
    timeout_has_default = version is None or version.series >= (0, 19)
    if "waitForPodsReady" in config and not config["waitForPodsReady"].get("timeout") and not timeout_has_default:
        problems.error(f"{PLACE}.waitForPodsReady.timeout", "is required, as in 10m.")
