"""Warns of work that is accepted, but that Kueue treats in a way which its owner would not expect."""

from __future__ import annotations

from ..._kube.objects import compact_json
from ..._model.integrations import JOB, Integrations
from ..._model.job_kinds import STRATEGY_WITHIN_QUOTA
from ..._policy import cel
from ..._policy.cel import CREATING, literal
from ..._policy.validating import Check, Policy, rule
from .pod_specs import queue_for_workloads


def surprise_policies(integrations: Integrations) -> list[Policy]:
    of_pods = [_rollouts(integrations), _daemon_sets(integrations)] if "pod" in integrations.pod_based else []
    return [*of_pods, *([_failed_indexes()] if JOB in integrations.jobs else [])]


def _daemon_sets(integrations: Integrations) -> Policy:
    return Policy(
        "gpufleet-daemonsets",
        [rule("apps", ["daemonsets"], "CREATE")],
        checks=[
            Check(
                f"{queue_for_workloads(integrations)} == ''",
                "Kueue will queue each pod of this DaemonSet and send it to one pool, so it will not run on every "
                "node. Create it without a queue label, in a namespace that has no default queue.",
            )
        ],
        failure_policy="Ignore",
        advisory=True,
    )


def _failed_indexes() -> Policy:
    return Policy(
        "gpufleet-failed-indexes",
        [rule("batch", ["jobs"], "CREATE")],
        conditions={"outlives-failures": "has(object.spec.backoffLimitPerIndex) && object.spec.parallelism > 1"},
        checks=[
            Check(
                """object.spec.completions - object.spec.?maxFailedIndexes.orValue(object.spec.completions)
                >= object.spec.parallelism""",
                "Kueue takes an index that has failed for a pod that is not Ready, and evicts the whole Job after the "
                "start timeout. Set maxFailedIndexes, and keep parallelism within completions less that number.",
            )
        ],
        failure_policy="Ignore",
        advisory=True,
    )


def _rollouts(integrations: Integrations) -> Policy:
    # Kubernetes rounds a percentage of unavailable pods down, so by default it stops none of fewer than four.
    stops_none = cel.let(
        "most",
        "string(variables.update.maxUnavailable)",
        "most.endsWith('%') ? int(most.replace('%', '')) * object.spec.replicas < 100 : most == '0'",
    )
    return Policy(
        "gpufleet-rollouts",
        [rule("apps", ["deployments"], "CREATE", "UPDATE")],
        conditions={
            "rolls": "has(object.spec.strategy.rollingUpdate) && object.spec.replicas > 0",
            "changed": f"""{CREATING} || object.spec.template != oldObject.spec.template
                || object.spec.strategy != oldObject.spec.strategy""",
        },
        variables={"queue": queue_for_workloads(integrations), "update": "dyn(object).spec.strategy.rollingUpdate"},
        checks=[
            Check(
                f"""variables.queue == '' || !{cel.has_accelerators("object.spec.template.spec")}
                || string(variables.update.maxSurge) in {literal(["0", "0%"])} || !{stops_none}""",
                "A rollout of this Deployment stops no old pod until a new one runs, so it stalls while its queue is "
                f"full. To replace one pod at a time within its quota, set spec.strategy to "
                f"{compact_json(STRATEGY_WITHIN_QUOTA)}.",
            )
        ],
        failure_policy="Ignore",
        advisory=True,
    )
