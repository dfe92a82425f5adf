# Copyright: The gpufleet.kueue contributors
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations


class ModuleDocFragment:
    # The options are those of kubernetes.core. Galaxy imports a collection without its dependencies, and would show
    # no module at all if one of them used that collection's fragment.
    DOCUMENTATION = r"""
options:
  kubeconfig:
    description: The path of a kubeconfig, which may be vaulted, or its content as a mapping or as text.
    type: raw
  context:
    description: The context in that kubeconfig. By default its current one.
    type: str
  host:
    description: The URL of the API server.
    type: str
  api_key:
    description: A bearer token.
    type: str
  username:
    description: A user for basic authentication, which only some proxies in front of an API server take.
    type: str
  password:
    description: That user's password.
    type: str
  validate_certs:
    description: Whether the server's certificate is verified. It is, unless the kubeconfig says otherwise.
    type: bool
    aliases: [verify_ssl]
  ca_cert:
    description: A file with the certificates that the server's must be signed by.
    type: path
    aliases: [ssl_ca_cert]
  client_cert:
    description: A file with a client certificate.
    type: path
    aliases: [cert_file]
  client_key:
    description: A file with the key of O(client_cert).
    type: path
    aliases: [key_file]
  proxy:
    description: The URL of an HTTP proxy on the way to the API server.
    type: str
  no_proxy:
    description: Hosts, domains and networks that are reached without O(proxy), separated by commas.
    type: str
  proxy_headers:
    description: Headers for O(proxy).
    type: dict
    suboptions:
      proxy_basic_auth:
        description: C(user:password) for the header C(Proxy-Authorization).
        type: str
      basic_auth:
        description: C(user:password) for the header C(Authorization).
        type: str
      user_agent:
        description: The header C(User-Agent).
        type: str
  persist_config:
    description: Whether a token that was refreshed is written back to the kubeconfig.
    type: bool
  impersonate_user:
    description: A user to act as.
    type: str
  impersonate_groups:
    description: Groups to act as.
    type: list
    elements: str
author:
  - The gpufleet.kueue contributors (@gpufleet)
requirements:
  - python >= 3.11
  - kubernetes
  - PyYAML
notes:
  - Without O(kubeconfig) and O(host), credentials come from the variables C(gpufleet_kubeconfig) and
    C(gpufleet_context), and else from the environment, as in C(kubernetes.core).
  - Each connection option defaults to the environment variable of its name in capitals after C(K8S_AUTH_), such as
    E(K8S_AUTH_API_KEY). With O(kubeconfig) or O(context), the server and the credentials there are ignored.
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
