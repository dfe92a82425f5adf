"""Reads the objects in files and folders."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .._inventory.wording import join_truncated
from .._kube import yaml_text
from .._kube.download import fetch
from .._kube.objects import Obj
from .findings import Findings

_SUFFIXES = (".yaml", ".yml", ".json")
_OUR_GROUPS = re.compile(rb"kueue\.x-k8s\.io/v|kaiwo\.silogen\.ai/v")


def read_files(sources: list[str], findings: Findings) -> list[tuple[Obj, str]]:
    """Return every mapping that has a kind, with the name of its file."""
    found, skipped = [], []
    for source in map(Path, sources):
        paths = _walk(source, findings) if source.is_dir() else [source]
        for path in paths:
            name = str(path.relative_to(source.parent))
            content = None
            try:
                content = fetch(str(path))
                found += [(obj, name) for obj in _flattened(yaml_text.load_documents(content))]
            except ValueError as error:
                if path != source and content is not None and not _OUR_GROUPS.search(content):
                    skipped.append(name)
                else:
                    advice = " If it is a template, render it first." if b"{{" in (content or b"") else ""
                    findings.problems.error(str(path), f"{error}.{advice}")
            if path.stem.lower() == "kustomization":
                findings.notes.append(f"{name} was not applied. If it changes objects, import kustomize's output.")
    if skipped:
        findings.notes.append(
            f"Skipped, as they are not YAML and name no object of Kueue or Kaiwo: {join_truncated(skipped)}."
        )
    return found


def _walk(folder: Path, findings: Findings) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        findings.problems.error(str(error.filename), f"cannot be read: {error.strerror}.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for link in (path for name in folders if (path := Path(parent, name)).is_symlink()):
            findings.notes.append(f"The link {link.relative_to(folder.parent)} was not followed. Name it to import it.")
        yield from (Path(parent, n) for n in sorted(names) if n.lower().endswith(_SUFFIXES) and not n.startswith("."))


def _flattened(value: Any, inherited: Obj | None = None) -> Iterator[Obj]:
    if isinstance(value, list):
        for item in value:
            yield from _flattened(item, inherited)
    elif isinstance(value, dict) and isinstance((obj := {**(inherited or {}), **value}).get("kind"), str):
        if obj["kind"].endswith("List") and "items" in obj:
            # The API server leaves both out of a typed list's items.
            typed = {"apiVersion": obj.get("apiVersion"), "kind": obj["kind"].removesuffix("List")}
            yield from _flattened(obj["items"], typed)
        else:
            yield obj
