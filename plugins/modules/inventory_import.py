#!/usr/bin/python
# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: inventory_import
short_description: Turn a Kueue or Kaiwo set-up into inventory variables
version_added: 0.1.0
description:
  - Reads Kueue's objects of any API version, C(KaiwoQueueConfig) and C(KaiwoConfig), from files or from a cluster.
  - It never writes to a cluster. It mends what Kueue would refuse where the meaning is certain, and says so.
  - Each option defaults to a variable, O(src) to C(gpufleet_import_src) and so on.
extends_documentation_fragment:
  - gpufleet.kueue._common
attributes:
  check_mode:
    description: Says whether the file would change, and leaves it alone.
    support: full
  diff_mode:
    description: Shows how the file changes, in diff mode.
    support: full
options:
  src:
    description: Files, and folders that are searched for YAML and JSON files. Without any, the cluster is read.
    type: list
    elements: path
  dest:
    description:
      - The file to write on the controller. In a folder, it is named after the inventory host.
      - Without it nothing is written, and RV(content) holds the variables.
    type: path
  overwrite:
    description: Whether a file with other variables may be replaced. By default it may not.
    type: bool
"""

EXAMPLES = r"""
- name: Import a folder of manifests
  gpufleet.kueue.inventory_import:
    src: [manifests/kueue]
    dest: inventory/group_vars/gpu_clusters.yml

- name: Import each cluster into its own file
  gpufleet.kueue.inventory_import:
    dest: inventory/host_vars/
"""

RETURN = r"""
content:
  description: The variables file.
  returned: success
  type: str
dest:
  description: Its absolute path.
  returned: when O(dest) is given
  type: str
counts:
  description: How many objects of each kind it holds.
  returned: success
  type: dict
  sample: {ClusterQueue: 1, LocalQueue: 2, ResourceFlavor: 2, Cohort: 0, Topology: 0, WorkloadPriorityClass: 2}
mended:
  description: What was changed so that it works.
  returned: success
  type: list
  elements: str
not_carried:
  description: What the variables do not hold, and why.
  returned: success
  type: list
  elements: str
notes:
  description: What to know before running C(site.yml).
  returned: success
  type: list
  elements: str
summary:
  description: The above as lines of text.
  returned: success
  type: list
  elements: str
"""

from typing import Any

from ..module_utils._import.importing import import_inventory
from ..module_utils._run.module import ClusterModule

# The action plugin acts on dest and overwrite.
OPTIONS = {"src": {"type": "list", "elements": "path"}, "dest": {"type": "path"}, "overwrite": {"type": "bool"}}


def run(module: ClusterModule) -> dict[str, Any]:
    return {"changed": False, **import_inventory(module.params["src"] or [], module.client, module.problems)}


def main() -> None:
    ClusterModule(OPTIONS).run(run)


if __name__ == "__main__":
    main()
