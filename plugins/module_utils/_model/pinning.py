"""Where Kueue pins pods to nodes, and whether that can put a pod where it cannot run.

`_stages/admission/pinning.py` asks the same in CEL.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from .._kube.kueue_api import flavor_names
from .._kube.names import HOSTNAME_LABEL
from .._kube.node import Node
from .._kube.objects import Obj, Objects, Ref, dig
from .._kube.pod_spec import selects_node
from .._kube.quantity import Amounts
from .._kube.selectors import has_labels
from .discovery.resources import Accelerators
from .scheduling.unseen_rules import KEEP_APART, KEPT_BY_TOKENS, NODE_NAME, REQUIRED, Rule
from .scheduling.workload import PodSet

# The labels that volumes, runtime classes and affinities go by. Others, such as a driver's version, change too often.
_OF_PLACE = re.compile(r"topology|zone|region|csi|storage|kata|gvisor|sandbox|/(os|arch|hostname|gpu\.present)$")


@dataclass(frozen=True)
class PinningFlavor:
    # Its own labels, and those of `_OF_PLACE` that all its nodes share.
    labels: dict[str, str]
    # The most of each accelerator that one of its nodes has.
    devices: Amounts


def _pinning_specs(objects: Objects) -> dict[str, Obj]:
    by_node = [{"nodeLabel": HOSTNAME_LABEL}]
    topologies = {Ref.of(t).name for t in objects.of("Topology") if (dig(t, "spec", "levels") or [])[-1:] == by_node}
    return {
        Ref.of(f).name: f["spec"] for f in objects.of("ResourceFlavor") if dig(f, "spec", "topologyName") in topologies
    }


def pinning_queues(objects: Objects) -> set[tuple[str, str]]:
    """Return the namespace and name of each LocalQueue whose ClusterQueue has only flavors that pin."""
    if not (flavors := set(_pinning_specs(objects))):
        return set()
    targets = {Ref.of(q).name for q in objects.of("ClusterQueue") if set() < flavor_names(q) <= flavors}
    return {Ref.of(queue)[1:] for queue in objects.of("LocalQueue") if dig(queue, "spec", "clusterQueue") in targets}


def pinning_flavors(objects: Objects, nodes: Sequence[Node], accelerators: Accelerators) -> list[PinningFlavor]:
    flavors = []
    for _, spec in sorted(_pinning_specs(objects).items()):
        own = spec.get("nodeLabels") or {}
        if its := [node for node in nodes if has_labels(own, node.labels)]:
            first = {key: value for key, value in its[0].labels.items() if _OF_PLACE.search(key)}
            shared = {key: value for key, value in first.items() if all(n.labels.get(key) == value for n in its)}
            devices = accelerators.among({resource for node in its for resource in node.capacity})
            most = {device: max(node.capacity.get(device, 0) for node in its) for device in sorted(devices)}
            flavors.append(PinningFlavor(dict(sorted((shared | own).items())), most))
    return flavors


def _reached(pod_set: PodSet, flavors: Sequence[PinningFlavor]) -> list[PinningFlavor]:
    selector, devices = pod_set.placement["nodeSelector"], {device for each in flavors for device in each.devices}
    return [
        each
        for each in flavors
        if all(each.labels.get(key, value) == value for key, value in selector.items())
        if all(each.devices.get(device) for device in devices & pod_set.per_pod.keys())
    ]


def broken_rules(pod_set: PodSet, flavors: Sequence[PinningFlavor]) -> list[Rule]:
    """Return the rules that hold on some of the nodes which Kueue may choose, and not on others."""
    reached, selector = _reached(pod_set, flavors), pod_set.placement["nodeSelector"]
    is_alone = all(any(2 * pod_set.per_pod.get(d, 0) > most for d, most in each.devices.items()) for each in reached)

    def is_safe(rule: Rule) -> bool:
        values = {each.labels.get(rule.key) for each in reached}
        is_settled = HOSTNAME_LABEL in selector or rule.key in selector or (len(values) < 2 and None not in values)
        is_apart = rule.kind in (KEEP_APART if is_alone else KEPT_BY_TOKENS if pod_set.tokens else ())
        return is_settled or (rule.key == HOSTNAME_LABEL and is_apart)

    return [rule for rule in pod_set.unseen_rules if rule.kind == NODE_NAME or not is_safe(rule)]


def volume_terms(volume: Obj | None) -> list[Obj]:
    return dig(volume, "spec", "nodeAffinity", "required", "nodeSelectorTerms") or []


def may_miss(pod_set: PodSet, volume: Obj, nodes: Iterable[Node]) -> bool:
    """Tell whether one of the nodes suits a pod, but cannot mount its PersistentVolume."""
    reaching = {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": volume_terms(volume)}}}}
    return bool(volume_terms(volume)) and any(
        selects_node(pod_set.placement, node.name, node.labels) and not selects_node(reaching, node.name, node.labels)
        for node in nodes
        if all(node.capacity.get(resource, 0) >= amount for resource, amount in pod_set.per_pod.items())
    )


def selector_for(volume: Obj | None) -> str:
    """Return the entries of a nodeSelector that keeps a pod with its volume."""
    wanted = (each for term in volume_terms(volume)[:1] for each in term.get("matchExpressions") or [])
    return ", ".join(f"{each['key']}: {each['values'][0]}" for each in wanted if each["operator"] == "In")
