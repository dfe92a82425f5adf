"""Turns what the API server says of one job's Workload and pods into its attempts."""

from tools.sandbox.api import Object

from .model import Attempt, History, Job


class Tracker:
    def __init__(self, job: Job, pod_count: int, admits_by_binding: bool) -> None:
        """KAI has no admission, so there the first pod that gets a node stands for it."""
        self.history = History(job)
        self.pods: dict[str, Object] = {}
        self.current: Attempt | None = None
        self.done = False
        self._pod_count = pod_count
        self._admits_by_binding = admits_by_binding
        self._admitted = False

    def see_workload(self, workload: Object, now: float) -> None:
        holding = {
            item["type"] for item in workload.get("status", {}).get("conditions", []) if item["status"] == "True"
        }
        if ("Admitted" in holding and "Finished" not in holding) != len(self.history.holding) % 2:
            self.history.holding.append(now)
        admitted = "Admitted" in holding and "Evicted" not in holding
        if admitted and not self._admitted:
            self._open(now)
        # A running job works until its pods are stopped, which comes a little later.
        elif not admitted and self.current and self.current.started is None:
            self._evict(now)
        self._admitted = admitted

    def see_pod(self, event: str, pod: Object, now: float) -> None:
        uid = pod["metadata"]["uid"]
        if self.done:
            return
        if event == "DELETED" or "deletionTimestamp" in pod["metadata"] or pod["status"]["phase"] == "Failed":
            if self.pods.pop(uid, None) and self.current and (self.current.started is not None or not self.pods):
                self._evict(now)
            return
        self.pods[uid] = pod
        placed = sum("nodeName" in item["spec"] for item in self.pods.values())
        if self._admitted or (self._admits_by_binding and placed):
            self._open(now)
        if not (attempt := self.current):
            return
        if attempt.placed is None:
            attempt.unschedulable |= not self._admits_by_binding and _is_unschedulable(pod)
            if placed == self._pod_count:
                attempt.placed = now
        running = sum(item["status"]["phase"] == "Running" for item in self.pods.values())
        if attempt.started is None and running == self._pod_count:
            attempt.started = now

    def finish(self, now: float) -> None:
        assert self.current
        self.current.ended, self.current, self.done = now, None, True

    def _open(self, now: float) -> None:
        if not self.current and not self.done:
            self.current = Attempt(now)
            self.history.attempts.append(self.current)

    def _evict(self, now: float) -> None:
        assert self.current
        self.current.ended, self.current.evicted, self.current = now, True, None
        self.pods.clear()


def _is_unschedulable(pod: Object) -> bool:
    return any(condition.get("reason") == "Unschedulable" for condition in pod["status"].get("conditions", []))
