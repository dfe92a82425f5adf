"""The credentials of a connection as a kubeconfig, so that Helm reaches the very cluster that was planned for."""

from __future__ import annotations

import base64
from pathlib import Path

from .client import is_proxied
from .connection import Connection
from .objects import Obj

CONTEXT = "gpufleet"


def as_kubeconfig(connection: Connection) -> Obj:
    """Return the connection as a kubeconfig. Files are embedded, as the kubernetes library deletes its own on exit."""
    configuration = connection.configuration
    cluster = {
        "server": configuration.host,
        "insecure-skip-tls-verify": not configuration.verify_ssl,
        "certificate-authority-data": configuration.verify_ssl and _embedded(configuration.ssl_ca_cert),
        "tls-server-name": getattr(configuration, "tls_server_name", None),
        "proxy-url": configuration.proxy if is_proxied(configuration) else None,
    }
    headers = [(name.lower(), value) for name, value in connection.headers()]
    scheme, _, secret = dict(headers).get("authorization", "").partition(" ")
    user: Obj = {
        "client-certificate-data": _embedded(configuration.cert_file),
        "client-key-data": _embedded(configuration.key_file),
        "as": dict(headers).get("impersonate-user"),
        "as-groups": [value for name, value in headers if name == "impersonate-group"],
    }
    if scheme.lower() == "basic":
        user["username"], _, user["password"] = base64.b64decode(secret).decode().partition(":")
    else:
        user["token"] = secret
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": CONTEXT, "cluster": {key: value for key, value in cluster.items() if value}}],
        "users": [{"name": CONTEXT, "user": {key: value for key, value in user.items() if value}}],
        "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": CONTEXT}}],
        "current-context": CONTEXT,
    }


def _embedded(path: str | None) -> str | None:
    return base64.b64encode(Path(path).read_bytes()).decode() if path else None
