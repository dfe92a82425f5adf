"""Whether a workload fits its queue, ever and now, and who holds what it lacks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from ..._inventory.wording import join_truncated, nearest
from ..._kube.names import (
    AUTOSCALED_SUFFIX,
    DENIED_PRIORITIES_ANNOTATION,
    DEPARTMENT_LABEL,
    DRA_SUFFIX,
    PRIORITY_LABEL,
    TEAM_LABEL,
)
from ..._kube.objects import Ref, dig, labels_of
from ..._kube.quantity import Amounts
from ..._model.quota_tree import Key
from ..._model.scheduling.queues import CLOSED, Ask, Fit, Queues, fit
from ..._model.scheduling.workload import Workload
from ..report.wording import figure, measure, quoted
from .finding import Finding

_MOST_FLAVORS = 6
HELD_BY = "Held by"


class Quota:
    def __init__(self, queues: Queues) -> None:
        self._queues, self._ledger = queues, queues.ledger
        self._users = cache(self._users_of)
        self._jobs = cache(self._jobs_of)

    def impossible(self, queue: str, asks: list[Ask], uncovered: Amounts) -> Finding | None:
        if uncovered:
            return self._uncovered(queue, uncovered)
        for ask in asks:
            if not ask.flavors:
                advice = "Submit it again with a selector, tolerations and topology that suit one of these flavors."
                if queue + AUTOSCALED_SUFFIX in self._queues.objects.names("ClusterQueue"):
                    # The LocalQueues of a team's further queue lack the team's name.
                    local = queue.rpartition(".")[2] + AUTOSCALED_SUFFIX
                    advice += f" For an autoscaled pool, submit it to the queue {local}."
                return Finding(
                    "no_flavor",
                    f"No flavor of ClusterQueue {queue} suits it.",
                    advice,
                    _limited([f"{flavor}: {objection}." for flavor, objection in ask.objections.items()]),
                )
        most = self._queues.maxima(queue)
        if most is None:
            reason = f"The cohorts above ClusterQueue {queue} form a cycle, so Kueue admits nothing there."
            return Finding("queue_inactive", reason, "An administrator should correct the cohorts' parents.")
        found = fit(asks, most)
        if not found.stuck:
            return None
        own = self._ledger.nominal(queue)
        lines = [
            f"{flavor}: it needs {measure(r, needed)}, and the queue can get at most {figure(r, room)} "
            f"({figure(r, own[flavor, r])} of its own, {figure(r, room - own[flavor, r])} borrowed)."
            for flavor, (r, needed, room) in _nearest_first(found)
        ]
        for flavor, (resource, needed, _) in _nearest_first(found)[:1]:
            lines[1:1] = self._cohort_limits(queue, (flavor, resource), needed, in_use=False)
        return Finding(
            "never_fits",
            f"It is larger than ClusterQueue {queue} can give in any one flavor, even with the cluster idle.",
            "Submit it again with fewer or smaller pods, or ask for a higher quota or borrowing limit. "
            "Waiting will not help.",
            _limited([*lines, *(f"{flavor}: {objection}." for flavor, objection in found.stuck.objections.items())]),
        )

    def maintenance(self, queue: str, asks: list[Ask]) -> Finding | None:
        """Return a finding if the workload would fit once maintenance is over."""
        closed = {f: why for ask in asks for f, why in ask.objections.items() if why.startswith(CLOSED)}
        opened = [replace(ask, flavors=[*ask.flavors, *(f for f in ask.objections if f in closed)]) for ask in asks]
        if not closed or (found := fit(opened, self._queues.maxima(queue) or {})).stuck:
            return None
        return Finding(
            "maintenance",
            "The pools that could hold it admit nothing from its queue, for maintenance that is near or under way.",
            "It starts by itself after the first run once that is over. Until the window begins, a queue "
            "with a short max_runtime may still be open.",
            [f"{flavor}: {closed[flavor]}." for flavor in dict.fromkeys(found.chosen) if flavor in closed],
        )

    def _cohort_limits(self, queue: str, key: Key, needed: int, in_use: bool) -> list[str]:
        """Name the departments and other cohorts whose borrowing limit is in the way, now or even when idle."""
        tree, lines = self._ledger.tree, []
        for cohort in reversed(tree.ancestors(tree.queues[queue]) or []):
            quota, limit = tree.subtree(cohort)[key], cohort.borrowing_limit(key)
            used = quota + self._ledger.borrowed(cohort, key) if in_use else 0
            if limit is not None and used + needed > quota + limit:
                labels = labels_of(self._queues.objects.get(Ref("Cohort", "", cohort.name)) or {"metadata": {}})
                noun = "department" if DEPARTMENT_LABEL in labels else "team" if TEAM_LABEL in labels else "cohort"
                has = f"uses {figure(key[1], used)} with" if in_use else "has"
                lines.append(
                    f"{key[0]}: its {noun} {cohort.name} {has} a quota of {figure(key[1], quota)}, and may borrow "
                    f"{figure(key[1], limit)}."
                )
        return lines

    def own_room(self, queue: str, without: Sequence[Workload] = ()) -> dict[Key, int]:
        """Return the most that the queue, or a cohort between it and the root, has left of its own quota.

        What the queue's jobs `without` hold counts as free.
        """
        tree = self._ledger.tree
        nodes = [tree.queues[queue], *(tree.ancestors(tree.queues[queue]) or [])[1:]]
        freed = {key: sum(each.held.get(key, 0) for each in without) for key in nodes[0].nominal}
        return {key: max(0, *(n - self._ledger.borrowed(node, key) for node in nodes)) for key, n in freed.items()}

    def shortage(self, workload: Workload, queue: str, asks: list[Ask], found: Fit) -> Finding:
        most, nominal, used = self._queues.maxima(queue) or {}, self._ledger.nominal(queue), self._ledger.used[queue]
        asked = found.stuck.amounts if found.stuck else {}
        # Leave out the flavors that could never hold the workload.
        short = [(f, size) for f, size in _nearest_first(found) if all(most[f, r] >= n for r, n in asked.items())]
        details, owed, own_room = [], [], self.own_room(queue)
        for flavor, (resource, needed, room) in short[:3]:
            key = flavor, resource
            limit = self._ledger.borrowing_limit(queue, key)
            capped = limit is not None and used[key] + needed > nominal[key] + limit
            if not capped and needed <= own_room[key]:
                owed.append(flavor)
            details.append(
                f"{flavor}: it needs {measure(resource, needed)}, and can get {figure(resource, room)} now. "
                f"{queue} uses {figure(resource, used[key])} with a quota of {figure(resource, nominal[key])}"
                + (f", and may borrow {figure(resource, limit or 0)}." if capped else ".")
            )
            details += self._cohort_limits(queue, key, needed, in_use=True)
            users = [queue] if capped else self._users(self._ledger.family(queue)[0], key)
            details += [f"{HELD_BY} {self._jobs(name, key)}." for name in users[:4] if self._ledger.used[name][key]]
            if len(users) > 4:
                details.append(f"{HELD_BY} {len(users) - 4} more queues.")
        advice = "Wait for those jobs to end, ask their owners, or submit a smaller job."
        # Kueue takes quota back only for a job that borrows nothing, of any resource.
        beyond = fit(asks, own_room).short if owed else {}
        if beyond:
            flavor = next(name for name in (*owed, *beyond) if name in beyond)
            resource, needed, room = beyond[flavor]
            advice = (
                f"Its quota is lent out, but is not taken back for a job that must borrow: it needs "
                f"{measure(resource, needed)} in {flavor}, and {figure(resource, room)} of its queue's own are left. "
                f"Ask for less {resource}, or wait."
            )
        elif owed:
            advice = self._on_reclaim(workload, queue)
        return Finding("quota", f"It fits ClusterQueue {queue}, but other jobs hold the quota.", advice, details)

    def held_by_others(self, workload: Workload, queue: str, asks: list[Ask], said: str) -> Finding | None:
        """For a member, who cannot see other queues: go by what Kueue has said, if that is a lack of quota."""
        if "maximum capacity" in said and "insufficient unused quota" not in said:
            reason = f"It is larger than ClusterQueue {queue} can ever get. Kueue says {quoted(said)}."
            return Finding("never_fits", reason, "Submit it again with fewer or smaller pods. Waiting will not help.")
        if "insufficient unused quota" not in said:
            return None
        short = _nearest_first(fit(asks, self.own_room(queue)))
        details = [
            f"{flavor}: it needs {measure(r, needed)}, and {figure(r, room)} of the team's own quota are left."
            for flavor, (r, needed, room) in short[:3]
        ]
        if short:
            reason = "It must borrow, and other teams use what could be lent."
            advice = "Wait, end one of the team's own jobs, or submit a job that fits what is left of the quota."
        else:
            reason = "It fits the team's own quota, but that is lent to other teams."
            advice = self._on_reclaim(workload, queue)
        return Finding("quota", reason, advice, [*details, f"Kueue says {quoted(said)}."])

    def _on_reclaim(self, workload: Workload, queue: str) -> str:
        policy = dig(self._queues.spec("ClusterQueue", queue), "preemption", "reclaimWithinCohort") or "Never"
        higher = self.higher_priority(workload, workload.priority)
        return {
            "Never": "Its quota is lent out, and its queue never takes it back. Wait, or set `reclaim`, "
            "with the consent `drain`.",
            "LowerPriority": "Its queue takes quota back only from jobs of lower priority. Wait for the borrowers' "
            f"jobs to end{higher}.",
        }.get(policy, "Its quota is lent out, and Kueue evicts borrowers to take it back. Wait for them to stop.")

    def higher_priority(self, workload: Workload, than: int) -> str:
        """Return the end of a sentence that offers a class of higher priority, if its team may use one."""
        objects = self._queues.objects
        namespace = objects.get(Ref("Namespace", "", workload.ref.namespace))
        denied = (dig(namespace, "metadata", "annotations", DENIED_PRIORITIES_ANNOTATION) or "").split(",")
        classes = ((each["value"], Ref.of(each).name) for each in objects.of("WorkloadPriorityClass"))
        higher = sorted((value, name) for value, name in classes if value > than and name not in denied)
        # A label that is added later does nothing for a job whose pods have a priority class.
        return f", or submit this job again with the label {PRIORITY_LABEL}: {higher[0][1]}" if higher else ""

    def _uncovered(self, queue: str, uncovered: Amounts) -> Finding:
        groups = self._queues.spec("ClusterQueue", queue).get("resourceGroups") or []
        covered = [resource for group in groups for resource in group["coveredResources"]]
        asked = join_truncated(measure(resource, amount) for resource, amount in sorted(uncovered.items()))
        hints = [f"Did you mean {match}?" for r in uncovered if (match := nearest(r, covered, strict=True))]
        if any(name.startswith("dra/") for name in uncovered) and queue + DRA_SUFFIX in self._queues.objects.names(
            "ClusterQueue"
        ):
            advice = f"Submit it again to the queue {queue.rpartition('.')[2]}{DRA_SUFFIX}."
            return Finding("resource_not_covered", f"It claims {asked}, which ClusterQueue {queue} lacks.", advice)
        return Finding(
            "resource_not_covered",
            f"It asks for {asked}, for which ClusterQueue {queue} has no quota.",
            "Submit it again without that request, or have an administrator cover the resource (site.yml covers what "
            "nodes advertise) or list it under resources.excludeResourcePrefixes in gpufleet_kueue_config.",
            [f"The queue covers {join_truncated(covered, 12) or 'nothing'}.", *hints],
        )

    def _users_of(self, member: str, key: Key) -> list[str]:
        """Return the queues in the same cohort tree that use the resource, the largest borrower first."""
        used = {name: self._ledger.used[name][key] for name in self._ledger.family(member)}
        return sorted(filter(used.get, used), key=lambda n: (self._ledger.nominal(n)[key] - used[n], -used[n], n))

    def _jobs_of(self, queue: str, key: Key) -> str:
        resource, used = key[1], self._ledger.used[queue][key]
        holders = sorted(
            (w for w in self._ledger.holders[queue] if w.held.get(key)), key=lambda w: (-w.held[key], w.job)
        )
        jobs = join_truncated((f"{w.job} ({figure(resource, w.held[key])})" for w in holders), 3)
        borrowed = used - self._ledger.nominal(queue)[key]
        part = f", {figure(resource, borrowed)} of them borrowed" if borrowed > 0 else ""
        return f"{queue}: {figure(resource, used)}{part}, in {jobs}"


def _nearest_first(found: Fit) -> list[tuple[str, tuple[str, int, int]]]:
    return sorted(found.short.items(), key=lambda item: -item[1][2] / item[1][1])


def _limited(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_FLAVORS
    return [*lines[:_MOST_FLAVORS], f"And {more} more flavors."] if more > 1 else lines
