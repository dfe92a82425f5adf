"""Fields that cannot be changed in place."""

from __future__ import annotations

from .._kube.kinds import KindInfo
from .._kube.objects import Obj, dig
from .._kube.version import Version
from .._model.releases import MUTABLE_FLAVOR_LABELS, MUTABLE_FLAVOR_TAINTS


def immutable_changes(kind: KindInfo, live: Obj, before: Obj, desired: Obj, version: Version | None) -> list[str]:
    """Return the immutable fields that would change. `before` is the projection of `live` onto `desired`."""
    fields = list(kind.immutable)
    if kind.key == "ResourceFlavor" and dig(live, "spec", "topologyName"):
        fields = ["spec.topologyName"]
        if not MUTABLE_FLAVOR_LABELS.is_known_in(version):
            fields += ["spec.nodeLabels", "spec.tolerations"]
        if not MUTABLE_FLAVOR_TAINTS.is_known_in(version):
            fields += ["spec.nodeTaints"]
    return [field for field in fields if dig(before, *field.split(".")) != dig(desired, *field.split("."))]
