"""The order in which KAI is installed, set up and removed."""

from __future__ import annotations

from collections.abc import Callable, Collection

from .._core.kai import CONFIG, KaiNames
from .._core.objects import Obj, Ref, dig, digest, stage_of
from .._core.problems import count, some
from .._core.readiness import not_ready, not_rolled_out
from .._plan.context import Context
from .._plan.helm import in_release
from .._plan.kai.names import kai_names, kai_namespace
from .._snapshot.helm_history import MARKER_VALUE, HelmHistory
from .._snapshot.kai_release import KaiRelease
from .changes import Change, Stage
from .comparer import Comparer
from .helm_release import add_helm_call
from .kai_services import service_changes

ReadKaiWork = Callable[[Collection[str]], dict[str, list[str]]]
_OPERATED = ("Config", "SchedulingShard")


def busy_queue(jobs: list[str], fate: str) -> str:
    return (
        f"{fate}, but holds {count(len(jobs), 'job')}: {some(jobs, 10)}. Wait for them, or add `drain` to "
        "gpufleet_allow. Their running pods then finish outside any quota, and the others never start."
    )


class KaiStage:
    def __init__(self, context: Context, comparer: Comparer, read_work: ReadKaiWork) -> None:
        self.context, self.comparer, self.read_work = context, comparer, read_work
        self.snapshot, self.stage = context.snapshot, Stage()

    def build(self, desired: list[Obj], pruned: list[Obj]) -> Stage:
        changes = self.comparer.objects(desired)
        self._guard(changes, pruned)
        if (release := self.snapshot.kai_release) and (history := self.snapshot.kai_history):
            self._install(release, history)
        for kind in _OPERATED:
            self.stage.write(change for change in changes if change.ref.kind == kind)
        if desired and self.context.settings.wait:
            self._wait_until_ready(desired, {change.ref for change in changes})
        # Each write is retried until the queue controller's webhook answers.
        for is_leaf in (False, True):
            self.stage.write(c for c in changes if c.ref.kind == "Queue" and _is_leaf(c.after or {}) == is_leaf)
        self._prune(pruned)
        if desired:
            self._annotate_services(desired, changes, pruned)
        return self.stage

    def _guard(self, changes: list[Change], pruned: list[Obj]) -> None:
        fates = {obj["metadata"]["name"]: "would be removed" for obj in pruned if obj["kind"] == "Queue"}
        config, live = next((c for c in changes if c.ref == CONFIG), None), self.comparer.live
        if config and CONFIG in live and KaiNames.of(config.after) != KaiNames.of(live.get(CONFIG)):
            renamed = "would lose its jobs to KAI's new scheduler name or labels"
            fates = {**dict.fromkeys(live.names("Queue"), renamed), **fates}
        if not fates:
            return
        drains = self.context.allows("drain")
        for queue, jobs in self.read_work(fates).items():
            if drains:
                self.context.problems.warn(f"Queue {queue} {fates[queue]}. KAI stops scheduling {some(jobs, 10)}.")
            else:
                self.context.problems.error(f"Queue {queue}", busy_queue(jobs, fates[queue]))
        if not drains:
            # Work may have arrived since the plan was made.
            self.stage.wait("kai_idle", "KAI's queues to prove empty", fates=fates)

    def _install(self, release: KaiRelease, history: HelmHistory) -> None:
        # The chart makes a namespace only while it is missing.
        objects = [obj for obj in release.objects if obj["kind"] != "Namespace"]
        marker = {"manifest": digest([objects, release.config, release.values])}
        changes = self.comparer.objects(in_release(obj, history) for obj in objects)
        if history.is_deployed and dig(history.values, MARKER_VALUE, "manifest") == marker["manifest"]:
            self.stage.write(changes)
        else:
            self.stage.write(map(self.comparer.deleting, history.unfinished), shown=False)
            timeout = {"timeout": f"{self.context.settings.wait_timeout}s"}
            add_helm_call(self.stage, release.chart, history, release.values, marker["manifest"], timeout)
            # Helm patches from its own records, and so can miss a hand edit.
            self.stage.write((change for change in changes if change.action == "update"), shown=False)
            others = [obj for obj in (*release.crds, *release.objects) if obj not in objects]
            self.stage.changes += [*self.comparer.objects(others), *changes]
            crds = self.comparer.kinds["CustomResourceDefinition"]
            self.stage.wait_for_objects("established", "KAI's CRDs to be established", crds, map(Ref.of, release.crds))
        operator = self.snapshot.kai_operator
        if self.context.settings.wait and (self.stage.changes or not operator or not_rolled_out(operator)):
            refs = [Ref.of(obj) for obj in objects if obj["kind"] == "Deployment"]
            self.stage.wait_for_objects(
                "rollout", "KAI's operator to roll out", self.comparer.kinds["Deployment"], refs
            )

    def _wait_until_ready(self, desired: list[Obj], changed: set[Ref]) -> None:
        for kind in _OPERATED:
            refs = [CONFIG] if kind == CONFIG.kind else [Ref.of(obj) for obj in desired if obj["kind"] == kind]
            pending = [ref for ref in refs if changed & {ref, CONFIG} or not_ready(self.comparer.live.get(ref) or {})]
            what = f"KAI's {kind} to be Ready"
            self.stage.wait_for_objects("kai_ready", what, self.comparer.kinds[kind], pending)

    def _prune(self, pruned: list[Obj]) -> None:
        def delete(objects: Collection[Obj]) -> None:
            self.stage.write(self.comparer.deleting(obj) for obj in sorted(objects, key=Ref.of))

        for is_leaf in (True, False):
            delete([obj for obj in pruned if obj["kind"] == "Queue" and _is_leaf(obj) == is_leaf])
        delete([obj for obj in pruned if obj["kind"] == "SchedulingShard"])
        config, history = [obj for obj in pruned if Ref.of(obj) == CONFIG], self.snapshot.kai_history
        if config and history and history.is_ours:
            made = (self.comparer.live.get(ref) for ref in self.snapshot.kai_recorded if ref.kind != "Namespace")
            delete([obj for obj in made if obj and not stage_of(obj)])
            delete(history.records)
        # Last, because only this tells the next run that there is a release to remove. KAI's services go with it.
        delete(config)

    def _annotate_services(self, desired: list[Obj], changes: list[Change], pruned: list[Obj]) -> None:
        """The operator makes the Services, so which there are is known only once it has."""
        settings = self.context.settings
        wanted, gone = settings.kai_config.service_annotations, {Ref.of(obj) for obj in pruned}
        shown = service_changes(self.snapshot.kai_services, wanted, gone)
        namespace, owners = kai_namespace(settings, self.snapshot), {Ref.of(obj) for obj in desired} | {CONFIG}
        served = {
            Ref(owner["kind"], "", owner["name"])
            for service in self.snapshot.kai_services
            for owner in service["metadata"].get("ownerReferences") or []
        }
        if (
            kai_names(settings, self.snapshot).scheduler_name
            != KaiNames.of(self.comparer.live.get(CONFIG)).scheduler_name
        ):
            served &= {CONFIG}
        awaited = sorted(ref for ref in owners - served if ref.kind in _OPERATED) if wanted else []
        for owner in awaited:
            ref = Ref("Service", namespace, f"(those of {owner})")
            shown.append(Change("update", ref, None, {"annotations": wanted}, {}))
        if awaited and not settings.wait:
            self._wait_until_ready(desired, {change.ref for change in changes})
        if shown or (wanted and any(change.ref == CONFIG for change in changes)):
            self.stage.steps.append({"writes": [{"op": "annotate_services", "namespace": namespace, "wanted": wanted}]})
            self.stage.changes += shown


def _is_leaf(queue: Obj) -> bool:
    return bool(dig(queue, "spec", "parentQueue"))
