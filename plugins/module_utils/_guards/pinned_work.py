"""The consent `drain`, for work that could hang once Kueue pins the pods of its queue to nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from .._engine.comparison import Comparison
from .._inventory.problems import Risk
from .._inventory.wording import join_truncated
from .._kube.client import ignoring_forbidden
from .._kube.kinds import PERSISTENT_VOLUME
from .._kube.names import DEFAULT_QUEUE, QUEUE_LABEL
from .._kube.objects import Obj, Ref, dig
from .._model.pinning import broken_rules, may_miss, pinning_flavors, pinning_queues, selector_for
from .._model.scheduling.unseen_rules import NODE_NAME, REMEDIES
from .._model.scheduling.workload import PodSet, pod_set_of


def pinned_work(comparison: Comparison) -> Iterator[Risk]:
    context, after = comparison.context, comparison.plan.after
    live, nodes = context.cluster.objects, context.fleet.nodes
    queues = {q for q in pinning_queues(after) - pinning_queues(live) if Ref("LocalQueue", *q) in live}
    if not queues:
        return
    flavors, volumes = pinning_flavors(after, nodes, context.accelerators), _volumes_by_claim(comparison)
    harmed: dict[str, set[str]] = defaultdict(set)
    for job, pod_set in _pod_sets(comparison, queues):
        # A running pod has the name of its node, whoever chose that.
        for rule in (each for each in broken_rules(pod_set, flavors) if (each.kind, job.kind) != (NODE_NAME, "Pod")):
            harmed[f"have {rule.kind}. {REMEDIES[rule.kind]}"].add(str(job))
        for claim in (name for kind, name in pod_set.needs if kind == "PersistentVolumeClaim"):
            if (volume := volumes.get((job.namespace, claim))) and may_miss(pod_set, volume, nodes):
                harmed[f"mount a volume that only some nodes reach. Select `{selector_for(volume)}`."].add(str(job))
    for cause, jobs in sorted(harmed.items()):
        text = (
            f"Kueue could pin the next pods of {join_truncated(sorted(jobs), 20)} to nodes where they cannot run, as "
            f"they {cause}"
        )
        ways = "Or set this variable to quota. To go on anyway, add `drain` to gpufleet_allow."
        yield Risk("drain", "gpufleet_placement", f"{text} {ways}", text)


def _pod_sets(comparison: Comparison, queues: set[tuple[str, str]]) -> Iterator[tuple[Ref, PodSet]]:
    for workload in comparison.work:
        if (workload.ref.namespace, workload.local_queue) in queues:
            yield from ((workload.job, pod_set) for pod_set in workload.pod_sets)
    for cron_job in comparison.running.objects("CronJob"):
        ref, template = Ref.of(cron_job), cron_job["spec"]["jobTemplate"]
        if (ref.namespace, dig(template, "metadata", "labels", QUEUE_LABEL) or DEFAULT_QUEUE) in queues:
            yield ref, pod_set_of(template["spec"], {}, {})


def _volumes_by_claim(comparison: Comparison) -> dict[tuple[str, str], Obj]:
    with ignoring_forbidden():
        listed = comparison.client.list_objects(PERSISTENT_VOLUME)
        volumes = (each for each in listed if dig(each, "status", "phase") not in ("Released", "Failed"))
        return {(claim["namespace"], claim["name"]): v for v in volumes if (claim := v["spec"].get("claimRef"))}
    comparison.context.problems.warn("This account may not list PersistentVolumes, so no job's volumes were checked.")
    return {}
