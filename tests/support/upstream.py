"""Other projects' manifests and CRDs, which the project does not hold."""

import os
from pathlib import Path
from urllib.request import urlopen

import pytest

from tools.sandbox import cache

_SERVICE_MONITOR = (
    "https://raw.githubusercontent.com/prometheus-operator/prometheus-operator/v0.93.0/"
    "example/prometheus-operator-crd/monitoring.coreos.com_servicemonitors.yaml"
)


def upstream_file(relative, url):
    """Read in place under $GPUFLEET_UPSTREAM, else download from its makers, else skip the test."""
    folder = os.environ.get("GPUFLEET_UPSTREAM")
    if folder and (Path(folder) / relative).exists():
        return Path(folder).resolve() / relative
    path = cache.root() / "upstream" / relative
    if not path.exists():
        try:
            with urlopen(url, timeout=30) as response:
                content = response.read()
        except OSError as error:
            pytest.skip(f"{relative} is not under $GPUFLEET_UPSTREAM, and {url} cannot be downloaded: {error}")
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_bytes(content)
        partial.replace(path)
    return path


def kueue_asset(version, name="manifests.yaml"):
    url = f"https://github.com/kubernetes-sigs/kueue/releases/download/{version}/{name}"
    return upstream_file(f"kueue/{version}/{name}", url)


def service_monitor_crd():
    return upstream_file("prometheus-operator/monitoring.coreos.com_servicemonitors.yaml", _SERVICE_MONITOR)
