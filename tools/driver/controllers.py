"""The oldest and the newest software that may run the playbooks, each installed on first use."""

import hashlib
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from tools.sandbox import cache, toolchains


class Controller(NamedTuple):
    python: str
    # The package that brings kubernetes.core, and the release of it that it brings.
    ansible: str
    kubernetes_core: str
    library: str


# By ansible-core. A unit test holds the first and the last to the range of kubernetes.core in galaxy.yml.
CONTROLLERS = {
    "2.18": Controller("3.11", "ansible==11.5.0", "5.2.0", "kubernetes==28.1.0"),
    # That of execution-environment.yml.
    "2.20": Controller("3.12", "ansible==13.8.0", "6.4.0", "kubernetes"),
    "2.22": Controller("3.13", "ansible==15.0.0", "6.6.0", "kubernetes>=37"),
}


def controller_bin(core: str) -> Path:
    """The folder of that ansible-core's programs."""
    controller = CONTROLLERS[core]
    packages = [controller.ansible, f"ansible-core=={core}.*", controller.library]
    interpreter = toolchains.conda("python", controller.python) / "bin/python"
    uv = Path(sys.executable).with_name("uv")

    def install(venv: Path) -> None:
        subprocess.run([uv, "venv", "--quiet", "--python", interpreter, venv], check=True)
        subprocess.run([uv, "pip", "install", "--quiet", "--system-certs", "--python", venv, *packages], check=True)

    # A changed pin must not find the old environment.
    digest = hashlib.sha256(repr(controller).encode()).hexdigest()[:12]
    return cache.installed(f"ansible-core-{core}-{digest}", f"Installing ansible-core {core}", install) / "bin"
