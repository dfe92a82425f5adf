"""The policies that keep work from using accelerators outside a queue. They fail closed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from ..._kube.names import KUEUE_PREFIX, PARENT_ANNOTATION, QUEUE_LABEL
from ..._model.integrations import JOB, Integrations
from ..._model.job_kinds import JOB_KINDS, JobKind
from ..._policy import cel
from ..._policy.cel import CREATING, TRUSTED, controllers_of, has_accelerators, literal, owned_by, queue_of
from ..._policy.pod_sets import each_pod_set, optional
from ..._policy.validating import Check, Policy, job_rules, rule, service_rules
from .operator_kinds import IS_UNKNOWN_MPIJOB, operator_policies, uses_ray_cluster
from .queue_checks import names_a_queue, queue_exists
from .requests import accelerators_of

_IS_JOB = "(request.kind.group == 'batch')"
# kubectl, Helm, Argo CD and Flux all name a field manager, and may have any right. Kueue must never be refused.
_APPLIES_A_FILE = """!request.userInfo.username.contains('kueue')
    && [string(dyn(request).?options.?fieldManager.orValue(''))].all(name,
        !(name in ['', 'kubectl-patch', 'kubectl-edit']) && !name.contains('kueue'))"""


def gate_policies(integrations: Integrations, queued_elsewhere: Iterable[str]) -> list[Policy]:
    """Return the policies that keep work from bypassing Kueue.

    `queued_elsewhere` has CEL for each kind of work that another scheduler queues and other policies check.
    """
    or_elsewhere = "".join(f" || {expression}" for expression in queued_elsewhere)
    policies = [
        _new_pods(integrations, or_elsewhere),
        _changed_pods(integrations),
        _services(integrations, or_elsewhere),
        *operator_policies(integrations, or_elsewhere),
    ]
    if integrations.jobs:
        policies += [
            _new_jobs(integrations, or_elsewhere),
            _changed_jobs(integrations, or_elsewhere),
            _deletions(integrations),
            _finalizers(integrations),
        ]
    if JOB in integrations.jobs:
        policies.append(_cron_jobs(integrations, or_elsewhere))
    return policies


def _new_jobs(integrations: Integrations, or_elsewhere: str) -> Policy:
    followed = integrations.followed_owners
    return Policy(
        "gpufleet-jobs",
        job_rules(integrations, "CREATE"),
        variables={
            "queue": queue_of("object"),
            "child": owned_by("object", integrations.jobs),
            "ownerIsReal": f"!{owned_by('object', followed)} || {cel.sent_by_owner(followed)}",
            "accelerators": has_accelerators("dyn(object).spec.template.spec"),
        },
        checks=[
            Check(
                "!has(object.metadata.ownerReferences) || variables.ownerIsReal",
                "Kueue does not queue what has an owner of this kind, so only that owner's controller may create it. "
                "Remove the owner reference, or set its `controller` to false.",
            ),
            names_a_queue(
                f"""variables.queue != '' || variables.child
                || {IS_UNKNOWN_MPIJOB} || {uses_ray_cluster("object")}{or_elsewhere}""",
                "must",
            ),
            queue_exists(unless="variables.child"),
            Check(
                f"""!{_IS_JOB} || !dyn(object).spec.?selector.?matchExpressions.orValue([]).exists(e,
                    e.operator in ['NotIn', 'DoesNotExist'])
                || !variables.accelerators""",
                "A Job with accelerators cannot select its pods with NotIn or DoesNotExist: "
                "one more label would take a running pod out of the queue.",
            ),
        ],
    )


def _suspended(obj: str) -> str:
    elsewhere: dict[str, list[str]] = defaultdict(list)
    for each in JOB_KINDS.values():
        if each.suspend != JobKind.suspend:
            elsewhere[each.suspend].append(each.kind)
    cases = (
        f"request.kind.kind in {literal(kinds)} ? {optional(f'dyn({obj})', at)} : " for at, kinds in elsewhere.items()
    )
    # A framework of someone else's may have either of the usual fields.
    usual = f"dyn({obj}).?spec.?suspend.or(dyn({obj}).?spec.?runPolicy.?suspend)"
    return f"({''.join(cases)}{usual}).orValue(false)"


def _changed_jobs(integrations: Integrations, or_elsewhere: str) -> Policy:
    def followed_owner(obj: str) -> str:
        return f"""{controllers_of(obj)}.filter(o, {cel.framework_of("o")} in {literal(integrations.followed_owners)})
            .map(o, [o.apiVersion, o.kind, o.name, o.uid])"""

    def accelerators(obj: str) -> str:
        # Kueue itself lets the pods of an elastic job through this gate, once it has counted them.
        is_held = f"p.spec.?schedulingGates.orValue([]).exists(g, g.name == '{KUEUE_PREFIX}elastic-job')"
        each = f"[{accelerators_of('p.spec')}, 1.0].max() * double(p.count)"
        kinds = (kind for kind in JOB_KINDS.values() if kind.queueing == "suspend")
        pod_sets = each_pod_set(
            obj, lambda found: cel.cel_map(count=found.started, spec=f"{found.template}.spec"), kinds
        )
        return f"([0.0] + {pod_sets}.map(p, {has_accelerators('p.spec')} && !{is_held}, {each})).sum()"

    # No policy can read the size of these, so any edit but a suspension may be growth.
    unreadable = [kind.kind for kind in JOB_KINDS.values() if kind.queueing == "suspend" and not kind.pod_sets]
    return Policy(
        "gpufleet-job-changes",
        job_rules(integrations, "UPDATE"),
        variables={
            "queue": queue_of("object"),
            "before": queue_of("oldObject"),
            "child": owned_by("oldObject", integrations.jobs),
            "trusted": TRUSTED,
            "sameOwner": f"{followed_owner('object')} == {followed_owner('oldObject')}",
            "grown": f"""request.kind.kind in {literal(unreadable)} ? !{_suspended("object")}
                : {accelerators("object")} > {accelerators("oldObject")}""",
        },
        checks=[
            Check(
                "variables.queue != '' || variables.before == '' || variables.child",
                f"The label {QUEUE_LABEL} cannot be removed: work in this namespace must name a queue.",
            ),
            queue_exists(unless="variables.queue == variables.before || variables.child"),
            Check(
                """object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
                || variables.sameOwner || variables.trusted""",
                "This owner reference decides whether Kueue queues the job, so it cannot be added, changed or removed.",
            ),
            Check(
                f"""!{_suspended("oldObject")} || {_suspended("object")}
                || (variables.queue == '' && !variables.child) || variables.trusted""",
                "Only Kueue resumes queued work, once there is quota for it. Leave `suspend` as it is.",
            ),
            Check(
                f"""{_suspended("oldObject")} || !{_suspended("object")} || variables.queue == ''
                || size({controllers_of("oldObject")}) > 0 || !({_APPLIES_A_FILE})""",
                "This would stop the running job, and Kueue would start it again from the beginning. Leave `suspend` "
                "out of its manifest: Kueue sets that itself.",
            ),
            Check(
                f"""(variables.queue != '' && !variables.child) || dyn(object).?spec == dyn(oldObject).?spec
                || variables.trusted || !variables.grown{or_elsewhere}""",
                "No queue counts this object's own size, so it cannot get more pods with accelerators. "
                "Change the job that it is part of, or submit a new one to a queue.",
            ),
        ],
    )


def _deletions(integrations: Integrations) -> Policy:
    """Refuse deletions that orphan a queued job's pods. Kueue cannot stop the pods of a job that is gone."""
    rules = job_rules(integrations, "DELETE")
    if "statefulset" in integrations.pod_based:
        rules.append(rule("apps", ["statefulsets"], "DELETE"))
    options, old = "dyn(request).?options", "dyn(oldObject)"
    orphaning = f"""{options}.?orphanDependents.orValue(
        {options}.?propagationPolicy.orValue({_IS_JOB}
            || 'orphan' in oldObject.metadata.?finalizers.orValue([]) ? 'Orphan' : '') == 'Orphan') == true"""
    finished = f"""{old}.?status.?conditions.orValue([]).exists(c,
        c.?type.orValue('') in ['Complete', 'Completed', 'Succeeded', 'Failed'] && c.?status.orValue('') == 'True')"""
    child = owned_by("oldObject", integrations.jobs)
    # Other kinds have children even while they wait, and an orphaned child could be resumed outside the queue.
    waiting = f"{_IS_JOB} && !{child} && {_suspended('oldObject')} && {old}.?status.?active.orValue(0) == 0"
    return Policy(
        "gpufleet-deletions",
        rules,
        conditions={"orphaning": orphaning},
        checks=[
            Check(
                f"""({queue_of("oldObject")} == '' && !{child})
                || (request.kind.group in ['batch', 'apps'] && !{has_accelerators(f"{old}.spec.template.spec")})
                || ({waiting}) || {finished} || {TRUSTED}""",
                "This would leave its pods running outside the queue. Delete them with it: use propagationPolicy "
                "Background or Foreground, as `kubectl delete` does by default.",
            )
        ],
    )


