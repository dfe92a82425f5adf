"""Plays the same events on a real Kueue and on the model, and compares what they decide."""

import re
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import NamedTuple

from ansible_collections.gpufleet.kueue.plugins.module_utils._cluster.reader import Reader
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.client import Client, concurrently
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.connection import connect
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.node import Node
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.objects import Objects, Ref
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.readiness import not_active
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.scheduling.exposure import (
    exposure,
    with_priority,
)
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.scheduling.scheduler import Scheduler
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.scheduling.situation import Situation
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.scheduling.workload import Workload

from tools.driver.cluster import Cluster
from tools.driver.jobs import GPU
from tools.sandbox import Sandbox, wait_for
from tools.sandbox.api import Object

from .races import Racing
from .worlds import World, kueue_object

# Kueue tries the waiting jobs again a second after a change, and the Job controller takes as long to report pods.
_QUIET_SECONDS, _QUIET_CYCLES, _LONGEST_SECONDS = 1.5, 6, 40
# A queue's status lags by up to a sample, which is longer than these worlds' whole past. With samples so rare, a
# user's recent use is half of all that was admitted, and the comparison can count that itself.
_NO_SAMPLES = {"usageHalfLifeTime": "2000000h", "usageSamplingInterval": "2000000h"}


class Fate(NamedTuple):
    """Where a job is after an event, and whether it lost its place on the way."""

    flavors: frozenset[str]
    nodes: frozenset[tuple[str, int]]
    was_evicted: bool = False


@dataclass
class Event:
    world: World
    kind: str
    before: Situation
    workloads: list[Workload]
    # The Job that is submitted, or that ends.
    job: Ref | None = None
    after: Situation | None = None
    submitted: Workload | None = None
    real: dict[Ref, Fate] = field(default_factory=dict)
    # A change to a node of any world has Kueue try the waiting jobs of all.
    is_woken: bool = False

    @property
    def is_edit(self) -> bool:
        return self.job is None

    def decisions(self, chance: Random | None = None) -> dict[Ref, tuple[Fate, Fate]]:
        """Return the real and the modelled fate of the submitted job, and of each that either side has moved.

        With `chance`, the model takes one of the other ways that Kueue's races and ties allow.
        """
        before, modelled = {each.ref: _real_fate(each) for each in self.workloads}, self._modelled(chance)
        pairs = {ref: (fate, modelled[ref]) for ref, fate in self.real.items()}
        return {ref: pair for ref, pair in pairs.items() if set(pair) != {before.get(ref)}}

    def evictions(self) -> dict[Ref, str]:
        """Return the running jobs that an edit has really cost, each with what the plan says of it."""
        said = {
            each.workload.ref: "at once" if each.evicted_by else "due anyway" if each.is_due else "later"
            for each in exposure(self.workloads, self.before, self.after or self.before)
        }
        running = {each.ref for each in self.workloads if each.cluster_queue}
        return {ref: said.get(ref, "missed") for ref, fate in self.real.items() if fate.was_evicted and ref in running}

    def _modelled(self, chance: Random | None) -> dict[Ref, Fate]:
        after = self.after or self.before
        changed = [with_priority(each, after.objects) for each in self.workloads]
        scheduler = Racing(after, changed, chance, self.kind == "priority") if chance else after.scheduler(changed)
        if self.submitted:
            scheduler.submit(self.submitted)
        elif self.job:
            scheduler.end(next(each.ref for each in self.workloads if each.job == self.job))
        if self.is_edit or self.is_woken:
            scheduler.wake()
        return dict(_modelled_fates(scheduler))


def _real_fate(workload: Workload, evictions_before: int | None = None) -> Fate:
    nodes = frozenset((domain[-1], pods) for each in workload.pod_sets for domain, pods in each.domains)
    return Fate(workload.flavors, nodes, evictions_before is not None and workload.evictions > evictions_before)


def _modelled_fates(scheduler: Scheduler) -> Iterator[tuple[Ref, Fate]]:
    evicted = scheduler.settle()
    for ref, job in scheduler.jobs.items():
        nodes = frozenset((leaf.name[-1], pods) for leaf, _, pods in job.placement)
        # The model does not count a job on a node that has left its pool, but it leaves the job there.
        stays = job.workload.cluster_queue and not job.workload.evicted.holds and ref not in evicted
        yield (
            ref,
            _real_fate(job.workload) if stays else Fate(frozenset(f for f, _ in job.held or ()), nodes, ref in evicted),
        )


