"""The course of a plan and of an uninstall: validate, read, resolve, plan, compare, and decide on consent."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any

from .._cluster.reader import Listing, our_objects
from .._engine.changes import Steps
from .._engine.comparison import Comparison
from .._engine.context import Context
from .._engine.execute import Recheck
from .._engine.lock import Ticket, remove_lock, run_locked
from .._engine.plan import Plan
from .._engine.stage import Stages, needs_pools
from .._engine.stage_reader import StageReader
from .._guards.consent import decide
from .._inventory.problems import Problems
from .._inventory.settings import Settings
from .._inventory.wording import join_truncated
from .._kube.client import Client, all_at_once
from .._kube.failure import Failure
from .._kube.kinds import KNOWN_KINDS, KUEUE_KINDS
from .._multikueue.manager import read_managers_objects
from .._multikueue.membership import settings_in_fleet
from .._multikueue.offering import plan_offer
from .._multikueue.workers import known_workers
from .._stages.admission.variables import AdmissionSettings
from .._stages.install.variables import InstallSettings
from .._stages.queues.claims import counts_device_classes
from .._stages.queues.per_user import takes_turns
from .._stages.registry import STAGES
from .._stages.resolve import needed_kueue_config, outages_of, resolve, resolve_removal
from .._stages.schedule.plan import SECRET
from .._stages.schedule.stored import settings_id
from .._stages.settings import settings_from
from .comparing import compare
from .planning import make_plan

Connect = Callable[[], Client]


class LacksConsent(Failure):
    """Nothing but consent keeps this plan from running."""

    def __init__(self, refusal: str, plan: Plan, steps: dict[str, Steps], consents: list[str]) -> None:
        super().__init__(refusal)
        self.plan, self.steps, self.consents = plan, steps, consents


SCHEDULED_STAGES = [stage.name for stage in STAGES if stage.name not in ("install", "autoscaling")]


def plan_run(
    variables: dict[str, Any],
    names: Collection[str],
    connect: Connect,
    problems: Problems,
    stages: Stages = STAGES,
    is_scheduled: bool = False,
) -> tuple[Plan, dict[str, Steps]]:
    """Return the plan and the steps of the named stages, or raise one Failure that holds every error."""
    settings = settings_in_fleet(variables, lambda given, found: settings_from(given, stages, found), problems)
    settings = replace(settings, is_scheduled=is_scheduled)
    running = [stage for stage in stages if stage.name in names]
    reader, facts = _read(connect, settings, stages, running, problems, uninstalling=False)
    target = resolve(settings, reader.cluster, facts, stages, names, problems)
    plan = make_plan(Context(reader.cluster, target, names, problems), facts, running)
    if problems.errors:
        # The plan is incomplete, so it cannot be compared with the cluster.
        decide(plan.risks, settings.allow, problems)
        problems.raise_errors()
    steps, exposed = compare(Comparison.of(plan, reader), facts, running, uninstalling=False)
    plan = replace(plan, jobs_at_risk=exposed)
    last = reader.cluster.last_settings_id
    if last and "schedule" not in names and last != settings_id(settings) and any(s.changes for s in steps.values()):
        problems.warn("The scheduled runs have other settings, so they pause until a run includes the role schedule.")
    if any(change.ref == SECRET and change.after for change in steps.get("schedule", Steps()).changes):
        _require_applied(variables, [name for name in SCHEDULED_STAGES if name not in names], connect, stages)
    if settings.membership.manager and "queues" in facts and not is_scheduled:
        checks_size = settings.of(AdmissionSettings).admission_check_node_size
        plan = replace(plan, offer=plan_offer(plan, facts["queues"].job_kinds, checks_size, reader.client))
    _require_consent(plan, steps)
    return plan, steps


def _require_applied(variables: dict[str, Any], left_out: list[str], connect: Connect, stages: Stages) -> None:
    """Settings that are stored take effect with nobody watching, so a person's run must have applied them."""
    steps = plan_run(variables, left_out, connect, Problems(), stages)[1] if left_out else {}
    if pending := [name for name, each in steps.items() if each.changes]:
        raise Failure(
            f"Nothing was changed. The role schedule would store settings that {join_truncated(pending)} has not "
            "applied yet. Run all of site.yml."
        )


