"""The kinds of work that can be queued, in one table."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

# Kueue suspends a job as a whole. It holds the other kinds back with a scheduling gate on their pods.
Queueing = Literal["suspend", "gate"]


@dataclass(frozen=True)
class JobKind:
    kind: str
    group: str
    # The oldest first.
    versions: tuple[str, ...]
    # None for a kind that only makes objects of the other kinds.
    queueing: Queueing | None
    # The paths of its pod templates: `[]` stands for each item of a list, and `{}` for each value of a mapping.
    # Empty where they are in other objects or of another form.
    templates: tuple[str, ...] = ()
    # A field without which the templates do not describe its work.
    templates_need: str = ""
    members_submit: bool = False
    # A label on its pods that holds its name, where they have another owner.
    pod_label: str = ""

    @property
    def plural(self) -> str:
        return plural_of(self.kind.lower())

    @property
    def qualified(self) -> str:
        """Return the kind as the admission policies spell an owner's: `apps/deployment`, or `v1/pod`."""
        return f"{self.group or 'v1'}/{self.kind.lower()}"

    @property
    def framework(self) -> str:
        """Return the kind as Kueue's integrations.frameworks spells it."""
        return self.kind.lower() if self.group in ("", "apps") else self.qualified


def plural_of(name: str) -> str:
    """Return a kind's plural, guessed as Kubernetes guesses it."""
    return f"{name}es" if name.endswith("s") else f"{name[:-1]}ies" if name.endswith("y") else f"{name}s"


def _kubeflow(kind: str, prefix: str, versions: tuple[str, ...] = ("v1",), pod_label: str = "") -> JobKind:
    templates = (f"spec.{prefix}ReplicaSpecs{{}}.template",)
    return JobKind(kind, "kubeflow.org", versions, "suspend", templates, members_submit=True, pod_label=pod_label)


def _ray_cluster(path: str) -> tuple[str, ...]:
    return f"{path}.headGroupSpec.template", f"{path}.workerGroupSpecs[].template"


_V1, _TEMPLATE = ("v1",), ("spec.template",)
JOB_KINDS = {
    each.kind: each
    for each in (
        JobKind("Job", "batch", _V1, "suspend", _TEMPLATE, members_submit=True),
        JobKind("CronJob", "batch", _V1, None, ("spec.jobTemplate.spec.template",), members_submit=True),
        JobKind(
            "JobSet",
            "jobset.x-k8s.io",
            ("v1alpha2",),
            "suspend",
            ("spec.replicatedJobs[].template.spec.template",),
            members_submit=True,
            pod_label="jobset.sigs.k8s.io/jobset-name",
        ),
        _kubeflow("JAXJob", "jax"),
        _kubeflow("MPIJob", "mpi", ("v1", "v2beta1"), "training.kubeflow.org/job-name"),
        _kubeflow("PaddleJob", "paddle"),
        _kubeflow("PyTorchJob", "pytorch"),
        _kubeflow("TFJob", "tf"),
        _kubeflow("XGBoostJob", "xgb"),
        JobKind("TrainJob", "trainer.kubeflow.org", ("v1alpha1",), "suspend", members_submit=True),
        JobKind("RayCluster", "ray.io", _V1, "suspend", _ray_cluster("spec"), members_submit=True),
        JobKind(
            "RayJob",
            "ray.io",
            _V1,
            "suspend",
            (*_ray_cluster("spec.rayClusterSpec"), "spec.submitterPodTemplate"),
            templates_need="spec.rayClusterSpec",
            members_submit=True,
            pod_label="ray.io/originated-from-cr-name",
        ),
        JobKind("RayService", "ray.io", _V1, "suspend"),
        JobKind(
            "AppWrapper",
            "workload.codeflare.dev",
            ("v1beta2",),
            "suspend",
            pod_label="workload.codeflare.dev/appwrapper",
        ),
        JobKind("SparkApplication", "sparkoperator.k8s.io", ("v1beta2",), "suspend"),
        # A pod is its own template.
        JobKind("Pod", "", _V1, "gate", ("",)),
        JobKind("Deployment", "apps", _V1, "gate", _TEMPLATE),
        JobKind("StatefulSet", "apps", _V1, "gate", _TEMPLATE),
        JobKind(
            "LeaderWorkerSet", "leaderworkerset.x-k8s.io", _V1, "gate", pod_label="leaderworkerset.sigs.k8s.io/name"
        ),
        JobKind("DaemonSet", "apps", _V1, None, _TEMPLATE),
        JobKind("ReplicaSet", "apps", _V1, None, _TEMPLATE),
        JobKind("ReplicationController", "", _V1, None, _TEMPLATE),
    )
}
SUSPENDED_FRAMEWORKS = tuple(each.framework for each in JOB_KINDS.values() if each.queueing == "suspend")
GATED_FRAMEWORKS = tuple(each.framework for each in JOB_KINDS.values() if each.queueing == "gate")
# With this, a Deployment stops an old pod before it asks for a new one.
STRATEGY_WITHIN_QUOTA = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}


def plurals_by_group(kinds: Iterable[JobKind]) -> dict[str, list[str]]:
    plurals = defaultdict(list)
    for each in kinds:
        plurals[each.group].append(each.plural)
    return plurals
