"""The course of a plan and of an uninstall: validate, read the cluster, plan and compare."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

from .._engine.changes import Steps
from .._engine.context import Context
from .._engine.dry_runs import check_by_dry_run
from .._engine.execute import Recheck
from .._engine.guards import check_adoption, check_replacement
from .._engine.plan import Comparison, Plan
from .._engine.read import look_up, read_api
from .._engine.reader import Reader, our_objects
from .._engine.settings import needed_kueue_config, settings_from
from .._engine.sizes import check_sizes
from .._engine.stage import Stages, needs_pools
from .._inventory.problems import Problems
from .._inventory.settings import Settings
from .._kube.client import Client, all_at_once
from .._kube.failure import Failure
from .._kube.kinds import KNOWN_KINDS, KUEUE_KINDS
from .._kube.objects import Ref, merged
from .._stages.registry import STAGES
from .cross_stage import defer_node_moves, refresh_limits
from .jobs_at_risk import guard_running_jobs
from .membership import settings_in_fleet
from .offer import plan_offer
from .planning import make_plan
from .unqueued_work import guard_unqueued_work

Connect = Callable[[], Client]


def plan_run(
    variables: dict[str, Any], names: Collection[str], connect: Connect, problems: Problems, stages: Stages = STAGES
) -> tuple[Plan, dict[str, Steps]]:
    """Return the plan and the steps of the named stages, or raise one Failure that holds every error."""
    return _run(settings_in_fleet(variables, stages, problems), stages, names, connect, problems, uninstalling=False)


def plan_removal(
    variables: dict[str, Any], connect: Connect, problems: Problems, stages: Stages = STAGES
) -> tuple[Settings, Steps]:
    """Return the steps of an uninstall, which undoes the stages from the last to the first."""
    given = settings_from(variables, stages, problems)
    problems.raise_errors()
    # Without pools, no stage loads a chart or needs more rights than to remove what it has made.
    settings = replace(given, pools=[], workers=[])
    removals = [stage.for_uninstall() for stage in stages]
    _, by_stage = _run(settings, removals, [stage.name for stage in stages], connect, problems, uninstalling=True)
    undone = list(reversed(by_stage.values()))
    # Every guard is repeated first, so that nothing is removed if work has arrived.
    ordered = sorted((step for each in undone for step in each.ordered), key=lambda step: not isinstance(step, Recheck))
    return settings, Steps(ordered, [change for each in undone for change in each.changes])


def _run(
    settings: Settings, stages: Stages, names: Collection[str], connect: Connect, problems: Problems, uninstalling: bool
) -> tuple[Plan, dict[str, Steps]]:
    try:
        client = connect()
        reader = Reader(
            client, settings, read_api(client), problems, names, needed_kueue_config(settings, stages), uninstalling
        )
        facts = _read(reader, stages)
    except Failure as failure:
        if not problems.errors:
            raise
        problems.error("The cluster", str(failure))
        problems.raise_errors()
    plan = make_plan(Context(settings, reader.snapshot, problems, stages, names, uninstalling), facts)
    # A removal is complete even with errors, so the guards can add theirs to the same message.
    if not uninstalling:
        problems.raise_errors()
    look_up(client, reader.snapshot, (Ref.of(obj) for desired in plan.desired.values() for obj in desired.objects))
    steps = _compare(Comparison(plan, client), facts)
    if settings.membership.manager and "queues" in facts:
        plan.offer = plan_offer(plan, facts["queues"], client)
    problems.raise_errors()
    return plan, steps


def _read(reader: Reader, stages: Stages) -> dict[str, Any]:
    """Fill the snapshot, and return each stage's facts. The nodes are the longest listing, and are read alongside."""
    running, facts = [stage for stage in stages if stage.name in reader.stages], dict[str, Any]()
    uses_pools, snapshot = needs_pools(running), reader.snapshot
    reader.snapshot.other_kinds |= {
        kind.key: kind for stage in stages for kind in stage.kinds if kind.key not in (*KNOWN_KINDS, *KUEUE_KINDS)
    }

    def objects() -> None:
        reader.read_shared()
        for stage in () if reader.uninstalling else stages:
            snapshot.needed_config = merged(snapshot.needed_config, stage.read_kueue_config(reader) or {})
        reader.kueue_config = merged(reader.kueue_config, snapshot.needed_config)
        if uses_pools:
            for stage in stages:
                stage.observe(reader)
        for stage in running:
            if stage.read:
                facts[stage.name] = stage.read(reader)
            else:
                reader.list_all(our_objects(stage.kinds))

    reads: list[Callable[[], None]] = [objects]
    if uses_pools:
        reads.append(reader.read_hardware)
    all_at_once(*reads)
    return facts


def _compare(comparison: Comparison, facts: Mapping[str, Any]) -> dict[str, Steps]:
    """Return each stage's steps, with every guard checked before the first of them runs."""
    context, desired = comparison.context, comparison.plan.desired
    defer_node_moves(comparison)
    steps = {each.name: each.steps(comparison, facts.get(each.name), desired[each.name]) for each in context.running}
    refresh_limits(comparison, steps)
    if not context.uninstalling:
        guard_unqueued_work(comparison, steps)
        guard_running_jobs(comparison, steps)
    for name, wanted in desired.items():
        if not context.allows("adopt"):
            check_adoption(name, wanted.objects, context.snapshot.objects, context.problems)
        check_sizes(steps[name].changes, context.problems)
        check_by_dry_run(comparison.client, wanted.dry_run, steps[name].changes, context.problems)
    if not context.allows("replace"):
        check_replacement(comparison.comparer.immutable_fields, context.problems)
    return steps
