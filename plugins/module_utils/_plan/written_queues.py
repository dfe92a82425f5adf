"""Flavors and queues that the inventory spells out by hand."""

from __future__ import annotations

from .._core.kueue_api import flavor_names
from .._core.objects import Obj, Objects, Ref, dig, new_object
from .._core.problems import suggest
from .._core.selectors import selector_matches
from .._validate.kueue_objects import checked_object
from .context import Context
from .desired import Marks
from .namespaces import labels_after, selector_of
from .team_queues import local_queue


def plan_written(context: Context) -> dict[str, Obj]:
    """Return the flavors and ClusterQueues that Kueue would accept, by their place in the inventory."""
    written = {}
    for flavor in context.settings.resource_flavors:
        written[flavor.place] = new_object("ResourceFlavor", flavor.name, spec=flavor.spec)
    for queue in context.settings.cluster_queues:
        spec = queue.spec
        # Without a selector, Kueue admits from no namespace at all.
        if spec.get("namespaceSelector") is None and queue.namespaces:
            spec = {**spec, "namespaceSelector": selector_of([namespace.name for namespace in queue.namespaces])}
        elif spec.get("namespaceSelector") is None:
            context.problems.warn(f"{queue.place} has no namespaces and no namespaceSelector, so it admits nothing.")
        written[queue.place] = new_object("ClusterQueue", queue.name, spec=spec)
    checked = {place: checked_object(obj, context.kueue.api, place, context.problems) for place, obj in written.items()}
    return {place: obj for place, obj in checked.items() if obj}


def written_local_queues(context: Context) -> list[Obj]:
    return [
        local_queue(namespace.local_queue or queue.name, namespace.name, queue.name)
        for queue in context.settings.cluster_queues
        for namespace in queue.namespaces
    ]


def check_references(context: Context, written: dict[str, Obj], after: Objects, namespaces: list[Marks]) -> None:
    """Kueue accepts a queue that names something missing, and then admits nothing from it."""
    declared = {flavor.name for flavor in context.settings.resource_flavors}
    for place, obj in written.items():
        checks = dig(obj, "spec", "admissionChecksStrategy", "admissionChecks") or []
        topology = dig(obj, "spec", "topologyName")
        for kind, names in (
            ("ResourceFlavor", flavor_names(obj) - declared),
            ("AdmissionCheck", {check["name"] for check in checks}),
            ("Topology", {topology} if topology else set()),
        ):
            for name in sorted(name for name in names if Ref(kind, "", name) not in after):
                cause = f"names the {kind} '{name}', which does not exist. {suggest(name, after.names(kind))}"
                context.problems.error(f"{place}.spec", cause)

    labels = {marks.ref.name: labels_after(marks, context.snapshot.objects) for marks in namespaces}
    for queue in context.settings.cluster_queues:
        selector = dig(written.get(queue.place), "spec", "namespaceSelector") or {}
        for namespace in queue.namespaces:
            if not selector_matches(selector, labels[namespace.name]):
                cause = (
                    f"the queue's namespaceSelector does not select '{namespace.name}', so its jobs would never start."
                )
                context.problems.error(namespace.place, cause)
