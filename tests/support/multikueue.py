"""A manager and its workers, each a sandbox, under one inventory."""

import json
from contextlib import ExitStack, contextmanager

import yaml

from tests.support.ansible import ROOT, run_playbook
from tests.support.cluster import started
from tests.support.memory_cluster import sample

HUB = yaml.safe_load((ROOT / "inventories/multikueue/host_vars/hub.yml").read_text())


class Fleet:
    def __init__(self, clusters):
        self.clusters, self.hub = clusters, clusters["hub"]
        # The variables of all hosts, and each one's own.
        self.shared, self.own = sample("multikueue"), {"hub": HUB}

    def inventory(self, **changes):
        hosts = {
            name: {**cluster.base, **self.own.get(name, {}), **changes.get(name, {})}
            for name, cluster in self.clusters.items()
        }
        group = {"hosts": hosts, "vars": {"ansible_connection": "local", **self.shared}}
        return self.hub.write("fleet.yml", json.dumps({"gpu_clusters": group}))

    def run(self, playbook, *arguments, ok=True, **changes):
        """The run's `writes` are by cluster, for those that got any."""
        marks = {name: cluster.box.audit.mark() for name, cluster in self.clusters.items()}
        run = run_playbook(playbook, "-i", self.inventory(**changes), *arguments, ok=ok)
        writes = {name: self.clusters[name].box.audit.writes_since(mark) for name, mark in marks.items()}
        run.writes = {name: each for name, each in writes.items() if each}
        return run


@contextmanager
def started_fleet(tmp_path_factory, **nodes):
    """Each keyword names a cluster, and gives its nodes."""
    with ExitStack() as stack:
        yield Fleet({name: stack.enter_context(started(tmp_path_factory, each)) for name, each in nodes.items()})
