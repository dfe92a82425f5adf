"""The objects of a manifest."""

from __future__ import annotations

from collections.abc import Mapping

from .._kube import yaml_text
from .kinds import KindInfo
from .objects import Obj, dig, kind_of


def with_namespace(obj: Obj, kinds: Mapping[str, KindInfo], namespace: str) -> Obj:
    """Return the object with a namespace only if its kind is namespaced, and without server-set metadata."""
    metadata = {key: obj["metadata"][key] for key in ("name", "labels", "annotations") if obj["metadata"].get(key)}
    if kinds[kind_of(obj)].namespaced:
        metadata["namespace"] = obj["metadata"].get("namespace") or namespace
    return {**obj, "metadata": metadata}


def parse_objects(content: str | bytes) -> list[Obj]:
    """Return a manifest's objects, or raise ValueError with the cause."""
    objects = []
    for number, document in enumerate(yaml_text.load_documents(content), 1):
        items = (dig(document, "items") or []) if dig(document, "kind") == "List" else [document]
        for obj in items:
            if not all(isinstance(dig(obj, *key), str) for key in (["apiVersion"], ["kind"], ["metadata", "name"])):
                raise ValueError(f"is not a Kubernetes manifest: document {number} lacks apiVersion, kind or a name")
            objects.append(obj)
    if not objects:
        raise ValueError("is empty")
    return objects
