"""Plans a run that the guards have stopped as if it had their consents, so that people see what they would allow."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from .._engine.changes import Steps
from .._engine.plan import Plan
from .._inventory.problems import Problems
from .._inventory.variables import RISKS
from .._kube.failure import Failure
from .._stages.registry import read_settings
from .pipeline import Connect, plan_run


def plan_with_consents(
    variables: dict[str, Any], names: Collection[str], connect: Connect, refused: Problems
) -> tuple[Plan, dict[str, Steps], list[str]] | None:
    """Return the plan, its steps and the consents that it lacks, or None if consent alone would not do."""
    needed, problems = set[str](), refused
    # One guard can hide another, as the run stops before it compares.
    while (asked := {error.consent for error in problems.errors}) - needed and "" not in asked:
        given, problems = (
            read_settings({"gpufleet_allow": variables.get("gpufleet_allow")}, Problems()).allow,
            Problems(),
        )
        needed |= asked
        try:
            plan, steps = plan_run({**variables, "gpufleet_allow": [*given, *needed]}, names, connect, problems)
        except Failure:
            continue
        plan.context.settings = replace(plan.context.settings, allow=given)
        return plan, steps, [risk for risk in RISKS if risk in needed]
    return None
