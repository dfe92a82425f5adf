"""The step that has the helm program install or upgrade a release. It works alike with Helm 3 and Helm 4."""

from __future__ import annotations

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .._kube.failure import Failure
from .._kube.helm.chart import Chart, cause_in
from .._kube.kubeconfig import as_kubeconfig
from .._kube.objects import Obj
from .._kube.yaml_text import json_for_yaml
from .execute import Execution, Step

# Keep few revisions: every run reads all of Helm's records, and each holds the whole chart.
_HISTORY = 3
# Files that are no templates reach the cluster as they are, whatever text they hold.
_TEMPLATE = """{{ range $path, $_ := .Files.Glob "objects/*" }}
---
{{ $.Files.Get $path }}
{{ end }}"""


@dataclass(frozen=True)
class HelmCall(Step):
    chart: Chart
    name: str
    namespace: str
    values: Obj
    # What Helm installs in place of the chart's own output, and the Chart.yaml under which it records that.
    objects: list[Obj] | None = None
    metadata: Obj | None = None

    def run(self, execution: Execution) -> None:
        # These would point Helm at another cluster, or keep its records elsewhere.
        env = {key: value for key, value in os.environ.items() if not key.startswith(("HELM_KUBE", "HELM_DRIVER"))}
        try:
            with tempfile.TemporaryDirectory() as directory:
                folder = Path(directory)
                _write(folder / "kubeconfig", as_kubeconfig(execution.client.connection))
                _write(folder / "values.json", self.values)
                command = self._command(folder, execution.timeout)
                result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=env, check=False)
        except OSError as error:
            raise Failure(f"Cannot run Helm: {error}.") from error
        if result.returncode:
            cause = cause_in(result.stderr, self.chart.reference)
            raise Failure(f"Helm failed: {cause}. Remove the cause and run again.")

    def _command(self, folder: Path, timeout: float) -> list[str]:
        options = [
            *("--install", "--reset-values", "--create-namespace", f"--history-max={_HISTORY}"),
            *(f"--namespace={self.namespace}", f"--timeout={timeout:.0f}s"),
            *(f"--kubeconfig={folder / 'kubeconfig'}", f"--values={folder / 'values.json'}"),
            # Helm 4 would apply on the server, and fail on every field that a run has repaired.
            *(["--server-side=false"] if self.chart.helm >= 4 else []),
        ]
        if self.objects is None:
            return [
                self.chart.binary,
                "upgrade",
                *options,
                *self.chart.selection,
                "--",
                self.name,
                self.chart.reference,
            ]
        _write(folder / "chart/Chart.yaml", self.metadata)
        for index, obj in enumerate(self.objects):
            _write(folder / f"chart/objects/{index:04}.json", obj)
        (folder / "chart/templates").mkdir()
        (folder / "chart/templates/objects.yaml").write_text(_TEMPLATE, encoding="utf-8")
        return [self.chart.binary, "upgrade", *options, "--", self.name, str(folder / "chart")]


def _write(path: Path, content: Obj | None) -> None:
    """Write JSON, as Helm and PyYAML disagree on what plain YAML words such as `y` mean."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o600)
    path.write_text(json_for_yaml(content), encoding="utf-8")
