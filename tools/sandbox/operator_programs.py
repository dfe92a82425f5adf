"""The operators of job kinds, each compiled from its Go module, with the manifest that its project ships."""

from dataclasses import dataclass, field
from pathlib import Path

from . import cache
from .go_builds import Libraries, build_neighbour
from .programs import kustomize
from .settings import OLDER_KUEUE
from .toolchains import copy_writable, module_folder

_TRAINER = "v2.2.1"
# Later releases of controller-runtime register webhooks in another way, and this one needs an older client-go.
_OLDER_RUNTIME = Libraries(
    OLDER_KUEUE,
    {"sigs.k8s.io/controller-runtime": "v0.19.1", "github.com/open-policy-agent/cert-controller": "v0.12.0"},
)


@dataclass(frozen=True)
class Operator:
    name: str
    module: str
    version: str
    command: str
    # The folder of its kustomization.
    config: str
    namespace: str
    account: str
    libraries: Libraries = field(default_factory=Libraries)
    # Whether it listens on every interface, or dials the services of jobs.
    needs_isolation: bool = True

    def binary(self) -> Path:
        def build(target: Path) -> None:
            build_neighbour(self.module, self.version, [self.command], target, self.libraries)

        what = f"Compiling {self.name} {self.version}, once"
        return cache.built(f"{self.name}-{self.version}/{self.name}", what, build)

    def manifest(self) -> Path:
        def build(target: Path) -> None:
            target.write_text(kustomize(module_folder(self.module, self.version) / self.config))

        return cache.built(f"{self.name}-{self.version}/manifests.yaml", f"Building the manifest of {self.name}", build)


OPERATORS = {
    each.name: each
    for each in (
        Operator(
            "jobset",
            "sigs.k8s.io/jobset",
            "v0.12.0",
            ".",
            "config/default",
            "jobset-system",
            "jobset-controller-manager",
            needs_isolation=False,
        ),
        Operator(
            "kuberay",
            "github.com/ray-project/kuberay/ray-operator",
            "v1.5.0",
            ".",
            "config/default",
            "default",
            "kuberay-operator",
            _OLDER_RUNTIME,
        ),
        Operator(
            "lws",
            "sigs.k8s.io/lws",
            "v0.10.0",
            "cmd",
            "config/default",
            "lws-system",
            "lws-controller-manager",
        ),
        Operator(
            "training-operator",
            "github.com/kubeflow/training-operator",
            "v1.9.3",
            "cmd/training-operator.v1",
            "manifests/overlays/standalone",
            "kubeflow",
            "training-operator",
            _OLDER_RUNTIME,
        ),
        Operator(
            "mpi-operator",
            "github.com/kubeflow/mpi-operator",
            "v0.8.2",
            "cmd/mpi-operator",
            "manifests/overlays/standalone",
            "mpi-operator",
            "mpi-operator",
        ),
    )
}


def trainer_crds() -> list[Path]:
    """The CRDs of Kubeflow Trainer. Kueue queues a TrainJob without Trainer's controller, which only makes its pods."""

    def build(target: Path) -> None:
        copy_writable(module_folder("github.com/kubeflow/trainer/v2", _TRAINER) / "manifests/base/crds", target)

    folder = cache.built(f"trainer-{_TRAINER}/crds", "Copying the CRDs of Kubeflow Trainer", build)
    return sorted(folder.glob("trainer.*.yaml"))
