"""The whole plan, from a target and what was read. Nothing here reads or writes a cluster."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from .._engine.context import Context
from .._engine.desired import Desired
from .._engine.plan import Plan
from .._engine.stage import Stages, needs_pools
from .._guards.shrink import lost_teams, shrunken_pools
from .._inventory.problems import Risk
from .._kube.objects import with_stage_labels
from .._model.pool_record import check_stored_record


def make_plan(context: Context, facts: Mapping[str, Any], running: Stages, uninstalling: bool = False) -> Plan:
    """Plan each stage on the objects that those before it leave. `facts` are what each has read."""
    after, desired = context.cluster.objects, dict[str, Desired]()
    for stage in running:
        own = stage.plan(context, facts.get(stage.name), after)
        own = desired[stage.name] = replace(own, objects=[with_stage_labels(obj, stage.name) for obj in own.objects])
        after = after.changed([*own.objects, *own.arriving], [*own.pruned, *own.leaving])
    active = [s.name for s in running if not s.optional or desired[s.name].objects or desired[s.name].pruned]
    if uninstalling:
        return Plan(context, desired, after, active, None)
    check_stored_record(context.cluster.objects, context.problems)
    fleet = context.fleet if needs_pools(running) else None
    return Plan(context, desired, after, active, fleet, list(_risks(context, desired, running)))


def _risks(context: Context, desired: Mapping[str, Desired], running: Stages) -> Iterator[Risk]:
    if "queues" in desired or any(desired[stage.name].pruned for stage in running if stage.optional):
        yield from lost_teams(context)
    yield from context.fleet.risks
    divisions = [division for own in desired.values() for division in own.divisions.values()]
    yield from (risk for division in divisions for risk in division.risks)
    yield from (risk for own in desired.values() for risk in own.risks)
    if ("queues" in desired or divisions) and not context.settings.invalid & {"pools", "exclude_nodes"}:
        yield from shrunken_pools(context)
