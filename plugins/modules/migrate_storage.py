#!/usr/bin/python
# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: migrate_storage
short_description: Store all of Kueue's objects as v1beta2
version_added: 0.1.0
description:
  - Rewrites every object of each Kueue CRD whose C(status.storedVersions) still lists an older version, and then
    trims that list. Kueue 0.20 needs this.
  - No field of any object changes, and no job is disturbed.
  - Needs a running Kueue from 0.16 to 0.19, whoever installed it.
extends_documentation_fragment:
  - gpufleet.kueue._common
  - gpufleet.kueue._common.writes
options: {}
"""

EXAMPLES = r"""
- name: Prepare for Kueue 0.20
  gpufleet.kueue.migrate_storage:
"""

RETURN = r"""
rewritten:
  description: The number of objects rewritten, for each CRD that was migrated.
  returned: success
  type: dict
  sample: {clusterqueues.kueue.x-k8s.io: 2, workloads.kueue.x-k8s.io: 140}
msg:
  description: The changes in one line.
  returned: always
  type: str
  sample: rewrite 142 objects of 11 CRDs as v1beta2
"""

from typing import Any

from ..module_utils._inventory.wording import count
from ..module_utils._run.migration import TARGET, migrate, plan_migrations
from ..module_utils._run.module import ClusterModule


def run(module: ClusterModule) -> dict[str, Any]:
    client = module.client()
    migrations = plan_migrations(client)
    for migration in () if module.check_mode else migrations:
        migrate(client, migration)
    rewritten = {migration.crd: len(migration.paths) for migration in migrations}
    done = f"rewrite {count(sum(rewritten.values()), 'object')} of {count(len(rewritten), 'CRD')} as {TARGET}"
    result = {"changed": bool(migrations), "rewritten": rewritten, "msg": done if migrations else "nothing to change"}
    if module.diff_mode:
        result["diff"] = [
            {
                "before_header": migration.crd,
                "after_header": f"{migration.crd} ({count(len(migration.paths), 'object')} rewritten)",
                "before": f"storedVersions: [{', '.join(migration.stored)}]\n",
                "after": f"storedVersions: [{TARGET}]\n",
            }
            for migration in migrations
        ]
    return result


def main() -> None:
    ClusterModule({}).run(run)


if __name__ == "__main__":
    main()
