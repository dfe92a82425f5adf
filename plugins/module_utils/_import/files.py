"""Reads the objects in files and folders."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .._inventory.wording import join_truncated, nearest
from .._kube import yaml_text
from .._kube.download import fetch
from .._kube.kinds import QUEUEING_KINDS
from .._kube.limits import MAX_DEPTH, MAX_VALUES, MAX_VALUES_OF_OBJECT, is_too_large
from .._kube.objects import Obj, dig
from .._kube.yaml_reader import repeated_key
from .findings import Findings
from .kaiwo import KAIWO_KINDS

_SUFFIXES = (".yaml", ".yml", ".json")
_OUR_GROUPS = re.compile(rb"(kueue\.x-k8s\.io|kaiwo\.silogen\.ai)\\?/v")

_MOST_VALUES = {**dict.fromkeys(QUEUEING_KINDS, MAX_VALUES_OF_OBJECT), **dict.fromkeys(KAIWO_KINDS, MAX_VALUES)}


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
                found += [(obj, name) for obj in _flattened(_documents(path, content))]
            except ValueError as error:
                # In UTF-16, a zero byte stands beside each letter.
                if path != source and content is not None and not _OUR_GROUPS.search(content.replace(b"\0", b"")):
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


def _documents(path: Path, content: bytes) -> list[Any]:
    if path.suffix.lower() != ".json":
        return yaml_text.load_documents(content, unique_keys=True)
    try:
        return [json.loads(content, object_pairs_hook=_with_unique_keys)]
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise ValueError(f"is not valid JSON: {error}") from error


def _with_unique_keys(pairs: list[tuple[str, Any]]) -> Obj:
    mapping: Obj = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(repeated_key(key).partition(".")[0])
        mapping[key] = value
    return mapping


def _walk(folder: Path, findings: Findings) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        findings.problems.error(str(error.filename), f"cannot be read: {error.strerror}.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for link in (path for name in folders if (path := Path(parent, name)).is_symlink()):
            findings.notes.append(f"The link {link.relative_to(folder.parent)} was not followed. Name it to import it.")
        yield from (Path(parent, n) for n in sorted(names) if n.lower().endswith(_SUFFIXES) and not n.startswith("."))


def _flattened(value: Any, inherited: Obj | None = None, depth: int = 0) -> Iterator[Obj]:
    if isinstance(value, list) and depth < MAX_DEPTH:
        for item in value:
            yield from _flattened(item, inherited, depth + 1)
    elif isinstance(value, str) and value.startswith("apiVersion:") and _names_our_group(value):
        raise ValueError("has an object that YAML reads as one text. Put a space after each colon")
    elif isinstance(value, dict):
        obj = {**inherited, **value} if inherited else value
        _check_spelling(obj)
        _check_list(obj)
        if not isinstance(kind := obj.get("kind"), str):
            return
        if kind.endswith("List") and "items" in obj:
            # The API server leaves both out of a typed list's items.
            typed = {"apiVersion": obj.get("apiVersion"), "kind": kind.removesuffix("List")} if kind != "List" else None
            yield from _flattened(obj["items"], typed, depth + 1)
        elif (most := _MOST_VALUES.get(kind)) and is_too_large(obj, most):
            raise ValueError(f"has a {kind} of over {most:,} values or {MAX_DEPTH} levels")
        else:
            yield obj


def _check_spelling(obj: Obj) -> None:
    """Refuse what is meant to be an object or a list of them, but would be passed over."""
    kind = obj.get("kind")
    needed = "items" if str(kind).endswith("List") else None if isinstance(kind, str) and kind else "kind"
    if not needed or obj.get(needed):
        return
    typed = next(
        (key for key in obj if isinstance(key, str) and key != needed and nearest(key, [needed], strict=True)), None
    )
    is_ours = _names_our_group(obj.get("apiVersion"))
    name = f" '{named}'" if isinstance(named := dig(obj, "metadata", "name"), str) else ""
    if typed and (is_ours or needed == "items" or obj[typed] in (*QUEUEING_KINDS, *KAIWO_KINDS, "List")):
        raise ValueError(f"has an object{name} with the key `{typed}`. Write `{needed}`")
    if is_ours and needed == "kind":
        raise ValueError(f"has an object{name} of {obj['apiVersion']} without a `kind`")


def _check_list(obj: Obj) -> None:
    """Refuse what holds Kueue's objects but is no List. Other kinds that embed some are passed over."""
    kind = str(obj.get("kind") or "")
    if not (kind.lower().endswith("list") or (not kind and "items" in obj)):
        return
    for key, items in obj.items():
        is_read = key == "items" and kind.endswith("List")
        if not is_read and isinstance(items, list) and any(_names_our_group(dig(item, "apiVersion")) for item in items):
            raise ValueError(f"has objects under `{key}` that would be lost. A list needs `kind: List` and `items`")


def _names_our_group(text: Any) -> bool:
    return isinstance(text, str) and bool(_OUR_GROUPS.search(text.encode(errors="replace")))
