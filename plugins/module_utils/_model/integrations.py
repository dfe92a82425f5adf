"""Which kinds Kueue queues, by its configuration. A kind is spelt as there: `kubeflow.org/pytorchjob`."""

from __future__ import annotations

from dataclasses import dataclass

from .._kube.objects import dig
from .job_kinds import GATED_FRAMEWORKS, JOB_KINDS, SUSPENDED_FRAMEWORKS, JobKind, plural_of
from .kueue import Kueue
from .releases import DEFAULT_LOCAL_QUEUE

JOB = JOB_KINDS["Job"].framework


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
        names = (
            {*SUSPENDED_FRAMEWORKS, *GATED_FRAMEWORKS}
            if kueue.config is None
            else set(configured.get("frameworks") or [JOB])
        )
        for external in configured.get("externalFrameworks") or []:
            kind, _, version_and_group = external.partition(".")
            names.add(f"{version_and_group.partition('.')[2]}/{kind.lower()}")
        return cls(
            jobs=sorted(name for name in names.difference(GATED_FRAMEWORKS) if "/" in name),
            pod_based=sorted(names.intersection(GATED_FRAMEWORKS)),
            defaulting=kueue.has(DEFAULT_LOCAL_QUEUE),
        )

    def reach(self, kind: JobKind) -> bool:
        """Tell whether a queue label on an object of this kind gets its work queued."""
        framework = "pod" if kind.kind == "Notebook" else kind.framework
        return framework in self.jobs or framework in self.pod_based

    @property
    def followed_owners(self) -> list[str]:
        """Return the owner kinds that Kueue follows, integrated or not. It skips what a queued ancestor owns."""
        queued = (each.qualified for each in JOB_KINDS.values() if each.queueing)
        return sorted({*self.jobs, *queued, JOB_KINDS["ReplicaSet"].qualified})


def resource_of(kind: str) -> tuple[str, str]:
    """Return the API group and the plural."""
    group, _, name = kind.partition("/")
    return "" if group == "v1" else group, plural_of(name)
