"""The tarball, and the tools that judge it."""

import hashlib
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.package.commands import install, run
from tools.driver.ansible import ROOT
from tools.sandbox import cache


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """A git repository of the working tree, with what playbooks and tools leave behind in a checkout."""
    copy = tmp_path_factory.mktemp("source")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if name and ((ROOT / name).is_file() or (ROOT / name).is_symlink()):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name, follow_symlinks=False)
    author = ("-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false")
    for command in (("init",), ("add", "."), (*author, "commit", "--message", "Everything")):
        run("git", *command, cwd=copy)
    for name in (
        "prod-vision.kubeconfig",
        "inventories/mine/hosts.yml",
        "reports/prod.html",
        "plugins/__pycache__/a.pyc",
    ):
        (copy / name).parent.mkdir(exist_ok=True)
        (copy / name).write_text("left behind")
    return copy


@pytest.fixture(scope="session")
def tarball(source):
    run("make", "dist", f"VENV={sys.prefix}", f"--assume-old={sys.prefix}/.installed", cwd=source)
    (built,) = (source / "dist").iterdir()
    return built


@pytest.fixture(scope="session")
def collections(tarball, tmp_path_factory):
    """A collections path with the tarball installed, and its dependency beside it."""
    path = install(tarball, tmp_path_factory.mktemp("collections"))
    dependency = "ansible_collections/kubernetes/core"
    shutil.copytree(Path(sysconfig.get_path("purelib")) / dependency, path / dependency)
    return path


@pytest.fixture(scope="session")
def tools():
    """The bin folder of a virtual environment with requirements-package.txt."""
    requirements = ROOT / "requirements-package.txt"

    def create(target):
        run(sys.executable, "-m", "venv", "--without-pip", target)
        run("uv", "pip", "install", "--system-certs", "--python", target / "bin/python", "--requirement", requirements)

    digest = hashlib.sha256(requirements.read_bytes() + sys.version.encode()).hexdigest()[:12]
    return cache.installed(f"package-tools-{digest}", "Installing the packaging tools", create) / "bin"