class Table:
    """Some worlds on one Kueue. In each round every world has one event, and then Kueue is left to settle."""

    def __init__(self, cluster: Cluster, worlds: list[World], is_fair: bool, log: Path) -> None:
        self.cluster, self.worlds, self._log = cluster, worlds, log
        # The worlds in which Kueue has not come to rest, as it evicts the same jobs again and again.
        self.restless: list[Event] = []
        teams = [{"name": "unused", "per_user": True, "members": {"users": "ada"}}]
        variables = {"gpufleet_teams": teams, "gpufleet_fair_sharing": is_fair, "gpufleet_start_timeout": "1d"}
        cluster.converge({**variables, "gpufleet_kueue_config": {"admissionFairSharing": _NO_SAMPLES}}, ["install"])
        reader = Reader(Client(connect({"kubeconfig": str(cluster.box.kubeconfig)})))
        reader.read_controller()
        reader.read_kueue_api()
        self._kueue = reader.cluster.kueue
        cluster.box.add_nodes([node for world in worlds for node in world.nodes()])
        for team in (team for world in worlds for team in world.teams):
            cluster.create("Namespace", team.name, labels={"kueue-managed": "true"})
        concurrently(lambda world: self._apply(world.objects()), worlds)
        wait_for("the queues to be Active", lambda: not any(map(not_active, cluster.list("LocalQueue"))), 180)
        self._objects: dict[Ref, Object] = {}
        self._ever_seen: dict[Ref, Workload] = {}
        self._changed_at = time.monotonic()
        threading.Thread(target=self._follow, daemon=True).start()

    def play_round(self) -> list[Event]:
        workloads = self._workloads()
        live = self._local_queues(workloads)
        events = concurrently(lambda world: self._begin(world, live, _of(world, workloads)), self.worlds)
        self._changed_at = time.monotonic()
        self._settle(events)
        objects, workloads = dict(self._objects), self._workloads()
        for event in events:
            evictions, now = {each.ref: each.evictions for each in event.workloads}, _of(event.world, workloads)
            event.real = {each.ref: _real_fate(each, evictions.get(each.ref, 0)) for each in now}
            event.is_woken = any(each.kind == "node" for each in events)
            if event.kind == "submit":
                new = next(each.ref for each in now if each.job == event.job)
                event.submitted = Workload.from_object({**objects[new], "status": {}})
        return [event for event in events if event.world in self.worlds]

    def _begin(self, world: World, live: Objects, workloads: list[Workload]) -> Event:
        before, running = self._situation(world, live), [each.job for each in workloads if each.cluster_queue]
        waiting = len(workloads) - len(running)
        kind = world.random.choices(["submit", "end", "edit"], [9 / (1 + waiting), len(running) / 6, bool(waiting)])[0]
        if kind == "submit":
            made = self.cluster.submit(world.new_job())["metadata"]
            return Event(world, kind, before, workloads, Ref("Job", made["namespace"], made["name"]))
        if kind == "end":
            job = world.random.choice(running)
            self.cluster.delete("Job", job.name, job.namespace)
            # The garbage collector ignores Workloads for the first 30 s of their CRD.
            self.cluster.delete("Workload", next(w.ref.name for w in workloads if w.job == job), job.namespace)
            return Event(world, kind, before, workloads, job)
        objects, nodes, gpus = world.objects(), world.nodes(), {t.name: sum(t.quota.values()) for t in world.teams}
        kind = world.edit()
        # As in a run, quota is taken from one team before another gets it.
        gains = {team.name for team in world.teams if sum(team.quota.values()) > gpus[team.name]}
        changed = [each for each in world.objects() if each not in objects]
        with self._held(world) if kind == "priority" else nullcontext():
            self._apply(sorted(changed, key=lambda each: each["metadata"]["name"] in gains))
        for metadata in (
            node["metadata"] for node in world.nodes() if node["metadata"]["labels"] not in _labels(nodes)
        ):
            self.cluster.patch("Node", metadata["name"], {"metadata": {"labels": metadata["labels"]}})
        return Event(world, kind, before, workloads, after=self._situation(world, live))

    @contextmanager
    def _held(self, world: World) -> Iterator[None]:
        """Hold the queues until every job has its new priority, as a run does."""

        def set_policy(policy: str | None) -> None:
            for team in world.teams:
                self.cluster.patch("ClusterQueue", team.name, {"spec": {"stopPolicy": policy}})

        def have_all() -> bool:
            return all(each.priority == world.classes[each.priority_class] for each in _of(world, self._workloads()))

        set_policy("Hold")
        yield
        wait_for("the new priorities", have_all, 60)
        set_policy(None)

    def _situation(self, world: World, live: Objects) -> Situation:
        return Situation(self._kueue, Objects(world.objects()), live, list(map(Node.from_object, world.nodes())), {})

    def _local_queues(self, workloads: list[Workload]) -> Objects:
        """Return the LocalQueues with the statuses that they would have if those did not lag."""
        self._ever_seen |= {each.ref: each for each in workloads}
        used: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for each in self._ever_seen.values():
            pods = each.pod_sets[0].pods * (each.evictions + bool(each.cluster_queue))
            used[each.local_queue, each.ref.namespace].update(
                {r: n * pods for r, n in each.pod_sets[0].per_pod.items()}
            )
        return Objects(
            kueue_object("LocalQueue", *user, status={"fairSharing": {"admissionFairSharingStatus": _sample(amounts)}})
            for user, amounts in used.items()
        )

    def _settle(self, events: list[Event]) -> None:
        deadline = time.monotonic() + _LONGEST_SECONDS
        while True:
            time.sleep(0.2)
            if time.monotonic() < min(deadline, self._changed_at + _QUIET_SECONDS):
                continue
            workloads = self._workloads()
            busy = [event for event in events if _is_busy(event, _of(event.world, workloads))]
            if not busy and (self._stays_quiet() or time.monotonic() > deadline):
                return
            if time.monotonic() > deadline:
                break
        for event in busy:
            self.restless.append(event)
            self.worlds.remove(event.world)
            for team in event.world.teams:
                self.cluster.patch("ClusterQueue", team.name, {"spec": {"stopPolicy": "Hold"}})

    def _stays_quiet(self) -> bool:
        """On a busy machine a cycle can take seconds, so wait for some of those, unless Kueue has none to run."""
        changed_at, first = self._changed_at, (last := self._cycle())
        while self._changed_at == changed_at and last[0] < first[0] + _QUIET_CYCLES:
            time.sleep(0.3)
            if last == (last := self._cycle()) and last[1]:
                break
        return self._changed_at == changed_at

    def _cycle(self) -> tuple[int, bool]:
        """Return the number of Kueue's latest cycle, and whether that still waits for a job."""
        with self._log.open("rb") as log:
            log.seek(max(0, self._log.stat().st_size - 2**20))
            words, number = re.findall(rb'"msg":"(Scheduling cycle starts|Obtained heads).*?Cycle":(\d+)', log.read())[
                -1
            ]
        return int(number), words.endswith(b"starts")

    def _apply(self, objects: Iterable[Object]) -> None:
        for obj in objects:
            ref = Ref.of(obj)
            self.cluster.api.apply(self.cluster.path(ref.kind, ref.name, ref.namespace), obj)

    def _workloads(self) -> list[Workload]:
        return sorted(map(Workload.from_object, list(self._objects.values())), key=lambda each: each.job)

    def _follow(self) -> None:
        # The watch breaks when the sandbox stops.
        with suppress(Exception):
            for event in self.cluster.api.watch(self.cluster.path("Workload"), timeoutSeconds=86_400):
                self._objects[ref := Ref.of(event["object"])], self._changed_at = event["object"], time.monotonic()
                if event["type"] == "DELETED":
                    del self._objects[ref]


