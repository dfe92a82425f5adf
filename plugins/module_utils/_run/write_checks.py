"""Finds the writes that the API server would refuse, before anything is written."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from .._engine.changes import Change
from .._engine.writes import Apply, Patch
from .._inventory.problems import Problems
from .._kube.client import ApiError, Client
from .._kube.limits import MAX_ANNOTATION_BYTES, MAX_EXPRESSION, MAX_OBJECT_BYTES
from .._kube.objects import Ref, annotations_of, compact_json

# A release's own objects are known to fit.
_RELEASED = ("CustomResourceDefinition",)


def check_sizes(changes: Iterable[Change], problems: Problems) -> None:
    for change in changes:
        for size, most, unit in _measures(change):
            if size > most:
                cause = f"would have {size:,} {unit}, and the API server takes {most:,}."
                problems.error(str(change.ref), f"{cause} Shorten the lists or texts that go into it.")


def _measures(change: Change) -> Iterator[tuple[int, int, str]]:
    annotations: dict[str, Any] = {}
    if isinstance(change.write, Patch):
        annotations = dict(change.write.annotations)
    elif isinstance(change.write, Apply) and change.ref.kind not in _RELEASED:
        annotations = annotations_of(body := change.write.body)
        yield len(compact_json(body).encode()), MAX_OBJECT_BYTES, "bytes"
        if change.ref.kind.endswith("AdmissionPolicy"):
            yield _longest_text(body["spec"]), MAX_EXPRESSION, "characters in one expression"
    size = sum(len(f"{key}{text}".encode()) for key, text in annotations.items() if text is not None)
    yield size, MAX_ANNOTATION_BYTES, "bytes of annotations"


def _longest_text(value: Any) -> int:
    if isinstance(value, dict | list):
        return max(map(_longest_text, value.values() if isinstance(value, dict) else value), default=0)
    return len(str(value))


def check_by_dry_run(client: Client, sources: Mapping[Ref, str], changes: Iterable[Change], problems: Problems) -> None:
    """Have the server validate the changed objects that the plan cannot check itself."""
    for change in changes:
        if not isinstance(change.write, Apply) or not (path := sources.get(change.ref)):
            continue
        try:
            client.apply(change.write.path, change.write.body, dry_run=True)
        except ApiError as error:
            if error.status == 403 and "cannot " in error.detail:
                problems.warn(f"The server has not validated {change.ref}, for lack of the right to write it.")
            elif error.status in (400, 403, 404, 422) or error.is_about_schema:
                problems.error(path, f"the server refuses {change.ref}: {error.detail.rstrip('.')}.")
            else:
                raise