def _finalizers(integrations: Integrations) -> Policy:
    """Refuse what lets a deleted job run on. Kueue gives its quota away, and never suspends it."""
    old = "oldObject.metadata.?finalizers.orValue([])"
    # A job from before this policy may have one. The garbage collector stops its pods only in the foreground.
    lingers = f"""{_IS_JOB} && dyn(oldObject).?status.?active.orValue(0) > 0 && {old}.exists(f, f != 'orphan')
        && dyn(request).?options.?propagationPolicy.orValue('') == 'Background'"""
    added = f"object.metadata.?finalizers.orValue([]).exists(f, {CREATING} || !(f in {old}))"
    return Policy(
        "gpufleet-finalizers",
        job_rules(integrations, "CREATE", "UPDATE", "DELETE"),
        conditions={"concerned": f"request.operation == 'DELETE' ? {lingers} : {added}", "a-member": f"!{TRUSTED}"},
        checks=[
            Check(
                "request.operation == 'DELETE'",
                "With a finalizer, a deleted job keeps its pods, and Kueue can no longer evict it. Leave it out.",
            ),
            Check(
                "request.operation != 'DELETE'",
                "Its finalizer would keep its pods running outside the queue. Remove the finalizer first, or delete "
                "it with --cascade=foreground.",
            ),
        ],
    )


