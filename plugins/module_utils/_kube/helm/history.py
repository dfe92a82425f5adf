"""Helm's records of a release, and the labels and annotations by which it knows the release's objects."""

from __future__ import annotations

import base64
import json
import zlib
from dataclasses import dataclass, field
from functools import cached_property

from ..._kube import yaml_text
from ..client import Client
from ..failure import Failure
from ..kinds import KNOWN_KINDS
from ..limits import MAX_MANIFEST_BYTES
from ..names import KUEUE_NAMESPACE, MANAGED_BY_LABEL
from ..objects import Obj, Ref, annotations_of, dig, labels_of, with_metadata

NAME_ANNOTATION = "meta.helm.sh/release-name"
NAMESPACE_ANNOTATION = "meta.helm.sh/release-namespace"
# A value that the chart ignores, by which we know our own release.
MARKER_VALUE = "gpufleet"


@dataclass
class HelmHistory:
    name: str = "kueue"
    namespace: str = KUEUE_NAMESPACE
    # One Secret for each revision, the oldest first. Empty when there is no release.
    records: list[Obj] = field(default_factory=list)

    @property
    def ref(self) -> Ref:
        return Ref("Helm release", self.namespace, self.name)

    @property
    def revision(self) -> int:
        return _revision(self.records[-1]) if self.records else 0

    @property
    def unfinished(self) -> list[Obj]:
        """Return the revisions since the last one that succeeded."""
        done = max((_revision(record) for record in self.records if _succeeded(record)), default=0)
        return [record for record in self.records if _revision(record) > done]

    @property
    def is_deployed(self) -> bool:
        return bool(self.records) and labels_of(self.records[-1]).get("status") == "deployed"

    @property
    def values(self) -> Obj:
        return self._newest.get("config") or {}

    @property
    def is_ours(self) -> bool:
        return MARKER_VALUE in self.values

    @property
    def chart_name(self) -> str:
        return str(dig(self._newest, "chart", "metadata", "name"))

    @property
    def chart_version(self) -> str | None:
        version: str | None = dig(self._newest, "chart", "metadata", "version")
        return version

    @property
    def manifest(self) -> str:
        return str(self._newest.get("manifest") or "")

    @cached_property
    def objects(self) -> list[Obj]:
        """Return the objects that Helm may have made, in the last good revision and in the attempts since."""
        records = self.records[-len(self.unfinished) - 1 :]
        documents = [
            doc for record in records for doc in yaml_text.load_documents(_decoded(record).get("manifest", ""))
        ]
        return [document for document in documents if dig(document, "metadata", "name")]

    @cached_property
    def _newest(self) -> Obj:
        return _decoded(self.records[-1]) if self.records else {}


def read_records(client: Client, name: str, namespace: str) -> HelmHistory:
    records = client.list_objects(KNOWN_KINDS["Secret"], namespace, f"owner=helm,name={name}")
    return HelmHistory(name, namespace, sorted(records, key=_revision))


def _revision(record: Obj) -> int:
    return int(labels_of(record).get("version", 0))


def _succeeded(record: Obj) -> bool:
    return labels_of(record).get("status") in ("deployed", "superseded")


def _decoded(record: Obj) -> Obj:
    try:
        packed = base64.b64decode(base64.b64decode(record["data"]["release"]))
        release: Obj = json.loads(zlib.decompressobj(wbits=31).decompress(packed, MAX_MANIFEST_BYTES))
    except (KeyError, ValueError, zlib.error) as error:
        raise Failure(f"Helm's record in {Ref.of(record)} is damaged. Delete that Secret and run again.") from error
    return release


# Helm then spares the object, both in an upgrade and in `helm uninstall`.
KEEP = {"helm.sh/resource-policy": "keep"}
HELM_LABEL = {MANAGED_BY_LABEL: "Helm"}


def ownership(history: HelmHistory) -> dict[str, str]:
    return {NAME_ANNOTATION: history.name, NAMESPACE_ANNOTATION: history.namespace}


def in_release(obj: Obj, history: HelmHistory) -> Obj:
    """Add Helm's label and annotations. CRDs also get `keep`, as deleting them would delete every queue."""
    kept = KEEP if obj["kind"] == "CustomResourceDefinition" else {}
    return with_metadata(with_metadata(obj, "labels", HELM_LABEL), "annotations", {**ownership(history), **kept})


def is_in_release(obj: Obj, history: HelmHistory) -> bool:
    return HELM_LABEL.items() <= labels_of(obj).items() and ownership(history).items() <= annotations_of(obj).items()
