#!/usr/bin/python
# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: uninstall
short_description: Remove everything that site.yml made, and Kueue with it
version_added: 0.1.0
description:
  - Removes the policies, the queues, the labels and taints on nodes and namespaces, Kueue's webhooks and APIServices,
    and then its controller. It plans first, and writes nothing unless all of it can be done.
  - Queues that hold work stop it, unless C(gpufleet_allow) has C(drain). So do other people's queues.
  - It deletes no namespace and no Job. The CRDs stay unless C(gpufleet_kueue_delete_crds) is true.
  - Kueue itself stays when C(gpufleet_kueue_install) is C(external), or when someone else installed it.
extends_documentation_fragment:
  - gpufleet.kueue._common
  - gpufleet.kueue._common.writes
options:
  _variables:
    description: Private. The action plugin passes the host's C(gpufleet_*) variables here.
    type: str
seealso:
  - module: gpufleet.kueue.apply
"""

EXAMPLES = r"""
- name: Remove the queues and Kueue, evicting what still runs
  gpufleet.kueue.uninstall:
  vars:
    gpufleet_allow: [drain]
"""

RETURN = r"""
changes:
  description: Every change, in order.
  returned: success
  type: list
  elements: str
  sample: [delete ClusterQueue vision, update Node gpu-1]
msg:
  description: The changes in one line.
  returned: always
  type: str
  sample: delete 2 ClusterQueues, 1 Deployment; update 4 Nodes
"""

from typing import Any

from ..module_utils._kube.failure import Failure
from ..module_utils._kube.packing import unpack
from ..module_utils._run.diffs import diffs
from ..module_utils._run.module import ClusterModule
from ..module_utils._run.pipeline import plan_removal, run_removal
from ..module_utils._run.render import headline


def run(module: ClusterModule) -> dict[str, Any]:
    context, steps = plan_removal(unpack(module.params["_variables"]), module.client, module.problems)
    result = {
        "changed": bool(steps.changes),
        "changes": list(map(str, steps.changes)),
        "msg": headline(steps.changes) or "nothing to change",
    }
    if not module.check_mode:
        try:
            run_removal(module.client(webhook_seconds=context.settings.wait_timeout), context, steps)
        except Failure as failure:
            return {"failed": True, "changed": result["changed"], "msg": str(failure)}
    return {**result, "diff": diffs(steps.changes)} if module.diff_mode else result


def main() -> None:
    # May hold secrets. As a mapping under no_log, ansible-core 2.22 would blank each of its words in all output.
    ClusterModule({"_variables": {"type": "str", "no_log": True}}).run(run)


if __name__ == "__main__":
    main()
