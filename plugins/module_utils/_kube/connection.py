"""Credentials, taken from kubernetes.core's options. The only file that imports that collection."""

from __future__ import annotations

import base64
import copy
import logging
import threading
import time
from dataclasses import dataclass, field
from logging.handlers import BufferingHandler
from typing import Any

from ansible_collections.kubernetes.core.plugins.module_utils.args_common import AUTH_ARG_MAP, AUTH_ARG_SPEC
from ansible_collections.kubernetes.core.plugins.module_utils.k8s import client as core

from .failure import Failure
from .objects import dig

CONNECTION_OPTIONS: dict[str, Any] = AUTH_ARG_SPEC

_SERVER_AND_IDENTITY = ("host", "api_key", "username", "password", "verify_ssl", "ssl_ca_cert", "cert_file", "key_file")

# The library takes a token for expired five minutes early, and would run an exec plugin for every request.
_REFRESH_SECONDS = 30


@dataclass
class Connection:
    configuration: Any
    impersonation: list[tuple[str, str]]
    warnings: list[str] = field(default_factory=list)
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _refreshed: float = field(default_factory=time.monotonic)

    def headers(self) -> list[tuple[str, str]]:
        """Return who asks. Tokens of exec plugins and service accounts expire during long waits."""
        configuration = self.configuration
        with self._lock:
            if configuration.refresh_api_key_hook and time.monotonic() - self._refreshed >= _REFRESH_SECONDS:
                # The copy shares only the tokens. The hook also resets the host and CA, which options may override.
                configuration.refresh_api_key_hook(copy.copy(configuration))
                self._refreshed = time.monotonic()
            token = configuration.api_key.get("authorization") or configuration.api_key.get("BearerToken")
        if not token and configuration.username and configuration.password:
            token = "Basic " + base64.b64encode(f"{configuration.username}:{configuration.password}".encode()).decode()
        if token and not (token.strip().isascii() and token.strip().isprintable()):
            # The HTTP library's own error would quote it.
            raise Failure("The cluster's token holds a line break or another stray character. Enter it again.")
        return [*self.impersonation, ("Authorization", token.strip())] if token else self.impersonation


def connect(options: dict[str, Any]) -> Connection:
    given = {name: options[name] for name in CONNECTION_OPTIONS if options.get(name) not in (None, "")}
    auth = core._create_auth_spec(**given)
    if "kubeconfig" in given or "context" in given:
        # Else K8S_AUTH_HOST would send every cluster of an inventory to the same server.
        auth = {
            key: value for key, value in auth.items() if key not in _SERVER_AND_IDENTITY or AUTH_ARG_MAP[key] in given
        }
    # The library only logs that an exec plugin failed, and goes on without credentials.
    log = BufferingHandler(capacity=100)
    log.setLevel(logging.ERROR)
    logging.root.addHandler(log)
    try:
        configuration = core._create_configuration(auth)
    except Exception as error:
        # A YAML error quotes the line, which may hold a token.
        cause = "it is not valid YAML" if type(error).__module__.startswith("yaml") else " ".join(str(error).split())
        raise Failure(
            f"Cannot load the cluster's credentials: {cause.rstrip('.')}. "
            "Check gpufleet_kubeconfig and gpufleet_context, or the K8S_AUTH_* and KUBECONFIG variables."
        ) from error
    finally:
        logging.root.removeHandler(log)
    if log.buffer and not (configuration.api_key or configuration.cert_file or configuration.password):
        cause = " ".join(log.buffer[0].getMessage().split())[:400].rstrip(".")
        raise Failure(f"The kubeconfig's exec plugin gave no credentials ({cause}). Install it, or log in again.")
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
