"""Keeps a namespace that has left the inventory from getting accelerators outside every queue."""

from __future__ import annotations

from collections.abc import Collection

from ..._engine.context import Context
from ..._inventory.wording import join_truncated
from ..._kube.names import CLOSED, MODE_LABEL
from ..._kube.objects import Objects, Ref, is_terminating, labels_of
from ..._model.integrations import Integrations
from ..._policy.cel import has_accelerators
from ..._policy.validating import Check, Policy
from .pod_specs import SPECS, TEMPLATE_CHANGED, template_rules
from .variables import AdmissionSettings


def closed_namespaces(context: Context, after: Objects, managed: Collection[str]) -> set[str]:
    """Return the namespaces whose policies refused unqueued work, and that now have no queue at all."""
    if context.settings.of(AdmissionSettings).admission_mode == "disabled":
        return set()
    queued = {*managed, *(Ref.of(queue).namespace for queue in after.of("LocalQueue"))}
    modes = {
        name: mode
        for namespace in context.cluster.objects.of("Namespace")
        if (mode := labels_of(namespace).get(MODE_LABEL)) in ("deny", CLOSED)
        if (name := Ref.of(namespace).name) not in queued and not is_terminating(namespace)
    }
    if closing := sorted(name for name, mode in modes.items() if mode != CLOSED):
        context.problems.warn(
            f"These namespaces have no queue any more, and stay closed to accelerators: {join_truncated(closing, 20)}. "
            f"To open one to them without any quota: kubectl label namespace {closing[0]} {MODE_LABEL}-"
        )
    return set(modes)


def closed_policy(integrations: Integrations) -> Policy:
    return Policy(
        "gpufleet-closed-namespaces",
        template_rules(integrations),
        conditions={"changed": TEMPLATE_CHANGED},
        checks=[
            Check(
                f"!{SPECS}.exists(s, {has_accelerators('s')})",
                "This namespace no longer belongs to a team, so it gets no accelerators. Use a team's namespace, or "
                f"ask an administrator to list it again, or to remove its label {MODE_LABEL}.",
            )
        ],
    )
