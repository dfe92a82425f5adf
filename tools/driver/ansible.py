"""Runs ansible-playbook from the checkout, as a user would."""

import os
import re
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tools.sandbox.audit import AuditEvent

ROOT = Path(__file__).resolve().parents[2]


@dataclass
class Run:
    code: int
    output: str
    # Requests of the run, from the audit log.
    requests: list[AuditEvent] = field(default_factory=list)
    writes: list[AuditEvent] = field(default_factory=list)

    @property
    def changed(self) -> int:
        return sum(map(int, re.findall(r": ok=\d+\s+changed=(\d+)", self.output)))

    @property
    def warnings(self) -> list[str]:
        """Without the one about the visibility API, which a sandbox does not serve unless it is asked to."""
        return [text for text in self.text.split("[WARNING]")[1:] if not text.startswith(": Kueue's visibility API")]

    @property
    def text(self) -> str:
        """The output on one line, whatever way Ansible has wrapped and quoted it."""
        return " ".join(self.output.replace("\\n", " ").replace("''", "'").split())


def environment(**more: object) -> dict[str, str]:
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


def start_playbook(*arguments: object, env: Mapping[str, object] | None = None) -> subprocess.Popen[str]:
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


def finish(process: subprocess.Popen[str], ok: bool | None = True) -> Run:
    """`ok` is whether the run must succeed. None accepts either."""
    output = process.communicate(timeout=900)[0]
    assert "Traceback (most recent call last)" not in output, output
    assert ok is None or (process.returncode == 0) == ok, output
    return Run(process.returncode, output)


def run_playbook(*arguments: object, env: Mapping[str, object] | None = None, ok: bool | None = True) -> Run:
    return finish(start_playbook(*arguments, env=env), ok)
