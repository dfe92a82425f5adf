"""The order in which KAI is installed, set up and removed."""

from __future__ import annotations

from collections.abc import Collection

from ..._engine.changes import Change, Steps
from ..._engine.comparison import Comparison
from ..._engine.desired import Desired
from ..._kube.objects import Obj, Ref, dig, stage_of
from ..._kube.readiness import not_ready
from ..._model.quota_tree import QuotaNode, QuotaTree
from .api import CONFIG, KaiNames
from .guards import emptying
from .helm_steps import add_kai_install
from .names import kai_names
from .read import KaiFacts
from .services import AnnotateServices, service_changes
from .variables import KaiSettings

_ADVICE = "Check the pods in KAI's namespace, and the log of its operator, which alone shows some errors"
_OPERATED = ("Config", "SchedulingShard")


def kai_steps(comparison: Comparison, facts: KaiFacts, desired: Desired) -> Steps:
    return _KaiSteps(comparison, facts).build(desired.objects, desired.pruned)


class _KaiSteps:
    def __init__(self, comparison: Comparison, facts: KaiFacts) -> None:
        self.comparison, self.context, self.comparer = comparison, comparison.context, comparison.comparer
        self.facts, self.steps = facts, Steps()

    def build(self, desired: list[Obj], pruned: list[Obj]) -> Steps:
        changes = self.comparer.objects(desired)
        self._guard(changes, pruned)
        if (release := self.facts.release) and (history := self.facts.history):
            add_kai_install(self.comparison, self.steps, release, history, self.facts.operator)
        for kind in _OPERATED:
            self.steps.write(change for change in changes if change.ref.kind == kind)
        if desired and self.context.settings.wait:
            self._wait_until_ready(desired, {change.ref for change in changes})
        # Each write is retried until the queue controller's webhook answers.
        for level in map(set, _levels(desired)):
            self.steps.write(change for change in changes if change.ref in level)
        if desired or pruned:
            self._annotate_services(desired, changes, pruned)
        self._prune(pruned)
        return self.steps

    def _guard(self, changes: list[Change], pruned: list[Obj]) -> None:
        fates = {obj["metadata"]["name"]: "would be removed" for obj in pruned if obj["kind"] == "Queue"}
        config, live = next((c for c in changes if c.ref == CONFIG), None), self.comparer.live
        if config and CONFIG in live and KaiNames.of(config.after) != KaiNames.of(live.get(CONFIG)):
            renamed = "would lose its jobs to KAI's new scheduler name or labels"
            fates = {**dict.fromkeys(live.names("Queue"), renamed), **fates}
        self.steps += emptying(self.comparison, fates)

    def _wait_until_ready(self, desired: list[Obj], changed: set[Ref]) -> None:
        for kind in _OPERATED:
            refs = [CONFIG] if kind == CONFIG.kind else [Ref.of(obj) for obj in desired if obj["kind"] == kind]
            pending = [ref for ref in refs if changed & {ref, CONFIG} or not_ready(self.comparer.live.get(ref) or {})]
            what = f"KAI's {kind} to be Ready"
            self.steps.wait_until_ready(what, self.comparer.kinds[kind], pending, _ADVICE)

    def _prune(self, pruned: list[Obj]) -> None:
        def delete(objects: Collection[Obj]) -> None:
            self.steps.write(self.comparer.deleting(obj) for obj in sorted(objects, key=Ref.of))

        for level in map(set, reversed(_levels(pruned))):
            delete([obj for obj in pruned if Ref.of(obj) in level])
        delete([obj for obj in pruned if obj["kind"] == "SchedulingShard"])
        config, history = [obj for obj in pruned if Ref.of(obj) == CONFIG], self.facts.history
        if config and history and history.is_ours:
            made = (self.comparer.live.get(ref) for ref in self.facts.recorded if ref.kind != "Namespace")
            delete([obj for obj in made if obj and not stage_of(obj)])
            delete(history.records)
        # The Config goes last, as only it tells the next run that there is a release to remove.
        # KAI's services are deleted with it.
        delete(config)

    def _annotate_services(self, desired: list[Obj], changes: list[Change], pruned: list[Obj]) -> None:
        settings = self.context.settings
        wanted, gone = (
            settings.of(KaiSettings).kai_config.service_annotations if desired else {},
            {Ref.of(obj) for obj in pruned},
        )
        shown = service_changes(self.facts.services, wanted, gone)
        namespace, owners = self.facts.namespace, {Ref.of(obj) for obj in desired} | {CONFIG}
        served = {
            Ref(owner["kind"], "", owner["name"])
            for service in self.facts.services
            for owner in service["metadata"].get("ownerReferences") or []
        }
        running, planned = KaiNames.of(self.comparer.live.get(CONFIG)), kai_names(self.context)
        if running.scheduler_name != planned.scheduler_name:
            # A shard's Service is named after the scheduler.
            served &= {CONFIG}
        awaited = sorted(ref for ref in owners - served if ref.kind in _OPERATED) if wanted else []
        for owner in awaited:
            ref = Ref("Service", namespace, f"(those of {owner})")
            shown.append(Change("update", ref, None, {"annotations": wanted}))
        if awaited and not settings.wait:
            self._wait_until_ready(desired, {change.ref for change in changes})
        if shown or (wanted and any(change.ref == CONFIG for change in changes)):
            self.steps.add(AnnotateServices(namespace, wanted))
            self.steps.changes += shown


def _levels(objects: list[Obj]) -> list[list[Ref]]:
    """Return the queues among the objects by their level, parents first."""
    queues = {Ref.of(obj): dig(obj, "spec", "parentQueue") for obj in objects if obj["kind"] == "Queue"}
    return QuotaTree(QuotaNode(ref.name, parent) for ref, parent in queues.items()).by_level(queues)
