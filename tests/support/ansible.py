"""Runs ansible-playbook from the checkout, as a user would."""

import os
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


@dataclass
class Run:
    code: int
    output: str
    # Requests of the run, from the audit log.
    requests: list = field(default_factory=list)
    writes: list = field(default_factory=list)

    @property
    def changed(self):
        return sum(map(int, re.findall(r": ok=\d+\s+changed=(\d+)", self.output)))

    @property
    def text(self):
        """The output on one line, whatever way Ansible has wrapped and quoted it."""
        return " ".join(self.output.replace("\\n", " ").replace("''", "'").split())


def environment(**more):
    """Nothing of the developer's own clusters or Ansible settings reaches a test."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("K8S_AUTH_", "ANSIBLE_", "KUBERNETES_"))}
    return {
        **kept,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "KUBECONFIG": os.devnull,
        "ANSIBLE_CONFIG": str(ROOT / "ansible.cfg"),
        "ANSIBLE_COLLECTIONS_PATH": str(ROOT / "collections"),
        "ANSIBLE_NOCOLOR": "1",
        **{name: str(value) for name, value in more.items()},
    }


def start_playbook(*arguments, env=None):
    return subprocess.Popen(
        [str(Path(sys.executable).with_name("ansible-playbook")), *map(str, arguments)],
        cwd=ROOT,
        env=environment(**(env or {})),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def finish(process, ok=True):
    """`ok` is whether the run must succeed. None accepts either."""
    output = process.communicate(timeout=900)[0]
    assert "Traceback (most recent call last)" not in output, output
    assert ok is None or (process.returncode == 0) == ok, output
    return Run(process.returncode, output)


def run_playbook(*arguments, env=None, ok=True):
    return finish(start_playbook(*arguments, env=env), ok)
