"""MultiKueue's kinds of object, and the kinds of job that it can send."""

from __future__ import annotations

from .._kube.kinds import CANONICAL_VERSION, KindInfo
from .._kube.objects import dig
from .._model.job_kinds import JOB_KINDS, JobKind
from .._model.kueue import Kueue

CLUSTER_KIND = KindInfo("MultiKueueCluster", CANONICAL_VERSION, "multikueueclusters", readiness="active")
MULTIKUEUE_CONFIG_KIND = KindInfo("MultiKueueConfig", CANONICAL_VERSION, "multikueueconfigs")
# A Deployment's pods are sent one by one.
_NEVER_SENT = ("Deployment", "SparkApplication")


def frameworks_of(kueue: Kueue) -> list[str]:
    return list(dig(kueue.config, "integrations", "frameworks") or [JOB_KINDS["Job"].framework])


def sent_kinds(frameworks: list[str]) -> list[JobKind]:
    """Return the kinds that a manager with these integrations watches on every worker."""
    return [kind for kind in JOB_KINDS.values() if kind.framework in frameworks and kind.kind not in _NEVER_SENT]