def _cron_jobs(integrations: Integrations, or_elsewhere: str) -> Policy:
    return Policy(
        "gpufleet-cronjobs",
        [rule("batch", ["cronjobs"], "CREATE", "UPDATE")],
        conditions={"changed": f"{CREATING} || object.spec.jobTemplate != oldObject.spec.jobTemplate"},
        variables={"queue": queue_of("object.spec.jobTemplate")},
        checks=[
            names_a_queue(
                f"variables.queue != '' || {cel.default_queue(integrations)} != ''{or_elsewhere}",
                "must",
                "'spec.jobTemplate.metadata'",
            ),
            queue_exists(),
        ],
    )


def _services(integrations: Integrations, or_elsewhere: str) -> Policy:
    """Refuse Deployments and the like whose pods would be refused, which would otherwise show only in events."""
    kinds = literal(integrations.pod_based)

    def queue(obj: str) -> str:
        own = f"(request.kind.kind.lowerAscii() in {kinds} ? {queue_of(obj)} : '')"
        if "pod" not in integrations.pod_based:
            return own
        return cel.let("own", own, f"own != '' ? own : {queue_of(f'{obj}.spec.template')}")

    default = cel.default_queue(integrations) if "pod" in integrations.pod_based else "''"
    holds = f"variables.queue != '' || !{has_accelerators('object.spec.template.spec')} || {default} != ''"
    # Kueue lets nobody add the label to a service that has a ready pod, but it queues the pods of a labelled template.
    itself = f"request.kind.kind.lowerAscii() in {kinds} && ({CREATING} || {queue_of('oldObject')} != '')"
    return Policy(
        "gpufleet-services",
        service_rules("CREATE", "UPDATE"),
        conditions={
            "top-level": f"size({controllers_of('object')}) == 0",
            "changed": f"""{CREATING} || object.spec.template != oldObject.spec.template
                || {queue_of("object")} != {queue_of("oldObject")}
                || dyn(object).spec.?replicas.orValue(0) > dyn(oldObject).spec.?replicas.orValue(0)""",
        },
        variables={"queue": queue("object")},
        checks=[
            _accelerators_need_a_queue(
                holds + or_elsewhere, integrations, f"({itself} ? 'it' : 'spec.template.metadata')"
            ),
            queue_exists(),
        ],
    )


def _accelerators_need_a_queue(holds: str, integrations: Integrations, where: str) -> Check:
    if "pod" in integrations.pod_based:
        return names_a_queue(holds, "asks for accelerators, so it must", where)
    return Check(holds, "Accelerators come only through a queue, and Kueue here does not queue pods. Submit a Job.")


