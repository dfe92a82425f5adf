"""What the module `plan` returns."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from .._engine.changes import Steps
from .._engine.plan import Plan
from .._kube.objects import Obj
from .._kube.packing import pack
from .module import ClusterModule
from .overview import overview
from .pipeline import LacksConsent, plan_run, ticket_for
from .plan_document import plan_markdown
from .render import changes_with_digests, packed_stage
from .summary import department_data, pool_data, summary_lines, team_data


def plan_result(module: ClusterModule, variables: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    try:
        plan, stages = plan_run(variables, names, module.client, module.problems)
    except LacksConsent as refusal:
        plan, stages = refusal.plan, refusal.steps
        data = overview(plan, stages, refusal.consents)
        return {
            "failed": True,
            "msg": "\n".join([str(refusal), "", "With that consent, the plan would be:", *summary_lines(plan, data)]),
            **_document(plan, stages, data, module.warnings(), refusal=str(refusal)),
        }
    timeout, version, data = plan.context.settings.wait_timeout, plan.context.kueue.version, overview(plan, stages)
    ticket = ticket_for(plan.context)
    packed = {name: packed_stage(steps, ticket, timeout, module.diff_mode) for name, steps in stages.items()}
    outline = {
        "drift": any(steps.changes for steps in stages.values()),
        "stages": {name: packed[name]["headline"] for name in plan.active_stages},
        "kueue_version": str(version) if version else None,
        "summary": summary_lines(plan, data),
    }
    return {
        **outline,
        "changed": False,
        "overview": data,
        "pools": pool_data(plan.fleet) if plan.fleet else [],
        "teams": team_data(plan),
        "departments": department_data(plan),
        "next_boundary": None,
        "jobs_at_risk": plan.jobs_at_risk,
        "overlays": [],
        "budgets": [],
        **{key: value for desired in plan.desired.values() for key, value in desired.results.items()},
        "review": {**outline, "warnings": module.warnings(), "changes": changes_with_digests(stages.values())},
        "_stages": packed,
        **({"_offer": pack(plan.offer)} if plan.offer else {}),
        **_document(plan, stages, data, module.warnings()),
    }


def _document(plan: Plan, stages: Mapping[str, Steps], data: Obj, warnings: list[str], **more: str) -> Obj:
    if not plan.context.settings.plan_file:
        return {}
    changes = [str(change) for steps in stages.values() for change in steps.changes]
    whole = {**data, "warnings": warnings, "changes": changes}
    return {"_document": pack({"markdown": plan_markdown(plan, data, warnings, changes), "data": whole, **more})}
