"""Runs that are killed, or that fail, at each of their writes. The model of Kueue's scheduler looks at every state."""

import copy
import threading
from contextlib import suppress

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._cluster.reader import Reader
from ansible_collections.gpufleet.kueue.plugins.module_utils._cluster.running_work import RunningWork
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.execute import run_steps
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.kueue_api import is_stopped
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.scheduling.situation import Situation

from tests.support.contention import POOLS
from tests.support.memory_cluster import MemoryCluster
from tools.driver.jobs import GPU

STAGES = ["install", "queues"]


def inventory(departments="", per_user=False, **variables):
    teams = [{"name": name, "quota": {"h100": 4}} for name in "abcd"]
    teams[-1] |= {"per_user": per_user, "members": {"users": "ada"}}
    for team, department in zip(teams, departments, strict=False):
        team["department"] = department
    listed = [{"name": name, "quota": {"h100": 4 * departments.count(name)}} for name in sorted(set(departments))]
    given = {"pools": POOLS, "teams": teams, "departments": listed, **variables}
    return {f"gpufleet_{name}": value for name, value in given.items()}


RESTART = {"kueue_config": {"clientConnection": {"qps": 77}}}
EDITS = {
    "into departments": (inventory(), inventory("xxxy")),
    "between departments": (inventory("xxxy"), inventory("yyyx")),
    "out of departments": (inventory("xxxy"), inventory()),
    "a restart and departments": (inventory(), inventory("xxxy", **RESTART)),
    "turns among users": (inventory(), inventory("xxxy", per_user=True)),
}


class KilledError(Exception):
    pass


class Watched:
    """Counts a cluster's writes, and notes whom Kueue would evict after each."""

    def __init__(self, cluster):
        self.cluster, self.send = cluster, cluster.api.request
        self.writes, self.last, self.error, self.evicted = 0, None, None, set()
        self.lock = threading.RLock()
        cluster.api.request = self.request

    def request(self, method, path, query=None, body=None, *rest, **options):
        if method == "GET" or "dryRun" in (query or {}):
            return self.send(method, path, query, body, *rest, **options)
        with self.lock:
            if self.writes == self.last:
                # A run that fails, unlike one that is killed, can still write as it cleans up.
                self.last = self.last if isinstance(self.error, KilledError) else None
                raise self.error
            self.writes += 1
            held = self.cluster.api.find("ClusterQueue", path.rpartition("/")[2]) if "clusterqueues" in path else None
            if held and body and "kind" in body and is_stopped(held):
                # An apply leaves alone what a patch has set.
                body = copy.deepcopy(body)
                body["spec"]["stopPolicy"] = "Hold"
                body["metadata"]["annotations"] = held["metadata"]["annotations"] | body["metadata"]["annotations"]
            answer = self.send(method, path, query, body, *rest, **options)
            self.evicted |= self.victims()
            return answer

    def victims(self):
        reader = Reader(copy.copy(self.cluster.api))
        reader.client.request = self.send
        reader.read_controller()
        reader.read_queues()
        objects, workloads = reader.cluster.objects, RunningWork(reader).workloads
        scheduler = Situation(reader.cluster.kueue, objects, objects, (), {}).scheduler(workloads)
        scheduler.wake()
        return set(scheduler.settle())

    def run(self, variables, last=None, error=None):
        self.writes, self.last, self.error = 0, last, error
        with suppress(*[type(error)] if error else []):
            for stage in self.cluster.plan(variables, STAGES)[1].values():
                run_steps(self.cluster.api, stage.ordered, 0)


@pytest.mark.parametrize(
    ("edit", "error"), [*((edit, KilledError()) for edit in EDITS), ("into departments", Failure("refused"))]
)
def test_finishing_an_interrupted_run_evicts_no_more_than_the_whole_run(tmp_path, edit, error):
    before, after = EDITS[edit]
    cluster = MemoryCluster(tmp_path)
    cluster.converge(before)
    # Team c borrows what b leaves unused. Team a would evict it if a and b were in a department without c.
    for number, team in enumerate("accd"):
        cluster.run_job(f"runs-{number}", team, team, "h100", {GPU: 4})
    cluster.run_job("waits", "a", "a", None, {GPU: 4})
    start, watched = copy.deepcopy(cluster.api.objects), Watched(cluster)
    watched.run(after)
    writes = watched.writes
    assert (writes > 10, watched.evicted) == (True, set())
    for last in range(1, writes):
        cluster.api.objects = copy.deepcopy(start)
        watched.run(after, last, error)
        watched.run(after)
        assert watched.evicted == set(), f"stopped after write {last} of {writes}"
        assert not any(map(is_stopped, cluster.api.of("ClusterQueue")))


def test_weights_that_all_rise_alike_never_evict_half_way(tmp_path):
    def weighing(weight):
        teams = [{"name": name, "quota": {"h100": 0}, "borrow_weight": weight} for name in "ab"]
        return inventory(teams=[*teams, {"name": "c", "quota": {"h100": 16}}], placement="quota")

    cluster = MemoryCluster(tmp_path)
    cluster.converge(weighing(1))
    for number, team in enumerate("aabbab"):
        cluster.run_job(f"job-{number}", team, team, "h100" if number < 4 else None, {GPU: 4})
    watched = Watched(cluster)
    watched.run(weighing(5))
    assert (watched.writes > 1, watched.evicted) == (True, set())
