"""Seeded: an inventory that passes the plan is also accepted by the API server, and converges."""

import random

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure

from tests.support.cluster import started
from tools.sandbox import fleet

ODD = [
    "\0",
    "\x1b",
    "\x7f",
    "\x85",
    "\x9f",
    "\u2028",
    "\ufeff",
    "\uffff",
    "\ud83d",
    "\U0001f680",
    "\n",
    "\t",
    *"\"'\\%/:$ é",
]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started(tmp_path_factory, [fleet.a100("a100")]) as cluster:
        cluster.converge()
        yield cluster


def options(rng):
    """Return ways to change an inventory. Each puts one value near a limit or gives it odd characters."""

    def text():
        return "a" + "".join(rng.choices(ODD, k=2)) + "z" * rng.choice([1, 1, 300, 3000])

    def name(*lengths):
        return "n" * rng.choice(lengths)

    def number():
        return rng.choice([0, 1, 2**31 - 1, 2**31, -(2**31)])

    def many():
        return [f"{n:0{width}}" for width in [rng.choice([8, 40, 250])] for n in range(rng.choice([2000, 3000, 9000]))]

    def team(**keys):
        return {"gpufleet_teams": [{"name": "a", **keys}]}

    def pool(**keys):
        return {"gpufleet_pools": [{"name": "p", "selector": "nvidia.com/gpu.count", **keys}]}

    return [
        lambda: {"gpufleet_priority_classes": [{"name": "c", "value": 1, "description": text()}]},
        lambda: {"gpufleet_priority_classes": [{"name": name(63, 64), "value": number(), "teams": ["a"]}]},
        lambda: {"gpufleet_admission_exempt_users": [text(), text()]},
        lambda: {"gpufleet_admission_exempt_users": many()},
        lambda: {"gpufleet_allowed_pod_priority_classes": many()},
        lambda: {"gpufleet_accelerators": [f"{name(1, 100, 101)}*/{name(1, 62, 63)}*"]},
        lambda: team(members={"users": [text()], "groups": [text()]}),
        lambda: team(members={"users": many()}),
        lambda: team(per_user=True, members={"users": [text(), name(60, 300)]}),
        lambda: team(members={"service_accounts": [name(63, 253, 254)], "cluster_roles": [name(63, 201, 202)]}),
        lambda: team(limits={"objects": {f"{name(1, 57, 58, 60)}.io.co": number()}}),
        lambda: team(limits={"storage": rng.choice(["1", "8Ei", "9e30"]), "default_requests": {"cpu": number()}}),
        lambda: team(queues=[name(1, 61, 63, 64)], max_gpus=rng.choice([0, 10**6]), max_runtime="3650d"),
        lambda: team(namespaces=[name(63, 64)], share=rng.choice([1e-9, 10**6])),
        lambda: {"gpufleet_departments": [(label := name(1, 63, 64))], **team(department=label)},
        lambda: pool(labels={f"{name(1, 253, 254)}/{name(1, 63, 64)}": rng.choice([name(63, 64), text()])}),
        lambda: pool(taints=[{"key": f"k{n}", "effect": "NoSchedule"} for n in range(rng.choice([1, 7, 8, 9]))]),
        lambda: pool(tolerate=[f"k{n}" for n in range(rng.choice([1, 7, 8, 9]))]),
        lambda: {"gpufleet_resource_flavors": [{"name": name(63, 253), "spec": {"nodeLabels": {"k": text()}}}]},
    ]


@pytest.mark.parametrize("seed", range(2))
def test_what_the_plan_accepts_the_server_accepts(cluster, seed):
    outcomes = []
    for index, change in enumerate(options(random.Random(seed))):
        variables = {"gpufleet_teams": ["a"], "gpufleet_allow": ["replace", "shrink", "drain"], **change()}
        print(index, ascii(variables)[:600])
        try:
            cluster.converge(variables, check=True)
        except Failure as failure:
            print(str(failure)[:300].encode(errors="replace"))
            outcomes.append("refused")
            continue
        cluster.converge(variables)
        cluster.assert_converged(variables)
        outcomes.append("applied")
    assert min(outcomes.count("applied"), outcomes.count("refused")) >= 4
