"""Reads the objects in a cluster, and tries the result against it without writing."""

from __future__ import annotations

from .._cluster.reader import Listing, Reader
from .._inventory.problems import Problems
from .._inventory.wording import join_truncated
from .._kube.client import ApiError, Client
from .._kube.failure import Failure
from .._kube.kinds import KNOWN_KINDS, QUEUEING_KINDS, KindInfo
from .._kube.objects import Obj, Ref
from .._policy.mutating import read_mutating_kinds
from .._run.pipeline import plan_run
from .._stages.registry import STAGE_NAMES
from .findings import Findings
from .kaiwo import KAIWO_KINDS


def read_live(client: Client, findings: Findings) -> list[tuple[Obj, str]]:
    reader = Reader(client)
    reader.read_queues()
    reader.list_all([Listing(KNOWN_KINDS["Namespace"])])
    reader.read_controller()
    findings.live = cluster = reader.cluster
    findings.mutates = bool(read_mutating_kinds(reader))
    objects = [obj for kind in QUEUEING_KINDS for obj in cluster.objects.of(kind)]
    for name, group in KAIWO_KINDS.items():
        if versions := cluster.groups.get(group):
            try:
                objects += client.list_objects(KindInfo(name, f"{group}/{versions[0]}", f"{name.lower()}s", False))
            except ApiError as error:
                # The group also holds Kaiwo's job kinds, so it may be served without this one.
                if error.status != 404:
                    raise
    return [(obj, "") for obj in objects]


def trial_plan(client: Client, variables: Obj, findings: Findings) -> None:
    """Plan what site.yml would do with the variables."""
    problems = Problems()
    try:
        plan, _ = plan_run({**variables, "gpufleet_allow": ["adopt"]}, STAGE_NAMES, lambda: client, problems)
    except Failure as failure:
        errors = dict.fromkeys(map(str, problems.errors)) or [str(failure)]
        findings.notes += [f"site.yml would stop at this: {error}" for error in errors]
        return
    pruned = (Ref.of(obj) for desired in plan.desired.values() for obj in desired.pruned)
    if deleted := sorted(str(ref) for ref in pruned if ref.kind in QUEUEING_KINDS):
        findings.notes.append(f"With these variables alone, site.yml will delete {join_truncated(deleted, 50)}.")
    flavors = {flavor.name for flavor in plan.context.settings.resource_flavors}
    if plan.fleet and (shared := sorted(flavors & plan.fleet.pools.keys())):
        findings.notes.append(
            f"Flavors that have the name of a discovered pool: {join_truncated(shared)}. They stay as they are. "
            "Before you add gpufleet_teams, declare those pools under other names in gpufleet_pools."
        )
