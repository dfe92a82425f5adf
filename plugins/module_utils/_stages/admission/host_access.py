"""Refuses the ways into a node by which a pod reaches devices that it has not asked for."""

from __future__ import annotations

import re

from ..._kube.names import HOST_ACCESS_ANNOTATION
from ..._kube.objects import Obj, dig
from ..._kube.pod_spec import containers_of
from ..._model.integrations import Integrations
from ..._policy import cel
from ..._policy.cel import let, literal
from ..._policy.validating import Check, Policy, rule
from .pod_specs import SPECS, TEMPLATE_CHANGED, template_rules
from .team_rules import annotation

# Both match a path without its outer slashes. Through the kubelet's folder, a pod gets at other pods' tokens.
_DANGEROUS = (
    "^(|"
    + "|".join(
        (
            "(dev|proc)(/.*)?",
            "var(/lib)?",
            "(var/)?run(/(containerd|crio|docker|dockershim|k0s|k3s|nvidia|podman)(/.*)?)?",
            "var/lib/kubelet(/.*)?",
            "var/snap(/microk8s(/common(/run)?)?)?",
            ".*(containerd|crio|docker|podman)[^/]*[.]sock",
        )
    )
    + ")$"
)
# RDMA and shared memory need these. /dev/null is not among them, as NVIDIA's runtime can take it for a list of GPUs.
_HARMLESS = "^dev/(infiniband|gdrdrv|hugepages|shm|fuse)(/.*)?$"
_LIFT = "An administrator can allow it with the team's `pod_security: privileged`."


def host_access_policy(integrations: Integrations) -> Policy:
    path = "string(v.hostPath.path).split('/').filter(part, !(part in ['', '.'])).join('/')"
    is_dangerous = let("path", path, f"path.matches({literal(_DANGEROUS)}) && !path.matches({literal(_HARMLESS)})")
    containers = f"({cel.containers_of('s')} + s.?ephemeralContainers.orValue([]))"
    return Policy(
        "gpufleet-host-access",
        [*template_rules(integrations), rule("", ["pods/ephemeralcontainers"], "UPDATE")],
        conditions={"changed": f"{TEMPLATE_CHANGED} || request.?subResource.orValue('') != ''"},
        variables={"specs": f"{annotation(HOST_ACCESS_ANNOTATION)} == 'refused' ? {SPECS} : dyn([])"},
        checks=[
            Check(
                f"variables.specs.all(s, {containers}.all(c, !c.?securityContext.?privileged.orValue(false)))",
                "A privileged container can use every GPU of its node. Remove `privileged`. For RDMA, add the "
                f"capability IPC_LOCK, and request the network's device or mount /dev/infiniband. {_LIFT}",
            ),
            Check(
                "variables.specs.all(s, !s.?hostPID.orValue(false))",
                f"With hostPID, a pod can reach other jobs' processes and their GPUs. Remove it. {_LIFT}",
            ),
            Check(
                f"variables.specs.all(s, !s.?volumes.orValue([]).exists(v, has(v.hostPath) && {is_dangerous}))",
                "A hostPath that reaches /dev, /proc, the kubelet's folder or the container runtime's socket gives "
                f"access to other jobs' GPUs. Mount only the folder with the data. {_LIFT}",
            ),
        ],
    )


def reaches_into_node(spec: Obj) -> bool:
    """Tell whether the policy refuses a pod."""
    mounted = (dig(volume, "hostPath", "path") for volume in spec.get("volumes") or ())
    paths = ("/".join(part for part in path.split("/") if part not in ("", ".")) for path in mounted if path)
    return (
        bool(spec.get("hostPID"))
        or any(dig(container, "securityContext", "privileged") for container in containers_of(spec))
        or any(re.match(_DANGEROUS, path) and not re.match(_HARMLESS, path) for path in paths)
    )
