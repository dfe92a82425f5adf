"""Which settings need a mutating policy, and what to say where one cannot act."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..._cluster.reader import Listing
from ..._engine.context import Context
from ..._engine.stage_reader import StageReader
from ..._inventory.settings import Settings, Team
from ..._inventory.wording import join_truncated
from ..._inventory.workload_defaults import WorkloadDefaults
from ..._kube.kinds import KNOWN_KINDS
from ..._policy.mutating import how_to_enable
from ..._policy.validating import StagePolicies
from .variables import AdmissionSettings


def defaults_of(settings: Settings, team: Team | None) -> WorkloadDefaults:
    return settings.of(AdmissionSettings).workload_defaults.under(team.workload_defaults if team else True)


def needs_mutating(settings: Settings) -> list[str]:
    """Return the paths of the settings that change pod templates. They are refused without mutating policies."""
    paths = ["gpufleet_workload_defaults"] if defaults_of(settings, None) else []
    for team in settings.teams:
        if isinstance(team.workload_defaults, WorkloadDefaults) and team.workload_defaults:
            paths.append(f"{team.path}.workload_defaults")
        if team.multi_node:
            paths.append(f"{team.path}.multi_node")
    return paths


def _default_labels(settings: Settings) -> list[str]:
    """Return the paths of the settings that give a label. Without mutating policies, jobs can bring their own."""
    queues = (queue for team in settings.teams for queue in (team.all_queues[0], *team.queues))
    return [
        *(f"{each.path}.default" for each in settings.priority_classes if each.default),
        *(f"{each.path}.default_runtime" for each in queues if each.default_runtime),
    ]


def wants_defaults(settings: Settings) -> bool:
    return bool(needs_mutating(settings) or _default_labels(settings) or any(team.per_user for team in settings.teams))


def read_for_defaults(reader: StageReader) -> None:
    """List what decides whether a namespace can have a default."""
    if reader.uninstalling or {"queues", "admission"}.isdisjoint(reader.stages):
        return
    every = [defaults_of(reader.settings, team) for team in (None, *reader.settings.teams)]
    needed = {
        "PersistentVolumeClaim": any(each.volumes for each in every),
        "ResourceQuota": any(each.per_gpu or each.ray for each in every),
    }
    reader.list_all(Listing(KNOWN_KINDS[kind]) for kind, is_needed in needed.items() if is_needed)


def check_scheduler_names(context: Context, of_stages: Sequence[StagePolicies]) -> None:
    settings = context.settings
    own = {f"{team.path}.workload_defaults": team.workload_defaults for team in settings.teams}
    for path, defaults in {"gpufleet_workload_defaults": defaults_of(settings, None), **own}.items():
        if not isinstance(defaults, bool) and defaults.scheduler_name in {each.scheduler_name for each in of_stages}:
            cause = "takes only work for its own queues, so every job for Kueue would be refused. Remove it."
            context.problems.error(f"{path}.scheduler_name", f"{defaults.scheduler_name} {cause}")


def check_without_mutating(context: Context) -> None:
    for path in needs_mutating(context.settings):
        context.problems.error(path, how_to_enable(context.cluster))
    if labels := _default_labels(context.settings):
        context.problems.warn(
            f"{join_truncated(labels)}: the cluster has no MutatingAdmissionPolicy, which Kubernetes has by default "
            "from 1.36, or this account may not list them. So no job gets a default, and each must carry its own label."
        )


def warn_of_spared_teams(context: Context, modes: Mapping[str, str]) -> None:
    settings, problems = context.settings, context.problems
    spared = [
        team.name
        for team in settings.teams
        if (team.multi_node or defaults_of(settings, team)) and not modes.keys() >= set(team.namespaces)
    ]
    if spared or (needs_mutating(settings) and not modes):
        whose = join_truncated(spared) or "every namespace"
        problems.warn(f"The admission mode of {whose} is disabled, so jobs there get no workload defaults.")
