"""Names what a job lacks: a service account, Secret, ConfigMap or volume claim, or a resource claim that counts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ..._inventory.wording import join_truncated
from ..._kube.kubectl import kubectl
from ..._kube.objects import Ref, dig
from ..._model.scheduling.needs import Need
from ..report.records import Pod
from ..report.wording import quoted
from .finding import Finding
from .lookups import Lookups

# The reason of the event in which Kubernetes reports each kind as missing.
_REPORTED_AS = {"ServiceAccount": "FailedCreate", "PersistentVolumeClaim": "FailedScheduling"}


def with_missing(finding: Finding, lookups: Lookups, namespace: str, needs: Iterable[Need], pods: list[Pod]) -> Finding:
    """Return a finding that names what is missing, else the given one with what could not be checked."""
    starting = [pod for pod in pods if pod.pending and not pod.gates]
    wanted = {*needs, *(need for pod in starting for need in pod.needs)}
    missing, unchecked, evidence = [], [], []
    for ref in sorted(Ref(kind, namespace, name) for kind, name in wanted):
        if (exists := lookups.exists(ref)) is False:
            missing.append(ref)
        elif exists is None and (said := _reported(ref, lookups, starting)):
            missing.append(ref)
            evidence.append(f"{ref} could not be looked up, but {said}.")
        elif exists is None:
            unchecked.append(ref)
    notes = _unchecked(unchecked, lookups)
    if missing:
        return _missing(missing, [*evidence, *notes], finding)
    if finding.cause != "running":
        return replace(finding, details=[*finding.details, *notes])
    if not (notes and starting):
        return finding
    # A pod that waits for a volume shows no reason, and looks like one that pulls its image.
    return Finding(
        "pods_not_starting",
        f"{finding.reason} The pod {starting[0].ref.name} has not started yet.",
        "If this lasts, see whether the pod's events name something that is missing.",
        notes,
        commands=[kubectl(namespace, "describe", "pod", starting[0].ref.name)],
    )


def _reported(ref: Ref, lookups: Lookups, pods: list[Pod]) -> str:
    words = f'{ref.kind.lower()} "{ref.name}" not found'
    if complaint := next((pod.complaint for pod in pods if words in pod.complaint), ""):
        return f"its pod's status says {quoted(complaint)}"
    # Events outlive their cause, so those of earlier pods count only while the job has none.
    names = {pod.ref.name for pod in pods if not pod.complaint}
    for event in lookups.warnings(ref.namespace, _REPORTED_AS.get(ref.kind, "FailedMount")):
        if words in (event.get("message") or "") and (not pods or dig(event, "involvedObject", "name") in names):
            when = event.get("lastTimestamp") or event["metadata"]["creationTimestamp"]
            return f"an event of {when} says {quoted(event['message'])}"
    return ""


def _unchecked(refs: list[Ref], lookups: Lookups) -> list[str]:
    forbidden = [str(ref) for ref in refs if lookups.is_forbidden(ref)]
    skipped = [str(ref) for ref in refs if not lookups.is_forbidden(ref)]
    groups = {"this account may not read them": forbidden, "one run looks up only so many": skipped}
    return [f"Needed but not checked, as {why}: {join_truncated(names)}." for why, names in groups.items() if names]


def _missing(refs: list[Ref], details: list[str], otherwise: Finding) -> Finding:
    verb, them = ("does", "it") if len(refs) == 1 else ("do", "them")
    accounts = [ref for ref in refs if ref.kind == "ServiceAccount" and not ref.name.startswith("-")]
    return Finding(
        "missing_object",
        f"Its pods need {join_truncated(map(str, refs))}, which {verb} not exist.",
        f"Create {them}, or have an administrator do so, and the job starts by itself. If a name is wrong, delete the "
        "job and submit it again.",
        [*details, *([otherwise.reason] if otherwise.cause == "evicted" else [])],
        commands=[kubectl(ref.namespace, "create", "serviceaccount", ref.name) for ref in accounts],
    )


_AGAIN = "and submit the job again."
# Words of Kueue's message, and what to do then.
_ADVICE = {
    "use of resource claims": f"Name a ResourceClaimTemplate in place of the ResourceClaim, {_AGAIN}",
    "is not mapped in DRA": "If the DeviceClass exists, an administrator should run site.yml, which maps it.",
    "failed to get claim spec": "Create the ResourceClaimTemplate, or correct its name and submit the job again.",
    "uses DRA resources but": "An administrator should turn that feature gate on.",
    "ResourceClaimTemplate": f"Make a template that asks for an exact count of devices which exist, {_AGAIN}",
}


def uncountable_claim(said: str) -> Finding | None:
    advice = next((advice for words, advice in _ADVICE.items() if words in said), None)
    return Finding("claim", f"Kueue says {quoted(said)}.", advice) if advice else None
