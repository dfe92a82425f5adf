"""The steps that bring one object to what a task asks, and the guards before them."""

from __future__ import annotations

from .._engine.changes import Change, Steps
from .._engine.comparer import Comparer
from .._engine.ordering import delete_replaced
from .._engine.writes import Patch
from .._guards.consent import decide
from .._guards.drain import QUEUE_KINDS, Drain, with_spec
from .._guards.replace import replacements
from .._guards.vacating import Vacating
from .._inventory.problems import Problems, Risk
from .._inventory.wording import join_truncated
from .._kube.failure import Failure
from .._kube.kinds import QUEUEING_KINDS
from .._kube.kueue_api import KueueApi, is_stopped
from .._kube.names import APPLIED_ANNOTATION, MANAGED_BY_LABEL, STAGE_LABEL
from .._kube.objects import Obj, Objects, Ref, annotations_of, dig, is_ours, is_terminating, labels_of, new_object
from .._kube.selectors import selector_matches
from .._model.namespaces import labels_after
from .._model.patches import MetadataPatch
from .._model.quota_tree import QuotaNode, QuotaTree
from .._model.references import HELD_WHILE_NAMED
from .desired import desired_object
from .namespace import namespace_patch, pins_pods
from .references import missing_references, users_of
from .request import Request
from .surroundings import HOW_TO_INSTALL, NO_KUEUE, Surroundings