def plan_removal(
    variables: dict[str, Any], connect: Connect, problems: Problems, stages: Stages = STAGES
) -> tuple[Context, Steps]:
    """Return the steps of an uninstall, which undoes the stages from the last to the first."""
    given = settings_from(variables, stages, problems)
    problems.raise_errors()
    # Without pools, no stage loads a chart or needs more rights than to remove what it has made.
    settings, removals = replace(given, pools=[], workers=[]), [stage.for_uninstall() for stage in stages]
    reader, facts = _read(connect, settings, removals, removals, problems, uninstalling=True)
    context = Context(reader.cluster, resolve_removal(settings, reader.cluster), reader.stages, problems)
    # A removal is complete even with errors, so the guards can add theirs to the same message.
    plan = make_plan(context, facts, removals, uninstalling=True)
    by_stage = compare(Comparison.of(plan, reader), facts, removals, uninstalling=True)[0]
    _require_consent(plan, by_stage)
    undone = sum(reversed(by_stage.values()), Steps())
    # Every guard is repeated first, so that nothing is removed if work has arrived.
    undone.ordered.sort(key=lambda step: not isinstance(step, Recheck))
    return context, undone


def run_removal(client: Client, context: Context, steps: Steps) -> None:
    if steps.ordered:
        ticket = Ticket(context.cluster.lock_revision, makes_namespace=False)
        run_locked(client, ticket, steps.ordered, context.settings.wait_timeout, context.problems)
        remove_lock(client)


def ticket_for(context: Context) -> Ticket:
    return Ticket(context.cluster.lock_revision, "queues" in context.stages, settings_id(context.settings))


def _require_consent(plan: Plan, steps: dict[str, Steps]) -> None:
    problems, risks = plan.context.problems, [*plan.risks, *(risk for each in steps.values() for risk in each.risks)]
    is_valid = not problems.errors
    if (lacking := decide(risks, plan.context.settings.allow, problems)) and is_valid:
        raise LacksConsent(problems.refusal(), plan, steps, lacking)
    problems.raise_errors()


def _read(
    connect: Connect, settings: Settings, stages: Stages, running: Stages, problems: Problems, uninstalling: bool
) -> tuple[StageReader, dict[str, Any]]:
    """Return the reader, whose cluster is then complete, and each stage's facts."""
    facts, uses_pools = dict[str, Any](), needs_pools(running)

    def objects() -> None:
        namespaces = partial(reader.list_all, [Listing(KNOWN_KINDS["Namespace"])])
        install = settings.of(InstallSettings)
        controller = partial(reader.read_controller, install.kueue_version if install.is_external else None)
        all_at_once(controller, reader.read_queues, reader.read_device_classes, namespaces)
        read_managers_objects(reader)
        if uses_pools and not (uninstalling or settings.workers):
            reader.read_outside_pods()
        reader.kueue_config = needed_kueue_config(settings, stages, known_workers(settings, reader.cluster))
        for stage in stages if uses_pools else ():
            stage.observe(reader)
        for stage in running:
            if stage.read:
                facts[stage.name] = stage.read(reader)
            else:
                reader.list_all(our_objects(stage.kinds))
        if not uses_pools and (counts_device_classes(settings, reader.cluster) or takes_turns(settings)):
            reader.read_hardware()

    try:
        reader = StageReader(connect(), settings, [stage.name for stage in running], problems, uninstalling)
        reader.read_lock()
        reader.add_kinds(k for stage in stages for k in stage.kinds if k.key not in (*KNOWN_KINDS, *KUEUE_KINDS))
        # The nodes are the longest listing, so they are read alongside the rest.
        all_at_once(objects, *([reader.read_hardware] if uses_pools else []))
        if uses_pools and settings.capacity == "working" and not uninstalling:
            reader.read_draining_nodes(outages_of(settings, reader.cluster).is_draining)
    except Failure as failure:
        if not problems.errors:
            raise
        problems.error("The cluster", str(failure))
        problems.raise_errors()
    return reader, facts
