"""Sorts what was read into Kueue's objects, Kaiwo's and the rest."""

from __future__ import annotations

from collections import defaultdict

from .._inventory.crd_schema import conform
from .._inventory.wording import join_truncated, nearest
from .._kube.kinds import KUEUE_GROUP, QUEUEING_KINDS
from .._kube.kueue_api import canonical
from .._kube.objects import Obj, Ref, dig
from .findings import Findings
from .kaiwo import KAIWO_KINDS, queue_objects, read_config
from .shapes import TEXT, record

_KUEUE_VERSIONS = ("v1beta2", "v1beta1", "v1alpha1")
_METADATA = record("name", name=TEXT, namespace=TEXT, labels=record(), annotations=record())


def sort_documents(documents: list[tuple[Obj, str]], findings: Findings) -> None:
    """Add Kueue's and Kaiwo's objects to the findings, and note the rest. Each document comes with its file name."""
    others, of_kaiwo = defaultdict(list), []
    for obj, file in documents:
        kind, (group, _, version) = obj["kind"], str(obj.get("apiVersion") or "").rpartition("/")
        name = str(dig(obj, "metadata", "name") or "")
        path = f"{file}: {kind} {name}".removeprefix(": ").strip()
        if kind in KAIWO_KINDS:
            of_kaiwo.append((obj, path))
        elif kind in QUEUEING_KINDS and ("kueue" in group.lower() or not group):
            if group == KUEUE_GROUP and version in _KUEUE_VERSIONS:
                _add(obj, path, findings)
            else:
                findings.problems.error(f"{path}.apiVersion", f"must be {KUEUE_GROUP}/v1beta2 or v1beta1.")
        elif group == KUEUE_GROUP and (meant := nearest(kind, QUEUEING_KINDS, strict=True)):
            findings.problems.error(f"{path}.kind", f"is not one of Kueue's. Did you mean '{meant}'?")
        elif group == f"config.{KUEUE_GROUP}" or (kind, name) == ("ConfigMap", "kueue-manager-config"):
            findings.not_carried.append(f"{path}: copy what you changed in it to gpufleet_kueue_config.")
        elif name:
            others[kind].append(name)
    findings.not_carried += [
        f"{kind} {join_truncated(names)}: no variable holds this kind." for kind, names in others.items()
    ]

    described: list[tuple[Obj, str]] = []
    for obj, path in of_kaiwo:
        if obj["kind"] == "KaiwoConfig":
            read_config(obj, path, findings)
        else:
            described += queue_objects(obj, path, findings)
    for obj, path in described:
        _add(obj, path, findings)


def _add(obj: Obj, path: str, findings: Findings) -> None:
    errors = len(findings.problems.errors)
    metadata = conform(obj.get("metadata") or {}, _METADATA, f"{path}.metadata", findings.problems)
    for key in metadata.keys() & {"spec", "value", "description"} if isinstance(metadata, dict) else ():
        findings.problems.error(f"{path}.metadata.{key}", "is indented too far. It belongs beside `metadata`.")
    if len(findings.problems.errors) > errors:
        return
    metadata.pop("managedFields", None)
    if obj["kind"] != "LocalQueue":
        # Kustomize and Helm put a namespace on cluster-scoped objects too, and the API server ignores it.
        metadata.pop("namespace", None)
    elif not metadata.get("namespace"):
        metadata["namespace"] = "default"
        findings.notes.append(f"{path} names no namespace. It was put in 'default', as kubectl does without -n.")
    obj = canonical({**obj, "metadata": metadata})
    ref = Ref.of(obj)
    if not (earlier := findings.objects.get(ref)):
        findings.add(obj, path)
    elif any((earlier.get(key) or None) != (obj.get(key) or None) for key in ("spec", "value", "description")):
        findings.problems.error(path, f"differs from {findings.paths[ref]}. Import only one of them.")
