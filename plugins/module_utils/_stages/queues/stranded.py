"""Names the jobs whose LocalQueue goes for good, with the command that moves them."""

from __future__ import annotations

import shlex
from collections import defaultdict
from collections.abc import Iterable

from ..._inventory.problems import Problems
from ..._inventory.wording import join_truncated
from ..._kube.kinds import KUEUE_GROUP
from ..._kube.names import DEFAULT_QUEUE, QUEUE_LABEL
from ..._kube.objects import Objects, Ref, compact_json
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
    jobs = [f"{item.job.partition(' ')[0].lower().lstrip('-')}/{item.job.partition('/')[2]}" for item in work]
    commands = [["label", *jobs, f"{QUEUE_LABEL}={queue}", "--overwrite"]]
    # Kueue does not pass a job's new label on to a Workload that has been evicted.
    if evicted := [item.name for item in work if item.cluster_queue or item.evicted]:
        patch = compact_json({"spec": {"queueName": queue}})
        commands.append(["patch", f"workloads.{KUEUE_GROUP}", *evicted, "--type=merge", "-p", patch])
    return " && ".join(shlex.join(["kubectl", "-n", namespace, *words]) for words in commands)
