#!/usr/bin/python
# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: job_explain
short_description: Say why jobs wait, and what to do about it
version_added: 0.1.0
description:
  - Explains one job, or every waiting job of a namespace or of the cluster, in plain words and with the numbers.
  - Works from the live cluster, whoever made its queues, also while Kueue is down or absent. It sends no write.
  - With only a team member's rights, it explains the jobs of one of the team's namespaces. By default that is the
    namespace of the kubeconfig's context.
extends_documentation_fragment:
  - gpufleet.kueue._common
  - gpufleet.kueue._common.reads
options:
  job:
    description:
      - A job of any kind, its Workload or one of its pods, as V(name) or V(namespace/name).
      - By default C(gpufleet_explain_job), else every job that waits. It is an error if there is no such job.
    type: raw
  namespace:
    description: Where to look. By default C(gpufleet_explain_namespace), else everywhere.
    type: raw
  limit:
    description: Most jobs to describe. All are counted. By default C(gpufleet_explain_limit), else 20.
    type: raw
  _workers:
    description: Private. On a manager, the action plugin passes the connections to its workers here.
    type: str
  _pooling:
    description: Private. The action plugin passes the variables here that put nodes into pools.
    type: str
    version_added: 0.4.0
  _is_worker:
    description: Private. The action plugin says here whether a manager lists this cluster.
    type: bool
"""

EXAMPLES = r"""
- name: Ask about one job
  gpufleet.kueue.job_explain:
    job: vision/train
  register: why

- name: Show what to do
  ansible.builtin.debug:
    msg: "{{ why.explanation.jobs[0].advice }}"
"""

RETURN = r"""
explanation:
  description: The answer.
  returned: success
  type: dict
  contains:
    read_at: {description: When the cluster was read., type: str, sample: "2026-12-01T09:30:00Z"}
    kueue: {description: "V(running), V(down), V(absent), or V(unknown) when no controller is in sight.", type: str}
    kueue_version: {description: The controller's release. Null when unknown., type: str}
    notes: {description: What concerns every job or limits the answer., type: list, elements: str}
    one_team: {description: Whether the account could read only its own team's queues and jobs., type: bool}
    quota:
      description: For such an account, the accelerators that each of its queues is owed and uses.
      type: list
      elements: dict
      sample: [{queue: vision, pool: h100, resource: nvidia.com/gpu, quota: 8, in_use: 6, may_borrow: null}]
    waiting: {description: How many of the jobs asked about wait., type: int}
    causes: {description: How many jobs have each cause., type: dict, sample: {never_fits: 1, quota: 12}}
    jobs:
      description: Up to O(limit) jobs, the oldest of each cause, with those that need someone to act first.
      type: list
      elements: dict
      contains:
        kind: {description: The job's kind., type: str, sample: JobSet}
        namespace: {description: Its namespace., type: str}
        name: {description: Its name., type: str}
        workload: {description: The name of its Workload. Null when it has none., type: str}
        local_queue: {description: The queue that it names. Null when it names none., type: str}
        cluster_queue: {description: The ClusterQueue behind that. Null when there is none., type: str}
        worker: {description: The worker that a manager has sent it to. Null otherwise., type: str}
        place: {description: Its place in that queue. Null when not in line., type: int}
        queue_length: {description: How many jobs are in that line., type: int}
        created: {description: When it was created., type: str}
        age: {description: How long ago that was., type: str, sample: 3h}
        starts_by: {description: The latest time by which it starts. Null unless time limits tell that., type: str}
        cause: {description: A stable word for the cause. C(docs/report.md) lists them., type: str, sample: quota}
        reason: {description: The cause in a sentence., type: str}
        details: {description: The numbers behind it., type: list, elements: str}
        eviction: {description: When and why it was last evicted. Null unless it waits since then., type: str}
        advice: {description: What to do. Empty when it does not wait., type: str}
        commands: {description: The kubectl commands that go with the advice., type: list, elements: str}
        kueue_message: {description: What Kueue last said of its quota. Null when nothing., type: str}
lines:
  description: The answer as lines for a terminal.
  returned: success
  type: list
  elements: str
"""

from typing import Any

from ..module_utils._insight.explain.inquiry import OPTIONS, job_explain
from ..module_utils._run.module import ClusterModule


def main() -> None:
    options: dict[str, Any] = {option: {"type": "raw"} for option in OPTIONS}
    options |= {name: {"type": "str", "no_log": True} for name in ("_workers", "_pooling")}
    options["_is_worker"] = {"type": "bool"}
    ClusterModule(options).run(lambda module: job_explain(module.params, module.client, module.problems))


if __name__ == "__main__":
    main()
