"""Reads Karpenter and Exostellar. A cluster that serves none of their groups costs no request."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ..._cluster.reader import Listing, Reader, our_objects
from ..._engine.stage_reader import StageReader
from ..._kube.client import ignoring_forbidden
from ..._kube.kinds import KNOWN_KINDS, Order
from ..._kube.objects import Obj, Ref, crd_ref, stage_of
from .kinds import EXOSTELLAR_KINDS, KARPENTER_KINDS, NODE_CLASSES, NODE_OVERLAY_KIND, NODE_POOL_KIND
from .variables import node_overlays


@dataclass
class AutoscalingFacts:
    # Karpenter's Deployment, for its feature gates.
    karpenter: Obj | None = None
    # Node classes that pools name, and that are known not to exist.
    missing_node_classes: set[Ref] = field(default_factory=set)


def read_autoscalers(reader: StageReader) -> AutoscalingFacts:
    facts = AutoscalingFacts()
    _read_karpenter(reader, facts)
    with ignoring_forbidden(not reader.settings.pools_of("exostellar")):
        _learn(reader, EXOSTELLAR_KINDS)
        learnt = [kind for name in EXOSTELLAR_KINDS if (kind := reader.cluster.other_kinds.get(name))]
        reader.add_kinds(replace(kind, order=Order.DEFINITION) for kind in learnt if kind.name == "ExoNodeClass")
        reader.list_all(map(Listing, learnt))
    return facts


def _read_karpenter(reader: StageReader, facts: AutoscalingFacts) -> None:
    client = reader.client
    pools, overlays = (
        reader.settings.pools_of("karpenter"),
        [] if reader.uninstalling else node_overlays(reader.settings),
    )
    if not (pools or overlays):
        with ignoring_forbidden():
            reader.list_all(our_objects(KARPENTER_KINDS))
        # An overlay that is about to be removed may reach other people's pools.
        if not reader.cluster.objects.of("NodeOverlay"):
            return
    reader.list_all(map(Listing, KARPENTER_KINDS))
    written = [kind for kind, wanted in ((NODE_POOL_KIND, pools), (NODE_OVERLAY_KIND, overlays)) if wanted]
    reader.look_up([crd_ref(kind) for kind in written if reader.cluster.has_crd(kind)])
    if overlays or any(map(stage_of, reader.cluster.objects.of("NodeOverlay"))):
        found = client.list_objects(KNOWN_KINDS["Deployment"], selector="app.kubernetes.io/name=karpenter")
        facts.karpenter = next(iter(found), None)
    references = [pool.autoscale.node_class for pool in pools if pool.autoscale and pool.autoscale.node_class]
    classes = {
        (group, reference.get("kind", kind), reference["name"])
        for reference in references
        for group, kind in ({reference["group"]: ""} if "group" in reference else NODE_CLASSES).items()
        if group in reader.cluster.groups
    }
    _learn(reader, {kind: f"{group}/" for group, kind, _ in classes})
    for _, kind, name in sorted(classes):
        with ignoring_forbidden():
            if kind in reader.cluster.other_kinds and not client.get(reader.cluster.other_kinds[kind].path("", name)):
                facts.missing_node_classes.add(Ref(kind, "", name))


def _learn(reader: Reader, kinds: dict[str, str]) -> None:
    """Discover each kind in the given API version, or else in the versions that the cluster prefers."""
    for kind, api_version in kinds.items():
        group, _, documented = api_version.partition("/")
        for version in sorted(reader.cluster.groups.get(group, []), key=lambda version: version != documented):
            reader.learn_kinds([{"apiVersion": f"{group}/{version}", "kind": kind}])
