"""Checks an object against its CRD's schema, so that the server's refusal never comes after a first write."""

from __future__ import annotations

import re
from typing import Any

from .._kube.objects import Obj
from .fields import Boolean, Choice, Invalid, Number, as_mapping, as_text, child, describe, trimmed
from .kubernetes_fields import read_amount
from .problems import Problems
from .wording import suggest


def conform(value: Any, schema: Obj, path: str, problems: Problems) -> Any:
    """Return the value in the types that the schema wants, without keys left empty."""
    try:
        return _conform(value, schema, path, problems)
    except Invalid as error:
        problems.error(path, str(error))
        return value


def _conform(value: Any, schema: Obj, path: str, problems: Problems) -> Any:
    if schema.get("x-kubernetes-int-or-string"):
        read_amount("", value)
        return value if isinstance(value, int) else trimmed(str(value)).replace(" ", "")
    match schema.get("type"):
        case "object":
            return _conform_object(as_mapping(value), schema, path, problems)
        case "array":
            items = value if isinstance(value, list) else [value]
            _check_size(len(items), schema.get("minItems"), schema.get("maxItems"), "entries")
            return [conform(item, schema.get("items", {}), f"{path}[{i}]", problems) for i, item in enumerate(items)]
        case "string":
            return _conform_text(value, schema, path, problems)
        case "integer":
            bounds = Number(schema.get("minimum", -(2**63)), schema.get("maximum", 2**63 - 1))
            return bounds.convert(value, path, problems)
        case "boolean":
            return Boolean().convert(value, path, problems)
    return value


def _conform_object(value: Obj, schema: Obj, path: str, problems: Problems) -> Obj:
    known, others = schema.get("properties") or {}, schema.get("additionalProperties")
    if not known and not isinstance(others, dict):
        return value
    result = {}
    for key, item in value.items():
        if key not in known and not others:
            problems.error(child(path, key), f"this Kueue release has no such field. {suggest(str(key), known)}")
        elif item is not None:
            result[key] = conform(item, known.get(key) or others or {}, child(path, key), problems)
    for key in schema.get("required") or []:
        if key not in result and "default" not in known.get(key, {}):
            problems.error(child(path, key), "is required.")
    _check_size(len(result), None, schema.get("maxProperties"), "entries")
    return result


def _conform_text(value: Any, schema: Obj, path: str, problems: Problems) -> str:
    if "enum" in schema:
        return Choice(schema["enum"]).convert(value, path, problems)
    if value is None:
        raise Invalid("is empty.")
    text = as_text(value)
    _check_size(len(text), schema.get("minLength"), schema.get("maxLength"), "characters")
    if "pattern" in schema and not _matches(schema["pattern"], text):
        raise Invalid(f"{describe(text)} does not have the form that Kueue requires: {schema['pattern']}")
    return text


def _matches(pattern: str, text: str) -> bool:
    """Tell whether text matches a Go pattern. A pattern that Python cannot read is left to the server."""
    try:
        return bool(re.search(pattern.replace("^(?i)", "(?i)^"), text))
    except re.error:
        return True


def _check_size(size: int, least: int | None, most: int | None, unit: str) -> None:
    if most is not None and size > most:
        raise Invalid(f"has {size} {unit}, and this Kueue release allows {most}.")
    if least is not None and size < least:
        raise Invalid(f"has {size} {unit}, and Kueue needs at least {least}.")
