"""The programs and deployment files that the sandbox runs, each installed on first use."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import yaml

from . import cache
from .errors import SandboxError
from .settings import KUBERNETES_VERSION, KUEUE_VERSION

KUEUE_MODULE = "sigs.k8s.io/kueue"
KUEUE_IMAGE = "registry.k8s.io/kueue/kueue"
JOBSET_MODULE = "sigs.k8s.io/jobset"
JOBSET_VERSION = "v0.11.1"
# The Kueue release that depends on this JobSet, and the one library that JobSet needs older than Kueue does.
_JOBSET_BUILT_WITH = "v0.17.0"
_JOBSET_REPLACE = "sigs.k8s.io/controller-runtime=sigs.k8s.io/controller-runtime@v0.22.4"
KARPENTER_MODULE = "sigs.k8s.io/karpenter"
KARPENTER_VERSION = "v1.14.1"
KAI_MODULE = "github.com/kai-scheduler/KAI-scheduler"
KAI_VERSION = "v0.16.9"
KAI_PROGRAMS = ("admission", "binder", "operator", "podgroupcontroller", "podgrouper", "queuecontroller", "scheduler")
# The Kueue release with the same minor versions of these libraries as Karpenter and KAI, and the Go that both accept.
_NEIGHBOURS_BUILT_WITH = "v0.17.0"
_SHARED_LIBRARIES = ("sigs.k8s.io/controller-runtime", "k8s.io/apiserver/pkg/server/options")
_NEIGHBOURS_GO = "1.26.6"
_OLDEST_GO = (1, 25)


@dataclass(frozen=True)
class KueueRelease:
    version: str
    manifest: Path
    prometheus: Path
    visibility_apf: Path
    chart: Path


def binary(name: str, kubernetes: str = KUBERNETES_VERSION) -> Path:
    """Return the path of helm, kubectl, prometheus, etcd or a kube-* server."""
    server = ("kubernetes-server", kubernetes)
    packages = {
        "etcd": ("etcd", "3.4.16"),  # The newest on conda-forge.
        "helm": ("kubernetes-helm", "3"),  # kubernetes.core does not support Helm 4.
        "kube-apiserver": server,
        "kube-controller-manager": server,
        "kube-scheduler": server,
        "kubectl": ("kubernetes-client", kubernetes),
        "prometheus": ("prometheus", "2"),
    }
    if name not in packages:
        raise SandboxError(f"No program {name!r}; there are {', '.join(packages)}")
    return _conda(*packages[name]) / "bin" / name


def kueue_binary(version: str = KUEUE_VERSION) -> Path:
    def build(target: Path) -> None:
        _go("install", f"{KUEUE_MODULE}/cmd/kueue@{version}", cwd=target.parent, GOBIN=str(target.parent))

    return cache.built(f"kueue-{version}/kueue", f"Compiling Kueue {version}, once (5 minutes on 2 cores)", build)


def kueue_release(version: str = KUEUE_VERSION) -> KueueRelease:
    """Return the release's assets, built from the Go module as Kueue's own release process does."""

    def build(target: Path) -> None:
        source = _module_folder(KUEUE_MODULE, version)
        target.mkdir()
        manifest = _kustomize(source / "config/default")
        manifest, images = re.subn(r"image: \S+/kueue:\S+", f"image: {KUEUE_IMAGE}:{version}", manifest)
        if not images:
            raise SandboxError(f"Found no controller image in the manifest of Kueue {version}")
        (target / "manifests.yaml").write_text(manifest)
        for asset in ("prometheus", "visibility-apf"):
            (target / f"{asset}.yaml").write_text(_kustomize(source / "config" / asset))
        _copy_chart(source / "charts/kueue", target / "chart", version)

    folder = cache.built(f"kueue-{version}/release", f"Building the manifests of Kueue {version}", build)
    return KueueRelease(
        version=version,
        manifest=folder / "manifests.yaml",
        prometheus=folder / "prometheus.yaml",
        visibility_apf=folder / "visibility-apf.yaml",
        chart=folder / "chart",
    )


def jobset_binary() -> Path:
    def build(target: Path) -> None:
        # With Kueue's dependency versions, nearly every package is already in Go's build cache.
        kueue = _module_folder(KUEUE_MODULE, _JOBSET_BUILT_WITH)
        for name in ("go.mod", "go.sum"):
            shutil.copyfile(kueue / name, target.parent / name)
        _go("mod", "edit", "-replace", _JOBSET_REPLACE, cwd=target.parent)
        _go("build", "-mod=mod", "-o", str(target), JOBSET_MODULE, cwd=target.parent)

    return cache.built(f"jobset-{JOBSET_VERSION}/jobset", f"Compiling JobSet {JOBSET_VERSION}, once", build)


def jobset_manifest() -> Path:
    def build(target: Path) -> None:
        target.write_text(_kustomize(_module_folder(JOBSET_MODULE, JOBSET_VERSION) / "config/default"))

    return cache.built(f"jobset-{JOBSET_VERSION}/manifests.yaml", "Building the manifest of JobSet", build)


def karpenter_binary() -> Path:
    """Karpenter with kwok, its makers' provider for tests."""

    def build(target: Path) -> None:
        _build_with_kueue_libraries(KARPENTER_MODULE, KARPENTER_VERSION, ["kwok"], target)

    what = f"Compiling Karpenter {KARPENTER_VERSION}, once"
    return cache.built(f"karpenter-{KARPENTER_VERSION}/karpenter", what, build)


