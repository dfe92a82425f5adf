"""Compiles Kueue and its neighbours from their Go modules.

Not every module proxy serves all the versions of libraries that Kueue 0.17.0 names. So it is compiled with
substitutes, and without two controllers that the sandbox never starts. docs/sandbox.md says what that changes.
"""

import re
from collections.abc import Mapping
from pathlib import Path

from . import cache
from .errors import SandboxError
from .toolchains import copy_writable, go, module_folder

KUEUE_MODULE = "sigs.k8s.io/kueue"
SUBSTITUTED_RELEASE = "v0.17.0"
_SHARED_SUBSTITUTES = {
    "golang.org/x/exp": "v0.0.0-20261009195045-ca0d7ba23607",
    "k8s.io/kms": "v0.35.4",
    "k8s.io/kube-openapi": "v0.0.0-20260520065146-aa012df4f4af",
}
# Kueue takes only the types of their APIs from these, and from the last a reader of credentials.
_KUEUE_SUBSTITUTES = {
    "github.com/kubeflow/mpi-operator": "v0.8.2",
    "github.com/kubeflow/spark-operator/v2": "v2.5.2",
    "github.com/kubeflow/trainer/v2": "v2.0.0",
    "github.com/project-codeflare/appwrapper": "v1.2.2",
    "github.com/ray-project/kuberay/ray-operator": "v1.7.0",
    "sigs.k8s.io/jobset": "v0.12.0",
    "sigs.k8s.io/lws": "v0.10.0",
    "sigs.k8s.io/cluster-inventory-api": "v0.1.3",
}
# KAI takes helpers for pointers from it.
_NEIGHBOUR_SUBSTITUTES = {"knative.dev/pkg": "v0.0.0-20261106011441-a8ce7f3f6f84"}
LEFT_OUT_FRAMEWORK = "trainer.kubeflow.org/trainjob"
_MULTIKUEUE = "pkg/controller/admissionchecks/multikueue"
# Each is a file, a pattern and its replacement.
_KUEUE_EDITS = (
    # The controller of ProvisioningRequests, which Kueue skips on a cluster without their CRD.
    ("cmd/kueue/main.go", r"(?s)\n\tif err := provisioning\..*?\n\t}(?=\n)", ""),
    ("cmd/kueue/main.go", r'.*(cluster-autoscaler/apis|/provisioning"|autoscaling\.AddToScheme).*\n', ""),
    # The integration of TrainJobs, which needs a newer API than the substitute has.
    ("pkg/controller/jobs/jobs.go", r'.*/trainjob"\n', ""),
    # The substitute has renamed a package and a type.
    (f"{_MULTIKUEUE}/controllers.go", r'(".*/pkg/)credentials"', r'credentials \1access"'),
    (f"{_MULTIKUEUE}/multikueuecluster.go", r'(".*/pkg/)credentials"', r'credentials \1access"'),
    (f"{_MULTIKUEUE}/multikueuecluster.go", r"credentials\.CredentialsProvider\b", "credentials.Config"),
)
_SHARED_LIBRARIES = ("sigs.k8s.io/controller-runtime", "k8s.io/apiserver/pkg/server/options")
_NEIGHBOURS_GO = "1.26.6"


def build_kueue(version: str, target: Path) -> None:
    source = _edited_kueue() if version == SUBSTITUTED_RELEASE else module_folder(KUEUE_MODULE, version)
    go("build", "-o", str(target), "./cmd/kueue", cwd=source)


def build_with_kueue_libraries(
    module: str, version: str, commands: list[str], target: Path, other_versions: Mapping[str, str] | None = None
) -> None:
    """Kueue's versions of the Kubernetes libraries are already in Go's build cache, which saves most of the time."""
    template = "{{with .Module}}{{.Path}} {{.Version}}{{end}}"
    listed = go("list", "-deps", "-f", template, *_SHARED_LIBRARIES, cwd=_edited_kueue()).splitlines()
    targets = {line.split()[0]: line for line in listed if line}
    substitutes = {**_SHARED_SUBSTITUTES, **_NEIGHBOUR_SUBSTITUTES, **(other_versions or {})}
    targets |= {name: str(_substitute(name, used)) for name, used in substitutes.items()}
    replacements = (f"replace {name} => {replacement}" for name, replacement in sorted(targets.items()))
    lines = ["module sandbox", f"go {_NEIGHBOURS_GO}", f"require {module} {version}", *replacements, ""]
    (target.parent / "go.mod").write_text("\n".join(lines))
    packages = [str(Path(module, command)) for command in commands]
    # With this setting, an older Go fetches the one that go.mod names.
    go("build", "-mod=mod", "-ldflags=-s -w", "-o", str(target), *packages, cwd=target.parent, GOTOOLCHAIN="auto")


def _edited_kueue() -> Path:
    def build(source: Path) -> None:
        copy_writable(module_folder(KUEUE_MODULE, SUBSTITUTED_RELEASE), source)
        for name, pattern, replacement in _KUEUE_EDITS:
            text, found = re.subn(pattern, replacement, (source / name).read_text())
            if not found:
                raise SandboxError(f"Kueue's {name} has nothing like {pattern}")
            (source / name).write_text(text)
        substitutes = {**_SHARED_SUBSTITUTES, **_KUEUE_SUBSTITUTES}
        replacements = [f"-replace={name}={_substitute(name, used)}" for name, used in substitutes.items()]
        # The last substitute imports this, and Kueue's go.sum has it already.
        go("mod", "edit", "-require=gopkg.in/yaml.v3@v3.0.1", *replacements, cwd=source)

    return cache.built(f"kueue-{SUBSTITUTED_RELEASE}/source", "Copying the source of Kueue", build)


def _substitute(module: str, version: str) -> Path:
    """Return a copy of a module that requires nothing, so that it raises no other library's version."""

    def build(folder: Path) -> None:
        copy_writable(module_folder(module, version), folder)
        (folder / "go.mod").write_text(f"module {module}\n\ngo 1.25.0\n")

    return cache.built(f"go-modules/{module}@{version}", f"Copying {module} {version}", build)
