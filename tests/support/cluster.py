"""A sandbox in one of pytest's temporary folders."""

from contextlib import contextmanager

from tools.driver.cluster import Cluster
from tools.sandbox import Sandbox, programs


@contextmanager
def started(tmp_path_factory, nodes=(), whole_manifest=False, **options):
    with Sandbox(tmp_path_factory.mktemp("sandbox"), **{"lean": True, **options}) as box:
        box.add_nodes(nodes)
        cluster = Cluster(box)
        if not whole_manifest:
            cluster.base["gpufleet_kueue_manifest"] = str(programs.terse_manifest(box.settings.kueue_version))
        yield cluster
