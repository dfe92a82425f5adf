"""The parts of a plan that people read: its diff and its files."""

import json

import pytest
from ansible.errors import AnsibleError
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._run.diffs import diffs
from ansible_collections.gpufleet.kueue.plugins.module_utils._run.overview import overview
from ansible_collections.gpufleet.kueue.plugins.module_utils._run.plan_document import plan_markdown
from ansible_collections.gpufleet.kueue.plugins.plugin_utils._plan_file import plan_paths, write_plan
from ansible_collections.gpufleet.kueue.plugins.plugin_utils._variables import collect

from tests.support.memory_cluster import MemoryCluster, sample


def test_a_diff_has_only_the_fields_that_change(tmp_path):
    cluster, variables = MemoryCluster(tmp_path), sample("teams")
    cluster.converge(variables)
    variables["gpufleet_teams"][0]["borrow"]["h100"] = 0
    shown, _record = diffs(cluster.plan(variables)[1]["queues"].changes)
    path = "spec.resourceGroups[0].flavors[h100].resources[nvidia.com/gpu].borrowingLimit"
    assert f"{path}: '8'" in shown["before"].splitlines()
    assert f"{path}: '0'" in shown["after"].splitlines()
    assert [line for line in shown["after"].splitlines() if "borrowingLimit" not in line] == []


def test_the_markdown_of_many_teams_fits_a_comment_and_text_stays_text(tmp_path):
    plan, stages, _ = MemoryCluster(tmp_path).plan({"gpufleet_teams": [f"team-{number}" for number in range(300)]})
    changes = [str(change) for steps in stages.values() for change in steps.changes]
    text = plan_markdown(plan, overview(plan, stages), ["[a](b) <img> @all |\n# c"], changes)
    assert len(text) < 65_536
    assert "And 200 more, in the JSON file." in text
    assert r"- \[a\](b) \<img> @&#8288;all \| \# c" in text.splitlines()


def test_a_plan_replaces_an_earlier_plan_and_no_other_file(tmp_path):
    given = str(tmp_path / "plan.md")
    write_plan(plan_paths(given, "east", False), "east", {"markdown": "Earlier", "data": {}}, None)
    write_plan(plan_paths(given, "east", False), "east", {}, "A typing error.")
    assert "Earlier" not in (tmp_path / "plan.md").read_text()
    assert json.loads((tmp_path / "plan.json").read_text())["refusal"] == "A typing error."
    (tmp_path / "plan.json").write_text('{"mine": true}')
    with pytest.raises(Failure, match=r"plan\.json exists, and is not a plan"):
        plan_paths(given, "east", False)


@pytest.mark.parametrize(
    ("given", "host", "written"),
    [("plan.md", "east", "plan-east.md"), ("east/plan.md", "east", "east/plan.md"), ("p.md", "a/b", "p-a%2Fb.md")],
)
def test_each_of_several_clusters_gets_its_own_file(tmp_path, given, host, written):
    assert plan_paths(str(tmp_path / given), host, True)[0] == tmp_path / written


def test_a_password_that_is_no_template_is_not_quoted():
    class Templar:
        def template(self, text):
            raise AnsibleError(f"'{text}' is undefined")

    with pytest.raises(Failure, match="gpufleet_prometheus_password: its template failed") as failure:
        collect(["gpufleet_prometheus_password"], {"gpufleet_prometheus_password": "a{{hidden}}"}, Templar())
    assert "hidden" not in str(failure.value)
