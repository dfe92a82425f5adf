"""Random node selectors under the placement `quota`: the policy and the model of the scheduler, held to Kueue."""

import random
import re
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._cluster.reader import Reader
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.report.live import read_live
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.pod_spec import selects_node
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.scheduling.queues import Queues, fit
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.scheduling.workload import Workload

from tests.support.admission import cron_job, job_set, pod, refusal, service
from tests.support.cluster import started
from tests.support.insight import client_of
from tools.driver.jobs import GPU, job
from tools.sandbox import fleet, wait_for
from tools.sandbox.settings import LIGHT_CONTROLLERS

pytestmark = pytest.mark.extended

POOL, PRODUCT, TYPE = "gpufleet/pool", "nvidia.com/gpu.product", "node.kubernetes.io/instance-type"
KEYS = (PRODUCT, TYPE, fleet.ZONE, "kubernetes.io/arch", "kubernetes.io/hostname", "tier")
POOLS = ("h100", "a100", "mixed")


def node(name, product, kind, zone, **labels):
    labels |= {"rack": name.partition("-")[0], TYPE: kind, fleet.ZONE: zone}
    return fleet.node(name, {**fleet.nvidia_labels(product, 8), **labels}, {GPU: 8})


NODES = [
    node("h100-1", "NVIDIA-H100", "p5", "a", tier="gold"),
    node("h100-2", "NVIDIA-H100", "p5", "b"),
    node("a100-1", "NVIDIA-A100", "p4d", "a"),
    node("a100-2", "NVIDIA-A100", "p4de", "c", tier="gold"),
    node("mixed-1", "NVIDIA-L40S", "g6e", "a", **{"kubernetes.io/arch": "arm64"}),
    node("mixed-2", "NVIDIA-A100", "p4d", "b"),
    fleet.node("cpu-1", {TYPE: "m7", fleet.ZONE: "a"}),
]
# Kueue tries a team's own pool first. So the three teams' jobs together show every pool that one of them could get.
TEAMS = [{"name": name, "quota": {name: 8}, "admission_mode": "warn"} for name in POOLS]
VARIABLES = {
    "gpufleet_placement": "quota",
    "gpufleet_kueue_config": {"clientConnection": {"qps": 1000, "burst": 1000}},
    "gpufleet_pools": [{"name": name, "selector": {"rack": name}} for name in POOLS],
    "gpufleet_teams": [*TEAMS, "strict"],
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    options = {"scheduler": False, "kubelet": False, "controllers": LIGHT_CONTROLLERS, "operators": ["jobset"]}
    with started(tmp_path_factory, NODES, **options) as cluster:
        cluster.converge(VARIABLES)
        yield cluster


def random_placement(rng):
    def requirement():
        key, operator = rng.choice(KEYS), rng.choice(["In", "In", "In", "NotIn", "Exists", "DoesNotExist"])
        values = sorted({each["metadata"]["labels"].get(key) for each in NODES} - {None})
        chosen = {"values": rng.sample(values, min(len(values), rng.randint(1, 2)))} if "In" in operator else {}
        return {"key": key, "operator": operator, **chosen}

    labels = rng.choice(NODES[:-1])["metadata"]["labels"]
    selector = {key: labels[key] for key in rng.sample(KEYS, rng.choice([0, 1, 1, 2])) if key in labels}
    terms = [{"matchExpressions": [requirement() for _ in range(rng.randint(1, 2))]} for _ in range(rng.randint(1, 2))]
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}}
    return {"nodeSelector": selector, **({"affinity": affinity} if not selector or rng.random() < 0.2 else {})}


def selecting(name, team, placement, gpus=1):
    made = job(name, team, team, {GPU: gpus})
    made["spec"]["template"]["spec"] |= placement
    return made


def test_a_job_gets_a_pool_with_the_nodes_that_it_selects_or_is_told_which_to_select(cluster):
    live = read_live(Reader(client_of(cluster)))
    queues, nodes = Queues(live.cluster.objects, live.kueue, ()), live.cluster.nodes

    def kueues_pool(name, team, placement):
        made = cluster.submit(selecting(name, team, placement))
        workload = wait_for("its verdict", lambda: (w := cluster.workload(made)) and "QuotaReserved" in str(w) and w)
        pool = cluster.flavor(made)
        asks = queues.asks(Workload.from_object(workload), team)[0]
        assert fit(asks, queues.maxima(team)).chosen == ([pool] if pool else []), placement
        cluster.delete("Job", name, team)
        wait_for("an idle cohort", lambda: cluster.delete("Workload", workload["metadata"]["name"], team) is None)
        return pool

    rng, outcomes = random.Random(27), Counter()
    for number in range(50):
        placement = random_placement(rng)
        having = {each.labels[POOL] for each in nodes if selects_node(placement, each.name, each.labels)} - {"cpu"}
        with ThreadPoolExecutor(3) as threads:
            possible = set(threads.map(kueues_pool, [f"job-{number}"] * 3, POOLS, [placement] * 3))
        said = refusal(cluster.api, selecting("try", "strict", placement))
        assert bool(said) == (not possible <= having), (placement, possible, said)
        offered = re.findall(f"`{POOL}: (\\w+)`", said or "")
        assert not said or set(offered) == having, (placement, said)
        for pool in offered:
            advised = {**placement, "nodeSelector": {**placement["nodeSelector"], POOL: pool}}
            assert refusal(cluster.api, selecting("try", "strict", advised)) is None
            assert kueues_pool(f"again-{number}-{pool}", POOLS[0], advised) == pool
        outcomes["advised" if offered else "refused" if said else "accepted"] += 1
    print(outcomes)
    assert min(outcomes["advised"], outcomes["accepted"]) >= 3


def test_every_kind_is_judged_and_nodes_that_may_come_are_not(cluster):
    p5 = {"nodeSelector": {TYPE: "p5"}}
    made, bare, serving = (
        selecting("a", "strict", p5),
        pod("a", "strict", "strict"),
        service("Deployment", "a", "strict", "strict"),
    )
    bare["spec"] |= p5
    serving["spec"]["template"]["spec"] |= p5
    serving["spec"]["replicas"] = 100
    without_gpus = selecting("a", "strict", {"nodeSelector": {PRODUCT: "NVIDIA-H100"}}, gpus=0)
    for obj in (made, bare, serving, cron_job(made), job_set("a", "strict", "strict", (1, made)), without_gpus):
        assert f"Put this in its nodeSelector: `{POOL}: h100`." in refusal(cluster.api, obj), obj["kind"]
    assert refusal(cluster.api, selecting("a", "strict", {"nodeSelector": {TYPE: "p6"}})) is None
    cluster.assert_converged(VARIABLES)
