"""Numbers and names out of label values, which anyone may have set to anything."""

from __future__ import annotations

import hashlib
import re

_MAX_NAME = 63
_DIGEST = 6
_SEPARATORS = re.compile("[^a-z0-9]+")


def number(value: str | None) -> int | None:
    """Return a label's whole number, or None for anything else."""
    return int(value) if value and len(value) < 19 and value.isascii() and value.isdigit() else None


def slug(value: str | None) -> str:
    return _SEPARATORS.sub("-", value.lower()).strip("-") if value else ""


def dns_label(*parts: str | None) -> str:
    """Join the parts. A long name ends in a digest, so that cutting it never merges two pools."""
    name = slug("-".join(filter(None, parts)))
    if len(name) <= _MAX_NAME:
        return name
    digest = hashlib.sha256(name.encode()).hexdigest()[:_DIGEST]
    return f"{name[: _MAX_NAME - _DIGEST - 1].rstrip('-')}-{digest}"
