"""What can be checked of the manual without a cluster. tests/neighbours/test_manual.py runs its examples."""

import ast
import re

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.explain.finding import CAUSES
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.autoscaling.overlay_summary import overlay_lines
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.autoscaling.overlays import check_overlays
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.registry import read_settings

from tests.support.manual import EXAMPLES, PAGES, examples
from tests.support.planning import Planned
from tests.support.schema import flagged
from tools.driver.ansible import ROOT
from tools.driver.jobs import GPU
from tools.generate.collection import FILES_URL
from tools.sandbox import fleet


def page_text(name):
    return (ROOT / f"docs/{name}.md").read_text()


def test_every_example_is_of_a_kind_that_some_test_runs():
    assert [str(example) for example in EXAMPLES if not example.kind] == []
    # tests/integration/test_awx.py loads the templates with this one.
    assert [example.page for example in examples("awx")] == ["awx"]


@pytest.mark.parametrize("example", examples("variables"), ids=str)
def test_variables_pass_the_validators_and_the_schema(example):
    problems = Problems()
    read_settings(example.value, problems)
    assert (problems.errors, flagged(example.value)) == ([], [])


def test_the_worked_example_of_quota_is_what_the_plan_gives():
    [example] = (each for each in examples("variables") if each.page == "quota")
    divisions = Planned(example.value, fleet.mixed()).plan.divisions
    rows = re.findall(r"^\| (\w+) \|[^|]+\| ([\d.]+) \| ([\d.]+) \|$", page_text("quota"), re.MULTILINE)
    grants = divisions["h100"].grants.items()
    assert rows == [(team, str(grant.nominal[GPU]), f"{grant.nominal['cpu'] / 1000:g}") for team, grant in grants]


def test_the_table_of_overlays_is_what_the_plan_prints():
    [example] = (each for each in examples("variables") if "gpufleet_node_overlays" in each.value)
    settings = read_settings(example.value, Problems())
    lines = overlay_lines(check_overlays(settings, settings.pools, [], Problems()))
    assert "```text" + "\n".join(lines) + "\n```" in page_text("autoscaling")


def test_every_message_under_troubleshooting_is_one_that_the_collection_gives():
    trees = (ast.parse(path.read_text()) for path in ROOT.glob("plugins/**/*.py"))
    texts = [node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    given = "\n".join([*map(str, texts), (ROOT / "playbooks/_require_cluster.yml").read_text()]).replace("`", "")
    cells = re.findall(r"^\| (`.*?`) \|", page_text("troubleshooting"), re.MULTILINE)
    quoted = [text for cell in cells for text in re.findall("`(.*?)`", cell)]
    assert len(quoted) > 20
    assert [text for text in quoted if text not in given] == []


def test_every_cause_of_waiting_is_listed():
    assert [cause for cause in CAUSES if f"`{cause}`" not in page_text("report")] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_named_files_exist(page):
    text, broken = page.read_text().replace(FILES_URL, f"{ROOT}/"), []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor and target.exists() else []
        anchors = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
        if not target.exists() or (anchor and anchor not in anchors):
            broken.append(f"{path}#{anchor}")
    named = re.findall(r"`((?:tests/|plugins/|_[a-z]+/)[\w/.]+)`", text)
    broken += [
        name for name in named if not ((ROOT / name).exists() or (ROOT / "plugins/module_utils" / name).exists())
    ]
    assert broken == []
