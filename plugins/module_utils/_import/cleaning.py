"""Keeps the objects that site.yml can manage, mended and without the server's defaults."""

from __future__ import annotations

import copy
from typing import Any

from .._inventory.crd_schema import conform
from .._inventory.kubernetes_fields import NAME_IN_LABEL, OBJECT_NAME
from .._inventory.kueue_objects import checked_object
from .._inventory.problems import Problems
from .._kube.kueue_api import is_stopped
from .._kube.objects import Obj, Objects, Ref, condition, is_terminating
from .findings import Findings
from .mending import mend_quotas
from .shapes import OFFLINE_API

# Written out, `stopPolicy: None` would make every run undo a hold that someone has set by hand.
_DEFAULTS = {
    "stopPolicy": "None",
    "queueingStrategy": "BestEffortFIFO",
    "flavorFungibility": {"whenCanBorrow": "MayStopSearch", "whenCanPreempt": "TryNextFlavor"},
    "preemption": {
        "reclaimWithinCohort": "Never",
        "withinClusterQueue": "Never",
        "borrowWithinCohort": {"policy": "Never"},
    },
}


def clean_objects(findings: Findings) -> Objects:
    """Return the objects that site.yml can manage. An invalid one is an error in a file, and skipped in a cluster."""
    kept = []
    for obj in sorted(findings.objects.values(), key=Ref.of):
        ref, problems = Ref.of(obj), Problems()
        active = condition(obj, "Active") if findings.is_live(ref) else {}
        if ref.kind == "AdmissionCheck":
            findings.leave_out(ref, "no variable holds it. Use the module admission_check.")
        elif is_terminating(obj):
            findings.not_carried.append(f"{ref}: it is being deleted.")
        elif ref.kind == "ClusterQueue" and active.get("status") == "False" and not is_stopped(obj):
            message = str(active.get("message")).rstrip(".")
            findings.leave_out(ref, f"it is not Active, and site.yml would wait for it ({message}).")
        elif clean := _cleaned(obj, findings, problems):
            kept.append(clean)
        elif findings.is_live(ref):
            findings.leave_out(ref, f"site.yml would refuse it. {problems.errors[0]}")
        else:
            for error in problems.errors:
                findings.problems.error(error.path, error.message)
    return Objects(kept)


def _cleaned(obj: Obj, findings: Findings, problems: Problems) -> Obj | None:
    ref = Ref.of(obj)
    path = findings.paths[ref]
    names = NAME_IN_LABEL if ref.kind in ("LocalQueue", "WorkloadPriorityClass") else OBJECT_NAME
    names.read(ref.name, f"{path}.name", problems)
    content = {key: value for key, value in obj.items() if key not in ("apiVersion", "kind", "metadata", "status")}
    if ref.kind != "WorkloadPriorityClass" and content.get("spec") is None:
        content["spec"] = {}
    # A copy, as YAML aliases may share one quota between several queues.
    content = conform(copy.deepcopy(content), OFFLINE_API.schemas[ref.kind], path, problems)
    known = ("value", "description") if ref.kind == "WorkloadPriorityClass" else ("spec",)
    for key in content.keys() - known:
        problems.error(f"{path}.{key}", f"is not a field of a {ref.kind}. Check its indentation.")
    if problems.errors:
        return None
    clean = {"apiVersion": obj["apiVersion"], "kind": ref.kind, "metadata": obj["metadata"], **content}
    if ref.kind in ("ClusterQueue", "Cohort"):
        findings.mended += [f"{ref}: {change}" for change in mend_quotas(clean)]
    if "spec" in clean:
        clean["spec"] = _without(clean["spec"], _DEFAULTS)
    # Check a copy: the check reformats quantities, and the file should keep the source's spelling.
    return clean if checked_object(copy.deepcopy(clean), OFFLINE_API, path, problems) else None


def _without(spec: Obj, defaults: dict[str, Any]) -> Obj:
    result = {}
    for key, value in spec.items():
        if isinstance(value, dict) and isinstance(defaults.get(key), dict):
            if rest := _without(value, defaults[key]):
                result[key] = rest
        elif key not in defaults or value != defaults[key]:
            result[key] = value
    return result
