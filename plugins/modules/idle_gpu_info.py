#!/usr/bin/python
# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: idle_gpu_info
short_description: Find the workloads that hold GPUs without using them
version_added: 0.1.0
description:
  - Joins the pods that hold GPUs with what Prometheus has from NVIDIA's and AMD's exporters. It stops no job.
  - Missing, sparse or stale data makes a workload unknown, never idle.
  - Each option defaults to a variable, O(prometheus_url) to C(gpufleet_prometheus_url), O(window) to
    C(gpufleet_idle_window), and so on.
extends_documentation_fragment:
  - gpufleet.kueue._common
  - gpufleet.kueue._common.reads
options:
  prometheus_url:
    description: Address of Prometheus, or of a server with its query API. It is required, and has no default.
    type: raw
  prometheus_token:
    description: A bearer token.
    type: raw
  prometheus_username:
    description: The user for basic authentication.
    type: raw
  prometheus_password:
    description: That user's password.
    type: raw
  prometheus_tenant:
    description: The tenant, which Mimir and Cortex take from the header C(X-Scope-OrgID).
    type: raw
    version_added: 0.4.0
  prometheus_ca_cert:
    description: Path of a PEM file with the CA that signed the server's certificate.
    type: raw
  prometheus_validate_certs:
    description: V(false) accepts any certificate. By default it is verified.
    type: raw
  prometheus_labels:
    description: A mapping of labels that picks this cluster's series, where Prometheus holds several clusters.
    type: raw
  prometheus_metric_prefixes:
    description: Prefixes of metric names to try, besides none and V(amd_).
    type: raw
  prometheus_timeout:
    description: Seconds that each query may take, by default 60.
    type: raw
  window:
    description: The time over which utilisation is averaged, from V(10m) to V(90d), by default V(1h).
    type: raw
  threshold:
    description: The mean utilisation in percent below which a device is idle, by default 5.
    type: raw
  min_age:
    description: Younger pods are unknown. By default V(30m), and never more than O(window).
    type: raw
  namespaces:
    description: The namespaces to look at, by default all.
    type: raw
"""

EXAMPLES = r"""
- name: Find GPUs that were idle for a day
  gpufleet.kueue.idle_gpu_info:
    prometheus_url: https://prometheus.example.com
    window: 24h
  register: usage

- name: Show the idle workloads
  ansible.builtin.debug:
    msg: "{{ usage.workloads | selectattr('state', 'eq', 'idle') | map(attribute='name') }}"
"""

RETURN = r"""
workloads:
  description: Every workload that holds GPUs, the most wasteful first. Each also has the keys of RV(totals).
  returned: success
  type: list
  elements: dict
  contains:
    team: {description: Its namespace's team. Without one it is the namespace., type: str}
    kind: {description: What owns its pods., type: str, sample: Deployment}
    namespace: {description: Its namespace., type: str}
    name: {description: Its name., type: str}
    state: {description: "V(idle), V(partly_idle), V(busy) or V(unknown).", type: str}
    pods: {description: Its pods that hold GPUs., type: list, elements: str}
    nodes: {description: Their nodes., type: list, elements: str}
    utilization: {description: Mean of its measured devices in percent. Null when unknown., type: float}
    reasons: {description: Why devices are unknown., type: list, elements: str}
teams:
  description: Each team's C(name) with the keys of RV(totals), the most wasteful first.
  returned: success
  type: list
  elements: dict
totals:
  description: Sums over all workloads, in cards. A slice or a partition counts as its part of one.
  returned: success
  type: dict
  contains:
    gpus: {description: Held., type: float}
    idle_gpus: {description: Held and idle., type: float}
    busy_gpus: {description: Held and in use., type: float}
    unknown_gpus: {description: Held without enough data., type: float}
    wasted_gpu_hours: {description: Idle GPUs times their hours that have samples., type: float}
method:
  description: How the figures were computed, in sentences.
  returned: success
  type: list
  elements: str
summary:
  description: The report as lines of text.
  returned: success
  type: list
  elements: str
"""

from typing import Any

from ..module_utils._idle.options import FIELDS
from ..module_utils._insight.idle import survey
from ..module_utils._run.module import ClusterModule

# An address with a password in it is refused, but only after Ansible has logged the call.
SECRETS = ("prometheus_url", "prometheus_token", "prometheus_password")


def run(module: ClusterModule) -> dict[str, Any]:
    return {"changed": False, **survey(module.params, module.client, module.problems)}


def main() -> None:
    ClusterModule({option: {"type": "raw", "no_log": option in SECRETS} for option in FIELDS}).run(run)


if __name__ == "__main__":
    main()
