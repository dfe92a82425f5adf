"""Names the jobs whose LocalQueue goes for good, with the command that moves them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from ..._inventory.problems import Problems
from ..._inventory.wording import join_truncated
from ..._kube.kubectl import move
from ..._kube.names import DEFAULT_QUEUE
from ..._kube.objects import Objects, Ref
from ..._model.scheduling.workload import Workload


def warn_of_stranded(work: Iterable[Workload], after: Objects, problems: Problems) -> None:
    stranded: dict[str, dict[str, Workload]] = defaultdict(dict)
    for item in work:
        if Ref("LocalQueue", item.ref.namespace, item.local_queue) not in after:
            stranded[item.ref.namespace][str(item.job)] = item
    for namespace, jobs in sorted(stranded.items()):
        queues = [ref.name for ref in map(Ref.of, after.of("LocalQueue")) if ref.namespace == namespace]
        # Kueue evicts a pod by deleting it.
        if pods := sorted(job for job, item in jobs.items() if item.job.kind == "Pod" and item.cluster_queue):
            problems.warn(
                f"These will be deleted, as their queue goes: {join_truncated(pods, 100)}. A bare Pod is then gone for "
                "good. A Deployment or the like makes new pods, which get no accelerators until it names a queue that "
                "exists."
            )
        if not (waiting := sorted(jobs.keys() - set(pods))):
            continue
        if queues:
            queue = min(queues, key=lambda name: (name == DEFAULT_QUEUE, name))
            remedy = f"To move them after the run: {_command([jobs[job] for job in waiting], queue)}"
        else:
            remedy = f"Submit them in another namespace, or give {namespace} a queue of the name that they use."
        problems.warn(f"These will wait for a queue that is gone: {join_truncated(waiting, 100)}. {remedy}")


def _command(work: list[Workload], queue: str) -> str:
    evicted = [item.ref for item in work if item.cluster_queue or item.evicted.holds]
    return move([item.job for item in work], queue, evicted)
