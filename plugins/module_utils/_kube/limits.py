"""Sizes far above real use, beyond which a run refuses quickly instead of exhausting the machine."""

from __future__ import annotations

from typing import Any

MAX_NODES = 20_000
MAX_TEAMS = 5_000
MAX_FURTHER_QUEUES = 32
MAX_RESERVATIONS = 200
MAX_DEPARTMENT_LEVELS = 8
MAX_ACCELERATORS = 30
MAX_DEFAULT_VARIABLES = 100
MAX_DEFAULT_VOLUMES = 16
MAX_POOLS = 256
MAX_OVERLAYS = 200
MAX_LIST_LENGTH = 10_000
MAX_MANIFEST_BYTES = 32 * 2**20
# The API server's limits: characters of a CEL expression, bytes of all annotations, and bytes of an object, less room
# for what the server adds.
MAX_EXPRESSION = 100_000
MAX_ANNOTATION_BYTES = 256 * 2**10
MAX_OBJECT_BYTES = 1_400_000
# Values and nesting after YAML aliases are expanded.
MAX_VALUES = 1_000_000
MAX_DEPTH = 100
# Of one imported object. Kueue's CRDs allow far fewer.
MAX_VALUES_OF_OBJECT = 50_000


def is_too_large(value: Any, most: int = MAX_VALUES) -> bool:
    """Tell whether expanding a value's aliases would exceed the limits, without expanding them."""
    sizes: dict[int, int] = {}

    def size(item: Any, depth: int) -> int:
        if not isinstance(item, dict | list | tuple):
            return 1
        if depth > MAX_DEPTH:
            return MAX_VALUES + 1
        if id(item) not in sizes:
            total = 1
            children = item.values() if isinstance(item, dict) else item
            for child in children:
                total += size(child, depth + 1)
                if total > MAX_VALUES:
                    break
            sizes[id(item)] = total
        return sizes[id(item)]

    return size(value, 0) > most
