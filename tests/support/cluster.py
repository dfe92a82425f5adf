"""A sandbox in one of pytest's temporary folders."""

from contextlib import contextmanager

from tools.driver.cluster import Cluster
from tools.sandbox import Sandbox


@contextmanager
def started(tmp_path_factory, nodes=(), **options):
    with Sandbox(tmp_path_factory.mktemp("sandbox"), **options) as box:
        box.add_nodes(nodes)
        yield Cluster(box)
