"""Names the rules of teams and departments that KAI cannot keep."""

from __future__ import annotations

from collections.abc import Sequence

from ..._engine.context import Context
from ..._inventory.organisation import Organisation
from ..._inventory.settings import Owner, Team
from ..._inventory.wording import join_truncated
from ..._kube.objects import dig
from ..._model.division import Division
from ..._model.fleet import Pool
from ..queues.quota_spec import can_use


def check_team_rules(context: Context, pools: list[Pool], divisions: dict[str, Division]) -> None:
    organisation = Organisation(context.settings)
    for pool in pools:
        grants = divisions[pool.name].grants
        for team in context.settings.teams:
            for queue in (queue for queue in team.queues if pool.name in queue.quota):
                context.problems.error(f"{queue.path}.quota.{pool.name}", "a team has only one queue in a KAI pool.")
            if all(can_use(pool, grants[key]) for key in organisation.lineage(team.name)):
                _check_team(context, team, pool)
    _warn_of_teams(context, pools, divisions)


def _check_team(context: Context, team: Team, pool: Pool) -> None:
    """Refuse a promise or a limit that would not hold in the pool. Warn of what only has no effect there."""
    lacking = {
        "preemptible": (not team.preemptible, "KAI also evicts within a queue, by the priorities of its jobs"),
        "max_runtime": (team.max_runtime is not None, "KAI has no time limits"),
        "max_gpus": (team.max_gpus is not None, "KAI has no limit on one job"),
    }
    remedy = f"Remove it, or give the team no quota there, no share, and `borrow: {{{pool.name}: false}}`."
    for key, (is_set, why) in lacking.items():
        if is_set:
            context.problems.error(f"{team.path}.{key}", f"would not hold in the pool {pool.name}: {why}. {remedy}")
    for key in (key for key in ("default_runtime", "per_user", "spec") if getattr(team, key)):
        context.problems.warn(f"{team.path}.{key} is for Kueue, and has no effect in the KAI pool {pool.name}.")


def _warn_of_teams(context: Context, pools: list[Pool], divisions: dict[str, Division]) -> None:
    teams, problems = context.settings.teams, context.problems

    def names(chosen: Sequence[Owner]) -> str:
        return join_truncated(team.name for team in chosen)

    if keeping := [
        each
        for each in (*context.settings.departments, *teams)
        if any(divisions[pool.name].grants[each.key].lending for pool in pools)
    ]:
        problems.warn(f"KAI has no lending limit, so its pools lend the idle quota of {names(keeping)} all the same.")
    if ordered := [team for team in teams if team.strict_order]:
        problems.warn(
            f"KAI has no strict order, so in its pools small jobs of {names(ordered)} can overtake large ones."
        )
    if ruled := [each.name for each in context.settings.priority_classes if each.default or each.teams is not None]:
        problems.warn(
            f"KAI goes by the pods' PriorityClass, so the rules on {join_truncated(ruled)} do not hold in its pools."
        )
    if dig(context.kueue.config, "manageJobsWithoutQueueName"):
        problems.warn("Kueue holds back every unlabelled job (manageJobsWithoutQueueName), KAI's included.")
    elif defaulting := [team for team in teams if team.default_queue]:
        problems.warn(f"With default_queue, Kueue claims every job of {names(defaulting)}, so none can reach KAI.")
    if not teams:
        problems.warn(f"There is no team, so nobody has a queue in {join_truncated(pool.name for pool in pools)}.")