def karpenter_crds() -> list[Path]:
    """The files of Karpenter's CRDs and of KWOKNodeClass."""

    def build(target: Path) -> None:
        source = _module_folder(KARPENTER_MODULE, KARPENTER_VERSION)
        for folder in ("pkg/apis/crds", "kwok/apis/crds"):
            _copy_writable(source / folder, target)

    folder = cache.built(f"karpenter-{KARPENTER_VERSION}/crds", "Copying the CRDs of Karpenter", build)
    return sorted(folder.glob("*.yaml"))


def kai_binary(name: str) -> Path:
    """Return the path of one of `KAI_PROGRAMS`. They are compiled together."""

    def build(target: Path) -> None:
        target.mkdir()
        _build_with_kueue_libraries(KAI_MODULE, KAI_VERSION, [f"cmd/{program}" for program in KAI_PROGRAMS], target)

    return cache.built(f"kai-{KAI_VERSION}/bin", f"Compiling KAI {KAI_VERSION}, once", build) / name


def kai_chart() -> Path:
    """KAI's Helm chart, with the version that its release process would write."""

    def build(target: Path) -> None:
        _copy_writable(_module_folder(KAI_MODULE, KAI_VERSION) / "deployments/kai-scheduler", target)
        chart = yaml.safe_load((target / "Chart.yaml").read_text())
        chart.update(version=KAI_VERSION, appVersion=KAI_VERSION)
        (target / "Chart.yaml").write_text(yaml.safe_dump(chart, sort_keys=False))

    return cache.built(f"kai-{KAI_VERSION}/chart", "Copying the chart of KAI", build)


def kai_crds() -> list[Path]:
    return sorted((kai_chart() / "crds").glob("*.yaml"))


def _build_with_kueue_libraries(module: str, version: str, commands: list[str], target: Path) -> None:
    """Kueue's versions of the Kubernetes libraries are already in Go's build cache, which saves most of the time."""
    kueue = _module_folder(KUEUE_MODULE, _NEIGHBOURS_BUILT_WITH)
    replacement = "{{with .Module}}replace {{.Path}} => {{.Path}} {{.Version}}{{end}}"
    replacements = set(_go("list", "-deps", "-f", replacement, *_SHARED_LIBRARIES, cwd=kueue).splitlines())
    lines = ["module sandbox", f"go {_NEIGHBOURS_GO}", f"require {module} {version}", *sorted(replacements), ""]
    (target.parent / "go.mod").write_text("\n".join(lines))
    packages = [f"{module}/{command}" for command in commands]
    # With this setting, an older Go fetches the one that go.mod names.
    _go("build", "-mod=mod", "-ldflags=-s -w", "-o", str(target), *packages, cwd=target.parent, GOTOOLCHAIN="auto")


def _conda(package: str, version: str) -> Path:
    async def install(prefix: Path) -> None:
        import rattler  # Slow to import, and only needed once.

        downloads = cache.root() / "conda"
        try:
            records = await rattler.solve(
                ["conda-forge"],
                [f"{package}={version}"],
                gateway=rattler.Gateway(cache_dir=downloads / "index"),
                virtual_packages=rattler.VirtualPackage.detect(),
            )
            await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)
        except Exception as error:  # rattler's errors share no base class.
            raise SandboxError(f"Could not install {package} {version} from conda-forge: {error}") from error

    what = f"Installing {package} {version} from conda-forge"
    return cache.installed(f"{package}-{version}", what, lambda prefix: asyncio.run(install(prefix)))


def _go(*args: str, cwd: Path, **extra: str) -> str:
    env = {**os.environ, "CGO_ENABLED": "0", "GOWORK": "off", **extra}
    go = shutil.which("go")
    if go is None or _go_version(go) < _OLDEST_GO:
        go = str(_conda("go-nocgo", "1.26") / "bin" / "go")
        env.pop("GOROOT", None)
    return _run([go, *args], cwd, env)


def _go_version(go: str) -> tuple[int, ...]:
    answer = subprocess.run([go, "version"], capture_output=True, text=True, check=False).stdout
    found = re.search(r"go(\d+)\.(\d+)", answer)
    return tuple(map(int, found.groups())) if found else ()


def _module_folder(module: str, version: str) -> Path:
    return Path(json.loads(_go("mod", "download", "-json", f"{module}@{version}", cwd=cache.root()))["Dir"])


def _kustomize(folder: Path) -> str:
    # An empty home keeps kubectl away from the user's own configuration.
    with tempfile.TemporaryDirectory() as home:
        return _run([str(binary("kubectl")), "kustomize", str(folder)], Path(home), {"HOME": home})


def _copy_writable(source: Path, target: Path) -> None:
    shutil.copytree(source, target, copy_function=shutil.copyfile, dirs_exist_ok=True)
    for folder, _, _ in os.walk(target):
        os.chmod(folder, 0o755)  # Go's module cache is read-only, and copytree keeps that.


def _copy_chart(source: Path, target: Path, version: str) -> None:
    _copy_writable(source, target)
    values = yaml.safe_load((target / "values.yaml").read_text())
    values["controllerManager"]["manager"]["image"].update(repository=KUEUE_IMAGE, tag=version)
    (target / "values.yaml").write_text(yaml.safe_dump(values, sort_keys=False))


def _run(command: list[str], cwd: Path, env: dict[str, str]) -> str:
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, check=False)
    if result.returncode:
        raise SandboxError(f"`{' '.join(command)}` failed:\n{(result.stderr or result.stdout)[-3000:]}")
    return result.stdout
