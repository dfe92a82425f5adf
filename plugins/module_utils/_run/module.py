"""What every module shares: connection options, secrets kept out of results, and failures without tracebacks."""

from __future__ import annotations

import gc
import os
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ansible.module_utils.basic import AnsibleModule, missing_required_lib

from .._inventory.problems import Problems
from .._kube.client import IMPORT_ERROR, RETRY_SECONDS, Client
from .._kube.connection import CONNECTION_OPTIONS, connect
from .._kube.failure import Failure

MOST_WARNINGS = 40
# The variables may hold secrets. As a mapping under no_log, ansible-core 2.22 would blank each word of them everywhere.
PLAN_OPTIONS = {"stages": {"type": "list", "elements": "str"}, "_variables": {"type": "str", "no_log": True}}
_SECRET_KEYS = ("api_key", "password", "token", "client-key-data", "id-token", "refresh-token", "client-secret")
_SECRET_VARIABLES = ("K8S_AUTH_API_KEY", "K8S_AUTH_PASSWORD")
# Ansible blanks a secret wherever it occurs in a result, so a very short one would blank ordinary words.
_SHORTEST_BLANKED = 8


class ClusterModule:
    def __init__(self, options: dict[str, Any], **arguments: Any) -> None:
        # A run builds millions of small objects and ends soon: collecting cycles would only cost time.
        gc.disable()
        self.ansible = AnsibleModule({**CONNECTION_OPTIONS, **options}, supports_check_mode=True, **arguments)
        self.params: dict[str, Any] = dict(self.ansible.params)
        self.check_mode: bool = self.ansible.check_mode
        self.diff_mode: bool = self.ansible._diff
        self.problems = Problems()
        self._hide_secrets({**CONNECTION_OPTIONS, **options})

    def client(self, webhook_seconds: float = RETRY_SECONDS) -> Client:
        connection = connect(self.params)
        self.problems.warnings += connection.warnings
        return Client(connection, webhook_seconds)

    def warnings(self) -> list[str]:
        warnings = list(dict.fromkeys(self.problems.warnings))
        hidden = len(warnings) - MOST_WARNINGS
        return [*warnings[:MOST_WARNINGS], f"{hidden} more warnings are not shown."] if hidden > 0 else warnings

    def run(self, work: Callable[[ClusterModule], dict[str, Any]]) -> None:
        try:
            if IMPORT_ERROR:
                raise Failure(missing_required_lib("kubernetes"))
            result = work(self)
        except Failure as failure:
            result = {"failed": True, "msg": str(failure)}
        except Exception as error:
            # Ansible shows `exception` only when asked to.
            text = f"gpufleet.kueue met something that it cannot handle ({type(error).__name__}: {error}). "
            result = {"failed": True, "msg": text + "Please report this.", "exception": traceback.format_exc()}
        # Python would else walk through all that the run has read, as it exits.
        gc.freeze()
        for warning in self.warnings():
            self.ansible.warn(warning)
        if result.pop("failed", False):
            self.ansible.fail_json(**result)
        self.ansible.exit_json(**result)

    def _hide_secrets(self, options: dict[str, Any]) -> None:
        """Hide only the real secrets. Ansible would blank every word of an inline kubeconfig, such as `default`."""
        for name, option in options.items():
            if option.get("no_log") or name in ("kubeconfig", "proxy_headers"):
                for key in (name, *option.get("aliases", ())):
                    if self.ansible.params.get(key) is not None:
                        self.ansible.params[key] = "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER"
        connection = {name: self.params.get(name) for name in CONNECTION_OPTIONS}
        secrets = [*_secrets(connection), *(os.environ.get(name, "").strip() for name in _SECRET_VARIABLES)]
        self.ansible.no_log_values = {secret for secret in secrets if len(secret) >= _SHORTEST_BLANKED}


def progress_writer(path: str | None) -> Callable[[str], None]:
    """A module has no output until it ends, so it leaves its progress in a file that the action plugin watches."""

    def write(text: str) -> None:
        with suppress(OSError):
            Path(path or os.devnull).write_text(text, encoding="utf-8")

    return write


def _secrets(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _secrets(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _secrets(item, key)
    elif isinstance(value, str) and (key in _SECRET_KEYS or key.endswith("basic_auth")):
        yield value
