"""The kinds of work that can be queued, in one table."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from .._kube.objects import Obj, condition, dig
from .._kube.version import Version

# Kueue suspends a job as a whole. It holds the other kinds back with a scheduling gate on their pods.
Queueing = Literal["suspend", "gate"]


# How the object that holds a pod template says how many of its pods Kueue counts together.
Counting = Literal["one", "job", "replicas", "replicated_job", "ray_group", "ray_submitter", "workers", "pod_group"]


@dataclass(frozen=True)
class PodSet:
    # The path of its pod template: `[]` stands for each item of a list, and `{}` for each value of a mapping.
    template: str
    counting: Counting
    # Its name, or for the items of a list the field that holds it.
    name: str = ""


@dataclass(frozen=True)
class JobKind:
    kind: str
    group: str
    # The API version that Kueue reads.
    version: str
    # None for a kind that only makes objects of the other kinds.
    queueing: Queueing | None
    # Empty where the templates are in other objects or of another form.
    pod_sets: tuple[PodSet, ...] = ()
    # A field without which the templates do not describe its work.
    templates_need: str = ""
    suspend: str = "spec.suspend"
    members_submit: bool = False
    # A label on its pods that holds its name, where they have another owner.
    pod_label: str = ""
    # For a CRD: from this release of Kueue on, a run turns its integration on where the cluster serves it.
    integrated_from: Version | None = None

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}".removeprefix("/")

    @property
    def is_custom(self) -> bool:
        return "." in self.group

    def is_suspended(self, obj: Obj) -> bool:
        return bool(dig(obj, *self.suspend.split(".")))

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


def is_over(obj: Obj) -> bool:
    """Tell whether a job of any kind, or a pod, has ended."""
    ended = ("Complete", "Completed", "Succeeded", "Failed")
    states = (dig(obj, "status", field) for field in ("phase", "jobDeploymentStatus"))
    return any(state in ended for state in states) or any(
        condition(obj, name).get("status") == "True" for name in ended
    )


def plural_of(name: str) -> str:
    """Return a kind's plural, guessed as Kubernetes guesses it."""
    return f"{name}es" if name.endswith("s") else f"{name[:-1]}ies" if name.endswith("y") else f"{name}s"


def _custom(kind: str, api_version: str, since: int | None, *pod_sets: PodSet, **rest: Any) -> JobKind:
    """Return a kind that has a CRD. `since` is a minor release of Kueue."""
    group, version = api_version.split("/")
    fields = {"queueing": "suspend", "members_submit": True, **rest}
    return JobKind(
        kind, group, version, pod_sets=pod_sets, integrated_from=Version(0, since) if since else None, **fields
    )


def _kubeflow(kind: str, prefix: str, version: str = "v1", since: int = 10, pod_label: str = "") -> JobKind:
    roles = PodSet(f"spec.{prefix}ReplicaSpecs{{}}.template", "replicas")
    return _custom(kind, f"kubeflow.org/{version}", since, roles, suspend="spec.runPolicy.suspend", pod_label=pod_label)


def _ray_cluster(path: str) -> tuple[PodSet, ...]:
    return (
        PodSet(f"{path}.headGroupSpec.template", "one", RAY_HEAD),
        PodSet(f"{path}.workerGroupSpecs[].template", "ray_group", "groupName"),
    )


RAY_HEAD = "head"
_REPLICATED = (PodSet("spec.template", "replicas"),)
JOB_KINDS = {
    each.kind: each
    for each in (
        JobKind("Job", "batch", "v1", "suspend", (PodSet("spec.template", "job"),), members_submit=True),
        JobKind(
            "CronJob", "batch", "v1", None, (PodSet("spec.jobTemplate.spec.template", "job"),), members_submit=True
        ),
        _custom(
            "JobSet",
            "jobset.x-k8s.io/v1alpha2",
            10,
            PodSet("spec.replicatedJobs[].template.spec.template", "replicated_job", "name"),
            pod_label="jobset.sigs.k8s.io/jobset-name",
        ),
        _kubeflow("JAXJob", "jax", since=15),
        _kubeflow("MPIJob", "mpi", "v2beta1", pod_label="training.kubeflow.org/job-name"),
        _kubeflow("PaddleJob", "paddle"),
        _kubeflow("PyTorchJob", "pytorch"),
        _kubeflow("TFJob", "tf"),
        _kubeflow("XGBoostJob", "xgb"),
        _custom("TrainJob", "trainer.kubeflow.org/v1alpha1", 15),
        _custom("RayCluster", "ray.io/v1", 10, *_ray_cluster("spec")),
        _custom(
            "RayJob",
            "ray.io/v1",
            10,
            *_ray_cluster("spec.rayClusterSpec"),
            PodSet("spec.submitterPodTemplate", "ray_submitter", "submitter"),
            templates_need="spec.rayClusterSpec",
            pod_label="ray.io/originated-from-cr-name",
        ),
        _custom(
            "RayService",
            "ray.io/v1",
            17,
            *_ray_cluster("spec.rayClusterConfig"),
            suspend="spec.rayClusterConfig.suspend",
        ),
        _custom(
            "AppWrapper",
            "workload.codeflare.dev/v1beta2",
            15,
            members_submit=False,
            pod_label="workload.codeflare.dev/appwrapper",
        ),
        # Its integration is alpha, behind a feature gate.
        _custom("SparkApplication", "sparkoperator.k8s.io/v1beta2", None, members_submit=False),
        # A pod is its own template.
        JobKind("Pod", "", "v1", "gate", (PodSet("", "pod_group"),)),
        JobKind("Deployment", "apps", "v1", "gate", _REPLICATED),
        JobKind("StatefulSet", "apps", "v1", "gate", _REPLICATED),
        _custom(
            "LeaderWorkerSet",
            "leaderworkerset.x-k8s.io/v1",
            15,
            PodSet("spec.leaderWorkerTemplate.leaderTemplate", "one", "leader"),
            PodSet("spec.leaderWorkerTemplate.workerTemplate", "workers", "worker"),
            queueing="gate",
            members_submit=False,
            pod_label="leaderworkerset.sigs.k8s.io/name",
        ),
        # Its labels go to its pod, which Kueue queues.
        _custom(
            "Notebook", "kubeflow.org/v1", None, PodSet("spec.template", "one"), queueing=None, members_submit=False
        ),
        JobKind("DaemonSet", "apps", "v1", None, _REPLICATED),
        JobKind("ReplicaSet", "apps", "v1", None, _REPLICATED),
        JobKind("ReplicationController", "", "v1", None, _REPLICATED),
    )
}
# The training operator has an MPIJob of its own, under the same name as the one that Kueue knows.
UNKNOWN_MPIJOB = "kubeflow.org/v1"
SUSPENDED_FRAMEWORKS = tuple(each.framework for each in JOB_KINDS.values() if each.queueing == "suspend")
GATED_FRAMEWORKS = tuple(each.framework for each in JOB_KINDS.values() if each.queueing == "gate")
# With this, a Deployment stops an old pod before it asks for a new one.
STRATEGY_WITHIN_QUOTA = {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}


def plurals_by_group(kinds: Iterable[JobKind]) -> dict[str, list[str]]:
    plurals = defaultdict(list)
    for each in kinds:
        plurals[each.group].append(each.plural)
    return plurals
