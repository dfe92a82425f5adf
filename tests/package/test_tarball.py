"""What `make dist` builds, as Galaxy, ansible-builder and the documentation tools see it."""

import json
import re
import shutil
import tarfile

import pytest
import yaml

from tests.package.commands import run
from tools.driver.ansible import ROOT

MODULES = sorted(f"gpufleet.kueue.{path.stem}" for path in ROOT.glob("plugins/modules/*.py"))
ROLES = sorted(f"gpufleet.kueue.{path.parents[1].name}" for path in ROOT.glob("roles/*/tasks/main.yml"))


def test_it_holds_what_users_need_and_nothing_else(tarball, source):
    with tarfile.open(tarball) as archive:
        files = {member.name for member in archive if not member.isdir()}
    folders = ("awx/rbac/", "changelogs/", "docs/", "inventories/", "meta/", "playbooks/", "plugins/", "roles/")
    expected = {"CHANGELOG.md", "FILES.json", "LICENSE", "MANIFEST.json", "README.md", "requirements.txt"}
    expected |= {name for name in run("git", "ls-files", cwd=source).splitlines() if name.startswith(folders)}
    assert files == expected, "See build_ignore in galaxy.yml."


def test_galaxy_imports_it_without_a_warning(tarball, collections, tools, tmp_path):
    command = ("python", "-m", "galaxy_importer.main", tarball)
    output = run(*command, cwd=tmp_path, tools=tools, ANSIBLE_COLLECTIONS_PATH=collections)
    assert re.findall("^(?:WARNING|ERROR).*", output, re.MULTILINE) == []
    contents = json.loads((tmp_path / "importer_result.json").read_text())["docs_blob"]["contents"]
    documented = [item for item in contents if item["doc_strings"] or item["readme_html"]]
    names = [
        f"gpufleet.kueue.{item['content_name']}" for item in documented if item["content_type"] in ("module", "role")
    ]
    assert sorted(names) == sorted(MODULES + ROLES)


def test_ansible_builder_finds_the_dependencies(collections, tools):
    output = run("ansible-builder", "introspect", collections, tools=tools)
    found = yaml.safe_load(output[output.index("---") :])["python"]
    assert "kubernetes>=28.1.0,!=36.0.0  # from collection gpufleet.kueue" in found
    manifest = json.loads((collections / "ansible_collections/gpufleet/kueue/MANIFEST.json").read_text())
    assert list(manifest["collection_info"]["dependencies"]) == ["kubernetes.core"]


def test_ansible_doc_shows_every_module(collections):
    output = run("ansible-doc", *MODULES, ANSIBLE_COLLECTIONS_PATH=collections)
    assert re.findall(r"^> MODULE (\S+)", output, re.MULTILINE) == MODULES
    assert "[WARNING]" not in output


def test_ansible_doc_shows_every_role_with_nested_options(collections):
    output = run("ansible-doc", "--type", "role", *ROLES, ANSIBLE_COLLECTIONS_PATH=collections)
    pages = dict(re.findall(r"^> ROLE: \*?([\w.]+)(.*?)(?=^> ROLE|\Z)", output, re.MULTILINE | re.DOTALL))
    assert sorted(pages) == ROLES
    assert [role for role, page in pages.items() if not re.search(r"^ += name ", page, re.MULTILINE)] == []
    assert re.search(r"^- gpufleet_teams .*^ +- members .*^ +- groups ", pages["gpufleet.kueue.queues"], re.M | re.S)
    assert "[WARNING]" not in output


def test_antsibull_finds_no_fault_in_the_documentation(collections, tools):
    checks = ("--plugin-docs", "--validate-collection-refs", "dependent", "--disallow-unknown-collection-refs")
    installed = collections / "ansible_collections/gpufleet/kueue"
    command = ("antsibull-docs", "lint-collection-docs", *checks, "--no-skip-rstcheck", installed)
    assert run(*command, tools=tools, ANSIBLE_COLLECTIONS_PATH=collections) == ""


def test_antsibull_checks_the_docsite(collections, tools, tmp_path):
    """The test above would also pass if the tool never found the guide."""
    copy = shutil.copytree(collections / "ansible_collections/gpufleet/kueue/docs", tmp_path / "docs")
    shutil.copy(ROOT / "galaxy.yml", tmp_path)
    (copy / "docsite/rst/guide_choosing.rst").write_text(".. _a_label_without_the_prefix:\n")
    with pytest.raises(AssertionError, match=r"guide_choosing\.rst.*a_label_without_the_prefix"):
        run("antsibull-docs", "lint-collection-docs", tmp_path, tools=tools)


def test_antsibull_finds_no_fault_in_the_changelog(source, tools):
    for command in (("lint",), ("lint-changelog-yaml", "--strict", "changelogs/changelog.yaml")):
        assert run("antsibull-changelog", *command, cwd=source, tools=tools) == ""
