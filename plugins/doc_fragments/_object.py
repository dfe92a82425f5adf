# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options:
  name:
    description: The object's name.
    type: raw
    required: true
  state:
    description: Whether the object exists. With V(absent), the options that describe it are ignored.
    type: str
    choices: [present, absent]
    default: present
  spec:
    description:
      - The object's whole C(spec), with the field names of either C(v1beta1) or C(v1beta2). It is converted to the
        version that the cluster stores.
      - Each other option replaces the one field that it stands for. The rest of O(spec) stays.
    type: raw
  labels:
    description:
      - A mapping of labels.
      - C(app.kubernetes.io/managed-by=gpufleet) is refused, because C(site.yml) prunes what carries it.
    type: raw
  annotations:
    description: A mapping of annotations.
    type: raw
  allow:
    description:
      - A list of consents, each for one kind of risk. The variable C(gpufleet_allow) is not read, but can be passed.
      - V(replace) deletes the object and makes it again when an immutable field must change.
      - V(drain) evicts the jobs that a queue or flavor holds before it is deleted or replaced. No Job is deleted.
      - V(adopt) changes or deletes an object that C(site.yml) manages. It is then no longer managed by C(site.yml).
    type: raw
  wait:
    description:
      - Wait until a deleted object is gone, and until a ClusterQueue or LocalQueue that is not stopped is Active.
      - V(false) does not skip the waits that come before a write, such as for a drain.
    type: bool
    default: true
  wait_timeout:
    description: Seconds that each wait may take.
    type: int
    default: 300
notes:
  - A task describes the whole object. A field that an earlier task set and this one leaves out is removed.
    Fields, labels and annotations that only others have set are kept.
  - Text that YAML reads as something else, such as V(1.10) or V(no), is refused. Put it in quotes.
  - Without Kueue's CRDs, check mode predicts the creation with a warning, and a real run fails.
seealso:
  - module: gpufleet.kueue.queue_info
"""

    QUOTAS = r"""
options:
  quotas:
    description:
      - Maps each flavor to its resources, and each resource to a quantity or to a mapping with C(nominal) (0 by
        default), C(borrowing_limit) and C(lending_limit). Stands for C(resourceGroups).
      - Flavors are tried in the order written. Where a tool would sort the keys, give a list of mappings with
        C(flavor) and C(resources) instead.
      - Flavors that have a resource in common form one resource group. A flavor gets a quota of 0 for any resource
        of its group that it does not list.
      - Leaving it out after an earlier task has set it is refused. V({}) removes all quota.
    type: raw
"""

    WEIGHT = r"""
options:
  fair_sharing_weight:
    description: Its weight in fair sharing, such as V(2) or V(0.5). Stands for C(fairSharing.weight).
    type: raw
"""

    STOP = r"""
options:
  stop_policy:
    description: V(none), V(hold) to admit nothing new, or V(hold_and_drain) to also evict what is admitted.
    type: raw
"""
