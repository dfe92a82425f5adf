"""The main job: from an empty cluster to queues that admit and place jobs. The tests build on each other."""

import json
import re

import pytest
import yaml

from tests.support.cluster import started
from tools.driver.ansible import ROOT, run_playbook
from tools.driver.jobs import GPU, job, pod_spec
from tools.sandbox import ApiError, fleet, wait_for

H100 = {"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"}
A100 = {"nvidia.com/gpu.product": "NVIDIA-A100-SXM4-80GB"}
TEAMS = yaml.safe_load((ROOT / "inventories/teams/group_vars/gpu_clusters.yml").read_text())


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    with started(tmp_path_factory, fleet.mixed(), whole_manifest=True) as cluster:
        spec = {**pod_spec({"cpu": "500m", "memory": "1Gi"}, H100), "restartPolicy": "Always"}
        spec["tolerations"] = [{"key": GPU, "operator": "Exists"}]
        template = {"metadata": {"labels": {"app": "plugin"}}, "spec": spec}
        daemons = {"selector": {"matchLabels": {"app": "plugin"}}, "template": template}
        cluster.create("DaemonSet", "device-plugin", "kube-system", spec=daemons)
        yield cluster


@pytest.fixture(scope="module")
def runs(empty):
    return empty.example("teams", "--check", "--diff"), empty.example("teams", "--diff")


@pytest.fixture
def cluster(empty, runs):
    yield empty
    empty.clear_jobs()


def test_an_inventory_without_a_cluster_fails(tmp_path):
    (tmp_path / "hosts.ini").write_text("[gpu_clusters]\none\n[web]\nother\n")
    for arguments in (["-i", "localhost,"], ["-i", tmp_path / "hosts.ini", "--limit", "web"]):
        assert "No cluster to work on" in run_playbook("site.yml", *arguments, ok=False).text


def test_every_input_error_comes_in_one_message_before_any_write(empty):
    run = empty.site(
        {
            "gpufleet_wait_timout": 5,
            "gpufleet_pools": [{"name": "h100", "selector": H100}],
            "gpufleet_teams": [
                {"name": "vision", "quota": {"h100": 12}, "namespaces": ["Vision_Dev"]},
                {"name": "speech", "quota": {"h100": 8}, "borow": False},
                {"name": "text", "quota": {"h10": 1}},
                {"name": "text"},
            ],
        },
        ok=False,
    )
    assert run.writes == []
    for expected in (
        "Found 6 problems",
        "gpufleet_wait_timout: unknown variable. Did you mean 'gpufleet_wait_timeout'?",
        "gpufleet_teams[0].namespaces[0]: 'Vision_Dev' is not valid in Kubernetes",
        "gpufleet_teams[1].borow: unknown key. Did you mean 'borrow'?",
        "gpufleet_teams[2].quota.h10: unknown pool. Did you mean 'h100'?",
        "gpufleet_teams[3].name: duplicate: 'text' is also the name of gpufleet_teams[2]",
        "gpufleet_teams[0].quota.h100: 20 nvidia.com/gpu are promised in pool h100, which holds 16",
    ):
        assert expected in run.text


def test_the_preview_writes_nothing_and_shows_what_the_run_then_does(runs):
    preview, real = runs

    def diff(run):
        return [line for line in run.output.splitlines() if line.startswith(("+", "-", "@@"))]

    assert preview.writes == []
    assert preview.changed == real.changed == 4
    assert diff(preview) == diff(real) != []
    shown = set()
    for kind, names in re.findall(r"^\+\+\+ after: (\w+) (.*) \(\w+\)$", preview.output, re.MULTILINE):
        shown |= {(kind.lower()[:4], name.rpartition("/")[2]) for name in names.split(", ")}
    written = {(event.resource[:4], event.name) for event in real.writes if not event.dry_run}
    folded = re.findall(r"^\+\w+: create (\d+) \(", preview.output, re.MULTILINE)
    assert written > shown
    assert [name for _, name in written - shown if "kueue" not in name] == []
    assert len(written - shown) == sum(map(int, folded))


def test_one_run_leaves_every_queue_active_and_prints_the_table(cluster, runs):
    queues = cluster.list("ClusterQueue") + cluster.list("LocalQueue")
    assert [c["status"] for queue in queues for c in queue["status"]["conditions"]] == ["True"] * 8
    assert re.search(r"h100 +2 +16 nvidia.com/gpu +379 +4078Gi", runs[1].output)
    assert re.search(r"vision +vision-dev, vision-prod +a100 2, h100 8", runs[1].output)
    assert "the DaemonSets kube-system/device-plugin do not tolerate gpufleet/pool" in runs[1].text


