"""Why a job that has no Workload waits."""

from __future__ import annotations

from ..._inventory.wording import join_truncated
from ..._kube.kinds import KUEUE_GROUP
from ..._kube.names import QUEUE_LABEL
from ..._kube.objects import dig
from ..._kube.selectors import selector_matches
from ..._model.discovery.resources import KNOWN
from ..._model.integrations import Integrations
from ..report.records import Job, Pod
from ..report.wording import quoted, selector_text
from .finding import Finding, kueue_down, undecided
from .kai import explain_kai
from .missing import with_missing
from .pods import stuck_pods
from .workloads import Explainer


def explain_unqueued(explainer: Explainer, namespace: str, job: Job | None, pods: list[Pod]) -> Finding:
    """Explain a job or pods that have no Workload. `job` is None for pods with another owner, or none."""
    if job and job.refusal:
        advice = "Change its pod template as the message says. Kubernetes then tries again by itself."
        return Finding("pods_refused", f"The API server refuses its pods: {quoted(job.refusal)}.", advice)
    if job and job.finished:
        return Finding("finished", "It has finished.")
    if job and job.finalizers and pods:
        reason = f"It has been deleted, but the finalizer {job.finalizers[0]} keeps it and its pods, outside any queue."
        return Finding("terminating", reason, "Remove the finalizer, so that its pods stop.")
    if not (job.suspended if job else any(f"{KUEUE_GROUP}/admission" in pod.gates for pod in pods)):
        return with_missing(_not_held(explainer, namespace, pods), explainer.lookups, namespace, [], pods)

    live, routing = explainer.live, explainer.routing
    if live.kueue_state == "absent":
        reason = "It is suspended, and the cluster has no Kueue to start it."
        return Finding("no_kueue", reason, "Run site.yml to install Kueue, or lift the suspension by hand.")
    selector = dig(live.kueue.config, "managedJobsNamespaceSelector")
    if selector and not selector_matches(selector, routing.labels(namespace)):
        return Finding(
            "unmanaged_namespace",
            f"It is suspended, and Kueue manages only namespaces that match {selector_text(selector)}.",
            # Kueue does not look at a job again when its namespace changes.
            "Submit it in a team's namespace. Or have an administrator add this one to a team and run site.yml, and "
            "then submit it again.",
        )
    if job and not job.queue and not dig(live.kueue.config, "manageJobsWithoutQueueName"):
        reason = f"It is suspended and has no label {QUEUE_LABEL}, so Kueue will never start it."
        return routing.misrouted("no_queue_label", reason, [job.ref])
    if job and job.integration not in Integrations.of(live.kueue).jobs:
        return Finding(
            "unmanaged_kind",
            f"It is suspended, and {job.integration} is not among Kueue's integrations.",
            "An administrator should add it to integrations.frameworks in gpufleet_kueue_config.",
        )
    if missing := job and _missing_priority_class(explainer, job):
        return missing
    if live.kueue_state == "down":
        return kueue_down()
    if incomplete := _incomplete_group(explainer, pods):
        return incomplete
    created = job.created if job else pods[0].created
    return undecided("Kueue has made no Workload for it.", created, live.now, "Its events may say why.")


def _incomplete_group(explainer: Explainer, pods: list[Pod]) -> Finding | None:
    if not pods or not (group := pods[0].admitted_with) or not group[1].isdecimal():
        return None
    present = explainer.pod_groups[pods[0].ref.namespace, group[0]]
    if present >= int(group[1]):
        return None
    return Finding(
        "incomplete_group",
        f"It is in the pod group {group[0]}, of whose {group[1]} pods only {present} exist. "
        "Kueue queues none before all do.",
        "Create the others, or delete these and submit the group again with the right pod-group-total-count.",
    )


def _missing_priority_class(explainer: Explainer, job: Job) -> Finding | None:
    for ref in job.priority_classes:
        of_kueue = ref.kind == "WorkloadPriorityClass"
        names = explainer.live.cluster.objects.names(ref.kind) if of_kueue else explainer.lookups.names(ref.kind)
        if names is not None and ref.name not in names:
            usable = sorted(name for name in names if not name.startswith("system-"))
            return Finding(
                "missing_priority_class",
                f"It names the {ref}, which does not exist, so Kueue makes no Workload for it. Waiting will not help.",
                "Delete it and submit it again with a class that exists, or with none.",
                [f"These exist: {join_truncated(usable, 20)}." if usable else f"There is no {ref.kind} to use."],
            )
    return None


def _not_held(explainer: Explainer, namespace: str, pods: list[Pod]) -> Finding:
    if any(map(explainer.live.kai.schedules, pods)):
        return explain_kai(explainer.live, explainer.nodes, pods)
    stuck = stuck_pods(pods, explainer.nodes, "It goes through no queue")
    if stuck and stuck.cause == "pods_unplaced":
        stuck.advice = "Submit it again with smaller pods or another selector or tolerations, or free or add nodes."
        # A member cannot see whether another scheduler keeps the quota of these pods.
        may_be_counted = explainer.live.is_one_teams and pods[0].scheduler != "default-scheduler"
        if (
            explainer.live.kueue_state != "absent"
            and not may_be_counted
            and any(r in KNOWN for p in pods for r in p.requests)
        ):
            # Kueue refuses a queue label on work that has started.
            choice = explainer.routing.choice(namespace, "Delete it and submit it again, setting")
            stuck.advice = f"Only queued jobs get a pool's tolerations. {choice}"
    return stuck or Finding("running", "It goes through no queue, and nothing holds it back.")
