"""Lets a team's members read what `explain` needs outside their namespaces, and nothing of another team."""

from __future__ import annotations

from collections import defaultdict

from ..._inventory.settings import Team
from ..._kube.kinds import KUEUE_GROUP
from ..._kube.names import MEMBERS_BINDING, TEAM_LABEL
from ..._kube.objects import Obj, Ref, labels_of, new_object, with_metadata
from .tenancy import MEMBER_ROLE

_OF_EVERYONE = (
    (KUEUE_GROUP, ["resourceflavors", "topologies", "workloadpriorityclasses"]),
    ("scheduling.k8s.io", ["priorityclasses"]),
)


def plan_member_views(teams: list[Team], objects: list[Obj]) -> list[Obj]:
    """Return a ClusterRole and its binding for each team with members. `objects` hold the teams' queues and rights."""
    owned: dict[tuple[str | None, str], list[Obj]] = defaultdict(list)
    for obj in objects:
        owned[labels_of(obj).get(TEAM_LABEL), obj["kind"]].append(obj)
    made = []
    for team in teams:
        binding = next((obj for obj in owned[team.name, "RoleBinding"] if Ref.of(obj).name == MEMBERS_BINDING), None)
        if not binding:
            continue
        own = (
            (KUEUE_GROUP, "clusterqueues", [Ref.of(obj).name for obj in owned[team.name, "ClusterQueue"]]),
            (KUEUE_GROUP, "cohorts", [Ref.of(obj).name for obj in owned[team.name, "Cohort"]]),
            ("", "namespaces", team.namespaces),
        )
        rules = [
            {"apiGroups": [group], "resources": plurals, "verbs": ["get", "list"]} for group, plurals in _OF_EVERYONE
        ]
        # A rule with an empty list of names would cover them all.
        rules += [
            {"apiGroups": [group], "resources": [plural], "resourceNames": sorted(names), "verbs": ["get"]}
            for group, plural, names in own
            if names
        ]
        name = f"{MEMBER_ROLE}-{team.name}"
        role = {**binding["roleRef"], "name": name}
        for obj in (
            new_object("ClusterRole", name, rules=rules),
            new_object("ClusterRoleBinding", name, roleRef=role, subjects=binding["subjects"]),
        ):
            made.append(with_metadata(obj, "labels", {TEAM_LABEL: team.name}))
    return made
