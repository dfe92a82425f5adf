"""Steps as JSON, for their way from the module that plans to the one that applies."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from .._kube.packing import pack
from .execute import Step

# No label, annotation or Helm value can have this name.
_TYPE = "$type"


def encode(value: Any) -> Any:
    """Turn dataclasses, and lists of them, into plain data. Mappings are taken to be plain already."""
    if is_dataclass(value):
        return {_TYPE: type(value).__name__, **{each.name: encode(getattr(value, each.name)) for each in fields(value)}}
    return [encode(item) for item in value] if isinstance(value, list | tuple) else value


def decode(value: Any, types: Mapping[str, Callable[..., Any]]) -> Any:
    if isinstance(value, dict) and _TYPE in value:
        return types[value[_TYPE]](**{name: decode(item, types) for name, item in value.items() if name != _TYPE})
    return [decode(item, types) for item in value] if isinstance(value, list) else value


def pack_steps(steps: Iterable[Step]) -> str:
    return pack(encode(list(steps)))
