"""Every default test of `ansible-test sanity`, on the installed tarball."""

import re
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

from ansible_test._internal.python_requirements import get_venv_packages

from tests.package.commands import run
from tools.driver.ansible import ROOT

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


def home_for_ansible_test(home):
    """ansible-test gives each test a virtual environment. This lets it fill them from the package index alone."""
    version = get_venv_packages(SimpleNamespace(version=PYTHON))["pip"]
    cached = home / f".ansible/test/cache/get_pip_{version.replace('.', '_')}.py"
    cached.parent.mkdir(parents=True)
    shutil.copy(Path(__file__).with_name("get_pip.py"), cached)

    # It passes on no variable such as PIP_CERT, and the user's own pip.conf is in another home.
    settings = dict(re.findall(r"^(?:global|:env:)\.([\w-]+)='(.*)'$", run("pip", "config", "list"), re.MULTILINE))
    lines = [f"{key} = {settings[key]}" for key in ("index-url", "cert", "proxy") if key in settings]
    (home / ".config/pip").mkdir(parents=True)
    (home / ".config/pip/pip.conf").write_text("\n".join(["[global]", *lines, ""]))
    return home


def test_ansible_test_finds_nothing(collections, tmp_path):
    copy = shutil.copytree(collections, tmp_path / "collections") / "ansible_collections/gpufleet/kueue"
    shutil.copytree(ROOT / "tests/sanity", copy / "tests/sanity")
    shutil.copy(ROOT / "tests/config.yml", copy / "tests")
    home = home_for_ansible_test(tmp_path / "home")
    output = run("ansible-test", "sanity", "--local", "--python", PYTHON, "--color", "no", cwd=copy, HOME=home)
    ran = set(re.findall(r'^Running sanity test "([\w-]+)"', output, re.MULTILINE))
    assert ran >= {"ansible-doc", "compile", "import", "pep8", "pylint", "validate-modules", "yamllint"}
    assert "Skipping sanity test" not in output
