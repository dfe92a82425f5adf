"""Names the jobs whose LocalQueue goes for good, with the command that moves them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from ..._inventory.problems import Problems
from ..._inventory.wording import join_truncated
from ..._kube.kubectl import move
from ..._kube.names import DEFAULT_QUEUE
from ..._kube.objects import Objects, Ref
from ..._model.workloads import Work


def warn_of_stranded(work: Iterable[Work], after: Objects, problems: Problems) -> None:
    stranded: dict[str, dict[str, Work]] = defaultdict(dict)
    for item in work:
        if Ref("LocalQueue", item.namespace, item.local_queue) not in after:
            stranded[item.namespace][item.job] = item
    for namespace, jobs in sorted(stranded.items()):
        queues = [ref.name for ref in map(Ref.of, after.of("LocalQueue")) if ref.namespace == namespace]
        if queues:
            queue = min(queues, key=lambda name: (name == DEFAULT_QUEUE, name))
            remedy = f"To move them after the run: {_command(namespace, [jobs[job] for job in sorted(jobs)], queue)}"
            if any(job.startswith("Pod ") for job in jobs):
                remedy = f"An evicted pod is deleted, so label its Deployment or other owner instead. {remedy}"
        else:
            remedy = f"Submit them in another namespace, or give {namespace} a queue of the name that they use."
        problems.warn(f"These will wait for a queue that is gone: {join_truncated(sorted(jobs), 100)}. {remedy}")


def _command(namespace: str, work: list[Work], queue: str) -> str:
    jobs = [Ref(item.job.partition(" ")[0], namespace, item.job.partition("/")[2]) for item in work]
    evicted = [Ref("Workload", namespace, item.name) for item in work if item.cluster_queue or item.evicted]
    return move(jobs, queue, evicted)
