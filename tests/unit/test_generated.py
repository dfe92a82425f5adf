"""The generated files are current, and the roles' argument specs are true."""

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.fields import Field, ListOf, Option, Record
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.playbook_variables import ReadElsewhere
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.registry import STAGE_NAMES, VARIABLES

from tools.generate.argument_specs import argument_specs
from tools.generate.collection import ROOT
from tools.generate.files import generated_files
from tools.generate.variables import described_variables


def entry_points(role):
    return yaml.safe_load((ROOT / "roles" / role / "meta/argument_specs.yml").read_text())["argument_specs"]


def refusals(role, variables):
    options = entry_points(role)["strict"]["options"]
    given = {name: value for name, value in variables.items() if name in options}
    return ArgumentSpecValidator(options).validate(given, validate_role_argument_spec=True).error_messages


def test_generated_files_are_current():
    stale = [str(path) for path, text in generated_files().items() if not path.exists() or path.read_text() != text]
    assert stale == [], "Run `make generated`."


def test_a_field_that_cannot_describe_itself_stops_the_generator(monkeypatch):
    class Mute(Field):
        pass

    monkeypatch.setitem(VARIABLES, "gpufleet_new", Option(ListOf(Record({"key": Option(Mute(), "")})), ""))
    with pytest.raises(NotImplementedError, match="Mute must have a method shape"):
        generated_files()


def test_ansible_adds_no_task_to_an_ordinary_run():
    roles = sorted(path.parents[1].name for path in ROOT.glob("roles/*/tasks/main.yml"))
    assert {role: list(entry_points(role)) for role in roles} == {role: ["strict"] for role in STAGE_NAMES}


def test_every_variable_of_the_main_job_belongs_to_a_role():
    specs = [argument_specs(role, "", described_variables())["argument_specs"]["strict"] for role in STAGE_NAMES]
    documented = {name for spec in specs for name in spec["options"]}
    unassigned = {
        name for name, option in VARIABLES.items() if not isinstance(option.field, ReadElsewhere)
    } - documented
    assert unassigned == {"gpufleet_kueue_delete_crds"}, "Add it to the shared_variables of the stages that read it."


@pytest.mark.parametrize("inventory", ["teams", "cpu_only"])
def test_ansible_finds_the_sample_inventories_true_to_the_specs(inventory):
    variables = yaml.safe_load((ROOT / "inventories" / inventory / "group_vars/gpu_clusters.yml").read_text())
    assert {role: refusals(role, variables) for role in STAGE_NAMES} == {role: [] for role in STAGE_NAMES}


def test_the_specs_reach_nested_keys():
    assert "gruops" in refusals("queues", {"gpufleet_teams": [{"name": "a", "members": {"gruops": ["a"]}}]})[0]
    taints = [{"key": "a", "effect": "NoExecute"}]
    assert "NoSchedule" in refusals("node_pools", {"gpufleet_pools": [{"name": "a", "taints": taints}]})[0]
