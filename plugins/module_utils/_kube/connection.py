"""Credentials, taken from kubernetes.core's options. The only file that imports that collection."""

from __future__ import annotations

from typing import Any

from ansible_collections.kubernetes.core.plugins.module_utils.args_common import AUTH_ARG_MAP, AUTH_ARG_SPEC
from ansible_collections.kubernetes.core.plugins.module_utils.k8s import client as core

from .credentials import Connection, load_configuration
from .failure import Failure
from .objects import dig

CONNECTION_OPTIONS: dict[str, Any] = AUTH_ARG_SPEC

_SERVER_AND_IDENTITY = ("host", "api_key", "username", "password", "verify_ssl", "ssl_ca_cert", "cert_file", "key_file")


def connect(options: dict[str, Any]) -> Connection:
    given = {name: options[name] for name in CONNECTION_OPTIONS if options.get(name) not in (None, "")}
    auth = core._create_auth_spec(**given)
    if "kubeconfig" in given or "context" in given:
        # Else K8S_AUTH_HOST would send every cluster of an inventory to the same server.
        auth = {
            key: value for key, value in auth.items() if key not in _SERVER_AND_IDENTITY or AUTH_ARG_MAP[key] in given
        }
    advice = "Check gpufleet_kubeconfig and gpufleet_context, or the K8S_AUTH_* and KUBECONFIG variables."
    configuration = load_configuration(lambda: core._create_configuration(auth), advice)
    if "api_key" in auth:
        configuration.refresh_api_key_hook = None
    impersonation = [
        (header, item)
        for header, value in core._create_headers(**given).items()
        for item in (value if isinstance(value, list) else [value])
    ]
    is_unverified = not (configuration.verify_ssl or str(configuration.host).startswith("http://"))
    risk = f"TLS verification is off for {configuration.host}, so whoever intercepts the connection can read the token."
    if is_unverified and "verify_ssl" in auth and "validate_certs" not in given:
        raise Failure(
            f"{risk} K8S_AUTH_VERIFY_SSL turns it off, and AWX sets that unless the credential has both Verify SSL "
            "ticked and a CA. Give it both, or set `gpufleet_validate_certs: false` for this cluster."
        )
    return Connection(configuration, impersonation, [f"{risk} Give the cluster's CA instead."] if is_unverified else [])


def context_namespace(options: dict[str, Any]) -> str:
    """Return the namespace that the kubeconfig's context names, as kubectl would use it."""
    auth = core._create_auth_spec(**{name: options[name] for name in ("kubeconfig", "context") if options.get(name)})
    if isinstance(source := auth.get("kubeconfig"), dict):
        contexts, current = source.get("contexts") or [], source.get("current-context")
    else:
        try:
            contexts, active = core.kubernetes.config.list_kube_config_contexts(source)
        except core.kubernetes.config.ConfigException:
            return ""
        current = active["name"]
    chosen = (each for each in contexts if each.get("name") == (auth.get("context") or current))
    return next((str(dig(each, "context", "namespace") or "") for each in chosen), "")
