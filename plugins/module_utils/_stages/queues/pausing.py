"""Holds the queues of a paused team.

The hold is on its LocalQueues, as Kueue cannot take borrowed quota back from a ClusterQueue that is held.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ..._engine.changes import Change, Steps
from ..._engine.comparison import Comparison
from ..._engine.context import Context
from ..._guards.drain import Drain
from ..._guards.vacating import Vacating
from ..._kube.names import PAUSED_ANNOTATION, TEAM_LABEL
from ..._kube.objects import Obj, Ref, annotations_of, dig, labels_of, with_metadata


def with_paused_queues(context: Context, objects: list[Obj]) -> list[Obj]:
    paused = {team.name: team for team in context.settings.teams if team.paused}
    if others := [pool.name for pool in context.fleet.pools.values() if not pool.uses_kueue]:
        for team in paused.values():
            context.problems.error(
                f"{team.path}.paused", f"cannot hold jobs in {others[0]}, which is no pool of Kueue's."
            )

    def held(obj: Obj) -> Obj:
        if obj["kind"] != "LocalQueue" or not (team := paused.get(labels_of(obj).get(TEAM_LABEL, ""))):
            return obj
        spec = {**obj["spec"], "stopPolicy": "HoldAndDrain" if team.paused == "drain" else "Hold"}
        return with_metadata({**obj, "spec": spec}, "annotations", {PAUSED_ANNOTATION: "true"})

    return list(map(held, objects)) if paused else objects


def drain_paused(steps: Steps, comparison: Comparison, changes: Iterable[Change], wanted: dict[Ref, Obj]) -> None:
    """Add the steps that evict the jobs of the teams that this run drains, and that risk."""
    queues = [
        wanted[change.ref]
        for change in changes
        if change.action == "update" and PAUSED_ANNOTATION in annotations_of(wanted[change.ref])
        if dig(wanted[change.ref], "spec", "stopPolicy") == "HoldAndDrain"
    ]
    if queues:
        settings = comparison.context.settings
        vacating = replace(Vacating.of(list(map(Ref.of, queues)), []), stays=True)
        drain = Drain(steps, comparison.comparer, "drain" in settings.allow, settings.require_plan)
        drain.subject = "the paused queues"
        steps.risks += drain.vacate(vacating, vacating.holding(comparison.work), queues)