def play(events: int, worlds: int, seed: int, is_fair: bool) -> tuple[list[Event], int]:
    """Return the events, and the number of worlds in which Kueue did not come to rest."""
    with tempfile.TemporaryDirectory(prefix="gpufleet-forecast-") as folder, Sandbox(folder, scheduler=False) as box:
        log, played = Path(folder, "logs", "kueue.log"), list[Event]()
        table = Table(Cluster(box), [World(number, seed) for number in range(worlds)], is_fair, log)
        while len(played) < events and table.worlds:
            played += table.play_round()
            print(f"... {len(played):,} of {events:,} events", flush=True)
        return played, len(table.restless)


def _sample(admitted: Counter[str]) -> Object:
    return {"consumedResources": {GPU: admitted[GPU] / 2, "cpu": admitted["cpu"] / 2000}, "lastUpdate": "9999"}


def _labels(nodes: list[Object]) -> list[Object]:
    return [node["metadata"]["labels"] for node in nodes]


def _of(world: World, workloads: list[Workload]) -> list[Workload]:
    return [each for each in workloads if each.ref.namespace.startswith(f"{world.name}-")]


def _is_busy(event: Event, workloads: list[Workload]) -> bool:
    is_there = any(each.job == event.job for each in workloads)
    is_evicting = any(each.cluster_queue and each.evicted.holds for each in workloads)
    return is_evicting or (not event.is_edit and is_there != (event.kind == "submit"))
