"""Warns of a Deployment whose rollout needs more quota than it runs with."""

from __future__ import annotations

from ..._kube.objects import compact_json
from ..._model.integrations import Integrations
from ..._model.job_kinds import STRATEGY_WITHIN_QUOTA
from ..._policy import cel
from ..._policy.cel import CREATING, literal
from ..._policy.validating import Check, Policy, rule
from .pod_specs import queue_for_workloads


def rollout_policies(integrations: Integrations) -> list[Policy]:
    if "pod" not in integrations.pod_based:
        return []
    # Kubernetes rounds a percentage of unavailable pods down, so by default it stops none of fewer than four.
    stops_none = cel.let(
        "most",
        "string(variables.update.maxUnavailable)",
        "most.endsWith('%') ? int(most.replace('%', '')) * object.spec.replicas < 100 : most == '0'",
    )
    policy = Policy(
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
    return [policy]
