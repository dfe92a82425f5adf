"""The files that one call of kubernetes.core.helm needs."""

from __future__ import annotations

import json
import os
import shlex
import tempfile
from pathlib import Path
from typing import Any

from ..connection import Connection
from ..kubeconfig import as_kubeconfig

# The chart scopes only some of the webhooks, and protects no CRD. So Helm installs the manifest as it was planned.
_POST_RENDERER = '#!/bin/sh\ncat >/dev/null\nexec cat "$0.yaml"\n'


def write_helm_files(connection: Connection, manifest: str | None, directory: str) -> dict[str, Any]:
    """Write the files, and return the options of kubernetes.core.helm that use them.

    Without a manifest, Helm installs what the chart renders.
    """
    folder = Path(tempfile.mkdtemp(dir=directory))
    (folder / "kubeconfig").write_text(json.dumps(as_kubeconfig(connection)))
    options = {"kubeconfig": str(folder / "kubeconfig")}
    if manifest:
        (folder / "render.yaml").write_text(manifest)
        (folder / "render").write_text(_POST_RENDERER)
        (folder / "render").chmod(0o700)
        options["post_renderer"] = shlex.quote(str(folder / "render"))
    # An option that is left out is taken from K8S_AUTH_*, which may describe another cluster.
    overrides = {"host": connection.configuration.host, "api_key": "", "validate_certs": True}
    # These two exclude each other, even when empty.
    overrides["ca_cert" if "K8S_AUTH_SSL_CA_CERT" in os.environ else "context"] = ""
    return {**options, **overrides}
