"""The image's definition, and the templates' data against what the collection and awx.awx accept."""

import json
import subprocess

import pytest
import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.variables import RISKS
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.kueue_api import KueueApi
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.integrations import (
    Integrations,
    resource_of,
)
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.kueue import Kueue
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.registry import VARIABLES

from tests.support.accounts import RBAC
from tests.support.awx_api import lists_playbook
from tests.support.awx_jobs import BIN
from tools.driver.ansible import ROOT, environment

pytestmark = pytest.mark.extended


def read(path):
    return yaml.safe_load((ROOT / path).read_text())


DATA = {name.removeprefix("__kueue_awx_"): value for name, value in read("awx/templates.yml").items()}


def test_ansible_builder_accepts_the_definition(tmp_path):
    command = [BIN / "ansible-builder", "create", "--context", tmp_path, "--output-filename", "Containerfile"]
    subprocess.run(command, cwd=ROOT, check=True, capture_output=True)
    assert "sha256sum --check" in (tmp_path / "Containerfile").read_text()
    assert (tmp_path / "_build/requirements.txt").read_text() == (ROOT / "requirements.txt").read_text()
    for shipped in (
        "galaxy.yml",
        "meta/runtime.yml",
        "playbooks/scheduled_run.yml",
        "plugins/modules/scheduled_run.py",
    ):
        assert (tmp_path / "_build/collection" / shipped).read_text() == (ROOT / shipped).read_text()
    built_in = yaml.safe_load((tmp_path / "_build/requirements.yml").read_text())["collections"]
    assert {item["name"]: item["version"] for item in built_in} == read("galaxy.yml")["dependencies"]


def test_every_key_of_the_data_is_an_option_that_the_loader_passes_to_its_module():
    entries = {
        "awx.awx.job_template": DATA["job_templates"],
        "awx.awx.schedule": DATA["schedules"],
        "awx.awx.workflow_job_template": [DATA["workflow"]],
        "awx.awx.workflow_job_template_node": DATA["workflow_nodes"],
    }
    command = [BIN / "ansible-doc", "--json", *entries]
    documented = json.loads(subprocess.check_output(command, env=environment(), stdin=subprocess.DEVNULL))
    for module, listed in entries.items():
        (passed,) = (task[module] for task in read("awx/load.yml")[-1]["tasks"] if module in task)
        assert set().union(*listed) <= passed.keys() <= documented[module]["doc"]["options"].keys()


def test_awx_lists_every_playbook_at_the_top_of_the_project():
    named = {template["playbook"] for template in DATA["job_templates"]}
    assert {path.name for path in ROOT.glob("*.yml") if lists_playbook(path)} == named


def test_the_surveys_and_the_workflow_set_variables_that_exist():
    surveys = [DATA["consent"], *(t["survey_spec"] for t in DATA["job_templates"] if t["playbook"] == "explain.yml")]
    asked = {question["variable"] for survey in surveys for question in survey["spec"]}
    assert {"gpufleet_allow", "gpufleet_explain_job"} <= asked
    assert {*asked, *DATA["workflow"]["extra_vars"]} <= VARIABLES.keys()
    assert DATA["consent"]["spec"][0]["choices"] == list(RISKS)


def test_the_plan_role_lists_every_kind_of_job_that_explain_knows():
    rules = [rule for obj in yaml.safe_load_all((RBAC / "plan.yaml").read_text()) for rule in obj.get("rules", [])]
    granted = {(group, name) for rule in rules for group in rule["apiGroups"] for name in rule["resources"]}
    assert set() < set(map(resource_of, Integrations.of(Kueue(KueueApi())).jobs)) <= granted
