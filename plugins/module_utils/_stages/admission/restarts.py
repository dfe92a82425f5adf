"""Keeps Kueue from giving out what running jobs hold, when something other than a run restarts it."""

from __future__ import annotations

from ..._kube.objects import Obj, Ref, dig, new_object
from ..._model.integrations import Integrations
from ..._model.job_kinds import JOB_KINDS, JobKind
from ..._model.kueue import Kueue
from ..._policy.cel import CREATING, cel_map, let, literal
from ..._policy.mutating import MutatingPolicy, add, add_entry
from ..._policy.pod_sets import Found, each_pod_set, templates_of
from ..._policy.validating import BINDING, EVERYTHING, Check, Policy, rule
from .pod_specs import outermost, queue_for_workloads

_DEFAULT_LEASE = "c1f6bfd2.kueue.x-k8s.io"
_IMMUTABLE = [each for each in JOB_KINDS.values() if each.kind in ("Job", "JobSet")]
# The Workloads of the remaining kinds are made from pods, which state their requests.
_EDITABLE = [
    each
    for each in JOB_KINDS.values()
    if each.queueing and each.pod_sets and each not in _IMMUTABLE and each.kind not in ("Pod", "Deployment")
]


def warm_up_objects(kueue: Kueue) -> list[Obj]:
    """Return the policy that keeps a stopping Kueue from giving up its lease.

    Kueue schedules as soon as it is the leader, even if it has not loaded every queue. The next one now has to wait
    until the lease expires, as after a crash, and loads the queues meanwhile.
    """
    if not kueue.deployment:
        return []
    name = dig(kueue.config, "leaderElection", "resourceName") or _DEFAULT_LEASE
    policy = Policy(
        "gpufleet-warm-up",
        [{**rule("coordination.k8s.io", ["leases"], "UPDATE"), "resourceNames": [name]}],
        [
            Check(
                "object.spec.?holderIdentity.orValue('') != ''",
                "This lease is left to expire, so that the next Kueue loads every queue before it schedules.",
            )
        ],
        conditions={"of-kueue": f"request.namespace == {literal(Ref.of(kueue.deployment).namespace)}"},
        failure_policy="Ignore",
    )
    spec = {"policyName": policy.name, "validationActions": ["Deny"], "matchResources": EVERYTHING}
    return [policy.object(), new_object(BINDING, policy.name, spec=spec)]


def stated_requests(integrations: Integrations) -> list[MutatingPolicy]:
    """Return the policies that copy limits to missing requests, as Kubernetes does for the pods.

    A Kueue that has just started can take the pods of a template without requests for empty ones.
    """
    # A request for a device must equal the limit. Any other could contradict a limit that is lowered later.
    is_other_device = """k.contains('/') && !k.contains('kubernetes.io/')
        && string(c.resources.?requests[?k].orValue('')) != string(c.resources.limits[k])"""
    were_stated = f"""{templates_of("oldObject")}.all(t, t.?spec.?containers.orValue([]).all(c,
        !c.?resources.?limits.orValue({{}}).exists(k, {is_other_device})))"""
    # A match condition cannot read the namespace, which may have a default queue.
    is_queued = f"{queue_for_workloads(integrations)} != ''"
    conditions = {
        # Kueue stops a job whose containers change, so an update keeps them as they were: with or without.
        "as-before": f"{CREATING} || {were_stated}",
        "outermost": outermost(integrations),
    }
    return [
        _copying("gpufleet-stated-requests", _IMMUTABLE, ["CREATE"], "!c.resources.?requests[?k].hasValue()", {}),
        _copying(
            "gpufleet-stated-devices", _EDITABLE, ["CREATE", "UPDATE"], f"{is_queued} && {is_other_device}", conditions
        ),
    ]


def _copying(
    name: str, kinds: list[JobKind], operations: list[str], is_copied: str, conditions: dict[str, str]
) -> MutatingPolicy:
    """`is_copied` is CEL for whether the limit `k` of the container `c` is copied."""

    def pod(found: Found) -> str:
        return cel_map(at=found.pointer, containers=f"{found.template}.?spec.?containers.orValue([])")

    # CEL cannot flatten lists before Kubernetes 1.34, so the patches go through one string.
    copies = f"c.resources.limits.map(k, {is_copied}, at + ' ' + k + ' ' + string(c.resources.limits[k])).join(',')"
    entries = let("copies", copies, "(has(c.resources.requests) || copies == '' ? '' : at + ',') + copies")
    index = "p.containers.map(other, string(other.name)).indexOf(string(c.name))"
    of_container = let("at", f"string(p.at) + '/spec/containers/' + string({index}) + '/resources/requests'", entries)
    of_pod = f"p.containers.map(c, c.?resources.?limits.hasValue(), string({of_container})).join(',')"
    missing = f"{each_pod_set('object', pod, kinds)}.map(p, {of_pod}).join(',').split(',')"
    return MutatingPolicy(
        name,
        [rule(each.group, [each.plural], *operations) for each in kinds],
        [f"variables.missing.map(x, size(x) == 1 ? {add('x[0]', '{}')} : {add_entry('x[0]', 'x[1]', 'x[2]')})"],
        {"missing": f"{missing}.map(entry, entry != '', entry.split(' '))"},
        conditions,
    )
