"""A team's `renamed_from`: its waiting jobs move at once, and its running jobs finish where they are.

The LocalQueues of the former name lead to the new ClusterQueue, so no job needs an edit. While the former ClusterQueue
runs jobs, it keeps the team's quota. The two then share a cohort, in which the new one borrows whatever is free.
"""

from __future__ import annotations

from dataclasses import replace

from ..._engine.stage_reader import StageReader
from ..._inventory.settings import Settings, Team
from ..._kube.names import QUEUE_SUFFIXES, RENAMED_SUFFIX, TEAM_LABEL
from ..._kube.objects import Obj, Objects, Ref, dig, is_terminating, labels_of, stage_of
from ..._model.namespaces import listed_namespaces


def former_names(settings: Settings) -> dict[str, str]:
    """Return the new name of each ClusterQueue that a renamed team may have had."""
    return {
        team.renamed_from + queue.key.removeprefix(team.name) + suffix: queue.key + suffix
        for team in settings.teams
        if team.renamed_from
        for queue in team.all_queues
        for suffix in QUEUE_SUFFIXES
    }


def former_name(team: Team, queue: str) -> str | None:
    return team.renamed_from and team.renamed_from + queue.removeprefix(team.name)


def read_finishing(reader: StageReader) -> set[str]:
    """Return the former ClusterQueues that still run jobs. Their statuses lag, so the Workloads decide."""
    live = reader.cluster.objects
    ours = {Ref.of(queue).name for queue in live.of("ClusterQueue") if stage_of(queue) and not is_terminating(queue)}
    if not (former := ours & former_names(reader.settings).keys()) or "Workload" not in reader.cluster.api.kinds:
        return set()
    return former.intersection(item.cluster_queue for item in reader.work.workloads)


def leftovers(settings: Settings, live: Objects) -> set[Ref]:
    """Return what renaming leaves behind. It goes even without pruning, or its quota would count twice."""
    names = former_names(settings)
    refs = [Ref("ClusterQueue", "", name) for name in names]
    refs += [Ref("Cohort", "", name + RENAMED_SUFFIX) for name in names.values()]
    return {ref for ref in refs if ref in live}


def moves_with_its_team(settings: Settings, live: Obj | None, wanted: Obj | None) -> bool:
    """Tell whether a LocalQueue is to lead to its ClusterQueue's new name."""
    new = former_names(settings).get(dig(live, "spec", "clusterQueue") or "")
    return new is not None and new == dig(wanted, "spec", "clusterQueue")


def with_former_namespaces(settings: Settings, live: Objects) -> Settings:
    """Let a renamed team keep the namespace that was named after it, as jobs cannot move to another."""
    listed = listed_namespaces(settings)

    def completed(team: Team) -> Team:
        former = team.renamed_from or ""
        namespace = live.get(Ref("Namespace", "", former))
        if not namespace or is_terminating(namespace) or former in listed or team.namespaces != [team.name]:
            return team
        is_its_own = labels_of(namespace).get(TEAM_LABEL) in (former, team.name)
        return replace(team, namespaces=[team.name, former]) if is_its_own else team

    return replace(settings, teams=list(map(completed, settings.teams)))
