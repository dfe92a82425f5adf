# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    DOCUMENTATION = r"""
options: {}
author:
  - The gpufleet.kueue contributors (@gpufleet)
requirements:
  - python >= 3.11
  - kubernetes
  - PyYAML
notes:
  - Without O(kubeconfig) and O(host), credentials come from the variables C(gpufleet_kubeconfig) and
    C(gpufleet_context), and else from the environment, as in C(kubernetes.core).
"""

    READS = r"""
options: {}
attributes:
  check_mode:
    description: Can run in check mode.
    support: full
    details: It only reads.
  diff_mode:
    description: Shows what changes, in diff mode.
    support: N/A
    details: It only reads.
"""

    WRITES = r"""
options: {}
attributes:
  check_mode:
    description: Predicts the changes, and sends no write, not even a dry run.
    support: full
  diff_mode:
    description: Shows what changes, in diff mode.
    support: full
"""
