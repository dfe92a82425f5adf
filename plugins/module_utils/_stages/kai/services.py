"""Annotations on KAI's Services. Neither its chart nor its Config has a setting for them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from ..._engine.changes import Change
from ..._engine.execute import Execution, Step, Writes
from ..._engine.projection import project
from ..._engine.writes import Apply
from ..._kube.kinds import KNOWN_KINDS
from ..._kube.objects import Obj, Ref, annotations_of, new_object


@dataclass(frozen=True)
class AnnotateServices(Step):
    """Lists the Services and annotates them. The plan cannot name them, as the operator may not have made them yet."""

    namespace: str
    wanted: dict[str, str]

    def run(self, execution: Execution) -> None:
        changes = service_changes(execution.client.list_objects(KNOWN_KINDS["Service"], self.namespace), self.wanted)
        Writes([change.write for change in changes if change.write]).run(execution)


def service_changes(services: Iterable[Obj], wanted: Mapping[str, str], gone: Collection[Ref] = ()) -> list[Change]:
    """Return the changes that annotate KAI's Services. The operator stays the owner of every other field."""
    changes = []
    for service in sorted(services, key=Ref.of):
        ref, owners = Ref.of(service), service["metadata"].get("ownerReferences") or []
        if not any(
            o["apiVersion"].startswith("kai.scheduler/") and Ref(o["kind"], "", o["name"]) not in gone for o in owners
        ):
            continue
        body = new_object(ref.kind, ref.name, ref.namespace)
        body["metadata"]["annotations"] = dict(wanted)
        if (before := annotations_of(project(service, body))) != wanted:
            # With its uid, the apply cannot make a Service that the operator has just deleted.
            body["metadata"]["uid"] = service["metadata"]["uid"]
            write = Apply(KNOWN_KINDS[ref.kind].path(ref.namespace, ref.name), body)
            changes.append(Change("update", ref, {"annotations": before}, {"annotations": dict(wanted)}, write))
    return changes
