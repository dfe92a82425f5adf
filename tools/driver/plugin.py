"""Runs `kubectl gpufleet` from the checkout."""

import subprocess
import sys
from pathlib import Path

from .ansible import ROOT, environment

MODULE = "ansible_collections.gpufleet.kueue.plugins.module_utils._kubectl.main"


def start_plugin(kubeconfig: Path, *arguments: object, **env: object) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [sys.executable, "-m", MODULE, *map(str, arguments)],
        env=environment(KUBECONFIG=kubeconfig, PYTHONPATH=ROOT / "collections", **env),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def run_plugin(kubeconfig: Path, *arguments: object, **env: object) -> subprocess.CompletedProcess[str]:
    process = start_plugin(kubeconfig, *arguments, **env)
    output, errors = process.communicate(timeout=120)
    return subprocess.CompletedProcess(process.args, process.returncode, output, errors)
