"""Asks the helm program what a chart holds. Nothing here reaches a cluster."""

from __future__ import annotations

import os
import re
import subprocess
from dataclasses import dataclass

from ..._kube import yaml_text
from ..download import is_url, shown
from ..objects import Obj, dig

_TIMEOUT_SECONDS = 120
# Helm 4 writes these before the output when it fetches from a registry.
_PROGRESS = re.compile(rb"\A((Pulled|Digest): .*\n)+")


@dataclass(frozen=True)
class Chart:
    binary: str
    reference: str
    # None for a folder or an archive, which holds one version only.
    version: str | None
    # The program's major version.
    helm: int = 3

    @property
    def selection(self) -> list[str]:
        return [f"--version={self.version}"] if self.version else []

    def default_values(self) -> Obj:
        """Return the chart's default values. Like `render`, raise ValueError with the cause."""
        values = yaml_text.load(self._helm(["show", "values"]))
        return values if isinstance(values, dict) else {}

    def own_version(self) -> str:
        return self.version or str(dig(yaml_text.load(self._helm(["show", "chart"])), "version"))

    def render(self, name: str, namespace: str, values: Obj, kubernetes: tuple[int, int], flags: list[str]) -> bytes:
        target = [f"--namespace={namespace}", f"--kube-version={kubernetes[0]}.{kubernetes[1]}.0"]
        return self._helm(["template", name, *target, *flags, "--values=-"], yaml_text.dump(values))

    def _helm(self, arguments: list[str], given: str = "") -> bytes:
        try:
            result = subprocess.run(
                [self.binary, *arguments, *self.selection, "--", self.reference],
                input=given.encode(),
                capture_output=True,
                timeout=_TIMEOUT_SECONDS,
                env={**os.environ, "KUBECONFIG": os.devnull},
                check=False,
            )
        except subprocess.TimeoutExpired as error:
            raise ValueError(f"was not loaded in {_TIMEOUT_SECONDS} s. Without internet, name a local copy") from error
        except OSError as error:
            raise ValueError(f"cannot be loaded, because {self.binary} does not run: {error.strerror}") from error
        if result.returncode:
            raise ValueError(f"cannot be loaded by Helm: {cause_in(result.stderr, self.reference)}")
        return _PROGRESS.sub(b"", result.stdout)


def cause_in(stderr: bytes, reference: str) -> str:
    text = stderr.decode(errors="replace").replace(reference, shown(reference))
    return " ".join(text.rpartition("Error: ")[2].split())[:800].rstrip(".")


def major_version(binary: str) -> int | None:
    try:
        command = [binary, "version", "--short"]
        answer = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_TIMEOUT_SECONDS, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return int(match[1]) if (match := re.match(rb"v([0-9]+)\.", answer.stdout)) else None


def is_single_version(reference: str) -> bool:
    return is_url(reference) or os.path.exists(reference)
