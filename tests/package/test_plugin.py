"""`kubectl gpufleet`, installed where there is no Ansible."""

import os
import sys
import tomllib

import pytest

from tests.package.commands import run
from tools.driver.ansible import ROOT
from tools.generate.collection import GALAXY
from tools.sandbox import programs


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_kubectl_finds_it_and_it_needs_no_ansible(origin, source, tmp_path):
    wanted = f"git+{source.as_uri()}"
    if origin == "wheel":
        run("uv", "build", "--system-certs", "--wheel", "--out-dir", tmp_path, source)
        (wanted,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", venv := tmp_path / "venv")
    run("uv", "pip", "install", "--system-certs", "--python", venv / "bin/python", wanted)
    assert not list(venv.glob("lib/*/site-packages/ansible*"))

    def kubectl(*arguments):
        return run(programs.binary("kubectl"), *arguments, tools=venv / "bin", KUBECONFIG=os.devnull)

    assert "kubectl gpufleet why" in kubectl("gpufleet", "why", "--help")
    assert "\njson\nyaml\nwide\n:4\n" in kubectl("__complete", "gpufleet", "queue", "-o", "")
    with pytest.raises(AssertionError, match="error: Cannot load the cluster's credentials"):
        kubectl("gpufleet", "queue")


def test_it_has_the_collections_version_and_requirements():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["version"] == GALAXY["version"]
    assert project["dependencies"] == (ROOT / "requirements.txt").read_text().splitlines()
