"""Warns of KAI's services whose queue a namespace's policy will not accept."""

from __future__ import annotations

from collections.abc import Iterable

from ..._engine.comparison import Comparison
from ..._inventory.wording import join_truncated
from ..._kube.names import KAI_QUEUES_ANNOTATION, MODE_LABEL
from ..._kube.objects import Ref, annotations_of, dig, labels_of
from ..._model.patches import MetadataPatch
from .names import kai_names
from .variables import kai_pools


def warn_of_stray_kai_work(comparison: Comparison, patches: Iterable[MetadataPatch]) -> None:
    context, read = comparison.context, comparison.running.objects
    if not kai_pools(context.settings):
        return

    def routes(text: str | None) -> set[str]:
        return set((text or "").split(",")) - {""}

    # Each namespace that the policy starts to guard, or that loses a queue, and what it will accept.
    narrowed = {}
    for patch in patches:
        live, accepted = context.cluster.objects.get(patch.ref), routes(patch.annotations.get(KAI_QUEUES_ANNOTATION))
        if live and patch.labels[MODE_LABEL] == "deny":
            before = routes(annotations_of(live).get(KAI_QUEUES_ANNOTATION))
            if labels_of(live).get(MODE_LABEL) != "deny" or before - accepted or (accepted and not before):
                narrowed[patch.ref.name] = accepted
    if not narrowed:
        return
    names, strays = kai_names(context), []
    for obj in (*read("Deployment"), *read("StatefulSet"), *read("CronJob"), *context.cluster.daemon_sets):
        owner, ref = obj["spec"].get("jobTemplate", obj), Ref.of(obj)
        template = owner["spec"]["template"]
        labels = {**(dig(template, "metadata", "labels") or {}), **(dig(owner, "metadata", "labels") or {})}
        route = f"{labels.get(names.queue_label)}={labels.get(names.pool_label)}"
        uses_kai = template["spec"].get("schedulerName") == names.scheduler_name
        if uses_kai and route not in narrowed.get(ref.namespace, {route}):
            strays.append(str(ref))
    if strays:
        context.problems.warn(
            "These use KAI outside their team's queues, so their next pods will not start: "
            f"{join_truncated(strays, 20)}. Set their labels {names.queue_label} and {names.pool_label}, or start "
            "with the admission mode warn."
        )