def test_a_second_run_changes_nothing_and_sends_no_write(cluster):
    cluster.wait_running(cluster.submit(job("busy", "vision-dev", "vision", {GPU: 1})))
    run = cluster.run("gpufleet.kueue.site", "-i", "inventories/teams", "-e", json.dumps(cluster.base))
    assert (run.changed, run.writes) == (0, [])
    assert len(run.requests) <= 60


def test_nodes_are_labelled_and_keep_other_peoples_taints(cluster):
    nodes = {node["metadata"]["name"]: node for node in cluster.list("Node")}
    assert {name: node["metadata"]["labels"].get("gpufleet/pool") for name, node in nodes.items()} == {
        **{f"{pool}-{number}": pool for pool in ("h100", "a100", "cpu") for number in (1, 2)},
        "mi300x-1": "amd-mi300x",
        "control-plane": None,
    }
    assert [taint["key"] for taint in nodes["h100-1"]["spec"]["taints"]] == [GPU, "gpufleet/pool"]
    assert "taints" not in nodes["a100-1"]["spec"]


def test_quota_follows_the_gpus_after_daemon_sets_and_the_reserve(cluster):
    # Half of 2 x (192 - 2 - 0.5) cores and of 2 x (2048 - 8 - 1) Gi.
    assert [cluster.quota("vision", "h100", resource) for resource in (GPU, "cpu", "memory")] == [
        "8",
        "189500m",
        "2039Gi",
    ]
    assert cluster.quota("vision", "h100", GPU, "borrowingLimit") == "8"
    assert cluster.get("WorkloadPriorityClass", "high")["value"] == 1000


@pytest.mark.parametrize(
    ("team", "resources", "selector", "pool"),
    [
        ("vision", {GPU: 8}, None, "h100"),
        ("vision", {GPU: 1}, H100, "h100"),
        ("vision", {GPU: 4}, A100, "a100"),
        ("vision", {GPU: 1, "ephemeral-storage": "50Gi"}, H100, "h100"),
        ("vision", {GPU: 1, "rdma/shared_mlx5": 1, "hugepages-2Mi": "1Gi"}, None, "h100"),
        ("vision", {GPU: 1}, {"gpufleet/pool": "h100"}, "h100"),
        ("research", {"amd.com/gpu": 2}, None, "amd-mi300x"),
        ("research", {"cpu": 4}, None, "cpu"),
        ("vision", {"cpu": 4}, None, "cpu"),
    ],
)
def test_a_job_is_admitted_into_the_right_pool_and_placed_there(cluster, team, resources, selector, pool):
    namespace = "vision-dev" if team == "vision" else team
    submitted = cluster.submit(job("work", namespace, team, resources, selector=selector))
    (node,) = cluster.wait_running(submitted)
    assert cluster.flavor(submitted) == pool
    assert cluster.get("Node", node)["metadata"]["labels"]["gpufleet/pool"] == pool


def test_a_borrower_loses_the_gpus_when_their_owner_asks(cluster):
    borrower = cluster.submit(job("borrower", "research", "research", {GPU: 8}, pods=2, selector=H100))
    assert cluster.wait_running(borrower) == ["h100-1", "h100-2"]
    owner = cluster.submit(job("owner", "vision-dev", "vision", {GPU: 8}))
    cluster.wait_running(owner)
    assert (cluster.flavor(owner), cluster.flavor(borrower)) == ("h100", None)
    assert cluster.get("Job", "borrower", "research")["spec"]["suspend"] is True


def test_a_job_must_name_a_queue_unless_its_team_has_a_default(cluster):
    with pytest.raises(ApiError, match=re.escape("kueue.x-k8s.io/queue-name")):
        cluster.submit(job("stray", "vision-dev", None))
    queued = cluster.submit(job("unlabelled", "speech", None, {GPU: 1}))
    cluster.wait_running(queued)
    assert cluster.workload(queued)["status"]["admission"]["clusterQueue"] == "speech"


def test_a_tag_or_a_role_alone_repairs_only_its_own_part(cluster):
    cluster.patch("Node", "cpu-1", {"metadata": {"labels": {"gpufleet/pool": None}}})
    cluster.patch("WorkloadPriorityClass", "high", {"value": 5})
    run = cluster.example("teams", "--tags", "queues", "--diff")
    assert [(event.resource, event.name) for event in run.writes] == [("workloadpriorityclasses", "high")]
    assert "-value: 5\n+value: 1000" in run.output
    assert "1 node (cpu-1) cannot get jobs until the role node_pools" in run.text
    run = cluster.tasks([{"ansible.builtin.include_role": {"name": "gpufleet.kueue.node_pools"}}], TEAMS)
    assert [(event.resource, event.name) for event in run.writes] == [("nodes", "cpu-1")]


def test_without_the_common_plan_each_role_plans_for_itself(cluster):
    run = cluster.example("teams", "--tags", "kai,autoscaling", "--skip-tags", "always")
    assert (run.output.count("ok: [my-cluster]"), run.writes) == (2, [])


