"""Compares what is wanted with what is live, one object at a time."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from .._kube.kinds import KindInfo
from .._kube.kueue_api import KueueApi
from .._kube.node import Node
from .._kube.objects import (
    Obj,
    Objects,
    Ref,
    annotations_of,
    dig,
    is_ours,
    is_terminating,
    kind_of,
    labels_of,
    new_object,
)
from .._kube.version import Version
from .._model.patches import MetadataPatch, overlaid, taint_id
from .._model.releases import MUTABLE_FLAVOR_LABELS, MUTABLE_FLAVOR_TAINTS
from .changes import Action, Change
from .projection import project, to_apply
from .writes import Apply, Delete, EnsureNamespace, Patch

# An apply that removes the last field of a spec leaves null, which the server refuses. These mean the same as {}.
_EMPTY_SPECS: dict[str, Obj] = {
    "Cohort": {"resourceGroups": []},
    "ResourceFlavor": {"tolerations": []},
}


@dataclass
class Comparer:
    live: Objects
    kinds: Mapping[str, KindInfo]
    api: KueueApi
    version: Version | None = None
    nodes: Mapping[str, Node] = field(default_factory=dict)
    # Namespaces as earlier stages leave them, so that no stage shows another's change again.
    _patched: dict[Ref, Obj] = field(default_factory=dict)

    def path(self, ref: Ref) -> str:
        return self.kinds[ref.kind].path(ref.namespace, ref.name)

    def objects(self, desired: Iterable[Obj]) -> list[Change]:
        return [change for obj in desired if (change := self.object(obj))]

    def object(self, desired: Obj) -> Change | None:
        ref = Ref.of(desired)
        if not (live := self.live.get(ref)):
            return self.applying("create", desired)
        if ref.kind == "Namespace" and not is_ours(live):
            # A namespace that someone else made is used as it is, without our labels.
            return None
        before = project(live, desired)
        if is_terminating(live):
            return self.applying("replace", desired, before)
        if before == desired:
            return None
        fields = self._immutable_fields(live, before, desired)
        return replace(self.applying("replace" if fields else "update", desired, before), immutable_fields=fields)

    def _immutable_fields(self, live: Obj, before: Obj, desired: Obj) -> list[str]:
        """Return the immutable fields that would change. `before` is the projection of `live` onto `desired`."""
        kind = self.kinds[kind_of(desired)]
        paths = list(kind.immutable)
        if kind.key == "ResourceFlavor" and dig(live, "spec", "topologyName"):
            paths = ["spec.topologyName"]
            if not MUTABLE_FLAVOR_LABELS.is_in(self.version):
                paths += ["spec.nodeLabels", "spec.tolerations"]
            if not MUTABLE_FLAVOR_TAINTS.is_in(self.version):
                paths += ["spec.nodeTaints"]
        return [path for path in paths if dig(before, *path.split(".")) != dig(desired, *path.split("."))]

    def applying(self, action: Action, desired: Obj, before: Obj | None = None) -> Change:
        ref = Ref.of(desired)
        body = to_apply(desired)
        if body.get("spec") == {} and dig(self.live.get(ref), "spec"):
            body["spec"] = _EMPTY_SPECS.get(ref.kind, {})
        write = Apply(self.path(ref), self.api.served(body))
        return Change(action, ref, before and self.api.served(before), self.api.served(desired), write)

    def deleting(self, live: Obj) -> Change:
        ref = Ref.of(live)
        shown = {key: value for key, value in live.items() if key != "status"}
        shown["metadata"] = {
            key: live["metadata"][key] for key in ("name", "namespace", "labels") if key in live["metadata"]
        }
        write = Delete(self.path(ref), live["metadata"]["uid"])
        return Change("delete", ref, self.api.served(shown), None, write)

    def patches(self, patches: Iterable[MetadataPatch]) -> list[Change]:
        compare = {"Node": self._node, "Namespace": self._namespace}
        return [change for patch in patches if (change := compare[patch.ref.kind](patch))]

    def namespace_after(self, live: Obj) -> Obj:
        """Return a namespace's metadata with all the patches that have been compared so far."""
        return self._patched.get(Ref.of(live)) or live

    def _node(self, patch: MetadataPatch) -> Change | None:
        node = self.nodes[patch.ref.name]
        taints = {taint_id(t): {key: value for key, value in t.items() if key != "timeAdded"} for t in node.taints}
        return self._patching(patch, {"labels": node.labels, "annotations": node.annotations, "taints": taints})

    def _namespace(self, patch: MetadataPatch) -> Change | None:
        live = self._patched.get(patch.ref) or self.live.get(patch.ref)
        if not live and not patch.create:
            return None
        present = {"labels": labels_of(live) if live else {}, "annotations": annotations_of(live) if live else {}}
        after = new_object("Namespace", patch.ref.name)
        after["metadata"].update({section: overlaid(present[section], getattr(patch, section)) for section in present})
        self._patched[patch.ref] = after
        if live:
            return self._patching(patch, present)
        return Change("create", patch.ref, None, after, EnsureNamespace(self.path(patch.ref), after))

    def _patching(self, patch: MetadataPatch, present: Mapping[str, Mapping[str, Any]]) -> Change | None:
        before, edits = {}, {}
        for section, current in present.items():
            if differing := {key: value for key, value in getattr(patch, section).items() if current.get(key) != value}:
                edits[section] = differing
                before[section] = {key: current[key] for key in differing if key in current}
        if not edits:
            return None
        after = {section: overlaid({}, differing) for section, differing in edits.items()}
        shown = [{section: values for section, values in side.items() if values} for side in (before, after)]
        return Change("update", patch.ref, shown[0], shown[1], Patch(self.path(patch.ref), **edits))
