"""The policies for operators' kinds whose pods Kueue would not count, or would never start. They fail closed."""

from __future__ import annotations

from ..._kube.names import DEFAULT_QUEUE, QUEUE_LABEL
from ..._model.integrations import Integrations
from ..._model.job_kinds import JOB_KINDS, UNKNOWN_MPIJOB, plurals_by_group
from ..._policy import cel
from ..._policy.cel import CREATING, NAME_A_QUEUE, TRUSTED, has_accelerators, literal, queue_of, truncated
from ..._policy.pod_sets import Found, each_pod_set, optional, templates_of
from ..._policy.validating import Check, Policy, rule
from .queue_checks import queue_exists
from .requests import accelerators_of

IS_UNKNOWN_MPIJOB = f"""(request.kind.kind == 'MPIJob'
    && request.kind.group + '/' + request.kind.version == '{UNKNOWN_MPIJOB}')"""
_RAY = [each for each in JOB_KINDS.values() if each.group == "ray.io"]
# These pass their work on to a kind that Kueue may queue by itself.
_DELEGATING = ("JobSet", "RayJob", "RayService")


def uses_ray_cluster(obj: str) -> str:
    """Return CEL for whether the object is a RayJob that runs on an existing RayCluster."""
    return f"""(request.kind.kind == 'RayJob' && !has(dyn({obj}).spec.rayClusterSpec)
        && size(dyn({obj}).spec.?clusterSelector.orValue({{}})) > 0)"""


def operator_policies(integrations: Integrations, or_elsewhere: str) -> list[Policy]:
    policies = [_unqueued(integrations, or_elsewhere)]
    if any(map(integrations.reach, _RAY)):
        policies.append(_ray(integrations, or_elsewhere))
    return policies


def _unqueued(integrations: Integrations, or_elsewhere: str) -> Policy:
    """Refuse work whose pods would be refused, which would otherwise show only in its operator's log."""
    kinds = [each for each in JOB_KINDS.values() if each.is_custom and each.pod_sets and each.kind not in _DELEGATING]
    # The other policies see to the jobs that Kueue suspends.
    kinds = [each for each in kinds if each.framework not in integrations.jobs or each.kind == "MPIJob"]
    reached = literal(["", *(each.kind for each in kinds if integrations.reach(each))])
    queues_pods = "pod" in integrations.pod_based
    by_pods = f"""{cel.default_queue(integrations)} != '' || {templates_of("object")}.all(t,
        {queue_of("t")} != '' || !({IS_UNKNOWN_MPIJOB} || (has(t.spec) && {has_accelerators("t.spec")})))"""
    without_accelerators = f"""!{IS_UNKNOWN_MPIJOB}
        && !{templates_of("object")}.exists(t, has(t.spec) && {has_accelerators("t.spec")})"""
    cause = f"""{IS_UNKNOWN_MPIJOB}
        ? 'Kueue queues only the MPIJob of kubeflow.org/v2beta1, which comes with mpi-operator. Submit that'
        : 'Kueue here does not queue a ' + request.kind.kind + '. Ask an administrator to turn its integration on'"""
    singly = f"', or have its pods queued one by one: give each pod template ' + {NAME_A_QUEUE}"
    return Policy(
        "gpufleet-operator-kinds",
        [rule(group, plurals, "CREATE", "UPDATE") for group, plurals in plurals_by_group(kinds).items()],
        conditions={
            "top-level": f"size({cel.controllers_of('object')}) == 0",
            "changed": f"{CREATING} || ({templates_of('object')} != {templates_of('oldObject')} && !{TRUSTED})",
        },
        variables={
            "reached": f"request.kind.kind in {reached} && !{IS_UNKNOWN_MPIJOB}",
            "queue": f"variables.reached ? {queue_of('object')} : ''",
        },
        checks=[
            Check(
                f"variables.queue != '' || ({by_pods if queues_pods else without_accelerators}){or_elsewhere}",
                f"Its pods would be outside the queues. It must name one, with the label {QUEUE_LABEL}.",
                truncated(
                    f"""variables.reached
                    ? 'This ' + request.kind.kind + ' asks for accelerators, so it must name a queue. Give it '
                        + {NAME_A_QUEUE}
                    : ({cause}) + {singly if queues_pods else "'.'"}"""
                ),
            ),
            queue_exists(),
        ],
    )


def _ray(integrations: Integrations, or_elsewhere: str) -> Policy:
    def uncounted(obj: str) -> str:
        def describe(found: Found) -> str:
            extra = f"{found.started} - {found.count}"
            return cel.cel_map(name=found.name, pods=extra, spec=f"{found.template}.spec")

        return f"{each_pod_set(obj, describe, _RAY)}.filter(p, p.pods > 0 && {has_accelerators('p.spec')})"

    def devices(groups: str) -> str:
        return f"([0.0] + {groups}.map(p, double(p.pods) * [{accelerators_of('p.spec')}, 1.0].max())).sum()"

    is_child = cel.owned_by("object", integrations.jobs)
    submitter = "dyn(object).spec.submitterPodTemplate.spec"
    return Policy(
        "gpufleet-ray",
        [rule("ray.io", [each.plural for each in _RAY if integrations.reach(each)], "CREATE", "UPDATE")],
        conditions={"changed": f"{CREATING} || (dyn(object).spec != dyn(oldObject).spec && !{TRUSTED})"},
        variables={
            "attached": uses_ray_cluster("object"),
            "uncounted": uncounted("object"),
            "moreThanBefore": f"{CREATING} || {devices('variables.uncounted')} > {devices(uncounted('oldObject'))}",
        },
        checks=[
            Check(
                f"""!variables.attached || !({CREATING}) || {queue_of("object")} == ''""",
                f"A RayJob with a clusterSelector runs on its cluster's quota, and never starts if it names a queue. "
                f"Remove the label {QUEUE_LABEL}. If it says `{DEFAULT_QUEUE}`, Kueue has added it: in this namespace, "
                "use `ray job submit` instead.",
            ),
            Check(
                f"""!variables.attached || !{optional("dyn(object)", "spec.submitterPodTemplate.spec")}.hasValue()
                || !{has_accelerators(submitter)}""",
                "No queue counts the submitter of a RayJob with a clusterSelector, so it cannot have accelerators. Ask "
                "for them with entrypointNumGpus.",
            ),
            Check(
                f"{CREATING} || variables.attached || !{uses_ray_cluster('oldObject')}",
                "A RayJob with a clusterSelector cannot get a cluster of its own. Submit a new one to a queue.",
            ),
            Check(
                f"""size(variables.uncounted) == 0 || !variables.moreThanBefore
                || ({CREATING} && {is_child} && {TRUSTED}){or_elsewhere}""",
                "Kueue counts the replicas of a worker group, so they cannot be fewer than its minReplicas.",
                truncated(
                    """'Kueue counts the replicas of a worker group, but KubeRay starts at least minReplicas. Raise '
                    + 'replicas to that number in: ' + variables.uncounted.map(p, string(p.name)).join(', ') + '.'"""
                ),
            ),
        ],
    )
