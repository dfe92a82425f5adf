"""Which kinds Kueue queues, by its configuration. A kind is spelt as there: `kubeflow.org/pytorchjob`."""

from __future__ import annotations

from dataclasses import dataclass

from .._kube.objects import dig
from .kueue import Kueue
from .releases import DEFAULT_LOCAL_QUEUE

JOB, JOBSET = "batch/job", "jobset.x-k8s.io/jobset"
_JOB_KINDS = (
    *(JOB, JOBSET, "trainer.kubeflow.org/trainjob", "workload.codeflare.dev/appwrapper"),
    *(f"kubeflow.org/{name}job" for name in ("jax", "mpi", "paddle", "pytorch", "tf", "xgboost")),
    *("ray.io/raycluster", "ray.io/rayjob", "ray.io/rayservice", "sparkoperator.k8s.io/sparkapplication"),
)
# Kueue queues these by putting a scheduling gate on their pods.
_POD_BASED = ("pod", "deployment", "statefulset", "leaderworkerset.x-k8s.io/leaderworkerset")
_POD_OWNERS = ("v1/pod", "apps/deployment", "apps/replicaset", "apps/statefulset", _POD_BASED[-1])


@dataclass(frozen=True)
class Integrations:
    # Kinds that Kueue suspends as a whole, and whose pods it leaves alone.
    jobs: list[str]
    pod_based: list[str]
    # Whether a LocalQueue named default takes unlabelled work.
    defaulting: bool

    @classmethod
    def of(cls, kueue: Kueue) -> Integrations:
        configured = dig(kueue.config, "integrations") or {}
        names = {*_JOB_KINDS, *_POD_BASED} if kueue.config is None else set(configured.get("frameworks") or [JOB])
        for external in configured.get("externalFrameworks") or []:
            kind, _, version_and_group = external.partition(".")
            names.add(f"{version_and_group.partition('.')[2]}/{kind.lower()}")
        return cls(
            jobs=sorted(name for name in names.difference(_POD_BASED) if "/" in name),
            pod_based=sorted(names.intersection(_POD_BASED)),
            defaulting=kueue.has(DEFAULT_LOCAL_QUEUE),
        )

    @property
    def followed_owners(self) -> list[str]:
        """Kueue follows owners of these kinds, integrated or not, and skips what a queued ancestor owns."""
        return sorted({*self.jobs, *_JOB_KINDS, *_POD_OWNERS})


def resource_of(kind: str) -> tuple[str, str]:
    """The API group and the plural, by Kubernetes' own rule of thumb."""
    group, _, name = kind.partition("/")
    plural = f"{name}es" if name.endswith("s") else f"{name[:-1]}ies" if name.endswith("y") else f"{name}s"
    return "" if group == "v1" else group, plural
