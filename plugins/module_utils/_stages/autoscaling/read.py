"""Reads KAI, Karpenter and Exostellar. A cluster that serves none of their groups costs no request."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager

from ..._engine.read import OURS, learn_kinds, look_up
from ..._inventory.settings import Settings
from ..._kube.client import ApiError, Client, concurrently
from ..._kube.kinds import KNOWN_KINDS, Kind
from ..._kube.objects import Obj, Ref, annotations_of, dig, stage_of
from ..._model.snapshot import Snapshot
from ..kai.api import KAI_KINDS, POD_GROUP_ANNOTATION

# The kind of node class that each of Karpenter's providers brings.
NODE_CLASSES = {
    "karpenter.k8s.aws": "EC2NodeClass",
    "eks.amazonaws.com": "NodeClass",
    "karpenter.azure.com": "AKSNodeClass",
    "karpenter.k8s.gcp": "GCENodeClass",
    "karpenter.kwok.sh": "KWOKNodeClass",
}
# The versions that Exostellar documents.
EXOSTELLAR_KINDS = {"ExoNodeClass": "karpenter.k8s.exo/v1alpha1", "ExoNodePool": "exokarpenter.sh/v1beta1"}
_KARPENTER_KINDS = ("NodePool", "NodeOverlay")


def crd_ref(kind: str) -> Ref:
    known = KNOWN_KINDS[kind]
    return Ref("CustomResourceDefinition", "", f"{known.plural}.{known.api_version.partition('/')[0]}")


def has_crd(snapshot: Snapshot, kind: str) -> bool:
    return snapshot.serves(KNOWN_KINDS[kind]) and kind in snapshot.listed_whole


def has_our_kai_objects(snapshot: Snapshot) -> bool:
    return any(stage_of(obj) for kind in KAI_KINDS for obj in snapshot.objects.of(kind))


def read_neighbours(client: Client, settings: Settings, snapshot: Snapshot, stages: Collection[str]) -> None:
    reads: list[Callable[[], None]] = []
    if set(stages) != {"install"}:
        reads.append(lambda: _read_kai(client, settings, snapshot, "kai" in stages))
    if "autoscaling" in stages:
        reads += [lambda: _read_karpenter(client, settings, snapshot), lambda: _read_exo(client, settings, snapshot)]
    concurrently(lambda read: read(), reads)


def _read_kai(client: Client, settings: Settings, snapshot: Snapshot, with_operator: bool) -> None:
    with forgiving(not settings.uses_kai):
        list_kinds(client, snapshot, KAI_KINDS)
    if with_operator and (settings.uses_kai or has_our_kai_objects(snapshot)):
        operators = client.list_objects(KNOWN_KINDS["Deployment"], selector="app=kai-operator")
        snapshot.kai_operator = next(iter(operators), None)


def read_kai_work(client: Client, queues: Collection[str]) -> dict[str, list[str]]:
    """The jobs that still have pods in each of these queues. A finished job keeps its PodGroup."""
    groups = {
        Ref.of(group)[1:]: group
        for group in client.list_objects(KNOWN_KINDS["PodGroup"])
        if dig(group, "spec", "queue") in queues
    }

    def group_of(pod: Obj) -> tuple[str, ...] | None:
        ended = dig(pod, "status", "phase") in ("Succeeded", "Failed")
        return None if ended else (pod["metadata"]["namespace"], annotations_of(pod).get(POD_GROUP_ANNOTATION, ""))

    namespaces = sorted({namespace for namespace, _ in groups})
    listed = concurrently(lambda namespace: client.list_as(KNOWN_KINDS["Pod"], group_of, namespace), namespaces)
    work = defaultdict(list)
    for key in sorted(groups.keys() & {key for keys in listed for key in keys if key}):
        owner = (groups[key]["metadata"].get("ownerReferences") or [{"kind": "PodGroup", "name": key[1]}])[0]
        work[groups[key]["spec"]["queue"]].append(str(Ref(owner["kind"], key[0], owner["name"])))
    return dict(work)


@contextmanager
def forgiving(optional: bool = True) -> Iterator[None]:
    """Whoever does not use a neighbour needs no right to read it."""
    try:
        yield
    except ApiError as error:
        if error.status != 403 or not optional:
            raise


def list_kinds(client: Client, snapshot: Snapshot, kinds: Iterable[str], selector: str = "") -> None:
    def read(kind: Kind) -> None:
        try:
            snapshot.objects.add(client.list_objects(kind, selector=selector))
        except ApiError as error:
            # Several kinds share a group, and each has its own CRD.
            if error.status != 404:
                raise
        else:
            snapshot.listed_whole.update([] if selector else [kind.name])

    concurrently(read, [kind for name in kinds if (kind := snapshot.kinds.get(name)) and snapshot.serves(kind)])


def _read_karpenter(client: Client, settings: Settings, snapshot: Snapshot) -> None:
    pools = settings.pools_of("karpenter")
    if not (pools or settings.node_overlays):
        with forgiving():
            list_kinds(client, snapshot, _KARPENTER_KINDS, OURS)
        # An overlay that is about to be removed may reach other people's pools.
        if not snapshot.objects.of("NodeOverlay"):
            return
    list_kinds(client, snapshot, _KARPENTER_KINDS)
    written = [kind for kind, wanted in (("NodePool", pools), ("NodeOverlay", settings.node_overlays)) if wanted]
    look_up(client, snapshot, [crd_ref(kind) for kind in written if has_crd(snapshot, kind)])
    if settings.node_overlays or any(map(stage_of, snapshot.objects.of("NodeOverlay"))):
        found = client.list_objects(KNOWN_KINDS["Deployment"], selector="app.kubernetes.io/name=karpenter")
        snapshot.karpenter = next(iter(found), None)

    references = [pool.autoscale.node_class for pool in pools if pool.autoscale and pool.autoscale.node_class]
    classes = {
        (group, reference.get("kind", kind), reference["name"])
        for reference in references
        for group, kind in ({reference["group"]: ""} if "group" in reference else NODE_CLASSES).items()
        if group in snapshot.groups
    }
    _learn(client, snapshot, {kind: f"{group}/" for group, kind, _ in classes})
    for _, kind, name in sorted(classes):
        with forgiving():
            if kind in snapshot.other_kinds and not client.get(snapshot.other_kinds[kind].path("", name)):
                snapshot.missing.add(Ref(kind, "", name))


def _read_exo(client: Client, settings: Settings, snapshot: Snapshot) -> None:
    with forgiving(not settings.pools_of("exostellar")):
        _learn(client, snapshot, EXOSTELLAR_KINDS)
        list_kinds(client, snapshot, EXOSTELLAR_KINDS)


def _learn(client: Client, snapshot: Snapshot, kinds: dict[str, str]) -> None:
    """Ask for each kind in the version given, and else in those that the cluster prefers."""
    for kind, api_version in kinds.items():
        group, _, documented = api_version.partition("/")
        for version in sorted(snapshot.groups.get(group, []), key=lambda version: version != documented):
            learn_kinds(client, snapshot, [{"apiVersion": f"{group}/{version}", "kind": kind}])