class Planner:
    """Plans the steps of one task. It writes nothing."""

    def __init__(self, request: Request, cluster: Surroundings, check_mode: bool, problems: Problems) -> None:
        self.request, self.cluster, self.check_mode, self.problems = request, cluster, check_mode, problems
        self.ref = request.ref
        self.live = cluster.get(self.ref)
        self.comparer = Comparer(Objects([self.live] if self.live else []), cluster.kinds, cluster.api)
        self.steps = Steps()
        # Shown like any change, but written by patch_namespace, between the steps and the closing waits.
        self.namespace_changes: list[Change] = []
        self.pins_pods = False
        self.closing = Steps()
        # Why the object cannot become usable, as far as is known before the first write.
        self.obstacles: list[str] = []
        self.predicted: Obj | None = None

    def plan(self) -> None:
        """Plan the steps, or raise one Failure that holds every error."""
        if self.live and is_ours(self.live):
            cause = "is managed by site.yml. Change it in the inventory, or add `adopt` to allow to take it over."
            warning = f"{self.ref} was managed by site.yml. Remove it from the inventory too."
            self.steps.risks.append(Risk("adopt", str(self.ref), cause, warning))
        if self.request.present:
            self._present()
        else:
            self._absent()
        decide(self.steps.risks, self.request.allow, self.problems)
        self.problems.raise_errors()

    def _present(self) -> None:
        self._require_kind()
        desired = desired_object(self.request, self.live, self.comparer.api, self.problems)
        self.predicted = self.comparer.api.served(desired)
        if dig(self.live, "spec", "topologyName"):
            self.comparer.version = self.cluster.version()
        namespace_labels = self._plan_namespace()
        if change := self.comparer.object(desired):
            self._guard(change, desired)
            self.steps.write([change])
        if self.live and is_ours(self.live):
            self._disown(shown=change is None)
        if self.cluster.api.kinds:
            self._check_usable(desired, namespace_labels)

    def _absent(self) -> None:
        self._plan_namespace()
        if not self.live:
            return
        self._vacate(self.live, "deleted")
        if not is_terminating(self.live):
            self.steps.write([self.comparer.deleting(self.live)])
        if self.request.wait:
            self.closing.wait_until_gone(f"{self.ref} to be deleted", self.cluster.kinds[self.ref.kind], [self.ref])

    def _require_kind(self) -> None:
        kind = self.ref.kind
        if kind in self.cluster.kinds:
            return
        if self.cluster.api.kinds:
            raise Failure(f"This Kueue release has no {kind}. Upgrade Kueue, or install its missing CRD.")
        if not self.check_mode:
            raise Failure(f"{NO_KUEUE}. {HOW_TO_INSTALL}")
        self.problems.warn(f"{NO_KUEUE}. A real run fails unless an earlier task installs it.")
        assumed = {kind: QUEUEING_KINDS[kind]}
        self.comparer.api, self.comparer.kinds = KueueApi(assumed, {kind: {}}), {**self.cluster.kinds, **assumed}

    def _guard(self, change: Change, desired: Obj) -> None:
        if dig(change.before, "spec", "resourceGroups") and "resourceGroups" not in desired["spec"]:
            self.problems.error(
                "quotas",
                f"is left out, which would remove all quota from {self.ref}: a task describes the whole object. "
                "Repeat the quotas, or write `quotas: {}` to remove them.",
            )
        if self.live and change.action == "replace":
            self.steps.risks += replacements([change])
            self._vacate(self.live, "replaced")
            delete_replaced(self.steps, self.comparer, [self.ref])

    def _disown(self, shown: bool) -> None:
        """Remove site.yml's labels. The apply leaves them if another manager owns them too, as after a restore."""
        labels = {key: None for key in (MANAGED_BY_LABEL, STAGE_LABEL) if key not in labels_of(self.request.obj)}
        write = Patch(self.comparer.path(self.ref), labels)
        before = {"labels": {key: value for key, value in labels_of(self.live or {}).items() if key in labels}}
        self.steps.write([Change("update", self.ref, before, {}, write)], shown)

    def _error_or_warn(self, path: str, cause: str) -> None:
        """Report an error, or only a warning in check mode, where earlier tasks have not made their changes."""
        if self.check_mode:
            self.problems.warn(f"{path}: {cause} A real run fails here unless an earlier task does so.")
        else:
            self.problems.error(path, cause)

    def _plan_namespace(self) -> dict[str, str]:
        """Return the labels that the namespace will have."""
        if not self.ref.namespace:
            return {}
        ref = Ref("Namespace", "", self.ref.namespace)
        namespace = self.cluster.get(ref)
        self.pins_pods = pins_pods(self.request, self.cluster)
        patch = namespace_patch(self.request, namespace or new_object(ref.kind, ref.name), self.pins_pods)
        self.comparer.live = self.comparer.live.changed([namespace] if namespace else [])
        if namespace and self.request.present and is_terminating(namespace):
            self.problems.error(str(ref), "is being deleted. Run again when it is gone.")
        elif namespace:
            self.namespace_changes = self.comparer.patches([patch])
        elif self.request.present and self.request.create_namespace:
            self.steps.write(self.comparer.patches([MetadataPatch(ref, patch.labels, patch.annotations, create=True)]))
        elif self.request.present:
            self._error_or_warn(str(ref), "does not exist. Set create_namespace, or create it first.")
        return labels_after(patch, self.comparer.live)

    def _vacate(self, live: Obj, fate: str) -> None:
        """Refuse to remove an object that is in use, or evict its workloads if `drain` is allowed."""
        kind, found = self.ref.kind, users_of(self.ref, self.cluster)
        users = list(map(Ref.of, found))
        if users and kind in HELD_WHILE_NAMED:
            cause = (
                f"cannot be {fate} while it is used by {join_truncated(map(str, users), 10)}. Remove that use first."
            )
            self._error_or_warn(str(self.ref), cause)
            return
        if users and fate == "deleted":
            self.problems.warn(f"{self.ref} is still named by {join_truncated(map(str, users))}.")
        if not (vacating := Vacating.of([self.ref], [user for user in found if user["kind"] == "LocalQueue"])):
            return
        work = [item for held in vacating.holding(self.cluster.work()).values() for item in held]
        is_running = kind in QUEUE_KINDS and dig(live, "spec", "stopPolicy") != "HoldAndDrain"
        drain = Drain(self.steps, self.comparer, "drain" in self.request.allow, subject=str(self.ref))
        held = {str(self.ref): work} if work else {}
        self.steps.risks += drain.vacate(vacating, held, [_stopped(live)] if is_running else [])

    def _check_usable(self, desired: Obj, namespace_labels: dict[str, str]) -> None:
        """Report mistakes that Kueue accepts but that stop admission, and plan the wait for Active."""
        self.obstacles = missing_references(desired, self.cluster)
        for obstacle in self.obstacles:
            self.problems.warn(f"{self.ref} is of no use until this is mended: {obstacle}")
        if self.ref.kind == "Cohort" and desired["spec"].get("parentName"):
            tree = QuotaTree.from_objects(Objects(self.cluster.all("Cohort")))
            tree.cohorts[self.ref.name] = QuotaNode(self.ref.name, desired["spec"]["parentName"])
            if cycle := tree.cycle_through(self.ref.name):
                self._error_or_warn("parent", f"would close the cycle {cycle}, which admits nothing. Break it.")
        if self.ref.kind == "LocalQueue" and (
            queue := self.cluster.get(Ref("ClusterQueue", "", desired["spec"]["clusterQueue"]))
        ):
            selector = dig(queue, "spec", "namespaceSelector")
            if selector is None or not selector_matches(selector, namespace_labels):
                self.problems.warn(
                    f"{Ref.of(queue)} does not select the namespace {self.ref.namespace}, so its jobs will not start."
                )
            if is_stopped(queue):
                self.problems.warn(f"{Ref.of(queue)} has a stopPolicy, so {self.ref} admits nothing.")
                return
            if self.cluster.api.outgrows_local_queue_status(queue):
                self.problems.warn(
                    f"{Ref.of(queue)} has more flavors or resources than this Kueue release can show in a LocalQueue's "
                    f"status, so {self.ref} will show no state. It admits jobs all the same."
                )
                return
            self.obstacles += missing_references(queue, self.cluster)
        if self.ref.kind in QUEUE_KINDS and self.request.wait:
            self.closing.wait_until_ready(f"{self.ref} to be Active", self.cluster.kinds[self.ref.kind], [self.ref])


def _stopped(live: Obj) -> Obj:
    annotations = {key: value for key, value in annotations_of(live).items() if key != APPLIED_ANNOTATION}
    return with_spec(live, {"labels": labels_of(live), "annotations": annotations}, stopPolicy="HoldAndDrain")
