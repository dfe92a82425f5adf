"""Warns of running services that would lose their next pods when a namespace enters the mode deny.

The same goes for namespaces in that mode when more resources come to count as accelerators.
"""

from __future__ import annotations

from collections.abc import Iterable

from ..._engine.comparison import Comparison
from ..._engine.context import Context
from ..._inventory.wording import join_truncated
from ..._kube.names import DEFAULT_QUEUE, MODE_LABEL, QUEUE_LABEL, QUEUES_ANNOTATION
from ..._kube.objects import Obj, Ref, dig, labels_of
from ..._kube.pod_spec import pod_requests
from ..._model.integrations import JOB, Integrations
from ..._model.patches import MetadataPatch
from ..._policy.validating import POLICY


def warn_of_unqueued(comparison: Comparison, patches: Iterable[MetadataPatch], other_schedulers: set[str]) -> None:
    context, read = comparison.context, comparison.running.objects
    integrations = Integrations.of(context.kueue)
    pattern = context.accelerators.pattern
    same_accelerators = any(pattern in str(policy["spec"]) for policy in context.cluster.objects.of(POLICY))
    # Each namespace that enters the mode deny, and whether its unlabelled work is queued.
    entering = {
        patch.ref.name: integrations.defaulting
        and DEFAULT_QUEUE in (patch.annotations[QUEUES_ANNOTATION] or "").split(",")
        for patch in patches
        if patch.labels[MODE_LABEL] == "deny"
        and (live := context.cluster.objects.get(patch.ref))
        and not (same_accelerators and labels_of(live).get(MODE_LABEL) == "deny")
    }
    queues_pods = "pod" in integrations.pod_based
    without_default = {name for name, has_default in entering.items() if not has_default}

    if namespaces := without_default if queues_pods else set(entering):
        services = [
            obj
            for obj in (*read("Deployment"), *read("StatefulSet"), *context.cluster.daemon_sets)
            if obj["metadata"]["namespace"] in namespaces
            and _has_accelerators(context, obj["spec"]["template"]["spec"])
            and not (obj["kind"].lower() in integrations.pod_based and _names_queue(obj))
            and not (queues_pods and _names_queue(obj["spec"]["template"]))
            and obj["spec"]["template"]["spec"].get("schedulerName") not in other_schedulers
        ]
        # Kueue lets nobody add the label to a service that has a ready pod.
        advice = f"Give spec.template.metadata the label {QUEUE_LABEL}" if queues_pods else "Run them as Jobs"
        _warn(context, services, "These use accelerators outside a queue, so their next pods will be refused", advice)
    if without_default and JOB in integrations.jobs:
        cron_jobs = [
            obj
            for obj in read("CronJob")
            if obj["metadata"]["namespace"] in without_default and not _names_queue(obj["spec"]["jobTemplate"])
            if obj["spec"]["jobTemplate"]["spec"]["template"]["spec"].get("schedulerName") not in other_schedulers
        ]
        consequence = "The job templates of these name no queue, so their next Jobs will be refused"
        _warn(context, cron_jobs, consequence, f"Give spec.jobTemplate.metadata the label {QUEUE_LABEL}")


def _warn(context: Context, objects: list[Obj], consequence: str, advice: str) -> None:
    if objects:
        names = join_truncated(map(str, sorted(map(Ref.of, objects))), 20)
        context.problems.warn(f"{consequence}: {names}. {advice}, or start with the admission mode warn.")


def _names_queue(obj: Obj) -> bool:
    return bool(dig(obj, "metadata", "labels", QUEUE_LABEL))


def _has_accelerators(context: Context, spec: Obj) -> bool:
    return bool(spec.get("resourceClaims") or context.accelerators.among(pod_requests(spec)))
