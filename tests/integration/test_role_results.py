"""What the roles register, as a play after site.yml reads it, and the examples of their READMEs."""

import json
import sys

import pytest
import yaml

from tests.support.cluster import started
from tests.support.manual import examples
from tools.generate.collection import ROLES
from tools.generate.role_docs import result_name
from tools.sandbox import fleet

TEAMS = {"gpufleet_teams": ["vision", "speech"]}
UNUSED = ["autoscaling", "kai", "monitoring", "schedule"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started(tmp_path_factory, fleet.mixed()) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def runs(cluster):
    """A preview, then two runs. Each runs site.yml and then a play that saves the roles' results."""
    saved = cluster.write("results.json", "")
    results = "{" + ", ".join(f"'{role}': {result_name(role)}" for role in ROLES) + "}"
    save = {"ansible.builtin.copy": {"content": f"{{{{ {results} | to_json }}}}", "dest": str(saved)}}
    task = {**save, "check_mode": False, "vars": {"ansible_python_interpreter": sys.executable}}
    reader = {"hosts": "gpu_clusters", "gather_facts": False, "tasks": [task]}
    playbook = cluster.write("play.yml", yaml.safe_dump([{"import_playbook": "gpufleet.kueue.site"}, reader]))

    def run(*arguments):
        finished = cluster.playbook(playbook, TEAMS, "-vvv", *arguments)
        return finished, json.loads(saved.read_text())

    return {"preview": run("--check"), "first": run(), "second": run()}


def documented(results):
    used = {role: result for role, result in results.items() if role not in UNUSED}
    return {role: (result["changed"], result["changes"], result["msg"]) for role, result in used.items()}


def test_a_play_reads_what_each_role_changed(runs):
    results = documented(runs["first"][1])
    assert [role for role, (changed, changes, _) in results.items() if not (changed and changes)] == []
    _, changes, msg = results["queues"]
    assert "create ClusterQueue vision" in changes
    assert "2 ClusterQueues" in msg


def test_check_mode_registers_what_the_run_then_does(runs):
    preview, results = runs["preview"]
    assert preview.writes == []
    assert documented(results) == documented(runs["first"][1])


def test_a_converged_run_registers_no_change(runs):
    results = runs["second"][1]
    assert documented(results) == {role: (False, [], "nothing to change") for role in ROLES if role not in UNUSED}
    skipped = {role: result for role, result in results.items() if result.get("skipped")}
    assert {role: (result["changed"], "changes" in result) for role, result in skipped.items()} == dict.fromkeys(
        UNUSED, (False, False)
    )


@pytest.mark.parametrize("name", ["preview", "first", "second"])
def test_a_result_does_not_make_the_next_role_plan_again(runs, name):
    modules = [line for line in runs[name][0].output.splitlines() if line.startswith("Using module file")]
    assert sum(line.endswith("/plan_in_place.py") for line in modules) == 1


def test_the_examples_that_need_only_kueue_run(cluster, runs):
    plays = {example.page.removeprefix("roles/"): example.value[0] for example in examples("role")}
    chosen = {role: play for role, play in plays.items() if role not in UNUSED}
    playbook = cluster.write("examples.yml", yaml.safe_dump(list(chosen.values())))
    run = cluster.playbook(playbook, {}, "--check")
    assert [role for role in chosen if f"{result_name(role)}.changes: - " not in run.text] == []
