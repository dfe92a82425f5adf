"""Changes as text, for --diff and for the task's message."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from .._inventory.wording import count
from .._kube import yaml_text
from .._kube.objects import Obj, compact_json, digest
from .changes import Change, Steps
from .encoding import pack_steps
from .execute import Wait
from .writes import Patch


def packed_stage(steps: Steps, timeout: int, with_diff: bool) -> dict[str, Any]:
    """Return what the action plugin `apply` needs to report a stage and to run its steps."""
    outlook = [headline(steps.changes)] if steps.changes else []
    if waits := [step.what for step in steps.ordered if isinstance(step, Wait)]:
        outlook.append(f"waiting up to {timeout} s each for {', '.join(dict.fromkeys(waits))}")
    return {
        "headline": headline(steps.changes) or "nothing to change",
        "outlook": "; ".join(outlook),
        "changes": list(map(str, steps.changes)),
        "diff": diffs(steps.changes) if with_diff else [],
        "steps": pack_steps(steps.ordered) if steps.ordered else None,
        "timeout": timeout,
    }


def headline(changes: Sequence[Change]) -> str:
    by_action: dict[str, Counter[str]] = defaultdict(Counter)
    for change in changes:
        by_action[change.action][change.ref.kind] += 1
    return "; ".join(
        f"{action} " + ", ".join(count(number, kind) for kind, number in kinds.items())
        for action, kinds in by_action.items()
    )


def diffs(changes: Sequence[Change]) -> list[dict[str, str]]:
    """Return the changes in Ansible's diff format. The same patch to many objects is shown once, with all names."""
    groups: dict[object, list[Change]] = defaultdict(list)
    for index, change in enumerate(changes):
        is_patch = isinstance(change.write, Patch)
        groups[compact_json([change.ref.kind, change.before, change.after]) if is_patch else index].append(change)
    rendered = []
    for first, *rest in groups.values():
        names = ", ".join([str(first.ref), *(change.ref.name for change in rest)])
        before, after = _text(first.before), _text(first.after)
        if before == after:
            after += "# Written again, with the same content, because something that it uses is replaced.\n"
        rendered.append(
            {
                "before_header": count(len(rest) + 1, first.ref.kind) if rest else names,
                "after_header": f"{names} ({first.action})",
                "before": before,
                "after": after,
            }
        )
    return rendered


def _text(obj: Obj | None) -> str:
    if not obj:
        return ""
    if obj.get("kind") == "Secret":
        hidden = {
            field: {key: f"(hidden, {digest(v)[:4]})" for key, v in obj[field].items()}
            for field in ("data", "stringData")
            if obj.get(field)
        }
        obj = {**obj, **hidden}
    if obj.get("kind") == "CustomResourceDefinition":
        # A schema runs to thousands of lines, which would bury the rest of the plan.
        versions = [{**v, "schema": f"(digest {digest(v.get('schema'))})"} for v in obj["spec"].get("versions") or []]
        obj = {**obj, "spec": {**obj["spec"], "versions": versions}}
    return yaml_text.dump(obj)
