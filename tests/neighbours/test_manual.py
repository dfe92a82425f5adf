"""The manual's examples on a cluster that has everything they name."""

import pytest
import yaml

from tests.support.cluster import started
from tests.support.crds import install_rule_crd
from tests.support.manual import examples
from tests.support.neighbours import with_kai_chart
from tools.sandbox import fleet

# For the examples that show only teams.
POOLS = {"gpufleet_pools": [{"name": "h100", "selector": "nvidia.com/gpu.family=hopper"}]}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started(tmp_path_factory, fleet.mixed(), kai=True, karpenter=True, mutating_policies=True) as cluster:
        install_rule_crd(cluster)
        yield with_kai_chart(cluster)


@pytest.fixture
def home(cluster, tmp_path):
    """A home in which the examples' kubeconfigs are the sandbox's."""
    (tmp_path / ".kube").mkdir()
    for name in ("config", "gpu"):
        (tmp_path / ".kube" / name).symlink_to(cluster.box.kubeconfig)
    return {"HOME": tmp_path}


@pytest.mark.parametrize("example", examples("variables"), ids=str)
def test_variables_can_be_planned(cluster, example):
    with cluster.no_writes():
        assert "create Cohort gpufleet" in cluster.converge({**POOLS, **example.value}, check=True).changes


@pytest.mark.parametrize("example", examples("inventory"), ids=str)
def test_an_inventory_reaches_its_cluster(cluster, example, home):
    inventory = cluster.write("hosts.yml", yaml.safe_dump(example.value))
    assert "nvidia-h100-80gb-hbm3" in cluster.run("gpufleet.kueue.report", "-i", inventory, env=home).text


@pytest.mark.parametrize("example", examples("job"), ids=str)
def test_a_job_runs_under_the_variables_of_its_page(cluster, example):
    [variables] = (each.value for each in examples("variables") if each.page == example.page)
    cluster.site({**variables, "gpufleet_allow": ["drain", "replace"]})
    submitted = cluster.submit(example.value)
    assert cluster.wait_running(submitted)[0].startswith("h100-")
    cluster.delete("Job", submitted["metadata"]["name"], submitted["metadata"]["namespace"])


@pytest.mark.parametrize("example", examples("playbook"), ids=str)
def test_a_playbook_runs(cluster, example):
    # Neither a team's queue nor a pool's flavor may have the names that the modules' example uses.
    variables = {"gpufleet_teams": ["other"], "gpufleet_allow": ["drain"]}
    cluster.converge({"gpufleet_teams": ["another"], "gpufleet_allow": ["drain", "replace"]})
    assert cluster.playbook(cluster.write("play.yml", yaml.safe_dump(example.value)), variables).changed


@pytest.mark.parametrize("example", examples("play keywords"), ids=str)
def test_defaults_reach_the_modules(cluster, example, home):
    tasks = [{"gpufleet.kueue.workload_priority_class": {"name": "by-defaults", "value": 1}}]
    play = [{"hosts": "gpu_clusters", "gather_facts": False, **example.value, "tasks": tasks}]
    cluster.playbook(cluster.write("play.yml", yaml.safe_dump(play)), {"gpufleet_kubeconfig": None}, env=home)
    assert cluster.get("WorkloadPriorityClass", "by-defaults")
