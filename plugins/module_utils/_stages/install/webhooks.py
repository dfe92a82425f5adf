"""Kueue's webhooks fail closed, so those for jobs and pods must see managed namespaces only."""

from __future__ import annotations

from ..._kube.kinds import KUEUE_GROUP
from ..._kube.objects import Obj, with_metadata
from ..._kube.selectors import selector_matches
from ..._model.namespaces import NAME_LABEL

WEBHOOK_KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")


def is_for_workloads(webhook: Obj) -> bool:
    return {group for rule in webhook.get("rules") or [] for group in rule.get("apiGroups") or []} != {KUEUE_GROUP}


def for_kueue(configuration: Obj, selector: Obj) -> Obj:
    """Scope the webhooks, and tell AKS to leave their selectors alone. It would rewrite them after every run."""
    hooks = configuration["webhooks"]
    return {
        **with_metadata(configuration, "annotations", {"admissions.enforcer/disabled": "true"}),
        "webhooks": [{**hook, "namespaceSelector": selector} if is_for_workloads(hook) else hook for hook in hooks],
    }


def blocks_every_namespace(webhook: Obj) -> bool:
    """Tell whether the webhook blocks work in unmanaged namespaces while Kueue is down."""
    fails_closed = webhook.get("failurePolicy") != "Ignore" and not webhook.get("objectSelector")
    selected = selector_matches(webhook.get("namespaceSelector") or {}, {NAME_LABEL: "any-new-namespace"})
    return is_for_workloads(webhook) and fails_closed and selected
