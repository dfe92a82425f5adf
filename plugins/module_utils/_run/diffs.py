"""Changes in Ansible's format for --diff."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from .._engine.changes import Change
from .._engine.writes import Patch
from .._inventory.wording import count, join_truncated
from .._kube import yaml_text
from .._kube.objects import Obj, compact_json, dig, digest, labels_of, stage_of

# Up to this many changes to Kueue's own objects are a repair, which is shown in full.
_MOST_UNFOLDED = 5
_MISSING = object()


def diffs(changes: Sequence[Change], whole: bool = False) -> list[dict[str, str]]:
    """Return the changed fields, or `whole` objects. The same patch to many objects is shown once, with all names."""
    folded = [change for change in changes if _is_of_manifest(change)]
    if len(folded) <= _MOST_UNFOLDED:
        folded = []
    groups: dict[object, list[Change]] = defaultdict(list)
    for index, change in enumerate(changes):
        if not (folded and _is_of_manifest(change)):
            is_patch = isinstance(change.write, Patch)
            groups[compact_json([change.ref.kind, change.before, change.after]) if is_patch else index].append(change)
    rendered = [_by_kind(folded)] if folded else []
    for first, *rest in groups.values():
        names = ", ".join([str(first.ref), *(change.ref.name for change in rest)])
        before, after = _sides(_shown(first.before), _shown(first.after), whole)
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


def _is_of_manifest(change: Change) -> bool:
    """Tell whether the object is as Kueue's release has it. Its configuration and an edit of its pods are ours."""
    obj = change.after or change.before or {}
    if "metadata" not in obj or (change.ref.kind == "ConfigMap" and change.after):
        return False
    is_kueues = stage_of(obj) == "install" or labels_of(obj).get("app.kubernetes.io/name") == "kueue"
    return is_kueues and (change.ref.kind, change.action) != ("Deployment", "update")


def _by_kind(changes: Sequence[Change]) -> dict[str, str]:
    names: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for change in changes:
        names[change.ref.kind][change.action].append(change.ref.name)
    sides = {"before": "", "after": ""}
    for kind, by_action in sorted(names.items()):
        parts = (f"{action} {len(listed)} ({join_truncated(listed, 2)})" for action, listed in by_action.items())
        sides["before" if list(by_action) == ["delete"] else "after"] += f"{kind}: {'; '.join(parts)}\n"
    return {"before_header": "Kueue's manifest", "after_header": "Kueue's manifest, by kind", **sides}


def _shown(obj: Obj | None) -> Obj | None:
    if obj and obj.get("kind") == "Secret":
        hidden = {
            field: {key: f"(hidden, {digest(v)[:4]})" for key, v in obj[field].items()}
            for field in ("data", "stringData")
            if obj.get(field)
        }
        return {**obj, **hidden}
    if obj and obj.get("kind") == "CustomResourceDefinition":
        # A schema runs to thousands of lines, which would bury the rest of the plan.
        versions = [{**v, "schema": f"(digest {digest(v.get('schema'))})"} for v in obj["spec"].get("versions") or []]
        return {**obj, "spec": {**obj["spec"], "versions": versions}}
    return obj


def _sides(before: Obj | None, after: Obj | None, whole: bool) -> tuple[str, str]:
    if whole or not (before and after):
        return yaml_text.dump(before) if before else "", yaml_text.dump(after) if after else ""
    fields = list(_differences(before, after, ""))
    old, new = ({field[0]: field[side] for field in fields if field[side] is not _MISSING} for side in (1, 2))
    return _lines(old), _lines(new)


def _lines(fields: Obj) -> str:
    # A long key would make the dumper spell it as `? key`.
    return "".join(path + yaml_text.dump({"k": value})[1:] for path, value in fields.items())


def _differences(before: Any, after: Any, path: str) -> Iterator[tuple[str, Any, Any]]:
    """Yield the path and both values of each field that differs. Entries of a list go by their names if they can."""
    if before == after:
        return
    if isinstance(before, dict) and isinstance(after, dict):
        for key in {**before, **after}:
            yield from _differences(before.get(key, _MISSING), after.get(key, _MISSING), f"{path}.{key}".lstrip("."))
    elif (old := _by_name(before)) and (new := _by_name(after)):
        if [name for name in old if name in new] != [name for name in new if name in old]:
            yield f"{path} (in order)", ", ".join(old), ", ".join(new)
        for name in {**old, **new}:
            yield from _differences(old.get(name, _MISSING), new.get(name, _MISSING), f"{path}[{name}]")
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from _differences(*pair, f"{path}[{index}]")
    else:
        yield path, before, after


def _by_name(value: Any) -> Obj | None:
    if not isinstance(value, list) or not all(isinstance(dig(item, "name"), str) for item in value):
        return None
    named = {item["name"]: item for item in value}
    return named if len(named) == len(value) else None
