#!/usr/bin/python
# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_usage
short_description: Add up the GPU-hours of a period
version_added: 0.3.0
description:
  - Reads Kueue's metrics from Prometheus, and gives GPU-hours, waits, evictions and cost by department, team, queue,
    user and pool. Time without data is reported, and is not counted as no use.
  - It takes its settings from the host's variables, such as C(gpufleet_prometheus_url), C(gpufleet_usage_from),
    C(gpufleet_usage_until) and C(gpufleet_prices). It connects to the cluster only for the hours that C(max_idle) has
    won back.
  - With C(gpufleet_report_dir), it writes text, CSV, JSON and a page there on the controller, except in check mode.
extends_documentation_fragment:
  - gpufleet.kueue._common
  - gpufleet.kueue._common.reads
options:
  name:
    description: The cluster's name in the page and in the names of the files. By default the host's.
    type: str
  _variables:
    description: Private. The action plugin passes the host's C(gpufleet_*) variables here.
    type: str
"""

EXAMPLES = r"""
- name: Add up January
  gpufleet.kueue.gpu_usage:
  vars:
    gpufleet_prometheus_url: https://prometheus.example.com
    gpufleet_usage_from: 2027-01-01T00:00Z
    gpufleet_usage_until: 2027-02-01T00:00Z
  register: january
"""

RETURN = r"""
usage:
  description: The period, its C(gaps), any C(notes), and the C(rows) that C(docs/usage.md) describes.
  returned: success
  type: dict
lines:
  description: The same as tables for a terminal.
  returned: success
  type: list
  elements: str
files:
  description: The files that were written.
  returned: success
  type: list
  elements: str
"""

from typing import Any

from ..module_utils._insight.usage.inquiry import gpu_usage
from ..module_utils._kube.packing import unpack
from ..module_utils._run.module import ClusterModule


def run(module: ClusterModule) -> dict[str, Any]:
    return gpu_usage(unpack(module.params["_variables"]), module.params["name"], module.problems, module.client)


def main() -> None:
    ClusterModule({"name": {"type": "str"}, "_variables": {"type": "str", "no_log": True}}).run(run)


if __name__ == "__main__":
    main()
