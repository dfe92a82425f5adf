"""Puts writes in the order of their kinds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from .._inventory.wording import count
from .._kube.kinds import KindInfo
from .._kube.objects import Obj, Ref, kind_of
from .._kube.readiness import why_not_ready
from .changes import Change, Steps
from .comparer import Comparer
from .comparison import Comparison
from .desired import Desired

T = TypeVar("T")


def in_order(comparer: Comparer, items: Iterable[T], ref_of: Callable[[T], Ref]) -> list[list[T]]:
    """Group items by the order of their kinds. Those of one group may be written at the same time."""
    groups: dict[int, list[T]] = defaultdict(list)
    for item in sorted(items, key=ref_of):
        groups[comparer.kinds[ref_of(item).kind].order].append(item)
    return [groups[order] for order in sorted(groups)]


def delete_replaced(steps: Steps, comparer: Comparer, refs: list[Ref]) -> None:
    """Delete objects that are made again later in the stage, and wait until they are gone."""
    steps.write((comparer.deleting(live) for ref in refs if (live := comparer.live.get(ref))), shown=False)
    for kind in sorted({ref.kind for ref in refs}):
        of_kind = [ref for ref in refs if ref.kind == kind]
        steps.wait_until_gone(f"the old {kind} to be deleted", comparer.kinds[kind], of_kind)


def replaced(changes: Iterable[Change]) -> list[Ref]:
    return [change.ref for change in changes if change.action == "replace"]


def write_in_order(steps: Steps, comparer: Comparer, changes: Iterable[Change]) -> None:
    for group in in_order(comparer, changes, lambda change: change.ref):
        delete_replaced(steps, comparer, replaced(group))
        steps.write(group)


def delete_in_order(steps: Steps, comparer: Comparer, objects: Iterable[Obj], wait: bool) -> None:
    """Delete in the reverse order of creation. With `wait`, each kind with a finalizer is awaited."""
    for group in reversed(in_order(comparer, objects, Ref.of)):
        steps.write(map(comparer.deleting, group))
        for kind in (comparer.kinds[key] for key in sorted(set(map(kind_of, group)))):
            if wait and kind.finalized:
                refs = [ref for ref in map(Ref.of, group) if ref.kind == kind.key]
                steps.wait_until_gone(f"{count(len(refs), kind.name)} to be deleted", kind, refs)


def wait_until_ready(
    steps: Steps, comparer: Comparer, kind: KindInfo, desired: Iterable[Obj], advice: str = ""
) -> None:
    """Wait for the desired objects of a kind that the steps so far change, or that are not ready yet."""
    changed = {change.ref for change in steps.changes}
    refs = [ref for ref in map(Ref.of, desired) if ref.kind == kind.key]
    pending = [ref for ref in refs if ref in changed or why_not_ready(kind, comparer.live.get(ref))]
    steps.wait_until_ready(f"{count(len(pending), kind.name)} to be Ready", kind, pending, advice)


def by_kind_order(comparison: Comparison, facts: Any, desired: Desired) -> Steps:
    """Return the steps of a stage that needs no order but that of its kinds."""
    steps, comparer, waits = Steps(), comparison.comparer, comparison.context.settings.wait
    steps.write(comparer.patches(desired.patches))
    write_in_order(steps, comparer, comparer.objects(desired.objects))
    delete_in_order(steps, comparer, desired.pruned, waits)
    steps.write(comparer.patches(desired.unmanage))
    for kind in (comparer.kinds[key] for key in sorted(set(map(kind_of, desired.objects)))):
        if waits and kind.readiness:
            wait_until_ready(steps, comparer, kind, desired.objects)
    return steps
