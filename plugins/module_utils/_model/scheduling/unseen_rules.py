"""The rules of a pod that kube-scheduler enforces, and that Kueue does not see when it pins the pod to a node.

Kueue does check resources, cordons, taints, node selectors and node affinity.
"""

from __future__ import annotations

from typing import NamedTuple

from ..._kube.names import HOSTNAME_LABEL
from ..._kube.objects import Obj, dig
from ..._kube.pod_spec import containers_of

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
ANTI_AFFINITY, AFFINITY = "required pod anti-affinity", "required pod affinity"
SPREAD, HOST_PORT, NODE_NAME = "a DoNotSchedule spread constraint", "a host port", "a nodeName"
# These hold by themselves between pods that are too large to share a node.
KEEP_APART = (ANTI_AFFINITY, SPREAD, HOST_PORT)
# A token makes these hold between nodes. A spread constraint allows more than one pod on each.
KEPT_BY_TOKENS = (ANTI_AFFINITY, HOST_PORT)

_APART = (
    "Give each pod more than half of a node's GPUs, or submit one job for each {} and select that in its nodeSelector."
)
REMEDIES = {
    ANTI_AFFINITY: f"{_APART.format('value of the topologyKey')} If the pods may share a node, remove the rule.",
    SPREAD: f"{_APART.format('value of the topologyKey')} If the pods may share a node, remove the constraint.",
    HOST_PORT: f"{_APART.format(HOSTNAME_LABEL)} Or use the pod's own network, with a Service.",
    AFFINITY: "Select one value of its topologyKey in the nodeSelector.",
    NODE_NAME: f"Select {HOSTNAME_LABEL} in the nodeSelector instead.",
}


class Rule(NamedTuple):
    kind: str
    # The node label whose values it is about.
    key: str


def unseen_rules(spec: Obj) -> tuple[Rule, ...]:
    ports = (port for container in containers_of(spec) for port in container.get("ports") or ())
    has_port = any(spec.get("hostNetwork") or port.get("hostPort") for port in ports)
    spreads = (
        each for each in spec.get("topologySpreadConstraints") or () if each["whenUnsatisfiable"] == "DoNotSchedule"
    )
    return (
        *(
            Rule(ANTI_AFFINITY, each["topologyKey"])
            for each in dig(spec, "affinity", "podAntiAffinity", REQUIRED) or ()
        ),
        *(Rule(AFFINITY, each["topologyKey"]) for each in dig(spec, "affinity", "podAffinity", REQUIRED) or ()),
        *(Rule(SPREAD, each["topologyKey"]) for each in spreads),
        *([Rule(HOST_PORT, HOSTNAME_LABEL)] if has_port else ()),
        *([Rule(NODE_NAME, "")] if spec.get("nodeName") else ()),
    )