def _new_pods(integrations: Integrations, or_elsewhere: str) -> Policy:
    """Refuse pods that request accelerators unless Kueue gates them or a queued job's controller made them."""
    gated = cel.is_gated("object") if integrations.pod_based else "false"
    # Kueue gates any pod with this annotation, and leaves its quota to the parent that it names.
    parent = f"object.metadata.?annotations[?'{PARENT_ANNOTATION}'].orValue('')"
    queued = f"""variables.gated && (
        variables.parent == '' ? variables.queue != '' && {literal("pod" in integrations.pod_based)}
        : variables.parent == 'deployment' ? variables.queue != ''
        : {cel.sent_by_owner(["apps/statefulset"])})"""
    delegated = cel.sent_by_owner(integrations.jobs) if integrations.jobs else "false"
    return Policy(
        "gpufleet-pods",
        [rule("", ["pods"], "CREATE")],
        variables={
            "gated": gated,
            "parent": parent,
            "queue": f"variables.gated ? {queue_of('object')} : ''",
            "queued": queued,
            "delegated": delegated,
        },
        checks=[
            Check(
                f"""!{owned_by("object", ["v1/pod"])} || {queue_of("object")} == '' || variables.queued
                || {literal("pod" not in integrations.pod_based)}
                || !{has_accelerators("object.spec")}{or_elsewhere}""",
                "Kueue does not queue a pod whose owner is a queued pod, so this one cannot have accelerators. For "
                f"Spark, give the label {QUEUE_LABEL} to the executors and not to the driver. That cannot work in a "
                "namespace with a default queue.",
            ),
            _accelerators_need_a_queue(
                f"!{has_accelerators('object.spec')} || variables.delegated || variables.queued{or_elsewhere}",
                integrations,
                f"(size({controllers_of('object')}) == 0 ? 'it' : 'the pod template that it comes from')",
            ),
            queue_exists(),
        ],
    )


def _changed_pods(integrations: Integrations) -> Policy:
    def gates(pod: str) -> str:
        return f"{pod}.spec.?schedulingGates.orValue([]).map(g, g.name).filter(n, n.startsWith('{KUEUE_PREFIX}'))"

    def same(section: str, keys: str, of: str) -> str:
        def value(pod: str) -> str:
            return f"{pod}.metadata.?{section}[?k]"

        return f"{of}.metadata.?{section}.orValue({{}}).all(k, !({keys}) || {value('object')} == {value('oldObject')})"

    # A waiting pod may move to another queue, and a group's owner may declare it not retriable.
    protected_keys = f"""k.startsWith('{KUEUE_PREFIX}') && !(k == '{QUEUE_LABEL}' && variables.queue != '')
        && !(k in ['{KUEUE_PREFIX}priority-class', '{KUEUE_PREFIX}retriable-in-group'])"""
    untouched = " && ".join(
        same(s, protected_keys, pod) for s in ("labels", "annotations") for pod in ("object", "oldObject")
    )
    return Policy(
        "gpufleet-pod-changes",
        [rule("", ["pods"], "UPDATE")],
        conditions={
            "holds-accelerators": f"""!(oldObject.?status.?phase.orValue('') in ['Succeeded', 'Failed'])
                && {has_accelerators("oldObject.spec")}"""
        },
        variables={"queue": queue_of("object"), "trusted": TRUSTED},
        checks=[
            Check(
                f"{gates('object')} == {gates('oldObject')} || variables.trusted",
                "Only Kueue removes its scheduling gates, once there is quota for the pod.",
            ),
            Check(
                f"{untouched} || variables.trusted",
                f"The {KUEUE_PREFIX} labels and annotations of a pod with accelerators cannot be changed.",
            ),
            Check(
                f"{controllers_of('object')} == {controllers_of('oldObject')} || variables.trusted",
                "The owner of a pod with accelerators cannot be changed: its quota is counted there.",
            ),
            Check(
                f"""!{owned_by("oldObject", integrations.jobs)} || {same("labels", "true", "oldObject")}
                || variables.trusted""",
                "A job finds its pods by their labels, and would replace this one while it keeps its accelerators. "
                "Labels can be added, but not changed or removed.",
            ),
            queue_exists(unless=f"variables.queue == {queue_of('oldObject')} || !{cel.is_gated('object')}"),
        ],
    )
