"""Keeps pods that no queue counts from taking the CPU and memory that the accelerators of a node need."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ..._kube.names import PARENT_ANNOTATION, POOL_LABEL, QUEUE_LABEL
from ..._kube.objects import Obj, dig
from ..._kube.pod_spec import pod_requests
from ..._kube.quantity import amount
from ..._model.fleet import Fleet, Pool
from ..._model.integrations import Integrations
from ..._model.scheduling.unseen_rules import REQUIRED
from ..._model.taints import lasting_taints
from ..._policy import cel
from ..._policy.cel import CREATING, cel_map, let, literal
from ..._policy.mutating import MutatingPolicy, add
from ..._policy.validating import Check, Policy, StagePolicies, rule, service_rules
from .pod_specs import IS_POD, queue_for_workloads, scheduled_elsewhere
from .requests import exceeds, number, scheduled

UNQUEUED_SIZE_POLICY = "gpufleet-unqueued-size"
# Enough for a dashboard or a shell, and less than the part of one GPU on any usual node.
ALLOWANCE = {"cpu": "2", "memory": "8Gi"}
# Labels by which people select a group of nodes. Others, such as a kernel's version, change too often.
_OF_GROUP = re.compile("pool|group|role|instance-type|workload|purpose")
_OWN_TOLERATIONS = "node.kubernetes.io/"


@dataclass(frozen=True)
class Pools:
    with_accelerators: list[str]
    # Those of them that a pod can reach without a toleration, and the same of the pools without accelerators.
    untainted: list[str]
    for_cpu: list[str]
    # As key=value: what all nodes of a pool without accelerators have, and no node with them.
    cpu_labels: list[str]

    @classmethod
    def of(cls, fleet: Fleet) -> Pools:
        def is_open(pool: Pool) -> bool:
            return not all(map(lasting_taints, pool.typical_nodes))

        def labels(pool: Pool) -> list[set[str]]:
            return [{f"{k}={v}" for k, v in n.labels.items() if _OF_GROUP.search(k)} for n in pool.typical_nodes]

        plain = [pool for pool in fleet.pools.values() if pool.is_cpu_only and pool.typical_nodes]
        others = [pool for pool in fleet.pools.values() if not pool.is_cpu_only and pool.units and pool.typical_nodes]
        shared = set[str]().union(*(set.intersection(*labels(pool)) for pool in plain))
        return cls(
            [pool.name for pool in others],
            [pool.name for pool in others if is_open(pool)],
            [pool.name for pool in plain if is_open(pool) and not pool.is_foreign],
            sorted(shared.difference(*(each for pool in others for each in labels(pool)))),
        )

    @property
    def remedy(self) -> str:
        select = f", or the nodeSelector `{POOL_LABEL}: {self.for_cpu[0]}`" if self.for_cpu else ""
        return f"Give the pods the label {QUEUE_LABEL}{select}."


def _is_small(spec: str, pods: str) -> str:
    most = number(f"{literal(ALLOWANCE)}[r]")
    asked = f"""({scheduled(spec, "''")}) * double({pods})"""
    return f"!{literal(list(ALLOWANCE))}.exists(r, {exceeds(asked, most)})"


def unqueued_size_policy(integrations: Integrations, pools: Pools, of_stages: Sequence[StagePolicies]) -> Policy:
    tolerates = f"s.?tolerations.orValue([]).exists(t, !t.?key.orValue('').startsWith('{_OWN_TOLERATIONS}'))"
    excludes = f"""e.key == '{POOL_LABEL}' && (e.operator == 'In' ? !e.values.exists(v, v in reached)
        : e.operator == 'NotIn' ? reached.all(pool, pool in e.values) : e.operator == 'DoesNotExist')"""
    terms = f"s.?affinity.?nodeAffinity.?{REQUIRED}.?nodeSelectorTerms.orValue([])"
    keeps_off = f"""size(reached) == 0 || s.?nodeSelector.orValue({{}}).exists(k, k == '{POOL_LABEL}'
            ? !(s.nodeSelector[k] in reached) : (k + '=' + s.nodeSelector[k]) in {literal(["", *pools.cpu_labels])})
        || (size({terms}) > 0 && {terms}.all(t, t.?matchExpressions.orValue([]).exists(e, {excludes})))"""
    reached = f"({tolerates} ? dyn({literal(pools.with_accelerators)}) : dyn({literal(pools.untainted)}))"
    replicas = "dyn(object).spec.?replicas.orValue(1)"
    is_harmless = f"""{_is_small("s", replicas)} || {cel.has_accelerators("s")} || {scheduled_elsewhere(of_stages)}
        || {let("reached", reached, keeps_off)}"""
    is_queued = f"(!{IS_POD} && {queue_for_workloads(integrations)} != '')"
    delegated = cel.sent_by_owner(integrations.jobs) if integrations.jobs else "false"
    return Policy(
        UNQUEUED_SIZE_POLICY,
        [*service_rules("CREATE", "UPDATE"), rule("", ["pods"], "CREATE")],
        conditions={
            "unqueued": f"!{IS_POD} || !({cel.is_gated('dyn(object)')} || {delegated})",
            # An operator's service may be queued through its pods, which are checked one by one.
            "no-operators-service": f"""{IS_POD} || request.kind.kind == 'ReplicaSet'
                || size({cel.controllers_of("object")}) == 0""",
            "changed": f"""{CREATING} || dyn(object).spec.template != dyn(oldObject).spec.template
                || {replicas} > dyn(oldObject).spec.?replicas.orValue(1)""",
        },
        variables={"spec": f"{IS_POD} ? dyn(object).spec : dyn(object).spec.template.spec"},
        checks=[
            Check(
                f"{is_queued} || {let('s', 'variables.spec', is_harmless)}",
                f"Outside a queue, this could take the CPU and memory that a node's GPUs need, as it requests over "
                f"{ALLOWANCE['cpu']} cpu or {ALLOWANCE['memory']} of memory in all. {pools.remedy}",
            )
        ],
    )


def crowds_accelerators(spec: Obj, pods: int, pools: Pools) -> bool:
    """Tell whether the policy refuses so many unqueued pods without accelerators."""
    tolerates = any(not each.get("key", "").startswith(_OWN_TOLERATIONS) for each in spec.get("tolerations") or ())
    reached, selector = set(pools.with_accelerators if tolerates else pools.untainted), spec.get("nodeSelector") or {}

    def excludes(each: Obj) -> bool:
        values = set(each.get("values") or ())
        by_operator = {"In": reached.isdisjoint(values), "NotIn": reached <= values, "DoesNotExist": True}
        return each["key"] == POOL_LABEL and by_operator.get(each["operator"], False)

    terms = dig(spec, "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")
    keeps_off = (
        not reached
        or any(v not in reached if k == POOL_LABEL else f"{k}={v}" in pools.cpu_labels for k, v in selector.items())
        or (terms and all(any(map(excludes, term.get("matchExpressions") or ())) for term in terms))
    )
    requests = pod_requests(spec)
    return not keeps_off and any(requests.get(r, 0) * pods > amount(r, most) for r, most in ALLOWANCE.items())


def cpu_pool_policy(integrations: Integrations, pools: Pools) -> MutatingPolicy:
    """Return the policy that keeps small unqueued pods off the accelerators' nodes too, as many of them add up.

    It leaves a pod alone that says anything about its place, as that one might find no other node.
    """
    off = cel_map(key=literal(POOL_LABEL), operator="'NotIn'", values=literal(pools.with_accelerators))
    affinity = f"{{'nodeAffinity': {{'{REQUIRED}': {{'nodeSelectorTerms': [{{'matchExpressions': [{off}]}}]}}}}}}"
    is_free = f"""!has(s.affinity) && !has(s.topologySpreadConstraints) && s.?nodeName.orValue('') == ''
        && s.?nodeSelector.orValue({{}}).all(k, k == 'kubernetes.io/os') && !has(s.runtimeClassName)
        && !s.?volumes.orValue([]).exists(v, has(v.persistentVolumeClaim)) && s.schedulerName == 'default-scheduler'
        && s.containers.all(c, c.?resources.?requests.orValue({{}}).all(r, r in ['cpu', 'memory', 'ephemeral-storage']
            || string(c.resources.requests[r]) == '0'))
        && !has(s.resourceClaims) && {_is_small("s", "1")}"""
    return MutatingPolicy(
        "gpufleet-cpu-pools",
        [rule("", ["pods"], "CREATE")],
        [f"variables.applies ? [{add(literal('/spec/affinity'), affinity)}] : []"],
        {"applies": f"{cel.default_queue(integrations)} == '' && {let('s', 'dyn(object).spec', is_free)}"},
        {
            "unqueued": f"""{cel.queue_of("object")} == '' && !{cel.owned_by("object", [*integrations.jobs, ""])}
                && !object.metadata.?annotations[?'{PARENT_ANNOTATION}'].hasValue()"""
        },
    )
