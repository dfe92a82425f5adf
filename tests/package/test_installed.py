"""The main job, from a copy that ansible-galaxy has installed."""

import json
import re

import pytest

from tests.package.commands import install, run
from tests.support.cluster import started
from tools.driver.jobs import GPU, job
from tools.sandbox import fleet


@pytest.fixture
def cluster(tmp_path_factory):
    with started(tmp_path_factory, fleet.mixed()) as cluster:
        yield cluster


def test_git_and_the_tarball_install_the_same_files(tarball, source, tmp_path):
    def files(origin, name):
        installed = install(origin, tmp_path / name) / "ansible_collections/gpufleet/kueue"
        found = (path for path in installed.rglob("*") if path.is_file() and path.suffix != ".json")
        return {path.relative_to(installed): path.read_bytes() for path in found}

    assert files(f"git+{source.as_uri()}", "git") == files(tarball, "tarball")


def test_the_main_job_runs_outside_the_checkout(tarball, cluster, tmp_path):
    path = install(tarball, tmp_path)
    installed = path / "ansible_collections/gpufleet/kueue"
    assert not (installed / "tests").exists()

    def playbook(name):
        arguments = ("-vv", "-i", installed / "inventories/teams", "-e", json.dumps(cluster.base))
        return run("ansible-playbook", name, *arguments, ANSIBLE_COLLECTIONS_PATH=path)

    tasks = re.findall(r"^task path: (.*)", playbook("gpufleet.kueue.site"), re.MULTILINE)
    assert tasks
    assert all(task.startswith(f"{installed}/") for task in tasks)
    assert cluster.names("ClusterQueue") == ["research", "speech", "vision"]
    assert cluster.wait_running(cluster.submit(job("train", "vision-dev", "vision", {GPU: 1})))

    # The entry point that has the argument spec does the same work.
    role = {"ansible.builtin.import_role": {"name": "gpufleet.kueue.queues", "tasks_from": "strict"}}
    play = cluster.write("strict.yml", json.dumps([{"hosts": "gpu_clusters", "gather_facts": False, "tasks": [role]}]))
    cluster.delete("LocalQueue", "research", "research")
    assert "Validating arguments against arg spec 'strict'" in playbook(play)
    assert cluster.names("LocalQueue", "research") == ["research"]
