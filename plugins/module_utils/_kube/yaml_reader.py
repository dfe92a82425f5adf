"""Builds values straight from the parser's events.

PyYAML's own way first makes a node with two positions for each value, which takes over 200 times a dense file's size.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .limits import MAX_DEPTH, MAX_VALUES

try:
    import yaml
except ImportError:
    # The connection reports the missing library before any YAML is read.
    pass

_TAG = "tag:yaml.org,2002:"
# Kubernetes reads dates as text.
_TEXT_TAGS = frozenset(_TAG + name for name in ("str", "timestamp", "value", "merge"))
_OTHER_TAGS = frozenset(_TAG + name for name in ("null", "bool", "int", "float", "binary"))


def repeated_key(key: Any) -> str:
    between = (
        " If a new object starts there, put a line `---` before it."
        if key in ("apiVersion", "kind", "metadata", "spec")
        else ""
    )
    return f"has the key '{key}' twice in one mapping, so the first would be lost.{between}".rstrip(".")


class YamlReader:
    def __init__(self, text: str | bytes, unique_keys: bool) -> None:
        self._loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)(text)
        self._unique_keys = unique_keys
        # Each anchor's value, and how many values and levels it stands for.
        self._anchors: dict[str, tuple[Any, int, int]] = {}
        self._values = self._copied = self._deepest = 0

    def documents(self) -> Iterator[Any]:
        while event := self._loader.get_event():
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors = {}
                yield self._value(self._loader.get_event(), 0)

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        if depth > MAX_DEPTH:
            raise _error(event, f"is nested over {MAX_DEPTH} levels deep")
        before, deepest = self._values, self._deepest
        self._values, self._deepest = before + 1, depth
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif event.tag not in (None, "!", f"{_TAG}seq", f"{_TAG}map"):
            raise _error(event, f"has the tag {event.tag}, which Kubernetes does not know")
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._until(yaml.SequenceEndEvent)]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before, self._deepest - depth
        self._deepest = max(deepest, self._deepest)
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise _error(event, f"uses the alias *{event.anchor} before its anchor is complete")
        value, size, levels = self._anchors[event.anchor]
        self._values, self._copied = self._values + size, self._copied + size
        self._deepest = max(self._deepest, depth + levels)
        if self._copied > MAX_VALUES or self._deepest > MAX_DEPTH:
            raise _error(event, f"expands to over {MAX_VALUES:,} values or {MAX_DEPTH} levels. Check its YAML aliases")
        return value

    def _scalar(self, event: Any) -> Any:
        loader = self._loader
        tag = loader.resolve(yaml.ScalarNode, event.value, event.implicit) if event.tag in (None, "!") else event.tag
        if tag in _TEXT_TAGS:
            return event.value
        if tag not in _OTHER_TAGS:
            raise _error(event, f"has the tag {tag}, which Kubernetes does not know")
        try:
            return loader.yaml_constructors[tag](loader, yaml.ScalarNode(tag, event.value))
        except (ValueError, LookupError) as error:
            raise _error(event, f"has a value that is no {tag.removeprefix(_TAG)}") from error

    def _mapping(self, depth: int) -> dict[Any, Any]:
        own: dict[Any, Any] = {}
        merged: dict[Any, Any] = {}
        for event in self._until(yaml.MappingEndEvent):
            key, value = self._value(event, depth), self._value(self._loader.get_event(), depth)
            if isinstance(key, dict | list):
                raise _error(event, "has a mapping or a list as a key")
            if key == "<<" and isinstance(event, yaml.ScalarEvent) and not event.style:
                for part in value if isinstance(value, list) else [value]:
                    if not isinstance(part, dict):
                        raise _error(event, "merges something that is not a mapping")
                    merged = {**part, **merged}
            elif self._unique_keys and key in own:
                raise _error(event, repeated_key(key))
            else:
                own[key] = value
        return {**merged, **own} if merged else own

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := self._loader.get_event(), end):
            yield event


def _error(event: Any, cause: str) -> ValueError:
    return ValueError(f"at line {event.start_mark.line + 1} {cause}")
