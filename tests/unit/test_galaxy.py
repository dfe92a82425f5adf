"""What a user of Galaxy reads is true: the roles' READMEs and defaults, the changelog and the supported versions."""

import re

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.variables import PREFIX
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.registry import read_settings
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from tests.support.manual import examples
from tests.support.schema import flagged
from tools.driver.controllers import CONTROLLERS
from tools.generate.collection import FILES_URL, GALAXY, OLDEST_CORE, ROLES, ROOT, read_yaml
from tools.generate.role_docs import result_name
from tools.generate.sanity import findings, supported_cores

each_role = pytest.mark.parametrize("role", ROLES)


def options(role):
    return read_yaml(f"roles/{role}/meta/argument_specs.yml")["argument_specs"]["strict"]["options"]


def accepted(role, variables):
    """Return the settings, after the collection, an editor and the entry point `strict` have found no fault."""
    problems = Problems()
    settings = read_settings(variables, problems)
    strict = ArgumentSpecValidator(options(role)).validate(variables, validate_role_argument_spec=True)
    assert (problems.errors, flagged(variables), strict.error_messages) == ([], [], [])
    return settings


@each_role
def test_uncommenting_any_default_is_accepted_and_changes_nothing(role):
    text = (ROOT / f"roles/{role}/defaults/main.yml").read_text()
    assert yaml.safe_load(text) is None
    names = re.findall(r"^# (\w+):", text, re.MULTILINE)
    assert names == list(options(role))
    for chosen in (*([name] for name in names), names):
        variables = yaml.safe_load(re.sub(rf"^# (?=(?:{'|'.join(chosen)}):)", "", text, flags=re.MULTILINE))
        assert list(variables) == chosen
        assert accepted(role, variables) == read_settings({}, Problems())


@each_role
def test_the_example_runs_its_role_with_valid_variables(role):
    [[play]] = (example.value for example in examples("role") if example.page == f"roles/{role}")
    assert play["roles"] == [f"gpufleet.kueue.{role}"]
    assert accepted(role, play["vars"]) != read_settings({}, Problems())
    assert result_name(role) in str(play["post_tasks"])


@each_role
def test_a_role_registers_its_result_under_a_name_that_is_no_setting(role):
    assert [task["register"] for task in read_yaml(f"roles/{role}/tasks/main.yml")] == [result_name(role)]
    assert not result_name(role).startswith(PREFIX)


@pytest.mark.parametrize("page", ["CHANGELOG.md", *(f"roles/{role}/README.md" for role in ROLES)])
def test_no_link_needs_the_files_around_its_page(page):
    links = re.findall(r"\]\(([^)]*)\)", (ROOT / page).read_text())
    assert links
    assert [link for link in links if not link.startswith("https://")] == []


def test_the_docsite_links_to_files_that_exist():
    text = "".join(path.read_text() for path in ROOT.glob("docs/docsite/**/*.*"))
    paths = re.findall(rf"{re.escape(FILES_URL)}([\w./]+)", text)
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_changelog_ends_with_this_version():
    assert max(read_yaml("changelogs/changelog.yaml")["releases"], key=Version) == GALAXY["version"]


def test_the_matrix_has_both_ends_of_the_range_of_kubernetes_core():
    tested = sorted(Version(controller.kubernetes_core) for controller in CONTROLLERS.values())
    declared = GALAXY["dependencies"]["kubernetes.core"]
    assert SpecifierSet(declared) == SpecifierSet(f">={tested[0]},<{tested[-1].major + 1}.0.0")
    assert read_yaml("collections/requirements.yml")["collections"] == [
        {"name": "kubernetes.core", "version": declared}
    ]


def test_each_supported_ansible_core_has_an_ignore_file_and_no_other_has():
    assert min(CONTROLLERS, key=Version) == OLDEST_CORE
    assert {path.stem.removeprefix("ignore-") for path in ROOT.glob("tests/sanity/*")} == set(supported_cores())


@pytest.mark.parametrize(
    ("source", "ignored"),
    [
        ("def f(pair):\n    first, _ = pair", ["pylint:disallowed-name"]),
        ("def f(pairs):\n    return [a for a, _ in pairs]", ["pylint:disallowed-name"]),
        ("def f(x):\n    match x:\n        case _:\n            return lambda _: 1", []),
        ("Labels = dict[str, str | None]", ["pylint:unsupported-binary-operation"]),
        ("def f(x: str | None): ...\nBOTH = {1} | {2}", []),
        ("def f(self):\n    self._http.urlopen()", ["replace-urlopen"]),
        ("urllib.request.urlopen()", []),
    ],
)
def test_only_what_ansible_test_reports_by_mistake_is_ignored(source, ignored):
    assert [finding.split()[0] for finding in findings(source)] == ignored
