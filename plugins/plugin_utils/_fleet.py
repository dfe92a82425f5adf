"""A host's place in a MultiKueue fleet, from the other hosts' variables and from their plans in this run."""

from __future__ import annotations

import json
from functools import cached_property
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError

from ..module_utils._inventory.fields import ListOf, Text
from ..module_utils._inventory.problems import Problems
from ..module_utils._inventory.wording import join_truncated, suggest
from ..module_utils._kube.failure import Failure
from ..module_utils._kube.objects import digest
from ._action import CONNECTION_VARIABLES, ClusterAction
from ._variables import collect

WORKERS = "gpufleet_workers"
# What a worker needs of its manager's variables, and what makes those valid.
_OF_TEAMS = ("teams", "departments", "priority_classes", "fair_sharing", "schedule")


class FleetAction(ClusterAction):
    @property
    def host(self) -> str:
        return str(self.task_vars["inventory_hostname"])

    @cached_property
    def workers(self) -> list[str]:
        return _names(self.variables([WORKERS]).get(WORKERS))

    @cached_property
    def managers(self) -> list[str]:
        return [host for host in self._clusters if self.host in _names(self._of_host(host, [WORKERS]).get(WORKERS))]

    def membership(self) -> dict[str, Any]:
        self._check()
        if self.managers:
            names = [f"gpufleet_{name}" for name in _OF_TEAMS]
            return {"manager": self.managers[0], "variables": self._of_host(self.managers[0], names)}
        offers = {host: json.loads(path.read_text()) for host in self.workers if (path := _offer_file(host)).exists()}
        return {"offers": offers, "connections": {host: self.connection_of(host) for host in offers}}

    def keep_offer(self, offer: dict[str, Any] | None) -> None:
        """Leave this worker's offer for its manager, or take it back. Ansible removes the file on exit."""
        if offer:
            _offer_file(self.host).write_text(json.dumps(offer))
        else:
            _offer_file(self.host).unlink(missing_ok=True)

    def connection_of(self, host: str) -> dict[str, Any]:
        given = self._of_host(host, list(CONNECTION_VARIABLES.values()))
        return self.with_kubeconfig(
            {option: given[name] for option, name in CONNECTION_VARIABLES.items() if given.get(name)}
        )

    def worker_connections(self) -> dict[str, Any]:
        """Return how to reach each worker, or why that cannot be told."""
        connections = {}
        for host in (host for host in self.workers if host in self._clusters):
            try:
                connections[host] = self.connection_of(host)
            except Failure as failure:
                connections[host] = {"failure": str(failure)}
        return connections

    @property
    def _clusters(self) -> list[str]:
        return list(self.task_vars.get("groups", {}).get("gpu_clusters", ()))

    def _of_host(self, host: str, names: list[str]) -> dict[str, Any]:
        try:
            variables = self.task_vars["hostvars"][host]
            return collect([name for name in names if name in variables], variables, self._templar)
        except (AnsibleError, Failure) as error:
            raise Failure(f"The variables of the host {host} cannot be read. {' '.join(str(error).split())}") from error

    def _check(self) -> None:
        problems = Problems()
        if self.workers and self.managers:
            cause = f"{self.host} cannot be both a manager and a worker. Set this variable on the manager alone."
            problems.error(WORKERS, cause)
        elif len(self.managers) > 1:
            problems.error(WORKERS, f"{join_truncated(self.managers)} all list {self.host}. A worker has one manager.")
        for host in self.workers:
            if host not in self._clusters:
                problems.error(WORKERS, f"'{host}' is no host of gpu_clusters. {suggest(host, self._clusters)}")
            elif not any(self._of_host(host, list(CONNECTION_VARIABLES.values())).values()):
                problems.error(WORKERS, f"{host} needs its own gpufleet_kubeconfig or gpufleet_context.")
        problems.raise_errors()


def _names(value: Any) -> list[str]:
    """The module reports a value that is no list of names."""
    return ListOf(Text(), words=True).read(value, WORKERS, Problems()) or []


def _offer_file(host: str) -> Path:
    return Path(constants.DEFAULT_LOCAL_TMP) / f"gpufleet-offer-{digest(host)}.json"
