"""Submits a trace's jobs on time, and ends their pods when their time is up."""

import heapq
import itertools
import queue
import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from tools.sandbox import ApiError, kubelet
from tools.sandbox.api import Object

from .model import Attempt, Record, ReplayError, Trace
from .rig import INDEX_LABEL, KUEUE, RUN_LABEL, Rig
from .tracking import Tracker

_WATCH_SECONDS = 30


class Player:
    """One thread owns all state. Watches and requests run in others, so that a slow answer delays nothing else."""

    def __init__(self, rig: Rig, trace: Trace) -> None:
        self._rig, self._api, self._trace = rig, rig.api, trace
        self._run = secrets.token_hex(3)
        self._trackers = [Tracker(job, rig.pool.pods(job.gpus)[0], rig.uses_kai) for job in trace.jobs]
        self._record = Record([tracker.history for tracker in self._trackers], 0)
        self._submissions = [0] * len(trace.jobs)
        self._inbox: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._timers: list[tuple[float, int, Callable[[], None]]] = []
        self._order = itertools.count()
        self._requests = ThreadPoolExecutor(8)
        self._over = False
        self._origin = time.monotonic()

    def play(self) -> Record:
        self._watch("/api/v1/pods", self._see_pod, f"{RUN_LABEL}={self._run}")
        self._watch(f"{KUEUE}/workloads", self._see_workload, None)
        self._origin, self._record.began = time.monotonic(), time.time()
        for index, job in enumerate(self._trace.jobs):
            self._at(job.submitted, partial(self._submit, index))
        try:
            while not self._has_ended():
                self._step()
            self._record.watched = self._now()
        finally:
            self._over = True
            self._requests.shutdown()
        self._rig.clear()
        return self._record

    def _now(self) -> float:
        return time.monotonic() - self._origin

    def _has_ended(self) -> bool:
        overtime = self._now() - self._trace.seconds
        started = (t.done or (t.current and t.current.started is not None) for t in self._trackers)
        return overtime >= self._trace.drain or (overtime >= 0 and all(started))

    def _step(self) -> None:
        pause = self._timers[0][0] - self._now() if self._timers else 1
        try:
            action = self._inbox.get(timeout=min(max(pause, 0), 0.25))
        except queue.Empty:
            action = heapq.heappop(self._timers)[2] if pause <= 0 else lambda: None
        action()

    def _at(self, when: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._timers, (when, next(self._order), action))

    def _request(self, action: Callable[[], object]) -> None:
        self._requests.submit(action).add_done_callback(self._pass_on_failure)

    def _pass_on_failure(self, future: Future[object]) -> None:
        if future.exception():
            self._inbox.put(future.result)

    def _watch(self, path: str, handle: Callable[[str, Object, float], None], selector: str | None) -> None:
        def follow(version: str) -> None:
            # The watch has a time limit, so that the thread ends soon after the replay.
            options = {"labelSelector": selector, "timeoutSeconds": _WATCH_SECONDS, "allowWatchBookmarks": "true"}
            try:
                while not self._over:
                    for event in self._api.watch(path, resourceVersion=version, **options):
                        if event["type"] == "ERROR":
                            raise ReplayError(f"The watch of {path} broke: {event['object'].get('message')}")
                        version = event["object"]["metadata"]["resourceVersion"]
                        if event["type"] != "BOOKMARK":
                            self._inbox.put(partial(handle, event["type"], event["object"], self._now()))
            except Exception as error:
                self._inbox.put(partial(_raise, error))

        version = self._api.request("GET", path, limit=1)["metadata"]["resourceVersion"]
        threading.Thread(target=follow, args=[version], daemon=True).start()

    def _name(self, index: int) -> str:
        return f"job-{self._run}-{index}-{self._submissions[index]}"

    def _submit(self, index: int) -> None:
        job = self._trace.jobs[index]
        self._submissions[index] += 1
        is_first = self._submissions[index] == 1
        manifest = self._rig.manifest(job, self._name(index), {RUN_LABEL: self._run, INDEX_LABEL: str(index)})

        def create() -> None:
            try:
                self._api.create(f"/apis/batch/v1/namespaces/{manifest['metadata']['namespace']}/jobs", manifest)
            except ApiError as error:
                raise ReplayError(f"A job of {job.gpus} GPUs of {job.team} was not accepted: {error}") from None
            if is_first:
                self._record.submit_lags.append(self._now() - job.submitted)

        self._request(create)

    def _see_workload(self, _event: str, workload: Object, now: float) -> None:
        labels = workload["spec"]["podSets"][0]["template"].get("metadata", {}).get("labels", {})
        if labels.get(RUN_LABEL) == self._run:
            self._trackers[int(labels[INDEX_LABEL])].see_workload(workload, now)

    def _see_pod(self, event: str, pod: Object, now: float) -> None:
        labels = pod["metadata"]["labels"]
        index, name = int(labels[INDEX_LABEL]), labels["batch.kubernetes.io/job-name"]
        if name != self._name(index):
            return
        tracker = self._trackers[index]
        delete = partial(self._api.delete, f"/apis/batch/v1/namespaces/{pod['metadata']['namespace']}/jobs/{name}")
        if tracker.done and event == "ADDED":
            # It was evicted just as its time was up, and must not run again.
            self._request(delete)
        before = tracker.current
        was_running = before is not None and before.started is not None
        tracker.see_pod(event, pod, now)
        if (attempt := tracker.current) and attempt.started is not None and not was_running:
            self._record.start_lags.append(attempt.started - (attempt.placed or attempt.started))
            self._at(attempt.started + tracker.history.job.duration, partial(self._finish, tracker, attempt))
        elif before and before.evicted and self._rig.uses_kai:
            # KAI evicts by deleting pods. The Job's back-off of 10 s and more would be hours of the trace's time.
            self._request(delete)
            self._submit(index)

    def _finish(self, tracker: Tracker, attempt: Attempt) -> None:
        if tracker.current is attempt and attempt.started is not None:
            due = attempt.started + tracker.history.job.duration
            tracker.finish(due)
            for pod in tracker.pods.values():
                self._request(partial(self._end_pod, pod, due))

    def _end_pod(self, pod: Object, due: float) -> None:
        try:
            # Without a version, the write cannot conflict.
            kubelet.finish(self._api, pod | {"metadata": pod["metadata"] | {"resourceVersion": None}}, 0)
        except ApiError as error:
            # An eviction has removed the pod or ended it first.
            if error.status not in (404, 422):
                raise
        self._record.end_lags.append(self._now() - due)


def _raise(error: Exception) -> None:
    raise error
