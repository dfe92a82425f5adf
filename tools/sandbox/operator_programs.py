"""The operators of job kinds, each compiled from its Go module, with the manifest that its project ships."""

from dataclasses import dataclass, field
from pathlib import Path

from . import cache
from .go_builds import build_with_kueue_libraries
from .programs import kustomize
from .toolchains import module_folder

# The newer one that Kueue uses has changed how webhooks are registered.
_OLDER_RUNTIME = {"sigs.k8s.io/controller-runtime": "v0.19.1"}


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
    other_versions: dict[str, str] = field(default_factory=dict)
    # Whether it listens on every interface, or dials the services of jobs.
    needs_isolation: bool = True

    def binary(self) -> Path:
        def build(target: Path) -> None:
            build_with_kueue_libraries(self.module, self.version, [self.command], target, self.other_versions)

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
            {"k8s.io/component-helpers": "v0.35.3"},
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


def train_job_crd() -> Path:
    """Kubeflow Trainer's CRD. Its controller is of no use here, as the sandbox's Kueue cannot queue its jobs."""

    def build(target: Path) -> None:
        crds = module_folder("github.com/kubeflow/trainer/v2", "v2.0.0") / "manifests/base/crds"
        target.write_text((crds / "trainer.kubeflow.org_trainjobs.yaml").read_text())

    return cache.built("trainer-v2.0.0/trainjobs.yaml", "Copying the CRD of TrainJob", build)
