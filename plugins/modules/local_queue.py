#!/usr/bin/python
# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: local_queue
short_description: Manage a Kueue LocalQueue
version_added: 0.1.0
description:
  - A LocalQueue leads the jobs of one namespace to a ClusterQueue. Jobs name it in the label
    C(kueue.x-k8s.io/queue-name).
  - Where the namespace has the annotation C(gpufleet/queues), which lists the queues that the admission policy
    accepts, the queue's name is added to it or removed from it.
  - Deleting or replacing a queue that holds admitted or pending jobs needs V(drain) in O(allow).
extends_documentation_fragment:
  - gpufleet.kueue._common
  - gpufleet.kueue._common.writes
  - gpufleet.kueue._object
  - gpufleet.kueue._object.weight
  - gpufleet.kueue._object.stop
options:
  namespace:
    description: The queue's namespace.
    type: raw
    required: true
  cluster_queue:
    description:
      - The ClusterQueue that it leads to. Required, here or in O(spec). Changing it needs V(replace) in O(allow).
    type: raw
  label_namespace:
    description:
      - Label the namespace C(kueue-managed=true). Kueue, as this collection installs it, sees no other namespace.
      - The label stays when the queue is deleted. C(site.yml) takes it off once the namespace has no LocalQueue.
    type: bool
    default: true
  create_namespace:
    description: Create the namespace if it is missing. It is never deleted.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Let jobs in vision-dev use the vision queue
  gpufleet.kueue.local_queue:
    name: vision
    namespace: vision-dev
    cluster_queue: vision
    create_namespace: true

- name: Lead it to another ClusterQueue, evicting the jobs that run
  gpufleet.kueue.local_queue:
    name: vision
    namespace: vision-dev
    cluster_queue: shared
    allow: [replace, drain]
"""

RETURN = r"""
resource:
  description: The LocalQueue in the cluster's API version, or what check mode would write. Null when absent.
  returned: success
  type: dict
changes:
  description: Every change, in order.
  returned: success
  type: list
  elements: str
  sample: [create LocalQueue vision-dev/vision, update Namespace vision-dev]
"""

from ..module_utils._objects.manage import run_module


def main() -> None:
    run_module("LocalQueue")


if __name__ == "__main__":
    main()
