"""Why a Workload waits. Causes are checked in the order in which Kueue meets them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from functools import cache

from ..._inventory.durations import format_duration
from ..._inventory.wording import count, join_truncated
from ..._kube.kubectl import kubectl, patch_spec
from ..._kube.names import TIME_LIMIT_LABEL, WORKERS_CHECK
from ..._kube.objects import Ref
from ..._model.idle_stops import STOPPED
from ..._model.restriction import Restriction
from ..._model.scheduling.queues import Ask, Queues, fit
from ..._model.scheduling.turns import takes_turns
from ..._model.scheduling.workload import Workload, says_no_topology
from ..report.live import Live
from ..report.records import Pod
from ..report.wording import age, quoted
from .absent_nodes import AbsentNodes
from .evictions import Evictions, for_a_fair_share
from .finding import CAUSES, Finding, kueue_down, spent_budget, undecided
from .latest_start import LatestStarts
from .lookups import Lookups
from .missing import uncountable_claim, with_missing
from .nodes import Nodes, UnseenNodes
from .order import Order
from .overtaking import Overtaking
from .pinned import Pinned
from .placement import Placement
from .pods import stuck_pods
from .quota import Quota
from .rollouts import Rollouts
from .routing import Routing

_REFUSALS = ("resources validation failed", "LimitRange constraints")
# Causes that pass by themselves, after which a job that did not start in time would fail in the same way.
_PASSING = ("evicted", "quota", "topology", "overtaken", "behind_others", "undecided")
_FINALIZER_ADVICE = (
    "see whether a finalizer keeps that job Terminating, and remove it: Kueue does not stop a deleted job."
)


class Explainer:
    def __init__(self, live: Live, lookups: Lookups) -> None:
        self.lookups = lookups
        self.live, self.queues = live, Queues(live.cluster.objects, live.kueue, live.unfinished)
        self.routing, self._quota = Routing(live.cluster.objects), Quota(self.queues)
        self.nodes = UnseenNodes(live) if live.is_one_teams else Nodes(live)
        self._placement, self._overtaking = Placement(self.queues, self.nodes), Overtaking(self.queues, self._quota)
        self._pinned, self._rollouts = Pinned(live, lookups), Rollouts(live, lookups)
        self._absent, self.evictions = AbsentNodes(live, self.queues), Evictions(live)
        # Those that a held LocalQueue or the namespaceSelector keeps out block nobody.
        self.order = Order(live, self.queues, lambda each: not (self._backs_off(each) or self.routing.obstacle(each)))
        self.latest_starts = LatestStarts(self.queues, self.order, live.now)
        self._served_first = cache(self._served_first_in)
        # The number of waiting pods in each of Kueue's pod groups, by namespace and name.
        self.pod_groups = Counter((pod.ref.namespace, pod.admitted_with[0]) for pod in live.pods if pod.admitted_with)

    def explain(self, workload: Workload, pods: list[Pod]) -> Finding:
        if workload.finished.holds:
            return Finding("finished", f"It has finished: {quoted(workload.finished.message)}.")
        if not workload.active:
            return _deactivated(workload)
        if workload.cluster_queue:
            return self._after_timeout(workload, self._holding(workload, pods))
        return self._rollouts.stalled(pods, self._after_timeout(workload, self._waiting(workload)))

    def _after_timeout(self, workload: Workload, finding: Finding) -> Finding:
        if not (workload.evicted.holds and workload.evicted.reason == "PodsReadyTimeout" and finding.cause in _PASSING):
            return finding
        needs = [need for pod_set in workload.pod_sets for need in pod_set.needs] if self._is_local(workload) else []
        return with_missing(self._pinned.timed_out(workload, finding), self.lookups, workload.ref.namespace, needs, [])

    def _is_local(self, workload: Workload) -> bool:
        """Tell whether its pods run in this cluster. With an admission check, MultiKueue may run them in another."""
        queue = workload.cluster_queue or self.queues.cluster_queue(workload) or ""
        return not self.queues.spec("ClusterQueue", queue).get("admissionChecksStrategy")

    def _holding(self, workload: Workload, pods: list[Pod]) -> Finding:
        if workload.evicted.holds:
            reason = f"It is being evicted{self.evictions.cause(workload)}. It holds its quota until its pods stop."
            return Finding(
                "evicted", reason, f"It is queued again by itself. If its pods keep running, {_FINALIZER_ADVICE}"
            )
        if not workload.admitted.holds and workload.checks:
            return self._checks(workload)
        if self.live.kueue_state == "down" and (not pods or any(pod.gates for pod in pods)):
            return kueue_down()
        if not workload.admitted.holds:
            reason = f"It has quota, but is not admitted: {quoted(workload.admitted.message or 'no reason')}."
            return undecided(reason, workload.reserved.since or workload.created, self.live.now)
        # Of all that a pod needs, only a missing service account keeps it from being created.
        lacks_pods = len(pods) < sum(pod_set.fewest for pod_set in workload.pod_sets) and self._is_local(workload)
        accounts = [need for each in workload.pod_sets for need in each.needs if need[0] == "ServiceAccount"]
        finding = self._admitted(workload, pods)
        return with_missing(finding, self.lookups, workload.ref.namespace, accounts if lacks_pods else [], pods)

    def _admitted(self, workload: Workload, pods: list[Pod]) -> Finding:
        flavors = join_truncated(sorted({flavor for flavor, _ in workload.held})) or workload.cluster_queue
        if stuck := stuck_pods(pods, self.nodes, f"It is admitted to {flavors}"):
            return self._pinned.unplaced(workload, pods, self._absent.unplaced(pods, stuck))
        if workload.worker:
            return Finding("running", f"It is admitted to {flavors}, and was sent to the worker {workload.worker}.")
        # Other kinds may have pods that nothing ties to them.
        expected = sum(pod_set.fewest for pod_set in workload.pod_sets)
        present = sum(not pod.is_terminating for pod in pods)
        if present < expected and workload.job.kind in ("Job", "JobSet") and self._is_local(workload):
            has = f"only {present} of its {expected} pods" if present else "no pods"
            return Finding(
                "pods_not_starting",
                f"It is admitted to {flavors}, but has {has}.",
                "If this lasts, a ResourceQuota, a policy or the like refuses them. The job's events say which.",
                commands=[
                    kubectl(workload.job.namespace, "describe", f"{workload.job.kind.lower()}/{workload.job.name}")
                ],
            )
        return Finding("running", f"It is admitted to {flavors}, and has {count(len(pods), 'pod')} on nodes.")

    def _checks(self, workload: Workload) -> Finding:
        details = [
            f"{name} is {state}, and its controller is "
            f"{self.queues.spec('AdmissionCheck', name).get('controllerName', 'unknown')}"
            + (f": {quoted(message)}." if message else ".")
            for name, state, message in workload.checks
        ]
        if self._backs_off(workload):
            details.append(f"Kueue tries again at {workload.requeue_at}.")
        since = age(workload.reserved.since or workload.created, self.live.now)
        if [name for name, _, _ in workload.checks] == [WORKERS_CHECK]:
            return Finding(
                "workers",
                f"It has had its quota here for {since}, and is offered to the workers. None has admitted it yet.",
                "It starts on the first that has room for all of it.",
                [f"Kueue says {quoted(message)}." for _, _, message in workload.checks if message],
            )
        return Finding(
            "admission_check",
            f"It has had its quota for {since}, and waits for {count(len(workload.checks), 'admission check')}.",
            "Wait while the controller works, such as on new nodes. If nothing moves, look at that controller's logs.",
            details,
        )

    def _waiting(self, workload: Workload) -> Finding:
        if obstacle := self.routing.obstacle(workload):
            return obstacle
        queue = self.queues.cluster_queue(workload) or ""
        if claim := uncountable_claim(workload.reserved.message):
            return claim
        asks, uncovered = self.queues.asks(workload, queue, smallest=True)
        if impossible := self._quota.impossible(queue, asks, uncovered):
            short = fit(asks, self.queues.maxima(queue) or {}).short if impossible.cause == "never_fits" else {}
            finding = self._quota.maintenance(queue, asks) or self._within_budget(workload, short, impossible)
            return self._absent.awaited(queue, asks, finding)
        if impossible := self._placement.impossible(queue, asks):
            return impossible
        said = workload.reserved.message
        if any(refusal in said for refusal in _REFUSALS):
            advice = "Submit it again with requests that are within its limits and the namespace's LimitRange."
            return Finding("invalid_request", f"Kueue says {quoted(said)}.", advice)
        if self.live.kueue_state == "down":
            return kueue_down()
        if self._backs_off(workload):
            return Finding(
                "evicted",
                f"After an eviction, Kueue keeps it out of the queue until {workload.requeue_at}.",
                "It comes back by itself. Mend the cause first, or it will be evicted again.",
            )
        line, spec = self.order.line(queue), self.queues.spec("ClusterQueue", queue)
        ahead = (self.order.place(workload)[0] or 1) - 1
        if ahead and spec.get("queueingStrategy") == "StrictFIFO":
            higher = "" if takes_turns(spec) else self._quota.higher_priority(workload, line[0].priority)
            return Finding(
                "behind_others",
                f"ClusterQueue {queue} admits strictly in order (StrictFIFO), and other jobs are ahead of it.",
                f"See to {line[0].job}, which blocks the queue{higher}.",
                more=lambda: [f"{line[0].job} is first, and {CAUSES[self._waiting(line[0]).cause]}."],
            )
        finding = self._absent.awaited(queue, asks, self._at_its_turn(workload, queue, asks))
        if takes_turns(spec):
            finding.details.append("The users of its queue take turns: whoever has used fewer GPUs lately goes first.")
        return finding

    def _at_its_turn(self, workload: Workload, queue: str, asks: list[Ask]) -> Finding:
        said, found = self._verdict(workload, queue), fit(asks, self.queues.free(queue))
        if found.stuck:
            finding = self._quota.shortage(workload, queue, asks, found)
        else:
            finding = self._with_quota(workload, queue, asks, said)
        if "Pending the preemption" in said and finding.cause in ("quota", "topology"):
            finding.advice = (
                f"Kueue is evicting other jobs to make room for it. If one keeps running, {_FINALIZER_ADVICE}"
            )
            return finding
        if finding.cause in ("quota", "topology") and fit(asks, self._quota.own_room(queue)).stuck:
            finding = for_a_fair_share(workload, finding)
        return self._within_budget(workload, found.short, self._overtaking.noticed(workload, queue, asks, finding))

    def _with_quota(self, workload: Workload, queue: str, asks: list[Ask], said: str) -> Finding:
        """Explain a workload for which there is quota, as far as this account can see."""
        if self.live.is_one_teams and (finding := self._quota.held_by_others(workload, queue, asks, said)):
            return finding
        finding = self._placement.crowded(queue, asks)
        # Kueue's message is of its last try, and pods may have ended since.
        if says_no_topology(said) and (finding or not self._placement.has_room(queue, asks)):
            finding = finding or self._placement.without_room(queue, asks)
            finding.details.append(f"Kueue says {quoted(said)}.")
        if finding:
            return finding
        if workload.reserved.reason in ("Waiting", "WaitingForPodsReady"):
            return Finding(
                "behind_others",
                "Kueue admits one job at a time (waitForPodsReady), and an admitted job's pods are not ready yet.",
                "Explain the whole cluster to find the job whose pods are stuck.",
            )
        if first := next((each for each in self._served_first(queue) if each.ref != workload.ref), None):
            return Finding(
                "behind_others",
                f"There is room for it, but Kueue keeps that for {first.job}, which is next and needs more.",
                "It has its turn once that job has started.",
            )
        since = workload.evicted.since if workload.evicted.holds else workload.created
        return undecided(
            f"Its queue has room for it. Kueue last said {quoted(said or 'nothing')}.", since, self.live.now
        )

    def _verdict(self, workload: Workload, queue: str) -> str:
        """Return why Kueue last declined the workload. It skips one that is like another which it has declined."""
        alike = (each for each in self.order.line(queue) if each.reserved.message and _size(each) == _size(workload))
        is_needed = self.live.is_one_teams and not workload.reserved.message
        return next((each.reserved.message for each in alike), "") if is_needed else workload.reserved.message

    def _served_first_in(self, queue: str) -> list[Workload]:
        """Return the waiting workloads for which Kueue holds back quota that the queue could use."""
        first = []
        for name in self.queues.ledger.family(queue):
            line = self.order.line(name)
            first += [each for each in line if "Pending the preemption" in each.reserved.message]
            if name != queue and self.queues.spec("ClusterQueue", name).get("queueingStrategy") == "StrictFIFO":
                first += [each for each in line[:1] if each.reserved.message]
        return first

    def _within_budget(self, workload: Workload, flavors: Collection[str], finding: Finding) -> Finding:
        """Name the budget as the cause if it forbids borrowing in one of the flavors whose quota is short."""
        local_queue = self.queues.objects.get(Ref("LocalQueue", workload.ref.namespace, workload.local_queue))
        restriction = Restriction.recorded_on(local_queue)
        if not restriction or restriction.gpu_hours.keys().isdisjoint(flavors):
            return finding
        return replace(spent_budget(restriction), details=finding.details)

    def _backs_off(self, workload: Workload) -> bool:
        return bool(workload.requeue_at) and datetime.fromisoformat(workload.requeue_at) > self.live.now


def _size(workload: Workload) -> list[tuple[object, ...]]:
    return [(each.pods, each.per_pod, each.placement, each.topology) for each in workload.pod_sets]


def _deactivated(workload: Workload) -> Finding:
    if workload.time_limit and "maximum execution time" in workload.evicted.message:
        return Finding(
            "time_limit",
            f"It has run for its limit of {format_duration(workload.time_limit)}, so Kueue has stopped it. It stays "
            "suspended, and neither fails nor starts again by itself.",
            f"To go on, delete it and submit it again. The label {TIME_LIMIT_LABEL} sets its limit. Setting its "
            "Workload active again does not help, as Kueue remembers the time and stops it again.",
        )
    if workload.idle_mark.startswith(STOPPED):
        return Finding(
            "idle",
            f"Its GPUs had been idle for {workload.idle_mark.partition(' ')[2]}, which is its queue's limit, and "
            "another job was waiting for them. It is suspended, and nothing of it is deleted but its pods.",
            "To go on, delete it and submit it again. An administrator can also queue it again as it is.",
            commands=[patch_spec({"active": True}, workload.ref)],
        )
    return Finding(
        "deactivated",
        "Its Workload has active: false, so Kueue leaves it out of the queue.",
        "Submit it again, or have an administrator set active: true, which queues it again.",
        [f"Kueue says {quoted(workload.evicted.message)}."] if workload.evicted.holds else [],
        commands=[patch_spec({"active": True}, workload.ref)],
    )
