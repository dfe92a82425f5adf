"""Unreliable networks, killed runs, concurrent runs, and bad credentials."""

import json
import os
import random
import signal
import socket
import time
from collections import Counter

import pytest

from tests.support.cluster import started
from tests.support.proxy import FAULTS, kubeconfig, proxied
from tools.driver.ansible import finish, start_playbook
from tools.driver.jobs import GPU, job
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
    "gpufleet_pools": [{**H100, "topology": fleet.ZONE}, {"name": "amd", "selector": "amd.com/gpu.family"}],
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
        # Its revision counts the runs that changed a policy.
        if obj["metadata"]["name"] != "gpufleet-probe"
    }
    for kind, selector in (("Node", None), ("Namespace", "kueue-managed")):
        for obj in cluster.list(kind, labelSelector=selector):
            metadata = obj["metadata"]
            # These tell whether a namespace was new when its team came, which depends on the order of the tests.
            metadata["labels"].pop("app.kubernetes.io/managed-by", None)
            metadata.get("annotations", {}).pop("gpufleet/owned", None)
            objects[kind, metadata["name"]] = (metadata["labels"], metadata.get("annotations"), obj["spec"])
    return objects


def killed_at_write(cluster, variables, number):
    """Run site.yml and kill it just after the server has carried out that write."""
    writes, process = 0, None

    def kill():
        os.killpg(process.pid, signal.SIGKILL)

    def decide(method, path):
        nonlocal writes
        if writes >= number:
            # Ansible's workers have sessions of their own, and would go on without it.
            return 401
        writes += method != "GET" and "dryRun" not in path
        return kill if writes == number else None

    with proxied(cluster.box, decide) as config:
        process = start_playbook("site.yml", "-i", cluster.inventory({**variables, "gpufleet_kubeconfig": config}))
        assert finish(process, ok=False).code == -signal.SIGKILL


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


@pytest.mark.parametrize("point", range(7))
def test_a_killed_run_is_finished_by_the_next(cluster, expected, point):
    first, second, writes = expected
    # Alternates, so that each run has the whole change before it.
    variables, wanted = (SECOND, second) if state(cluster) == first else (FIRST, first)
    killed_at_write(cluster, variables, 1 + point * (writes - 4) // 6)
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


def test_two_runs_at_once_corrupt_nothing(cluster, expected):
    cluster.converge(FIRST)
    submitted = cluster.submit(job("train", "speech", "speech"))
    cluster.wait_running(submitted)
    pods = [pod["metadata"]["uid"] for pod in cluster.pods(submitted)]
    inventory = cluster.inventory({**SECOND, "gpufleet_wait_timeout": 30})
    runs = [finish(process, ok=None) for process in [start_playbook("site.yml", "-i", inventory) for _ in range(2)]]
    assert 0 in [run.code for run in runs], runs[0].output
    cluster.converge(SECOND)
    assert state(cluster) == expected[1]
    assert [pod["metadata"]["uid"] for pod in cluster.pods(submitted)] == pods
    cluster.clear_jobs()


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
