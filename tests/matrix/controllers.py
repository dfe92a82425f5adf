"""The oldest and the newest software that may run the playbooks, each installed on first use."""

import subprocess
import sys
from pathlib import Path

from tests.sandbox import cache, programs

# ansible-core: its Python, and the packages. Those named ansible bring kubernetes.core, in 11.4 the oldest supported.
CONTROLLERS = {
    "2.18": ("3.11", ["ansible==11.4.0", "ansible-core==2.18.*", "kubernetes==28.1.0"]),
    # That of execution-environment.yml.
    "2.20": ("3.12", ["ansible==13.*", "ansible-core==2.20.*", "kubernetes"]),
    "2.22": ("3.13", ["ansible==15.*", "ansible-core==2.22.*", "kubernetes>=37"]),
}


def controller_bin(core):
    """The folder of that ansible-core's programs."""
    python, packages = CONTROLLERS[core]
    interpreter = programs._conda("python", python) / "bin/python"
    uv = Path(sys.executable).with_name("uv")

    def install(venv):
        subprocess.run([uv, "venv", "--quiet", "--python", interpreter, venv], check=True)
        subprocess.run([uv, "pip", "install", "--quiet", "--native-tls", "--python", venv, *packages], check=True)

    return cache.installed(f"ansible-core-{core}", f"Installing ansible-core {core}", install) / "bin"
