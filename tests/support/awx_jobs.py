"""Runs a playbook as AWX does: through ansible-runner, in a copy of the project, with a credential's variables."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import yaml

from tools.driver.ansible import ROOT, Run

BIN = Path(sys.executable).parent


@dataclass
class Job(Run):
    artifacts: dict = field(default_factory=dict)
    # Everything that AWX would store of the job.
    events: str = ""


class _UnsafeDumper(yaml.SafeDumper):
    """AWX marks survey answers and artifacts, so that Ansible does not template them."""


_UnsafeDumper.add_representer(str, lambda dumper, text: dumper.represent_scalar("!unsafe", text))


def bearer_token(box, token, verify=True):
    """What the credential type OpenShift or Kubernetes API Bearer Token injects."""
    trust = {"K8S_AUTH_SSL_CA_CERT": str(box.ca_file)} if verify else {}
    return {"K8S_AUTH_HOST": box.server, "K8S_AUTH_API_KEY": token, "K8S_AUTH_VERIFY_SSL": str(verify), **trust}


class Runner:
    def __init__(self, directory, ansible_bin=BIN):
        self._directory, self._ansible_bin, self._numbers = directory, ansible_bin, count()
        unneeded = shutil.ignore_patterns(".*", "__pycache__", "dist", "tests")
        shutil.copytree(ROOT, directory / "project", symlinks=True, ignore=unneeded)
        for folder in ("env", "inventory", "home"):
            (directory / folder).mkdir()

    def wrap(self, name):
        """Give one of the collection's playbooks a file at the top of the project, as the manual tells users to."""
        (self._directory / f"project/{name}.yml").write_text(f"- import_playbook: gpufleet.kueue.{name}\n")
        return f"{name}.yml"

    def run(self, playbook, hosts, credential, *arguments, extra_vars=None, ok=True):
        """`hosts` maps each cluster to its variables. `ok` is whether the job must succeed."""
        directory, ident = self._directory, str(next(self._numbers))
        inventory = {"gpu_clusters": {"hosts": list(hosts)}, "_meta": {"hostvars": hosts}}
        script = directory / "inventory/hosts"
        script.write_text(f"#!/bin/sh\ncat <<'END'\n{json.dumps(inventory)}\nEND\n")
        script.chmod(0o700)
        variables = {"awx_job_id": int(ident), "awx_user_name": "admin", **(extra_vars or {})}
        (directory / "env/extravars").write_text(yaml.dump(variables, Dumper=_UnsafeDumper))
        (directory / "env/cmdline").write_text(" ".join(arguments))
        env = {"PATH": f"{self._ansible_bin}{os.pathsep}{os.defpath}", "HOME": directory / "home", "LANG": "C.UTF-8"}
        finished = subprocess.run(
            [BIN / "ansible-runner", "run", directory, "--playbook", playbook, "--ident", ident],
            env={**env, "ANSIBLE_NOCOLOR": "1", **credential},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=900,
        )
        assert "Traceback (most recent call last)" not in finished.stdout, finished.stdout
        assert (finished.returncode == 0) == ok, finished.stdout
        events = [path.read_text() for path in (directory / "artifacts" / ident / "job_events").glob("*.json")]
        (stats,) = (event for event in map(json.loads, events) if event["event"] == "playbook_on_stats")
        artifacts = stats["event_data"]["artifact_data"]
        return Job(finished.returncode, finished.stdout, artifacts=artifacts, events="\n".join(events))
