#!/usr/bin/python
# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: helm_files
short_description: Prepare one call of Helm (private)
version_added: 0.1.0
description:
  - Private to M(gpufleet.kueue.apply), which calls it before M(kubernetes.core.helm). It may change in any release.
  - Writes the cluster's credentials as one self-contained kubeconfig, and the planned manifest as a post-renderer,
    into a new folder that only the user can read. It sends no request to the cluster.
extends_documentation_fragment:
  - gpufleet.kueue._common
  - gpufleet.kueue._common.reads
options:
  directory:
    description: Where the folder is made. The caller removes it.
    type: path
    required: true
  manifest:
    description: The manifest, as the plan has packed it.
    type: str
    required: true
"""

EXAMPLES = r"""
- name: Install Kueue with Helm, which uses this module
  gpufleet.kueue.apply:
    stage: install
  vars:
    gpufleet_kueue_install: helm
"""

RETURN = r"""
helm_options:
  description: The options of M(kubernetes.core.helm) that make it use the files.
  returned: success
  type: dict
"""

from typing import Any

from ..module_utils._kube.connection import connect
from ..module_utils._kube.failure import Failure
from ..module_utils._kube.helm.files import write_helm_files
from ..module_utils._kube.packing import unpack
from ..module_utils._run.module import ClusterModule


def run(module: ClusterModule) -> dict[str, Any]:
    params = module.params
    try:
        options = write_helm_files(connect(params), unpack(params["manifest"]), params["directory"])
    except OSError as error:
        raise Failure(f"Cannot prepare Helm's files: {error}.") from error
    return {"changed": False, "helm_options": options}


def main() -> None:
    options = {
        "directory": {"type": "path", "required": True},
        "manifest": {"type": "str", "required": True, "no_log": True},
    }
    ClusterModule(options).run(run)


if __name__ == "__main__":
    main()
