"""Kubeconfigs for the cluster of a connection: for Helm, for a team and for a MultiKueue manager."""

from __future__ import annotations

import base64
from pathlib import Path
from typing import Any

from .client import is_proxied
from .credentials import Connection
from .objects import Obj

CONTEXT = "gpufleet"


def cluster_entry(configuration: Any, server: str | None = None) -> Obj:
    """Return the address and CA of a connection, without credentials. `server` is another address of the cluster."""
    entry = {
        "server": server or configuration.host,
        "insecure-skip-tls-verify": not configuration.verify_ssl,
        "certificate-authority-data": configuration.verify_ssl and _embedded(configuration.ssl_ca_cert),
        "tls-server-name": not server and getattr(configuration, "tls_server_name", None),
    }
    return {key: value for key, value in entry.items() if value}


def new_kubeconfig(name: str, cluster: Obj, user: Obj, **context: str) -> Obj:
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "contexts": [{"name": name, "context": {"cluster": name, **context, "user": name}}],
        "users": [{"name": name, "user": user}],
    }


def as_kubeconfig(connection: Connection) -> Obj:
    """Return the connection with its credentials, so that Helm reaches the very cluster that was planned for.

    Files are embedded, as the kubernetes library deletes its own on exit.
    """
    configuration = connection.configuration
    cluster = cluster_entry(configuration)
    if is_proxied(configuration) and configuration.proxy:
        cluster["proxy-url"] = configuration.proxy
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
    return new_kubeconfig(CONTEXT, cluster, {key: value for key, value in user.items() if value})


def _embedded(path: str | None) -> str | None:
    return base64.b64encode(Path(path).read_bytes()).decode() if path else None
