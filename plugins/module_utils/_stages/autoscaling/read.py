"""Reads Karpenter and Exostellar. A cluster that serves none of their groups costs no request."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from ..._engine.read import OURS, ignoring_forbidden, learn_kinds, list_kinds, look_up
from ..._engine.reader import Reader
from ..._kube.client import Client
from ..._kube.kinds import KNOWN_KINDS, Order
from ..._kube.objects import Obj, Ref, crd_ref, stage_of
from ..._model.snapshot import Snapshot
from .kinds import EXOSTELLAR_KINDS, KARPENTER_KINDS, NODE_CLASSES, NODE_OVERLAY_KIND, NODE_POOL_KIND
from .variables import node_overlays


@dataclass
class AutoscalingFacts:
    # Karpenter's Deployment, for its feature gates.
    karpenter: Obj | None = None
    # Node classes that pools name, and that are known not to exist.
    missing_node_classes: set[Ref] = field(default_factory=set)


def read_autoscalers(reader: Reader) -> AutoscalingFacts:
    facts = AutoscalingFacts()
    _read_karpenter(reader, facts)
    with ignoring_forbidden(not reader.settings.pools_of("exostellar")):
        _learn(reader.client, reader.snapshot, EXOSTELLAR_KINDS)
        learnt = reader.snapshot.other_kinds
        if "ExoNodeClass" in learnt:
            learnt["ExoNodeClass"] = replace(learnt["ExoNodeClass"], order=Order.DEFINITION)
        list_kinds(reader.client, reader.snapshot, [learnt[name] for name in EXOSTELLAR_KINDS if name in learnt])
    return facts


def _read_karpenter(reader: Reader, facts: AutoscalingFacts) -> None:
    client, snapshot = reader.client, reader.snapshot
    pools, overlays = (
        reader.settings.pools_of("karpenter"),
        [] if reader.uninstalling else node_overlays(reader.settings),
    )
    if not (pools or overlays):
        with ignoring_forbidden():
            list_kinds(client, snapshot, KARPENTER_KINDS, OURS)
        # An overlay that is about to be removed may reach other people's pools.
        if not snapshot.objects.of("NodeOverlay"):
            return
    list_kinds(client, snapshot, KARPENTER_KINDS)
    written = [kind for kind, wanted in ((NODE_POOL_KIND, pools), (NODE_OVERLAY_KIND, overlays)) if wanted]
    look_up(client, snapshot, [crd_ref(kind) for kind in written if snapshot.has_crd(kind)])
    if overlays or any(map(stage_of, snapshot.objects.of("NodeOverlay"))):
        found = client.list_objects(KNOWN_KINDS["Deployment"], selector="app.kubernetes.io/name=karpenter")
        facts.karpenter = next(iter(found), None)
    references = [pool.autoscale.node_class for pool in pools if pool.autoscale and pool.autoscale.node_class]
    classes = {
        (group, reference.get("kind", kind), reference["name"])
        for reference in references
        for group, kind in ({reference["group"]: ""} if "group" in reference else NODE_CLASSES).items()
        if group in snapshot.groups
    }
    _learn(client, snapshot, {kind: f"{group}/" for group, kind, _ in classes})
    for _, kind, name in sorted(classes):
        with ignoring_forbidden():
            if kind in snapshot.other_kinds and not client.get(snapshot.other_kinds[kind].path("", name)):
                facts.missing_node_classes.add(Ref(kind, "", name))


def _learn(client: Client, snapshot: Snapshot, kinds: dict[str, str]) -> None:
    """Discover each kind in the given API version, or else in the versions that the cluster prefers."""
    for kind, api_version in kinds.items():
        group, _, documented = api_version.partition("/")
        for version in sorted(snapshot.groups.get(group, []), key=lambda version: version != documented):
            learn_kinds(client, snapshot, [{"apiVersion": f"{group}/{version}", "kind": kind}])
