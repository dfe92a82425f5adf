#!/usr/bin/python
# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: team_kubeconfig
short_description: Write a kubeconfig with an expiring token for a team's service account
version_added: 0.1.0
description:
  - The account must be among the team's C(members.service_accounts), and C(site.yml) must have run.
  - The file has mode 0600. The token is in no result, diff or log.
  - Every run asks for a new token, and so reports a change. Earlier tokens stay valid until they expire.
extends_documentation_fragment:
  - gpufleet.kueue._common
attributes:
  check_mode:
    description: Checks the account and the destination, and asks for no token.
    support: full
  diff_mode:
    description: Shows what changes, in diff mode.
    support: none
options:
  team:
    description: The team.
    type: raw
    required: true
  dest:
    description: The file to write. An existing one is replaced only if this module wrote it.
    type: path
    required: true
  service_account:
    description: The account. It can be left out when the team has just one.
    type: raw
  namespace:
    description: The namespace of the account and of the context. By default the team's first, by name.
    type: raw
  lifetime:
    description: How long the token lasts, such as V(90m), V(8h) or V(7d). At least 10 minutes. By default V(24h).
    type: raw
  server:
    description: The address at which the team reaches the API server, if not the one that this run uses.
    type: str
"""

EXAMPLES = r"""
- name: Give the vision team's CI a week of access
  gpufleet.kueue.team_kubeconfig:
    team: vision
    service_account: ci
    lifetime: 7d
    dest: vision-ci.kubeconfig
"""

RETURN = r"""
dest: {description: The file., returned: success, type: str}
namespace: {description: The account's namespace., returned: success, type: str}
service_account: {description: The account., returned: success, type: str}
expires:
  description: When the token expires. The server may grant less than was asked.
  returned: success, except in check mode
  type: str
  sample: "2030-01-01T12:00:00Z"
"""

from pathlib import Path
from typing import Any

from ..module_utils._access.account import find_account
from ..module_utils._access.kubeconfig import check_destination, write_kubeconfig
from ..module_utils._inventory.kubernetes_fields import DNS_LABEL, OBJECT_NAME
from ..module_utils._inventory.playbook_variables import TOKEN_LIFETIME
from ..module_utils._kube.kinds import KNOWN_KINDS
from ..module_utils._kube.kubeconfig import cluster_entry
from ..module_utils._run.module import ClusterModule

READERS = {"team": DNS_LABEL, "service_account": OBJECT_NAME, "namespace": DNS_LABEL, "lifetime": TOKEN_LIFETIME}
DEFAULT_LIFETIME = 24 * 3600


def run(module: ClusterModule) -> dict[str, Any]:
    given = {name: reader.read(module.params[name], name, module.problems) for name, reader in READERS.items()}
    if not given["team"] and not module.problems.errors:
        module.problems.error("team", "is required. For the playbook, set gpufleet_token_team.")
    module.problems.raise_errors()
    dest, client = Path(module.params["dest"]), module.client()
    check_destination(dest)
    namespace, account = find_account(client, given["team"], given["namespace"], given["service_account"])
    cluster = cluster_entry(client.configuration, module.params["server"])
    if not client.configuration.verify_ssl:
        module.problems.warn("This run does not verify the server's certificate, so the kubeconfig cannot either.")
    result = {"changed": True, "dest": str(dest), "namespace": namespace, "service_account": account}
    if module.check_mode:
        return result
    request = {"spec": {"expirationSeconds": given["lifetime"] or DEFAULT_LIFETIME}}
    granted = client.create(f"{KNOWN_KINDS['ServiceAccount'].path(namespace, account)}/token", request)["status"]
    write_kubeconfig(dest, cluster, namespace, account, granted["token"], granted["expirationTimestamp"])
    return {**result, "expires": granted["expirationTimestamp"]}


def main() -> None:
    options = {
        **{name: {"type": "raw", "required": name == "team"} for name in READERS},
        "dest": {"type": "path", "required": True},
        "server": {"type": "str"},
    }
    ClusterModule(options).run(run)


if __name__ == "__main__":
    main()