def test_ordinary_jobs_still_run_everywhere_when_one_pool_has_a_topology(cluster):
    levels = ["topology.kubernetes.io/zone", "kubernetes.io/hostname"]
    pools = [{**TEAMS["gpufleet_pools"][0], "topology": levels}, TEAMS["gpufleet_pools"][1]]
    variables = {**TEAMS, "gpufleet_placement": "quota", "gpufleet_pools": pools}
    cluster.converge({**variables, "gpufleet_allow": "replace"})
    together = job("together", "vision-dev", "vision", {GPU: 2}, pods=3, selector=H100)
    annotations = {"kueue.x-k8s.io/podset-required-topology": "topology.kubernetes.io/zone"}
    together["spec"]["template"]["metadata"] = {"annotations": annotations}
    assert len(set(cluster.wait_running(cluster.submit(together)))) == 1
    for name, resources, selector in (("h100", {GPU: 1}, H100), ("a100", {GPU: 1}, A100), ("cpu", {}, None)):
        submitted = cluster.submit(job(name, "research", "research", resources, selector=selector))
        assert cluster.wait_running(submitted)[0].startswith(name)
    cluster.assert_converged(variables)


def test_the_minimal_example_gives_every_sample_node_to_one_team(tmp_path_factory):
    samples = yaml.safe_load((ROOT / "tests/data/nodes.yaml").read_text())["items"]
    expected = yaml.safe_load((ROOT / "tests/data/nodes.expected.yaml").read_text())["nodes"]
    with started(tmp_path_factory, [*samples, fleet.node("dra-1")]) as cluster:
        device = {"attributes": {"type": {"string": "gpu"}, "productName": {"string": "NVIDIA H200"}}}
        spec = {
            "driver": "gpu.nvidia.com",
            "nodeName": "dra-1",
            "pool": {"name": "dra-1", "generation": 1, "resourceSliceCount": 1},
            "devices": [{"name": f"gpu-{number}", **device} for number in range(4)],
        }
        cluster.api.create("/apis/resource.k8s.io/v1/resourceslices", {"metadata": {"name": "dra-1"}, "spec": spec})
        found = cluster.box.directory / "found.json"
        tasks = [
            {"gpufleet.kueue.gpu_node_info": {"capacity": "healthy"}, "register": "found"},
            {"ansible.builtin.copy": {"content": "{{ found | to_json }}", "dest": str(found)}},
        ]
        assert cluster.tasks(tasks).writes == []
        nodes = {node["name"]: node for node in json.loads(found.read_text())["nodes"]}
        assert nodes.pop("dra-1")["dra_devices"] == {"gpu.nvidia.com": 4}
        fields = ("vendor", "resources", "physical_gpus", "sharing", "counts_toward_quota")
        assert {name: [node[f] for f in fields] + [bool(node["warnings"])] for name, node in nodes.items()} == {
            name: [node[f] for f in fields] + [node["warn"]] for name, node in expected.items()
        }

        cluster.example("minimal")
        cluster.assert_converged()
        # One of the 24 cards has failed.
        assert cluster.quota("gpufleet", "nvidia-h100-80gb-hbm3", GPU) == "23"
        on_aks = job("aks", "gpufleet", "gpufleet", {GPU: 1}, selector={"kubernetes.io/hostname": "node-23"})
        on_aks["spec"]["template"]["spec"]["nodeSelector"]["gpufleet/pool"] = nodes["node-23"]["pool"]
        assert cluster.wait_running(cluster.submit(on_aks)) == ["node-23"]
        sliced = job("mig", "gpufleet", "gpufleet", {"nvidia.com/mig-2g.20gb": 1})
        assert cluster.wait_running(cluster.submit(sliced)) == ["node-07"]


def test_the_cpu_example_shares_one_queue_between_two_namespaces(tmp_path_factory):
    with started(tmp_path_factory, fleet.cpu_only()) as cluster:
        cluster.example("cpu_only")
        assert cluster.names("ClusterQueue") == ["cluster-queue"]
        quotas = [cluster.quota("cluster-queue", "default-flavor", name) for name in ("cpu", "memory", "pods")]
        assert quotas == ["148", "480Gi", "32"]
        first = cluster.submit(job("first", "test", "test-queue", {"cpu": 50}, pods=2))
        cluster.wait_running(first)
        second = cluster.submit(job("second", "production", "production-queue", {"cpu": 49}))
        assert "insufficient unused quota for cpu" in cluster.wait_pending(second)
        for pod in cluster.pods(first):
            cluster.box.complete_pod("test", pod["metadata"]["name"])
        wait_for("the second job to get the quota", lambda: cluster.flavor(second))
        cluster.assert_converged(
            yaml.safe_load((ROOT / "inventories/cpu_only/group_vars/gpu_clusters.yml").read_text())
        )
