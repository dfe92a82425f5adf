"""The programs and deployment files that the sandbox runs, each installed on first use."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from . import cache
from .errors import SandboxError
from .go_builds import KUEUE_MODULE, Libraries, build_kueue, build_neighbour
from .settings import KUBERNETES_VERSION, KUEUE_VERSION, OLDER_KUEUE
from .toolchains import conda, copy_writable, module_folder, run

KUEUE_IMAGE = "registry.k8s.io/kueue/kueue"
KARPENTER_MODULE = "sigs.k8s.io/karpenter"
KARPENTER_VERSION = "v1.14.1"
KAI_MODULE = "github.com/kai-scheduler/KAI-scheduler"
KAI_VERSION = "v0.16.9"
KAI_PROGRAMS = ("admission", "binder", "operator", "podgroupcontroller", "podgrouper", "queuecontroller", "scheduler")


@dataclass(frozen=True)
class KueueRelease:
    version: str
    manifest: Path
    prometheus: Path
    visibility_apf: Path
    chart: Path


def binary(name: str, kubernetes: str = KUBERNETES_VERSION) -> Path:
    """Return the path of helm, helm4, kubectl, prometheus, etcd or a kube-* server."""
    server = ("kubernetes-server", kubernetes)
    packages = {
        "etcd": ("etcd", "3.4.16"),  # The newest on conda-forge.
        "helm": ("kubernetes-helm", "3"),
        "helm4": ("kubernetes-helm", "4"),
        "kube-apiserver": server,
        "kube-controller-manager": server,
        "kube-scheduler": server,
        "kubectl": ("kubernetes-client", kubernetes),
        "prometheus": ("prometheus", "2"),
    }
    if name not in packages:
        raise SandboxError(f"No program {name!r}; there are {', '.join(packages)}")
    return conda(*packages[name]) / "bin" / name.removesuffix("4")


def kueue_binary(version: str = KUEUE_VERSION) -> Path:
    def build(target: Path) -> None:
        build_kueue(version, target)

    return cache.built(f"kueue-{version}/kueue", f"Compiling Kueue {version}, once (5 minutes on 2 cores)", build)


def kueue_release(version: str = KUEUE_VERSION) -> KueueRelease:
    """Return the release's assets, built from the Go module as Kueue's own release process does."""

    def build(target: Path) -> None:
        source = module_folder(KUEUE_MODULE, version)
        target.mkdir()
        manifest = kustomize(source / "config/default")
        manifest, images = re.subn(r"image: \S+/kueue:\S+", f"image: {KUEUE_IMAGE}:{version}", manifest)
        if not images:
            raise SandboxError(f"Found no controller image in the manifest of Kueue {version}")
        (target / "manifests.yaml").write_text(manifest)
        for asset in ("prometheus", "visibility-apf"):
            (target / f"{asset}.yaml").write_text(kustomize(source / "config" / asset))
        _copy_chart(source / "charts/kueue", target / "chart", version)

    folder = cache.built(f"kueue-{version}/release", f"Building the manifests of Kueue {version}", build)
    return KueueRelease(
        version=version,
        manifest=folder / "manifests.yaml",
        prometheus=folder / "prometheus.yaml",
        visibility_apf=folder / "visibility-apf.yaml",
        chart=folder / "chart",
    )


def terse_manifest(version: str = KUEUE_VERSION) -> Path:
    """Return the release's manifest without the descriptions in its CRDs, on which a new sandbox spends seconds."""

    def terse(value: Any) -> Any:
        if isinstance(value, dict):
            return {k: terse(item) for k, item in value.items() if k != "description" or not isinstance(item, str)}
        return list(map(terse, value)) if isinstance(value, list) else value

    def build(target: Path) -> None:
        copy_writable(release.manifest.parent, target)
        objects = yaml.load_all(release.manifest.read_text(), yaml.CSafeLoader)
        kept = (terse(obj) if obj["kind"] == "CustomResourceDefinition" else obj for obj in objects)
        (target / release.manifest.name).write_text(yaml.dump_all(kept, Dumper=yaml.CSafeDumper))

    release = kueue_release(version)
    return cache.built(f"kueue-{version}/terse", "Shortening Kueue's manifest", build) / release.manifest.name


def karpenter_binary() -> Path:
    """Karpenter with kwok, its makers' provider for tests."""

    def build(target: Path) -> None:
        build_neighbour(KARPENTER_MODULE, KARPENTER_VERSION, ["kwok"], target, Libraries())

    what = f"Compiling Karpenter {KARPENTER_VERSION}, once"
    return cache.built(f"karpenter-{KARPENTER_VERSION}/karpenter", what, build)


def karpenter_crds() -> list[Path]:
    """The files of Karpenter's CRDs and of KWOKNodeClass."""

    def build(target: Path) -> None:
        source = module_folder(KARPENTER_MODULE, KARPENTER_VERSION)
        for folder in ("pkg/apis/crds", "kwok/apis/crds"):
            copy_writable(source / folder, target)

    folder = cache.built(f"karpenter-{KARPENTER_VERSION}/crds", "Copying the CRDs of Karpenter", build)
    return sorted(folder.glob("*.yaml"))


def kai_binary(name: str) -> Path:
    """Return the path of one of `KAI_PROGRAMS`. They are compiled together."""

    def build(target: Path) -> None:
        target.mkdir()
        # It implements interfaces of kube-scheduler 1.35, which 1.36 has changed.
        libraries = Libraries(OLDER_KUEUE)
        build_neighbour(KAI_MODULE, KAI_VERSION, [f"cmd/{program}" for program in KAI_PROGRAMS], target, libraries)

    return cache.built(f"kai-{KAI_VERSION}/bin", f"Compiling KAI {KAI_VERSION}, once", build) / name


def kai_chart() -> Path:
    """KAI's Helm chart, with the version that its release process would write."""

    def build(target: Path) -> None:
        copy_writable(module_folder(KAI_MODULE, KAI_VERSION) / "deployments/kai-scheduler", target)
        chart = yaml.safe_load((target / "Chart.yaml").read_text())
        chart.update(version=KAI_VERSION, appVersion=KAI_VERSION)
        (target / "Chart.yaml").write_text(yaml.safe_dump(chart, sort_keys=False))

    return cache.built(f"kai-{KAI_VERSION}/chart", "Copying the chart of KAI", build)


def kai_crds() -> list[Path]:
    return sorted((kai_chart() / "crds").glob("*.yaml"))


def kustomize(folder: Path) -> str:
    # An empty home keeps kubectl away from the user's own configuration.
    with tempfile.TemporaryDirectory() as home:
        return run([str(binary("kubectl")), "kustomize", str(folder)], Path(home), {"HOME": home})


def _copy_chart(source: Path, target: Path, version: str) -> None:
    copy_writable(source, target)
    values = yaml.safe_load((target / "values.yaml").read_text())
    values["controllerManager"]["manager"]["image"].update(repository=KUEUE_IMAGE, tag=version)
    (target / "values.yaml").write_text(yaml.safe_dump(values, sort_keys=False))
