"""The whole plan, from settings and what was read. Nothing here reads or writes a cluster."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .._engine.context import Context
from .._engine.plan import Plan
from .._engine.shrink import check_record_format, check_teams_remain
from .._engine.stage import needs_pools
from .._inventory.settings import Team
from .._kube.names import DEFAULT_TEAM
from .._stages.queues.renaming import with_former_namespaces


def make_plan(context: Context, facts: Mapping[str, Any]) -> Plan:
    """Plan each stage of the run on the outcome of those before it. `facts` are what each has read."""
    settings, plan = context.settings, Plan(context, context.snapshot.objects)
    # A file of variables that was not found looks like an inventory without teams.
    is_listed = any(not team.is_only_managers for team in settings.teams) and not settings.membership.lists_no_teams
    may_be_unloaded = settings.prune and not (is_listed or settings.invalid or context.allows("shrink"))
    if not (settings.teams or settings.cluster_queues or settings.invalid):
        context.settings = replace(settings, teams=[Team(DEFAULT_TEAM, "The default team")])
    context.settings = with_former_namespaces(context.settings, context.snapshot.objects)
    if context.uninstalling:
        may_be_unloaded = False
    else:
        check_record_format(context)
    if may_be_unloaded and "queues" in context.stages:
        check_teams_remain(context)
    for stage in context.running:
        plan.add(stage.name, stage.plan(context, facts.get(stage.name), plan.after))
    if needs_pools(context.running) and not context.uninstalling:
        plan.fleet = context.fleet
    if may_be_unloaded and any(plan.desired[stage.name].pruned for stage in context.running if stage.optional):
        check_teams_remain(context)
    return plan
