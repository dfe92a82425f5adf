"""Who asks the API server. Nothing here needs Ansible, so that `kubectl gpufleet` can use it too."""

from __future__ import annotations

import base64
import copy
import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from logging.handlers import BufferingHandler
from typing import Any

from .failure import Failure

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


def load_configuration(load: Callable[[], Any], advice: str) -> Any:
    """Return the kubernetes library's Configuration that `load` makes, or raise Failure with the cause."""
    # The library only logs that an exec plugin failed, and goes on without credentials.
    log = BufferingHandler(capacity=100)
    log.setLevel(logging.ERROR)
    logging.root.addHandler(log)
    try:
        configuration = load()
    except Exception as error:
        # A YAML error quotes the line, which may hold a token.
        cause = "it is not valid YAML" if type(error).__module__.startswith("yaml") else " ".join(str(error).split())
        raise Failure(f"Cannot load the cluster's credentials: {cause.rstrip('.')}. {advice}") from error
    finally:
        logging.root.removeHandler(log)
    if log.buffer and not (configuration.api_key or configuration.cert_file or configuration.password):
        cause = " ".join(log.buffer[0].getMessage().split())[:400].rstrip(".")
        raise Failure(f"The kubeconfig's exec plugin gave no credentials ({cause}). Install it, or log in again.")
    return configuration
