"""The admission stage: a Job or JobSet in a managed namespace must name a queue."""

from __future__ import annotations

from .._core.names import QUEUE_LABEL
from .._core.objects import Objects, Ref, is_ours, new_object
from .context import Context
from .desired import Desired, Marks
from .fleet import Fleet

MODE_LABEL = "gpufleet/admission"
_ACTIONS = {"deny": ["Deny"], "warn": ["Warn"], "audit": ["Audit"]}


def plan_admission(context: Context, fleet: Fleet, after: Objects) -> Desired:
    """`after` holds the cluster's objects as they will be once the earlier stages have run."""
    mode = context.settings.admission_mode
    managed = {queue["metadata"]["namespace"] for queue in after.of("LocalQueue") if is_ours(queue)}
    if mode == "disabled":
        managed = set()
    marks = [Marks(Ref("Namespace", "", name), {MODE_LABEL: mode}) for name in sorted(managed)]
    releases = [Marks(Ref("Namespace", "", name), {MODE_LABEL: None}) for name in after.names("Namespace") - managed]
    if not managed:
        return Desired([], marks, releases)
    rules = [
        {"apiGroups": [group], "apiVersions": ["*"], "operations": ["CREATE"], "resources": [plural]}
        for group, plural in (("batch", "jobs"), ("jobset.x-k8s.io", "jobsets"))
    ]
    validation = {
        "expression": f"object.metadata.?labels[?'{QUEUE_LABEL}'].orValue('') != ''",
        "message": f"Work in this namespace must name a queue, with the label {QUEUE_LABEL}.",
    }
    policy = {"failurePolicy": "Fail", "matchConstraints": {"resourceRules": rules}, "validations": [validation]}
    binding = {
        "policyName": "gpufleet-queue",
        "validationActions": _ACTIONS[mode],
        "matchResources": {"namespaceSelector": {"matchLabels": {MODE_LABEL: mode}}},
    }
    objects = [
        new_object("ValidatingAdmissionPolicy", "gpufleet-queue", spec=policy),
        new_object("ValidatingAdmissionPolicyBinding", f"gpufleet-queue-{mode}", spec=binding),
    ]
    return Desired(objects, marks, releases)
