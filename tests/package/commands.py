"""Runs programs with nothing of the checkout on any search path."""

import os
import subprocess
import tempfile

from tools.driver.ansible import environment


def run(*command, cwd=None, tools=None, **variables):
    """Return the output of a command that must succeed. `tools` is a folder of programs to prefer."""
    leads_here = ("PYTHONPATH", "ANSIBLE_CONFIG", "ANSIBLE_COLLECTIONS_PATH", "MAKEFLAGS")
    env = {name: value for name, value in environment().items() if name not in leads_here}
    env |= {name: str(value) for name, value in variables.items()}
    if tools:
        env["PATH"] = f"{tools}{os.pathsep}{env['PATH']}"
    with tempfile.TemporaryDirectory() as elsewhere:
        process = subprocess.run(
            list(map(str, command)),
            cwd=cwd or elsewhere,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
    if process.returncode:
        raise AssertionError(f"{command[0]} failed:\n{process.stdout}")
    return process.stdout


def install(source, path):
    """Without dependencies, which would come from Galaxy. The ansible package brings kubernetes.core."""
    run("ansible-galaxy", "collection", "install", "--no-deps", source, ANSIBLE_COLLECTIONS_PATH=path)
    return path
