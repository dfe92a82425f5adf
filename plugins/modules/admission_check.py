#!/usr/bin/python
# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: admission_check
short_description: Manage a Kueue AdmissionCheck
version_added: 0.1.0
description:
  - An AdmissionCheck lets another controller hold back a job that has quota, for example until nodes are provisioned.
  - That controller makes it Active, which this module does not wait for. A M(gpufleet.kueue.cluster_queue) that uses
    it does.
  - One that a ClusterQueue uses is neither deleted nor replaced. Remove that use first.
extends_documentation_fragment:
  - gpufleet.kueue._common
  - gpufleet.kueue._common.writes
  - gpufleet.kueue._object
options:
  controller_name:
    description:
      - The controller that decides. Required, here or in O(spec). Changing it needs V(replace) in O(allow).
    type: raw
  parameters:
    description: The object that configures the check, as a mapping with C(api_group), C(kind) and C(name).
    type: raw
"""

EXAMPLES = r"""
- name: Admit jobs only once the autoscaler has nodes for them
  gpufleet.kueue.admission_check:
    name: provisioned
    controller_name: kueue.x-k8s.io/provisioning-request
    parameters:
      api_group: kueue.x-k8s.io
      kind: ProvisioningRequestConfig
      name: gpus

- name: Remove a check that no queue uses
  gpufleet.kueue.admission_check:
    name: budget
    state: absent
"""

RETURN = r"""
resource:
  description: The AdmissionCheck in the cluster's API version, or what check mode would write. Null when absent.
  returned: success
  type: dict
changes:
  description: Every change, in order.
  returned: success
  type: list
  elements: str
  sample: [create AdmissionCheck provisioned]
"""

from ..module_utils._objects.manage import run_module


def main() -> None:
    run_module("AdmissionCheck")


if __name__ == "__main__":
    main()
