"""The Kueue release that a run installs or keeps in shape."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ..._cluster.installation import config_map_name, config_of, is_controller, manager_container
from ..._inventory.problems import Problems
from ..._kube.download import RELEASES, beside, fetch, shown
from ..._kube.helm.chart import Chart
from ..._kube.helm.history import HelmHistory
from ..._kube.manifest import parse_objects
from ..._kube.objects import Obj, Ref, dig
from ..._kube.version import Version
from .variables import InstallSettings

_MANIFEST = "gpufleet_kueue_manifest"


@dataclass(frozen=True)
class Release:
    version: Version | None
    objects: list[Obj]
    deployment: Obj
    config_map: Obj
    config: Obj
    # The integrations that a run turns on beside those of `config`.
    added_frameworks: list[str] = field(default_factory=list)
    # Set when Helm installs it.
    chart: Chart | None = None
    # What Helm has installed so far, whichever way this run installs, and which of those objects exist.
    history: HelmHistory = field(default_factory=HelmHistory)
    recorded: list[Ref] = field(default_factory=list)

    @property
    def namespace(self) -> str:
        return str(self.deployment["metadata"].get("namespace") or self.history.namespace)


def target_version(settings: InstallSettings, present: Version | None, problems: Problems) -> Version | None:
    """Return the version to fetch when no manifest or chart names one."""
    version = settings.kueue_version or present
    if version is None or version.patch is None:
        problems.error(
            "gpufleet_kueue_version",
            "the installed Kueue's image does not name its release. Set this variable, or name a manifest or chart, "
            "or set gpufleet_kueue_install to external.",
        )
        return None
    return version


def with_version(release: Release, settings: InstallSettings, source: str, problems: Problems) -> Release:
    asked = settings.kueue_version
    if asked and release.version and not release.version.same_as(asked):
        problems.error("gpufleet_kueue_version", f"is {asked}, but {source} holds Kueue {release.version}.")
        return release
    return replace(release, version=asked or release.version)


def load_release(settings: InstallSettings, present: Version | None, problems: Problems) -> Release | None:
    if not (source := settings.kueue_manifest):
        if not (version := target_version(settings, present, problems)):
            return None
        source = f"{RELEASES}/{version}/manifests.yaml"
    objects = _load(source, settings.kueue_checksum, _MANIFEST, problems)
    release = release_of(objects, shown(source), _MANIFEST, problems) if objects else None
    if not release:
        return None
    release = with_version(release, settings, shown(source), problems)
    for name, wanted, given in (
        ("prometheus", settings.kueue_prometheus, settings.kueue_prometheus_manifest),
        ("visibility_apf", settings.kueue_visibility_apf, settings.kueue_visibility_apf_manifest),
    ):
        if wanted:
            asset = given or beside(source, f"{name.replace('_', '-')}.yaml")
            release = replace(
                release, objects=release.objects + _load(asset, None, f"gpufleet_kueue_{name}_manifest", problems)
            )
    return release


def release_of(objects: list[Obj], source: str, variable: str, problems: Problems) -> Release | None:
    deployments = [
        obj for obj in objects if obj["kind"] == "Deployment" and dig(obj, "spec", "template", "spec", "containers")
    ]
    deployment = next(filter(is_controller, deployments), None)
    name = config_map_name(deployment) if deployment else None
    config_map = next((obj for obj in objects if obj["kind"] == "ConfigMap" and obj["metadata"]["name"] == name), None)
    config = config_of(config_map)
    kinds = {obj["kind"] for obj in objects}
    if not (
        deployment and config_map and config and {"CustomResourceDefinition", "MutatingWebhookConfiguration"} <= kinds
    ):
        problems.error(
            variable,
            f"{source} is not a whole Kueue release: it lacks the CRDs, controller, configuration or webhooks.",
        )
        return None
    version = Version.of_image(manager_container(deployment).get("image", ""))
    return Release(version, objects, deployment, config_map, config)


def _load(source: str, checksum: str | None, variable: str, problems: Problems) -> list[Obj]:
    try:
        return parse_objects(fetch(source, checksum))
    except ValueError as error:
        problems.error(variable, f"{shown(source)} {error}.")
        return []
