"""The variables that say how Kueue is installed."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from ..._inventory.fields import AnyMapping, Boolean, Choice, Field, Invalid, Option, Text, describe, trimmed
from ..._inventory.problems import Problems
from ..._inventory.shape import Shape, any_case
from ..._kube.objects import Obj
from ..._kube.version import Version
from ..._model.releases import OLDEST_KUEUE, PINNED_KUEUE

CHART = "gpufleet_kueue_chart"


@dataclass(frozen=True)
class InstallSettings:
    kueue_install: str = "manifest"
    kueue_version: Version | None = None
    kueue_manifest: str | None = None
    kueue_checksum: str | None = None
    kueue_config: Obj = field(default_factory=dict)
    kueue_prometheus: bool = False
    kueue_prometheus_manifest: str | None = None
    kueue_visibility_apf: bool = False
    kueue_visibility_apf_manifest: str | None = None
    kueue_chart: str = "oci://registry.k8s.io/kueue/charts/kueue"
    kueue_helm_values: Obj = field(default_factory=dict)
    kueue_helm_binary: str = "helm"
    kueue_delete_crds: bool = False

    @property
    def is_external(self) -> bool:
        return self.kueue_install == "external"


class KueueVersion(Field):
    def convert(self, value: Any, path: str, problems: Problems) -> Version:
        text = trimmed(str(value)).lower()
        version = Version.parse(text) if re.fullmatch(r"v?[0-9.]+", text) else None
        if not version or version.patch is None:
            raise Invalid(f"{describe(value)} is not a release. Give all three numbers, as in {PINNED_KUEUE}.")
        if version.series < OLDEST_KUEUE.series:
            raise Invalid(f"{version} is older than {OLDEST_KUEUE}, the oldest supported Kueue.")
        return version

    def shape(self) -> Shape:
        return Shape(
            f"a release with all three numbers, such as {PINNED_KUEUE}", "str", (r"[Vv]?[0-9]+\.[0-9]+\.[0-9]+",)
        )


class Checksum(Field):
    def convert(self, value: Any, path: str, problems: Problems) -> str:
        match = re.fullmatch(r"(?:sha256:|sha512:)?([0-9a-f]{64}|[0-9a-f]{128})", trimmed(str(value)).lower())
        if not match:
            raise Invalid(f"{describe(value)} is not a checksum. Write sha256: and 64 hexadecimal digits.")
        return f"sha{len(match[1]) * 4}:{match[1]}"

    def shape(self) -> Shape:
        pattern = f"(?:{any_case(['sha256:', 'sha512:'])})?(?:[0-9A-Fa-f]{{64}}){{1,2}}"
        return Shape("sha256: or sha512: and a hexadecimal digest", "str", (pattern,))


INSTALL_VARIABLES = {
    "kueue_install": Option(Choice(("manifest", "helm", "external")), "How Kueue is installed."),
    "kueue_version": Option(KueueVersion(), "The release of Kueue. Unset keeps what is installed."),
    "kueue_manifest": Option(Text(), "Path or URL of the release manifest."),
    "kueue_checksum": Option(Checksum(), "Checksum of the release manifest."),
    "kueue_config": Option(AnyMapping(), "Merged over the release's controller Configuration."),
    "kueue_prometheus": Option(Boolean(), "Install the release's ServiceMonitor."),
    "kueue_prometheus_manifest": Option(Text(), "Path or URL of prometheus.yaml, if not beside the manifest."),
    "kueue_visibility_apf": Option(Boolean(), "Install flow control for the visibility API."),
    "kueue_visibility_apf_manifest": Option(Text(), "Path or URL of visibility-apf.yaml, if not beside the manifest."),
    "kueue_chart": Option(Text(), "Reference or path of the Helm chart."),
    "kueue_helm_values": Option(AnyMapping(), "Further values for the chart."),
    "kueue_helm_binary": Option(Text(), "Name or path of the helm program."),
    "kueue_delete_crds": Option(Boolean(), "Whether the uninstall playbook deletes Kueue's CRDs too."),
}
