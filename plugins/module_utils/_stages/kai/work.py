"""Reads the work in KAI's queues, for the plan and once more just before a queue goes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from ..._engine.execute import Recheck
from ..._guards.vacating import unapproved_message
from ..._inventory.wording import count, join_truncated
from ..._kube.client import Client, concurrently
from ..._kube.failure import Failure
from ..._kube.kinds import KNOWN_KINDS
from ..._kube.objects import Obj, Ref, annotations_of, dig
from ..._kube.pod_spec import has_ended
from .api import POD_GROUP_ANNOTATION, POD_GROUP_KIND


@dataclass(frozen=True)
class RequireIdleQueues(Recheck):
    # What becomes of each queue.
    fates: dict[str, str]
    # The jobs that an approved plan names. None without the consent `drain`.
    known: list[str] | None

    def missing(self, client: Client) -> None:
        for queue, held in read_kai_work(client, self.fates).items():
            if jobs := [job for job in held if job not in (self.known or ())]:
                cause = (
                    f"Queue {queue} {busy_queue(jobs, self.fates[queue])}"
                    if self.known is None
                    else unapproved_message(jobs)
                )
                raise Failure(f"Work arrived during the run. {cause}")


def busy_queue(jobs: list[str], fate: str) -> str:
    return (
        f"{fate}, but holds {count(len(jobs), 'job')}: {join_truncated(jobs, 10)}. Wait for them, or add `drain` to "
        "gpufleet_allow. Their running pods then finish outside any quota, and the others never start."
    )


def read_kai_work(client: Client, queues: Collection[str]) -> dict[str, list[str]]:
    """Return the jobs that still have pods in each queue. A PodGroup is not enough, as a finished job keeps its own."""
    groups = {
        Ref.of(group)[1:]: group
        for group in client.list_objects(POD_GROUP_KIND)
        if dig(group, "spec", "queue") in queues
    }

    def group_of(pod: Obj) -> tuple[str, ...] | None:
        group = pod["metadata"]["namespace"], annotations_of(pod).get(POD_GROUP_ANNOTATION, "")
        return None if has_ended(pod) else group

    namespaces = sorted({namespace for namespace, _ in groups})
    listed = concurrently(lambda namespace: client.list_as(KNOWN_KINDS["Pod"], group_of, namespace), namespaces)
    work = defaultdict(list)
    for key in sorted(groups.keys() & {key for keys in listed for key in keys if key}):
        owner = (groups[key]["metadata"].get("ownerReferences") or [{"kind": "PodGroup", "name": key[1]}])[0]
        work[groups[key]["spec"]["queue"]].append(str(Ref(owner["kind"], key[0], owner["name"])))
    return dict(work)
