"""Reads a cluster's Workloads as an edit does. It is a process of its own, so that its peak memory can be measured.

Usage: python -m tools.bench.reader KUBECONFIG EXPECTED_COUNT
"""

import sys

from ansible_collections.gpufleet.kueue.plugins.module_utils._cluster.running_work import read_workloads
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.client import Client
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.connection import connect
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.kinds import KUEUE_KINDS


def count_workloads(kubeconfig: str) -> int:
    return len(read_workloads(Client(connect({"kubeconfig": kubeconfig})), KUEUE_KINDS["Workload"]))


if __name__ == "__main__":
    found, expected = count_workloads(sys.argv[1]), int(sys.argv[2])
    if found != expected:
        sys.exit(f"Read {found} Workloads, not {expected}.")
