"""The whole plan, from settings and a snapshot. Nothing here reads or writes a cluster."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from .._engine.context import Context
from .._engine.desired import Desired, Marks, leftovers
from .._engine.shrink import check_record_format, check_teams_remain
from .._inventory.problems import Problems
from .._inventory.settings import OPTIONAL_STAGES, Settings, Team
from .._kube.names import DEFAULT_TEAM
from .._kube.objects import Obj, Objects, Ref, stamped
from .._kube.version import OLDEST_KUEUE, Version
from .._model.division import Division
from .._model.fleet import Fleet, plan_fleet
from .._model.snapshot import Snapshot
from .._stages.admission.plan import plan_admission, refresh_limits
from .._stages.autoscaling.overlay_rules import Verdict
from .._stages.autoscaling.plan import plan_autoscaling
from .._stages.install.plan import installed_kueue, plan_install, released_kueue
from .._stages.install.release import Release
from .._stages.kai.names import with_running_names
from .._stages.kai.plan import plan_kai
from .._stages.queues.plan import plan_queues


@dataclass
class Plan:
    context: Context
    desired: dict[str, Desired] = field(default_factory=dict)
    pruned: dict[str, list[Obj]] = field(default_factory=dict)
    fleet: Fleet | None = None
    divisions: dict[str, Division] = field(default_factory=dict)
    overlays: Verdict = field(default_factory=Verdict)
    # The cluster's objects once the stages that make queues have run.
    after: Objects = field(default_factory=Objects)
    # New limits for the policies in force, when queues change without the admission stage.
    refreshed_limits: list[Marks] = field(default_factory=list)

    def add(self, stage: str, desired: Desired, pruned: list[Obj]) -> None:
        self.desired[stage] = replace(desired, objects=[stamped(obj, stage) for obj in desired.objects])
        self.pruned[stage] = pruned

    def uses(self, stage: str) -> bool:
        return stage in self.desired and bool(self.desired[stage].objects or self.pruned[stage])


def make_plan(
    settings: Settings, snapshot: Snapshot, release: Release | None, stages: Collection[str], problems: Problems
) -> Plan:
    """`release` is None when this run does not install Kueue, or could not load it."""
    kueue = released_kueue(release, settings, problems) if release else installed_kueue(snapshot)
    if "kai" not in stages:
        settings = with_running_names(settings, snapshot)
    context = Context(settings, snapshot, stages, kueue, problems)
    plan, live = Plan(context, after=snapshot.objects), snapshot.objects

    if release:
        desired = plan_install(context, release)
        # Parts of an old release are never left behind: its webhooks would block work.
        plan.add("install", desired, leftovers(live, desired.objects, "install"))
    if {"install", "queues", "admission"} & set(stages):
        _check_kueue(context)
    if set(stages) == {"install"}:
        return plan

    check_record_format(context)
    plan.fleet = fleet = plan_fleet(settings, snapshot, problems)
    if "node_pools" in stages:
        plan.add("node_pools", Desired(marks=fleet.marks), [])
    may_be_unloaded = settings.prune and not (settings.teams or settings.damaged or context.allows("shrink"))
    if "queues" in stages and may_be_unloaded:
        check_teams_remain(context)
    if not (settings.teams or settings.cluster_queues or settings.damaged):
        context.settings = replace(settings, teams=[Team(DEFAULT_TEAM, "The default team")])
    if "queues" in stages:
        queues = plan_queues(context, fleet)
        plan.add("queues", queues.desired, queues.pruned)
        plan.divisions, plan.after = queues.divisions, queues.after
        plan.after.add(plan.desired["queues"].objects)
    if "kai" in stages:
        kai = plan_kai(context, fleet)
        plan.add("kai", kai.desired, kai.pruned)
        plan.divisions = dict(sorted({**plan.divisions, **kai.divisions}.items()))
        if plan.uses("kai"):
            gone = set(map(Ref.of, kai.pruned))
            plan.after = Objects([*(o for o in plan.after if Ref.of(o) not in gone), *plan.desired["kai"].objects])
    if "autoscaling" in stages:
        autoscaling = plan_autoscaling(context, fleet)
        plan.add("autoscaling", autoscaling.desired, autoscaling.pruned)
        plan.overlays = autoscaling.overlays
    if "queues" not in stages and may_be_unloaded and any(map(plan.pruned.get, OPTIONAL_STAGES)):
        check_teams_remain(context)
    if "admission" in stages and not problems.errors:
        desired = plan_admission(context, fleet, plan.after)
        plan.add("admission", desired, leftovers(live, desired.objects, "admission") if settings.prune else [])
    elif ("queues" in stages or plan.uses("kai")) and not problems.errors:
        plan.refreshed_limits = refresh_limits(context, fleet, plan.after)
    return plan


def _check_kueue(context: Context) -> None:
    kueue, settings, problems = context.kueue, context.settings, context.problems
    external = settings.kueue_install == "external"
    if "ClusterQueue" not in kueue.api.kinds:
        if external:
            problems.error("gpufleet_kueue_install", "is external, but the cluster has no Kueue. Install it first.")
        elif "install" not in context.stages:
            problems.error("Kueue", "is not installed. Run the role install first, or all of site.yml.")
    elif not kueue.deployment:
        problems.warn("Kueue's CRDs are there, but its controller was not found. No job starts without it.")
    if kueue.version and kueue.version.series < OLDEST_KUEUE:
        problems.error(
            "Kueue", f"{kueue.version} is older than {Version(*OLDEST_KUEUE)}, the oldest supported release."
        )
    if external and settings.kueue_version and kueue.version and not kueue.version.same_as(settings.kueue_version):
        problems.error("gpufleet_kueue_version", f"is {settings.kueue_version}, but the cluster runs {kueue.version}.")
