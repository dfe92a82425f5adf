"""A manager and its workers, each a sandbox, under one inventory."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from tools.sandbox import AuditEvent

from .ansible import Run, run_playbook
from .cluster import Cluster, Variables


@dataclass
class FleetRun(Run):
    # Only the clusters that got any.
    writes_by_cluster: dict[str, list[AuditEvent]] = field(default_factory=dict)


class Fleet:
    def __init__(self, clusters: dict[str, Cluster]) -> None:
        self.clusters, self.hub = clusters, clusters["hub"]
        # The variables of all hosts, and each one's own.
        self.shared: Variables = {}
        self.own: dict[str, Variables] = {}

    def inventory(self, **changes: Variables) -> Path:
        hosts = {
            name: {**cluster.base, **self.own.get(name, {}), **changes.get(name, {})}
            for name, cluster in self.clusters.items()
        }
        group = {"hosts": hosts, "vars": {"ansible_connection": "local", **self.shared}}
        return self.hub.write("fleet.yml", json.dumps({"gpu_clusters": group}))

    def run(self, playbook: str, *arguments: object, ok: bool | None = True, **changes: Variables) -> FleetRun:
        marks = {name: cluster.box.audit.mark() for name, cluster in self.clusters.items()}
        run = run_playbook(playbook, "-i", self.inventory(**changes), *arguments, ok=ok)
        writes = {name: self.clusters[name].box.audit.writes_since(mark) for name, mark in marks.items()}
        return FleetRun(
            run.code,
            run.output,
            writes=[write for each in writes.values() for write in each],
            writes_by_cluster={name: each for name, each in writes.items() if each},
        )
