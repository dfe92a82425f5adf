"""YAML as Kubernetes reads it: plain data, with no dates."""

from __future__ import annotations

from functools import cache
from typing import Any

from .limits import MAX_DEPTH, MAX_VALUES, is_too_large

try:
    import yaml
except ImportError:
    # The connection reports the missing library before any YAML is read.
    pass


@cache
def _loader() -> Any:
    loader: Any = type("PlainLoader", (getattr(yaml, "CSafeLoader", yaml.SafeLoader),), {})
    for tag in ("timestamp", "value"):
        loader.add_constructor(f"tag:yaml.org,2002:{tag}", lambda _, node: node.value)
    return loader


def load_documents(text: str | bytes) -> list[Any]:
    """Return the documents that are not empty, or raise ValueError."""
    try:
        documents = [document for document in yaml.load_all(text, _loader()) if document is not None]
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError("is not valid YAML: " + " ".join(str(error).split())) from error
    if is_too_large(documents):
        raise ValueError(f"expands to over {MAX_VALUES:,} values or {MAX_DEPTH} levels. Check its YAML aliases")
    return documents


def load(text: str | bytes) -> Any:
    documents = load_documents(text)
    return documents[0] if documents else None


def dump(value: Any) -> str:
    dumper: Any = type("PlainDumper", (getattr(yaml, "CSafeDumper", yaml.SafeDumper),), {})
    dumper.ignore_aliases = lambda *_: True
    dumper.add_representer(str, _represent_text)
    return str(yaml.dump(value, Dumper=dumper, sort_keys=False, width=120, allow_unicode=True))


def _represent_text(dumper: Any, text: str) -> Any:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style="|" if "\n" in text else None)
