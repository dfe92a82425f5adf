"""Finds the Kueue controller in a cluster."""

from __future__ import annotations

import json

from .._inventory.wording import join_truncated
from .._kube import yaml_text
from .._kube.client import Client
from .._kube.failure import Failure
from .._kube.kinds import KNOWN_KINDS, KUEUE_GROUP
from .._kube.names import MANAGED_BY_LABEL
from .._kube.objects import Obj, Ref, annotations_of, labels_of
from .._kube.version import Version
from .._model.releases import PINNED_KUEUE
from .cluster import Installation

CONFIG_KEY = "controller_manager_config.yaml"
# On the Deployment, for images that are named by digest alone, and on the CRDs, which outlive it.
VERSION_ANNOTATION = "gpufleet/kueue-version"
# On the Deployment: [apiVersion, kind] of the manifest's objects that no listing would find again.
KINDS_ANNOTATION = "gpufleet/other-kinds"


def manager_container(deployment: Obj) -> Obj:
    containers: list[Obj] = deployment["spec"]["template"]["spec"]["containers"]
    return next((container for container in containers if container["name"] == "manager"), containers[0])


def is_controller(deployment: Obj) -> bool:
    repository = manager_container(deployment).get("image", "").partition("@")[0].rpartition("/")[2].partition(":")[0]
    named = labels_of(deployment).get("app.kubernetes.io/name") == "kueue"
    return repository == "kueue" or (named and deployment["metadata"]["name"].endswith("controller-manager"))


def config_map_name(deployment: Obj) -> str | None:
    volumes = deployment["spec"]["template"]["spec"].get("volumes") or []
    names = [volume["configMap"]["name"] for volume in volumes if "configMap" in volume]
    return next((name for name in names if "manager-config" in name), names[0] if names else None)


def read_installation(client: Client) -> Installation | None:
    candidates = client.list_objects(KNOWN_KINDS["Deployment"], selector="control-plane=controller-manager")
    found = [deployment for deployment in candidates if is_controller(deployment)]
    if len(found) > 1:
        raise Failure(f"Kueue is installed twice: {join_truncated(str(Ref.of(obj)) for obj in found)}. Remove one.")
    if not found:
        return None
    deployment = found[0]
    version = Version.of_image(manager_container(deployment).get("image", ""))
    version = version or Version.parse(annotations_of(deployment).get(VERSION_ANNOTATION, ""))
    name = config_map_name(deployment)
    config_map = client.get(KNOWN_KINDS["ConfigMap"].path(deployment["metadata"]["namespace"], name)) if name else None
    return Installation(deployment, version, config_of(config_map))


def crd_release(crd: Obj) -> Version | None:
    labels = labels_of(crd)
    by_helm = labels.get("app.kubernetes.io/version", "") if labels.get(MANAGED_BY_LABEL) == "Helm" else ""
    return Version.parse(by_helm) or Version.parse(annotations_of(crd).get(VERSION_ANNOTATION, ""))


def present_release(client: Client, installed: Installation | None) -> Version | None:
    """Return the Kueue version to use when gpufleet_kueue_version is unset."""
    if installed:
        return installed.version
    crd = client.get(KNOWN_KINDS["CustomResourceDefinition"].path(name=f"resourceflavors.{KUEUE_GROUP}"))
    return (crd_release(crd) if crd else None) or PINNED_KUEUE


def other_kinds(installed: Installation | None) -> list[Obj]:
    try:
        pairs = json.loads(annotations_of(installed.deployment)[KINDS_ANNOTATION]) if installed else []
        return [{"apiVersion": str(api_version), "kind": str(kind)} for api_version, kind in pairs]
    except (KeyError, ValueError, TypeError):
        return []


def config_of(config_map: Obj | None) -> Obj | None:
    try:
        config = yaml_text.load(((config_map or {}).get("data") or {}).get(CONFIG_KEY, ""))
    except ValueError:
        return None
    return config if isinstance(config, dict) else None
