"""Reads the cluster's PriorityClasses, and which of them the teams' work used before the policies refused them."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from ..._engine.stage_reader import StageReader
from ..._inventory.wording import join_truncated
from ..._kube.client import concurrently, ignoring_forbidden
from ..._kube.kinds import KNOWN_KINDS
from ..._kube.names import DEFAULT_TEAM, MODE_LABEL, POD_PRIORITIES_ANNOTATION
from ..._kube.objects import Obj, Ref, condition, dig, labels_of
from ..._kube.pod_spec import has_ended
from ..._model.namespaces import listed_namespaces
from ..._policy.validating import POLICY
from .variables import AdmissionSettings

PRIORITY_POLICY = "gpufleet-pod-priority"
# Kubernetes keeps this prefix for its own classes.
SYSTEM_PREFIX = "system-"
VARIABLE = "gpufleet_allowed_pod_priority_classes"
_WITH_TEMPLATES = ("Job", "CronJob", "Deployment", "StatefulSet", "DaemonSet")


@dataclass
class PodPriorities:
    # Classes that evict nobody, and the global default, which every pod gets anyway.
    harmless: list[str] = field(default_factory=list)
    preempting: list[str] = field(default_factory=list)
    # The preempting classes that stay allowed, because work used them when its namespace came under the policy.
    kept: list[str] = field(default_factory=list)
    # The values above 0, which Kueue takes for a job's priority. The global default is left out.
    values: dict[str, int] = field(default_factory=dict)

    def changed(self, added: Sequence[Obj], removed: Collection[str] = ()) -> PodPriorities:
        replaced = {*removed, *(obj["metadata"]["name"] for obj in added)}
        harmless, preempting = set(self.harmless) - replaced, set(self.preempting) - replaced
        values = {name: value for name, value in self.values.items() if name not in replaced}
        for obj in added:
            name, counts = obj["metadata"]["name"], obj["value"] > 0 and not obj.get("globalDefault")
            (preempting if counts and obj.get("preemptionPolicy") != "Never" else harmless).add(name)
            values |= {name: obj["value"]} if counts else {}
        kept = [name for name in self.kept if name not in removed]
        return PodPriorities(sorted(harmless), sorted(preempting), kept, dict(sorted(values.items())))


def read_pod_priorities(reader: StageReader) -> PodPriorities | None:
    """Return the classes as they are, or else as a run with more rights has recorded them. None if neither is known."""
    recorded, refusing = _recorded(reader), _refusing_namespaces(reader)
    if not reader.cluster.serves(KNOWN_KINDS["PriorityClass"]):
        return None
    with ignoring_forbidden():
        return _survey(reader, recorded, refusing)
    reader.problems.warn(
        "This account may not list the PriorityClasses or the work that uses them, so the policies "
        f"{'go by an earlier run' if recorded else 'refuse only the system classes'}. See awx/rbac/plan.yaml."
    )
    return recorded


def _survey(reader: StageReader, recorded: PodPriorities | None, refusing: dict[str, Obj]) -> PodPriorities:
    found = PodPriorities().changed(reader.client.list_objects(KNOWN_KINDS["PriorityClass"]))
    allowed = set(reader.settings.of(AdmissionSettings).allowed_pod_priority_classes)
    refused = {name for name in found.preempting if name not in allowed and not name.startswith(SYSTEM_PREFIX)}
    kept = refused.intersection(recorded.kept if recorded else ())
    entering = {name for name, obj in refusing.items() if not recorded or labels_of(obj).get(MODE_LABEL) != "deny"}
    # An inventory that has the variable is up to date, so there a class is kept only while it is in use.
    expires = bool(kept) and "allowed_pod_priority_classes" in reader.settings.given
    if entering or expires:
        users = _users(reader, set(refusing), with_pods=bool(refused))
        new = {name: [ref for ref in refs if ref.namespace in entering] for name, refs in users.items()}
        kept = (kept & users.keys() if expires else kept) | {name for name in refused if new.get(name)}
        for name in sorted(name for name in new.keys() - allowed if name.startswith(SYSTEM_PREFIX) and new[name]):
            reader.problems.warn(
                f"These name the PriorityClass {name}, so their next pods will be refused: "
                f"{join_truncated(map(str, sorted(new[name])), 20)}. Remove their priorityClassName."
            )
    if kept:
        reader.problems.warn(
            f"Teams' work already used the PriorityClasses {join_truncated(sorted(kept), 20)}, so they stay allowed, "
            f"although such pods can evict other teams' behind Kueue's back. Set {VARIABLE} to those that you accept. "
            "The others are then refused once nothing uses them."
        )
    found.kept = sorted(kept)
    return found


def _recorded(reader: StageReader) -> PodPriorities | None:
    policy = reader.cluster.objects.get(Ref(POLICY, "", PRIORITY_POLICY))
    try:
        return PodPriorities(**json.loads(dig(policy, "metadata", "annotations", POD_PRIORITIES_ANNOTATION)))
    except (TypeError, ValueError):
        return None


def _refusing_namespaces(reader: StageReader) -> dict[str, Obj]:
    """Return the existing namespaces that will have the mode deny."""
    settings, default = reader.settings, reader.settings.of(AdmissionSettings).admission_mode
    modes = {team.name: team.admission_mode for team in settings.teams}
    listed = listed_namespaces(settings) or {DEFAULT_TEAM: None}
    return {
        name: obj
        for name, team in listed.items()
        if (modes.get(team or "") or default) == "deny"
        and (obj := reader.cluster.objects.get(Ref("Namespace", "", name)))
    }


def _users(reader: StageReader, namespaces: set[str], with_pods: bool) -> dict[str, list[Ref]]:
    """Return the unfinished work in these namespaces, by the class that it names.

    Workloads stand for the other kinds of job. Pods stand for everything else, and are the longest listing.
    """
    kinds = [KNOWN_KINDS[name] for name in (*_WITH_TEMPLATES, *(["Pod"] if with_pods else []))]

    def uses(obj: Obj) -> list[tuple[str, Ref]]:
        if obj["metadata"]["namespace"] not in namespaces or _has_ended(obj):
            return []
        return [(name, Ref.of(obj)) for spec in _pod_specs(obj) if (name := dig(spec, "priorityClassName"))]

    users = defaultdict(list)
    for listed in concurrently(lambda kind: reader.work.list_as(kind, uses), filter(reader.cluster.serves, kinds)):
        for name, ref in (use for of_object in listed for use in of_object):
            users[name].append(ref)
    for workload in reader.work.workloads if "Workload" in reader.cluster.api.kinds else ():
        for name in {each.pod_priority_class for each in workload.pod_sets} - {""}:
            users[name] += [workload.ref] if workload.ref.namespace in namespaces else []
    return {name: refs for name, refs in users.items() if refs}


def _has_ended(obj: Obj) -> bool:
    ended = (condition(obj, name).get("status") == "True" for name in ("Complete", "Failed"))
    return has_ended(obj) or any(ended)


def _pod_specs(obj: Obj) -> list[Obj | None]:
    spec = obj.get("spec")
    return [spec, dig(spec, "template", "spec"), dig(spec, "jobTemplate", "spec", "template", "spec")]
