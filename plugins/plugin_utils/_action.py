"""The controller's side of every module: credentials from the inventory, local files, and the right Python."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._kube import yaml_text
from ..module_utils._kube.failure import Failure
from ._variables import collect, variable_names

try:
    # From 2.19, ansible-core prints a failure's summary and then its result. By default both hold the whole message.
    from ansible.module_utils._internal import _messages
except ImportError:
    _messages = None

CONNECTION_VARIABLES = {"kubeconfig": "gpufleet_kubeconfig", "context": "gpufleet_context"}
_VERIFYING = "gpufleet_validate_certs"
# Anything longer is more likely an encoded kubeconfig, which no message may quote.
_LONGEST_SHOWN_PATH = 200
_PATH_VARIABLES = (
    "KUBECONFIG",
    *(f"K8S_AUTH_{each}" for each in ("KUBECONFIG", "SSL_CA_CERT", "CERT_FILE", "KEY_FILE")),
)
_FILE_VARIABLES = (
    "gpufleet_kueue_manifest",
    "gpufleet_kueue_prometheus_manifest",
    "gpufleet_kueue_visibility_apf_manifest",
    "gpufleet_prometheus_ca_cert",
)


def _parsed_kubeconfig(text: str) -> dict[str, Any]:
    """Parse a kubeconfig given as content, as from a lookup or a vault. Errors must not quote it."""
    try:
        content = yaml_text.load(text)
    except ValueError:
        content = None
    if not isinstance(content, dict):
        raise Failure("gpufleet_kubeconfig: is neither a path nor the YAML of a kubeconfig.")
    return content


class ClusterAction(ActionBase):
    _supports_check_mode = True

    def run(self, tmp: Any = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        self.task_vars: dict[str, Any] = task_vars or {}
        result: dict[str, Any] = super().run(tmp, self.task_vars)
        try:
            result |= self.act(dict(self._task.args))
        except Failure as failure:
            result |= {"failed": True, "msg": str(failure)}
        finally:
            self._remove_tmp_path(self._connection._shell.tmpdir)
        # Whoever asks for detail gets Ansible's own report, with any traceback.
        if result.get("failed") and _messages and Display().verbosity < 3:
            result["exception"] = _messages.ErrorSummary(event=_messages.Event(msg="See `msg` below."))
        return result

    def act(self, args: dict[str, Any]) -> dict[str, Any]:
        return self.call(self._task.resolved_action.rpartition(".")[2], args)

    def call(self, module: str, args: dict[str, Any]) -> dict[str, Any]:
        args = dict(args)
        if not any(args.get(option) for option in ("kubeconfig", "host")):
            given = self.variables(CONNECTION_VARIABLES.values())
            args |= {o: given[name] for o, name in CONNECTION_VARIABLES.items() if given.get(name) and not args.get(o)}
            verifies = self.variables([_VERIFYING]).get(_VERIFYING)
            if verifies not in (None, "") and "verify_ssl" not in args:
                args.setdefault("validate_certs", verifies)
        return self.execute(f"gpufleet.kueue.{module}", self.with_kubeconfig(args))

    def with_kubeconfig(self, args: dict[str, Any]) -> dict[str, Any]:
        """Return the options with their kubeconfig parsed, or its files found and decrypted."""
        args = dict(args)
        if isinstance(text := args.get("kubeconfig"), str) and ("\n" in text.strip() or text.lstrip().startswith("{")):
            args["kubeconfig"] = _parsed_kubeconfig(text)
        if self._is_local and isinstance(args.get("kubeconfig"), str):
            args["kubeconfig"] = os.pathsep.join(
                map(self._kubeconfig_file, args["kubeconfig"].strip().split(os.pathsep))
            )
        return args

    def execute(self, module: str, args: dict[str, Any]) -> dict[str, Any]:
        task_vars = self.task_vars
        # A local module runs in the playbook's folder. This process is the task's own, and passes its environment on.
        for name in (name for name in _PATH_VARIABLES if self._is_local and os.environ.get(name)):
            paths = filter(None, os.environ[name].split(os.pathsep))
            os.environ[name] = os.pathsep.join(os.path.abspath(os.path.expanduser(path)) for path in paths)
        interpreter = constants.config.get_config_value("INTERPRETER_PYTHON", variables=task_vars)
        if self._is_local and str(interpreter).startswith("auto"):
            # Discovery would find the system's Python, which rarely has the kubernetes library.
            task_vars = {**task_vars, "ansible_python_interpreter": sys.executable}
        result: dict[str, Any] = self._execute_module(module, args, task_vars=task_vars)
        return result

    def variables(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        """Return the host's variables of these names, or all that start with `gpufleet_`."""
        present = variable_names(self.task_vars) if names is None else [n for n in names if n in self.task_vars]
        variables = collect(present, self.task_vars, self._templar)
        if not self._is_local:
            return variables
        for name in _FILE_VARIABLES:
            if isinstance(source := variables.get(name), str) and source.strip() and "://" not in source:
                variables[name] = self._find(source.strip())
        for name in (name for name in variables if name.endswith("_chart")):
            # A reference such as repo/chart is no path, and stays as it is.
            if isinstance(chart := variables.get(name), str) and chart and os.path.exists(found := self._find(chart)):
                variables[name] = found
        return variables

    @property
    def _is_local(self) -> bool:
        return bool(self._connection.transport.rpartition(".")[2] == "local")

    def _find(self, path: str) -> str:
        """Resolve a path against the working directory, then the inventory's folder, then the playbook's."""
        path = os.path.expanduser(path)
        for folder in (os.getcwd(), self.task_vars.get("inventory_dir")):
            if folder and os.path.exists(found := os.path.join(folder, path)):
                return found
        try:
            return str(self._find_needle("files", path))
        except AnsibleError:
            return os.path.abspath(path)

    def _kubeconfig_file(self, path: str) -> str:
        found = self._find(path)
        if not os.path.isfile(found):
            if len(path) > _LONGEST_SHOWN_PATH:
                raise Failure("gpufleet_kubeconfig: is neither a path nor YAML. If it is base64, add `| b64decode`.")
            raise Failure(f"gpufleet_kubeconfig: there is no file {found}.")
        try:
            return str(self._loader.get_real_file(found, decrypt=True))
        except AnsibleError as error:
            raise Failure(f"gpufleet_kubeconfig: cannot decrypt {found}: {error}") from error
