"""The sample inventory `multikueue` on sandboxes."""

from contextlib import ExitStack, contextmanager

import yaml

from tests.support.cluster import started
from tests.support.memory_cluster import sample
from tools.driver.ansible import ROOT
from tools.driver.multikueue import Fleet

HUB = yaml.safe_load((ROOT / "inventories/multikueue/host_vars/hub.yml").read_text())


@contextmanager
def started_fleet(tmp_path_factory, **nodes):
    """Each keyword names a cluster, and gives its nodes."""
    with ExitStack() as stack:
        fleet = Fleet({name: stack.enter_context(started(tmp_path_factory, each)) for name, each in nodes.items()})
        fleet.shared, fleet.own = sample("multikueue"), {"hub": HUB}
        yield fleet
