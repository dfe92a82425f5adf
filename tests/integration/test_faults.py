"""Unreliable networks, killed runs, concurrent runs, and bad credentials."""

import json
import os
import random
import signal
import socket
import threading
import time
from collections import Counter
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine import lock
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.names import LOCK_NAME, SYSTEM_NAMESPACE

from tests.support.cluster import started
from tests.support.contention import POOLS, evictions, h100_nodes, settles_at, submit
from tests.support.lifecycle import client_of
from tests.support.proxy import FAULTS, kubeconfig, proxied
from tools.driver.ansible import finish, start_playbook
from tools.driver.jobs import GPU
from tools.sandbox import fleet

H100 = {"name": "h100", "selector": "nvidia.com/gpu.family=hopper", "taint": True}
FIRST = {
    "gpufleet_pools": [{**H100, "topology": "kubernetes.io/hostname"}],
    "gpufleet_teams": [{"name": "vision", "quota": {"h100": 8}, "members": {"users": "ada"}}, "speech", "text"],
    "gpufleet_priority_classes": [{"name": "high", "value": 1}],
    "gpufleet_allow": "replace",
}
# Replaces a topology, renames a pool, removes a team and adds another.
SECOND = {
    "gpufleet_pools": [
        {**H100, "topology": [fleet.ZONE, "kubernetes.io/hostname"]},
        {"name": "amd", "selector": "amd.com/gpu.family"},
    ],
    "gpufleet_teams": [{"name": "vision", "quota": {"h100": 4}}, "speech", "robots"],
    "gpufleet_allow": "replace",
}
KINDS = (
    *("ClusterQueue", "LocalQueue", "ResourceFlavor", "Topology", "Cohort", "WorkloadPriorityClass"),
    *("RoleBinding", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"),
)


def state(cluster):
    objects = {
        (kind, obj["metadata"].get("namespace"), obj["metadata"]["name"]): (obj["metadata"]["labels"], obj.get("spec"))
        for kind in KINDS
        for obj in cluster.list(kind, labelSelector="app.kubernetes.io/managed-by=gpufleet")
        # The probe counts the runs that changed a policy, and a namespace stays closed once its team has gone.
        if not obj["metadata"]["name"].startswith(("gpufleet-probe", "gpufleet-closed"))
    }
    for kind, selector in (("Node", None), ("Namespace", "kueue-managed")):
        for obj in cluster.list(kind, labelSelector=selector):
            metadata = obj["metadata"]
            # These tell whether a namespace was new when its team came, which depends on the order of the tests.
            metadata["labels"].pop("app.kubernetes.io/managed-by", None)
            metadata.get("annotations", {}).pop("gpufleet/owned", None)
            objects[kind, metadata["name"]] = (metadata["labels"], metadata.get("annotations"), obj["spec"])
    return objects


def killed_at_write(cluster, variables, number, unlock=True):
    """Run site.yml and kill it just after the server has carried out that write. Unlocking saves a wait."""
    writes, process = 0, None

    def kill():
        os.killpg(process.pid, signal.SIGKILL)

    def decide(method, path):
        nonlocal writes
        if writes >= number:
            # Ansible's workers have sessions of their own, and would go on without it.
            return 401
        writes += method != "GET" and "dryRun" not in path and LOCK_NAME not in path
        return kill if writes == number else None

    with proxied(cluster.box, decide) as config:
        process = start_playbook("site.yml", "-i", cluster.inventory({**variables, "gpufleet_kubeconfig": config}))
        assert finish(process, ok=False).code == -signal.SIGKILL
    if unlock:
        cluster.delete("ConfigMap", LOCK_NAME, SYSTEM_NAMESPACE)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Kueue's installation is itself killed three times."""
    with started(tmp_path_factory, fleet.mixed()) as cluster:
        for number in (3, 30, 25):
            killed_at_write(cluster, FIRST, number)
        cluster.converge(FIRST)
        yield cluster


@pytest.fixture(scope="module")
def expected(cluster):
    cluster.assert_converged(FIRST)
    first = state(cluster)
    mark = cluster.box.audit.mark()
    cluster.converge(SECOND)
    writes = sum(not event.dry_run for event in cluster.box.audit.writes_since(mark))
    second = state(cluster)
    cluster.converge(FIRST)
    assert state(cluster) == first != second
    return first, second, writes


@pytest.mark.parametrize("point", range(4))
def test_a_killed_run_is_finished_by_the_next(cluster, expected, point):
    first, second, writes = expected
    # Alternates, so that each run has the whole change before it.
    variables, wanted = (SECOND, second) if state(cluster) == first else (FIRST, first)
    killed_at_write(cluster, variables, 1 + point * (writes - 4) // 3)
    cluster.converge(variables)
    assert state(cluster) == wanted
    cluster.assert_converged(variables)


def test_a_run_converges_although_a_fifth_of_its_requests_fail(tmp_path_factory, expected):
    rng, injected = random.Random(5), Counter()

    def decide(method, path):
        fault = rng.choice(FAULTS) if rng.random() < 0.2 else None
        injected[fault, method != "GET"] += 1
        return fault

    with started(tmp_path_factory, fleet.mixed()) as fresh, proxied(fresh.box, decide) as config:
        for variables, wanted in zip((FIRST, SECOND), expected, strict=False):
            fresh.site({**variables, "gpufleet_kubeconfig": config})
            assert state(fresh) == wanted
        fresh.assert_converged(SECOND)
    assert {fault for fault, is_write in injected if is_write} == {None, *FAULTS}


def test_of_two_runs_at_once_one_stops_and_the_other_has_its_way(cluster, expected):
    def split(*quotas):
        teams = [{"name": name, "quota": {"h100": n}} for name, n in zip(("vision", "speech"), quotas, strict=True)]
        return {**SECOND, "gpufleet_teams": teams}

    def first_write_waits_for_the_other(method, path):
        if method != "GET" and "dryRun" not in path and not both_have_planned.broken:
            both_have_planned.wait(120)
            both_have_planned.abort()

    cluster.converge(split(8, 8))
    both_have_planned, edits = threading.Barrier(2), [split(12, 4), split(4, 12)]
    with ExitStack() as stack:
        configs = [stack.enter_context(proxied(cluster.box, first_write_waits_for_the_other)) for _ in edits]
        inventories = [cluster.inventory({**e, "gpufleet_kubeconfig": c}) for e, c in zip(edits, configs, strict=True)]
        runs = [finish(process, ok=None) for process in [start_playbook("site.yml", "-i", i) for i in inventories]]
    (lost,) = [run for run in runs if run.code]
    assert "has been writing to this cluster since this run made its plan" in " ".join(lost.output.split())
    cluster.assert_converged(edits[1 - runs.index(lost)])
    cluster.converge(edits[runs.index(lost)])


def test_a_run_that_is_alive_keeps_its_lock_and_one_that_is_overtaken_stops(cluster, monkeypatch):
    monkeypatch.setattr(lock, "RENEW_SECONDS", 0.2)
    monkeypatch.setattr(lock, "EXPIRY_SECONDS", 3)
    cluster.converge(SECOND)
    client, outcomes = client_of(cluster), []

    def run(*steps):
        revision = cluster.get("ConfigMap", LOCK_NAME, SYSTEM_NAMESPACE)["metadata"]["resourceVersion"]
        lock.run_locked(client, lock.Ticket(revision, makes_namespace=False), steps, 10)

    def meanwhile(action):
        return SimpleNamespace(run=lambda _: action(), clean_up=lambda _: outcomes.append("cleaned up"))

    def second_run_is_refused():
        with pytest.raises(Failure, match="Another run, from"):
            run(meanwhile(lambda: outcomes.append("second")))

    def lock_is_taken():
        cluster.patch("ConfigMap", LOCK_NAME, {"data": {"run": "other", "renewed": ""}}, SYSTEM_NAMESPACE)
        time.sleep(2)

    run(meanwhile(second_run_is_refused), meanwhile(lambda: outcomes.append("first")))
    with pytest.raises(Failure, match="Another run"):
        run(meanwhile(lock_is_taken), meanwhile(lambda: outcomes.append("overtaken")))
    assert outcomes == ["first"]


def test_a_move_into_departments_that_is_killed_evicts_nothing_and_its_lock_expires(tmp_path_factory):
    names = [f"t{number:02}" for number in range(40)]
    quotas = {"t00": 8, "t01": 8, "t39": 8, "t38": 8}
    flat = {
        "gpufleet_pools": POOLS,
        "gpufleet_teams": [{"name": n, "quota": {"h100": quotas.get(n, 0)}} for n in names],
    }
    moved = {
        **flat,
        "gpufleet_departments": [{"name": "x", "quota": {"h100": 24}}, {"name": "y", "quota": {"h100": 8}}],
        "gpufleet_teams": [{**t, "department": "xy"[30 < n < 39]} for n, t in enumerate(flat["gpufleet_teams"])],
    }
    with started(tmp_path_factory, h100_nodes(4)) as cluster:
        cluster.converge(flat)
        # Team t00 would evict t39, which borrows from t01, if those two were in a department without it.
        for number, team in enumerate(("t00", "t39", "t39", "t38")):
            cluster.wait_running(submit(cluster, team, f"runs-{number}", 8))
        cluster.wait_pending(submit(cluster, "t00", "waits", 8))
        killed_at_write(cluster, moved, 60, unlock=False)
        assert {"gpufleet", "x"} <= {queue["spec"]["cohortName"] for queue in cluster.list("ClusterQueue")}
        cluster.converge(moved, ["install"])
        cluster.converge(moved)
        cluster.assert_converged(moved)
        settles_at(cluster, {"t00": 8, "t38": 8, "t39": 16}, 2)
        assert evictions(cluster) == {}


@pytest.mark.parametrize("status", [403, 404])
def test_a_failed_listing_is_not_an_empty_cluster(cluster, status):
    for plural in ("nodes", "clusterqueues", "daemonsets"):
        with proxied(cluster.box, lambda _, path, plural=plural: status if f"/{plural}?" in path else None) as config:
            message = cluster.refusal({**SECOND, "gpufleet_kubeconfig": config, "gpufleet_allow": "shrink"})
        assert message.startswith("Cannot read /api")
        assert plural in message


def test_a_listing_that_fails_on_its_second_page_is_not_a_smaller_cluster(cluster):
    cluster.box.add_nodes(fleet.node(f"spare-{n}", {"spare": "yes"}, {GPU: 1}) for n in range(500))
    variables, expired = {**SECOND, "gpufleet_allow": "shrink, replace"}, iter([410])
    with proxied(cluster.box, lambda _, path: 400 if "continue=" in path else None) as config:
        assert "Cannot read /api/v1/nodes" in cluster.refusal({**variables, "gpufleet_kubeconfig": config})
    with proxied(cluster.box, lambda _, path: next(expired, None) if "continue=" in path else None) as config:
        changes = cluster.converge({**variables, "gpufleet_kubeconfig": config}, check=True).changes
    assert sum(change.startswith("update Node spare-") for change in changes) == 500
    cluster.api.request("DELETE", "/api/v1/nodes", labelSelector="spare")


def test_bad_credentials_fail_in_bounded_time_with_one_line_that_says_what_to_do(cluster):
    box = cluster.box
    with socket.socket() as closed, socket.create_server(("127.0.0.1", 0)) as silent:
        closed.bind(("127.0.0.1", 0))
        configs = {
            "wrong_token": kubeconfig(box.server, "not-the-right-token", box.ca_file),
            "no_rights": str(box.kubeconfig_for("nobody")),
            "no_ca": kubeconfig(box.server, box.token),
            "refused": kubeconfig(f"https://127.0.0.1:{closed.getsockname()[1]}", box.token),
            "silent": kubeconfig(f"https://127.0.0.1:{silent.getsockname()[1]}", box.token),
            "no_file": str(box.directory / "missing"),
            "healthy": box.kubeconfig.read_text(),
        }
        hosts = {name: {"ansible_connection": "local", "gpufleet_kubeconfig": value} for name, value in configs.items()}
        inventory = {"gpu_clusters": {"hosts": hosts, "vars": {**cluster.base, **SECOND}}}
        began = time.monotonic()
        path = cluster.write("fleet.json", json.dumps(inventory))
        # The environment must not override a cluster's own kubeconfig.
        env = {"K8S_AUTH_HOST": box.server, "K8S_AUTH_API_KEY": box.token, "ANSIBLE_CALLBACK_RESULT_FORMAT": "json"}
        run = cluster.run("site.yml", "-i", path, "--check", "-vvv", "--forks", 7, ok=False, env=env)
    assert time.monotonic() - began < 120
    lines = run.output.splitlines()
    for cause, advice in (
        ("rejected the credentials (401 Unauthorized)", "Renew the token"),
        ('cannot list resource \\"', "Grant this permission"),
        ("is not trusted", "Check the CA"),
        ("Connection refused", "Check the address"),
        ("timed out", "Check the address"),
        ("gpufleet_kubeconfig: there is no file", "missing"),
    ):
        assert [line for line in lines if cause in line and advice in line], cause
    assert [line.split()[0] for line in lines if " failed=0 " in line] == ["healthy"]
    assert box.token not in run.output
    assert "not-the-right-token" not in run.output


def test_credentials_can_come_from_the_environment_alone(cluster):
    box = cluster.box
    env = {"K8S_AUTH_HOST": box.server, "K8S_AUTH_API_KEY": box.token, "K8S_AUTH_SSL_CA_CERT": box.ca_file}
    for given in (env, {"KUBECONFIG": box.kubeconfig}):
        run = cluster.tasks([{"gpufleet.kueue.gpu_node_info": {}}], {"gpufleet_kubeconfig": ""}, env=given)
        assert "nodes" in {event.resource for event in run.requests}
