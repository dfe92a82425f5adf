"""The JSON Schema of a file of variables. Draft 7, which every editor knows."""

from collections.abc import Mapping
from typing import Any

from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.shape import (
    ANY_TEXT,
    Entries,
    Key,
    Keys,
    Numbers,
    Shape,
)
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.variables import PREFIX

from tools.generate.variables import written_default

Schema = dict[str, Any]

_VAULTED = r"^\s*\$ANSIBLE_VAULT;"
# Only Ansible knows what a template or a vaulted string stands for.
_KNOWN_LATER = rf"\{{[{{%]|{_VAULTED}"


def json_schema(variables: Mapping[str, Key]) -> Schema:
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Variables of gpufleet.kueue",
        "type": ["object", "null", "string"],
        "pattern": _VAULTED,
        "properties": {name: _key(key, f"#/properties/{name}") for name, key in variables.items()},
        "patternProperties": {f"^(?!{PREFIX})": {}},
        "additionalProperties": False,
    }


def _key(key: Key, pointer: str) -> Schema:
    default = written_default(key)
    return {
        "description": key.description,
        **({} if default is None else {"default": default}),
        **_value(key.shape, pointer, may_be_empty=not key.required),
    }


def _value(shape: Shape, pointer: str, may_be_empty: bool = True) -> Schema:
    """One schema for all spellings. A keyword only applies to values of its own type, and under anyOf an editor
    would have to guess which alternative's error to show."""
    types = {
        "array": shape.items,
        "object": shape.mappings,
        "boolean": shape.booleans,
        "integer" if all(numbers.whole for numbers in shape.numbers) else "number": shape.numbers,
        "string": True,
        "null": may_be_empty,
    }
    schema: Schema = {"type": [name for name, accepted in types.items() if accepted], **_range(shape.numbers)}
    if len(shape.booleans) == 1:
        schema["not"] = {"const": True not in shape.booleans}
    if shape.items:
        schema |= {"maxItems": shape.items.most, "items": _value(shape.items.item, f"{pointer}/items")}
    if shape.mappings and shape.items and shape.mappings == shape.items.item.mappings:
        # A lone entry in place of the list.
        schema |= {"if": {"type": "object"}, "then": {"$ref": f"{pointer}/items"}}
    elif len(shape.mappings) == 1:
        schema |= _mapping(shape.mappings[0], pointer)
    elif shape.mappings:
        schema["anyOf"] = [_mapping(item, f"{pointer}/anyOf/{index}") for index, item in enumerate(shape.mappings)]
    if shape.choices:
        # Editors offer these. An enum would refuse the other spellings.
        schema["examples"] = list(shape.choices)
    return schema | _text(shape, may_be_empty, _KNOWN_LATER)


def _range(ranges: tuple[Numbers, ...]) -> Schema:
    schema = {}
    for keyword, outermost in (("minimum", min), ("maximum", max)):
        bounds = [getattr(numbers, keyword) for numbers in ranges]
        if bounds and None not in bounds:
            schema[keyword] = outermost(bounds)
    return schema


def _mapping(mapping: Keys | Entries, pointer: str) -> Schema:
    if isinstance(mapping, Keys):
        required = [name for name, key in mapping.keys.items() if key.required]
        return {
            "properties": {name: _key(key, f"{pointer}/properties/{name}") for name, key in mapping.keys.items()},
            "additionalProperties": False,
            **({"required": required} if required else {}),
        }
    schema = {
        "propertyNames": _text(mapping.key, True),
        "additionalProperties": mapping.value and _value(mapping.value, f"{pointer}/additionalProperties"),
    }
    return {keyword: rule for keyword, rule in schema.items() if rule}


def _text(shape: Shape, may_be_empty: bool, *further_patterns: str) -> Schema:
    if may_be_empty and ANY_TEXT in shape.texts:
        return {}
    texts = "|".join(shape.texts)
    whole = rf"^[\s\ufeff]*(?:{texts})?\s*$" if may_be_empty else rf"^[\s\ufeff]*(?=\S)(?:{texts})\s*$"
    # yaml-language-server shows this message in place of the pattern.
    return {"pattern": "|".join((whole, *further_patterns)), "patternErrorMessage": f"Must be {shape.summary}."}
