"""Changes that need consent in gpufleet_allow."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any

from .._inventory.problems import Problems, count, some
from .._kube.kinds import Kind
from .._kube.objects import Obj, Objects, Ref, is_ours, labels_of
from .._model.workloads import Work
from .changes import Change, Stage


def check_adoption(stage: str, desired: Iterable[Obj], live: Objects, problems: Problems) -> None:
    existing = [found for obj in desired if obj["kind"] != "Namespace" and (found := live.get(Ref.of(obj)))]
    foreign = sorted((obj for obj in existing if not is_ours(obj)), key=lambda obj: obj["kind"] != "Deployment")
    if not foreign:
        return
    names = some((str(Ref.of(obj)) for obj in foreign), 3 if stage == "install" else 20)
    if stage == "install":
        by_helm = any(labels_of(obj).get("app.kubernetes.io/managed-by") == "Helm" for obj in foreign)
        problems.error(
            "gpufleet_kueue_install",
            f"{'Helm' if by_helm else 'someone else'} has installed Kueue ({names}). To leave it alone, set this "
            "variable to external. To take it over, with the configuration of this inventory, add `adopt` to "
            "gpufleet_allow.",
        )
    else:
        problems.error(
            names,
            f"{'exists' if len(foreign) == 1 else 'exist'} already, not made by gpufleet's site.yml. "
            "Choose another name, or add `adopt` to gpufleet_allow to take over.",
        )


def check_replacement(frozen: dict[Ref, list[str]], problems: Problems) -> None:
    for ref, fields in frozen.items():
        problems.error(
            str(ref),
            f"{some(fields)} is immutable, so the object must be deleted and made again. "
            "To allow that, add `replace` to gpufleet_allow.",
        )


@dataclass
class Vacating:
    """Queues and flavors that are about to be deleted."""

    cluster_queues: list[str]
    # As namespace/name, including those that lead to the ClusterQueues above.
    local_queues: list[str]
    flavors: list[str]

    def __bool__(self) -> bool:
        return bool(self.cluster_queues or self.local_queues or self.flavors)

    def holding(self, work: Iterable[Work]) -> dict[str, list[Work]]:
        """Return the work that would be disturbed, by the object that holds it."""
        cluster_queues, local_queues = set(self.cluster_queues), set(self.local_queues)
        held: dict[str, list[Work]] = {}
        for item in work:
            if item.cluster_queue in cluster_queues:
                held.setdefault(f"ClusterQueue {item.cluster_queue}", []).append(item)
            elif f"{item.namespace}/{item.local_queue}" in local_queues:
                held.setdefault(f"LocalQueue {item.namespace}/{item.local_queue}", []).append(item)
            elif flavors := item.flavors.intersection(self.flavors):
                held.setdefault(f"ResourceFlavor {min(flavors)}", []).append(item)
        return held

    def wait(self, stage: Stage, check: str, what: str, workloads: Kind, **more: Any) -> None:
        """`check` is idle, which fails on any work that is not `known`, or drained, which evicts it."""
        stage.wait(check, what, kind=list(workloads), vacating=asdict(self), **more)


def evictions(held: dict[str, list[Work]], waiting_too: bool = False) -> list[Change]:
    """For people to see. The wait `drained` carries them out."""

    def change(holder: str, item: Work) -> Change:
        action, before, after = "suspend", f"waiting in {holder}", "suspended while that is gone"
        if item.cluster_queue:
            action, before, after = "evict", f"admitted to {item.cluster_queue}", f"evicted from {holder}"
        return Change(action, Ref("Workload", item.namespace, item.name), {item.job: before}, {item.job: after}, {})

    return [change(holder, item) for holder, work in held.items() for item in work if item.cluster_queue or waiting_too]


def busy_message(work: list[Work]) -> str:
    return (
        f"would be removed, but holds {count(len(work), 'job')}: {some(sorted(map(str, work)), 10)}. "
        "Wait for them, or add `drain` to gpufleet_allow, which evicts them and deletes no Job."
    )
