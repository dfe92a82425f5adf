"""Keeps Kueue from giving out what running jobs hold, when something other than a run restarts it."""

from __future__ import annotations

from ..._kube.objects import Obj, Ref, dig, new_object
from ..._model.job_kinds import JOB_KINDS
from ..._model.kueue import Kueue
from ..._policy.cel import cel_map, let, literal
from ..._policy.mutating import MutatingPolicy, add, add_entry
from ..._policy.pod_sets import Found, each_pod_set
from ..._policy.validating import BINDING, EVERYTHING, Check, Policy, rule

_DEFAULT_LEASE = "c1f6bfd2.kueue.x-k8s.io"
# Only where the templates cannot be edited: a request that stayed behind would contradict a changed limit of GPUs.
_IMMUTABLE = [each for each in JOB_KINDS.values() if each.kind in ("Job", "JobSet")]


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


def stated_requests_policy() -> MutatingPolicy:
    """Return the policy that copies limits to missing requests, as Kubernetes does for the pods.

    A Kueue that has just started can take the pods of a template without requests for empty ones.
    """

    def pod(found: Found) -> str:
        return cel_map(at=found.pointer, containers=f"{found.template}.?spec.?containers.orValue([])")

    # CEL cannot flatten lists before Kubernetes 1.34, so the patches go through one string.
    entries = """(has(c.resources.requests) ? '' : at + ',') + c.resources.limits.map(k,
        !c.resources.?requests[?k].hasValue(), at + ' ' + k + ' ' + string(c.resources.limits[k])).join(',')"""
    index = "p.containers.map(other, string(other.name)).indexOf(string(c.name))"
    of_container = let("at", f"string(p.at) + '/spec/containers/' + string({index}) + '/resources/requests'", entries)
    of_pod = f"p.containers.map(c, c.?resources.?limits.hasValue(), string({of_container})).join(',')"
    missing = f"{each_pod_set('object', pod, _IMMUTABLE)}.map(p, {of_pod}).join(',').split(',')"
    return MutatingPolicy(
        "gpufleet-stated-requests",
        [rule(each.group, [each.plural], "CREATE") for each in _IMMUTABLE],
        [f"variables.missing.map(x, size(x) == 1 ? {add('x[0]', '{}')} : {add_entry('x[0]', 'x[1]', 'x[2]')})"],
        {"missing": f"{missing}.map(entry, entry != '', entry.split(' '))"},
    )
