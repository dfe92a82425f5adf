"""YAML as Kubernetes reads it: plain data, with no dates."""

from __future__ import annotations

import json
import re
from typing import Any

from .yaml_reader import YamlReader

try:
    import yaml
except ImportError:
    # The connection reports the missing library before any YAML is read.
    pass


# YAML forbids these characters, or takes them for line breaks.
_NOT_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def load_documents(text: str | bytes, unique_keys: bool = False) -> list[Any]:
    """Return the documents that are not empty, or raise ValueError."""
    try:
        return [document for document in YamlReader(text, unique_keys).documents() if document is not None]
    except yaml.YAMLError as error:
        raise ValueError("is not valid YAML: " + " ".join(str(error).split())) from error


def json_for_yaml(value: Any) -> str:
    """Return JSON that a YAML parser reads alike, as those of Helm and of the API server's apply must.

    They refuse the pair of escapes that JSON has for an emoji, so other characters stay as they are.
    """
    return _NOT_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", json.dumps(value, ensure_ascii=False))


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
