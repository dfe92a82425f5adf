"""Finds what keeps a workload from reaching its ClusterQueue."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from ..._inventory.wording import join_truncated, nearest, suggest
from ..._kube.kubectl import move, patch_spec
from ..._kube.kueue_api import is_held_for_restart, is_our_hold, is_stopped
from ..._kube.names import PAUSED_ANNOTATION, QUEUE_LABEL
from ..._kube.objects import Obj, Objects, Ref, annotations_of, dig
from ..._kube.selectors import selector_matches
from ..._model.restriction import Restriction
from ..._model.scheduling.workload import Condition, Workload
from ..report.wording import quoted, selector_text
from .finding import Finding, spent_budget


class Routing:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects

    @cached_property
    def _local_queues(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for queue in self._objects.of("LocalQueue"):
            names[queue["metadata"]["namespace"]].append(queue["metadata"]["name"])
        return names

    def labels(self, namespace: str) -> dict[str, str]:
        return dig(self._objects.get(Ref("Namespace", "", namespace)), "metadata", "labels") or {}

    def choice(self, namespace: str, how: str = "Set") -> str:
        if names := sorted(self._local_queues[namespace]):
            return f"{how} the label {QUEUE_LABEL} to a queue of the namespace: {join_truncated(names)}."
        return f"{namespace} has no LocalQueue. Use a team's namespace, or add this one to a team and run site.yml."

    def misrouted(self, cause: str, reason: str, owners: Sequence[Ref], workload: Workload | None = None) -> Finding:
        """Return the finding for a waiting job that names no queue of its namespace, with the command that moves it."""
        namespace = owners[0].namespace
        advice, names = self.choice(namespace), sorted(self._local_queues[namespace])
        if not names:
            return Finding(cause, reason, advice)
        if owners[0].kind == "Pod":
            advice += " If a Deployment or the like made the pod, correct the label there too, for its next pods."
        if evicted := [workload.ref] if workload and workload.evicted.holds else []:
            advice += " As it has been evicted, its Workload must be moved too, which only an administrator can do."
        # The pods of a group move together.
        jobs = [ref for ref in owners if ref.kind == owners[0].kind]
        queue = nearest(workload.local_queue if workload else "", names) or names[0]
        return Finding(cause, reason, advice, commands=[move(jobs, queue, evicted)])

    def obstacle(self, workload: Workload) -> Finding | None:
        namespace, name = workload.ref.namespace, workload.local_queue
        if not name:
            reason = "Kueue holds it back, and it names no queue."
            return self.misrouted("no_queue_label", reason, workload.owners, workload)
        local_queue = self._objects.get(Ref("LocalQueue", namespace, name))
        if not local_queue:
            hint = f" {suggest(name, known)}" if (known := self._local_queues[namespace]) else ""
            reason = f"{namespace} has no LocalQueue '{name}'.{hint}"
            return self.misrouted("queue_missing", reason, workload.owners, workload)
        target = dig(local_queue, "spec", "clusterQueue") or ""
        queue = self._objects.get(Ref("ClusterQueue", "", target))
        if not queue:
            return Finding(
                "queue_missing",
                f"LocalQueue {namespace}/{name} leads to the ClusterQueue '{target}', which does not exist.",
                "An administrator should create that ClusterQueue, or make the LocalQueue again with another target.",
            )
        return _held(local_queue) or _held(queue) or _inactive(queue) or self._excluded(queue, namespace)

    def _excluded(self, queue: Obj, namespace: str) -> Finding | None:
        selector = queue["spec"].get("namespaceSelector")
        if selector is not None and selector_matches(selector, self.labels(namespace)):
            return None
        if selector is None:
            reason = f"{Ref.of(queue)} has no namespaceSelector, so no namespace may use it."
            return Finding("namespace_excluded", reason, "An administrator should set one. {} admits every namespace.")
        return Finding(
            "namespace_excluded",
            f"{Ref.of(queue)} takes namespaces that match {selector_text(selector)}. {namespace} does not.",
            f"Submit from a namespace that matches, or have an administrator add {namespace} to the team or selector.",
        )


def _held(queue: Obj) -> Finding | None:
    if not is_stopped(queue):
        return None
    if PAUSED_ANNOTATION in annotations_of(queue):
        advice = "It starts once an administrator has removed the team's `paused` from the inventory and run site.yml."
        return Finding("queue_held", "Its team is paused, so none of its queues admits anything.", advice)
    if (restriction := Restriction.recorded_on(queue)) and restriction.when_spent == "hold":
        return spent_budget(restriction)
    ref = Ref.of(queue)
    if is_held_for_restart(queue):
        advice = "If no run is under way, one was killed. An administrator should run site.yml again."
        return Finding("queue_held", f"A run of site.yml holds {ref} while it changes Kueue or the queues.", advice)
    reason = f"{ref} has the stopPolicy {queue['spec']['stopPolicy']}, so it admits nothing."
    if is_our_hold(queue):
        advice = "The inventory sets that. An administrator should take it out of the `spec` there, and run site.yml."
        return Finding("queue_held", reason, advice)
    return Finding(
        "queue_held",
        reason,
        "Ask who held it. An administrator releases it by setting stopPolicy: None.",
        commands=[patch_spec({"stopPolicy": "None"}, ref)],
    )


def _inactive(queue: Obj) -> Finding | None:
    active = Condition.of(queue, "Active")
    if active.holds or not active.reason:
        return None
    return Finding(
        "queue_inactive",
        f"{Ref.of(queue)} is inactive: {quoted(active.message or active.reason)}.",
        "An administrator should create or repair what it names. For a queue of the inventory, run site.yml.",
    )
