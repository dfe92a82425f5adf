"""The policies on a pod's PriorityClass. With a high one, kube-scheduler evicts other pods whatever their quota."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace

from ..._engine.context import Context
from ..._inventory.wording import join_truncated
from ..._kube.names import POD_PRIORITIES_ANNOTATION, PRIORITY_LABEL
from ..._kube.objects import compact_json
from ..._model.integrations import Integrations
from ..._policy.cel import literal, truncated
from ..._policy.validating import Check, Policy, StagePolicies
from .pod_priorities import PRIORITY_POLICY, SYSTEM_PREFIX, VARIABLE, PodPriorities
from .pod_specs import IS_POD, SPECS, TEMPLATE_CHANGED, is_among, scheduled_elsewhere, template_rules
from .variables import AdmissionSettings

_NAME = "s.?priorityClassName.orValue('')"
# The API server records who set each field before it gives a pod the global default class, so that one has no owner.
NAMED_BY_CLIENT = """dyn(object).metadata.?managedFields.optMap(entries, entries.exists(entry,
    entry.?fieldsV1[?'f:spec'][?'f:priorityClassName'].hasValue())).orValue(true)"""
# A pod carries the value of its class, so this also covers a class that was made since the last run.
_POD_PREEMPTS = f"""{IS_POD} && s.?priority.orValue(0) > 0 && s.?preemptionPolicy.orValue('') != 'Never'
    && {NAMED_BY_CLIENT}"""


def priority_policies(
    context: Context, integrations: Integrations, found: PodPriorities | None, of_stages: Sequence[StagePolicies]
) -> list[Policy]:
    listed = context.settings.of(AdmissionSettings).allowed_pod_priority_classes
    if found is None:
        return [_preempting(integrations, set(listed), "false")]
    if missing := sorted(set(listed).difference(found.harmless, found.preempting)):
        context.problems.warn(f"{VARIABLE} lists {join_truncated(missing)}, but the cluster has no such PriorityClass.")
    allowed, elsewhere = set(listed), scheduled_elsewhere(of_stages)
    preempts = f"!{elsewhere} && ({is_among(_NAME, found.preempting)} || {_POD_PREEMPTS})"
    recorded = replace(found, kept=sorted(allowed.intersection(found.preempting)))
    record = {POD_PRIORITIES_ANNOTATION: compact_json(asdict(recorded))}
    lists_classes = bool(listed or context.settings.priority_classes)
    return [
        replace(_preempting(integrations, allowed, preempts), annotations=record),
        replace(_unknown(integrations, found, allowed), advisory=not lists_classes),
    ]


def _preempting(integrations: Integrations, allowed: set[str], preempts: str) -> Policy:
    refused = f"{_NAME} != '' && !{is_among(_NAME, allowed)} && ({_NAME}.startsWith('{SYSTEM_PREFIX}') || {preempts})"
    why = (
        "would let kube-scheduler evict other teams' pods, whatever their quota. Remove priorityClassName: the label "
        f"{PRIORITY_LABEL} sets a job's place in its queue. An administrator can list the class in {VARIABLE}."
    )
    return Policy(
        PRIORITY_POLICY,
        template_rules(integrations),
        conditions={"changed": TEMPLATE_CHANGED},
        variables={"refused": f"{SPECS}.filter(s, {refused}).map(s, string(s.priorityClassName))"},
        checks=[_naming("refused", "Its PriorityClass " + why, "'The PriorityClass \"'", '" ' + why)],
    )


def _unknown(integrations: Integrations, found: PodPriorities, allowed: set[str]) -> Policy:
    """Report a class that does not exist. Its job would be admitted, and hold quota while its pods are refused."""
    usable = sorted({*found.harmless, *allowed.intersection(found.preempting)})
    valid = f"Valid: {join_truncated(usable, 20)}." if usable else "None may be used here, so remove priorityClassName."
    known = is_among(_NAME, ["", *found.harmless, *found.preempting, *allowed])
    return Policy(
        "gpufleet-pod-priority-names",
        # The API server itself refuses such a pod.
        template_rules(integrations, pods=False),
        conditions={"changed": TEMPLATE_CHANGED},
        variables={"unknown": f"{SPECS}.filter(s, !{known}).map(s, string(s.priorityClassName))"},
        checks=[
            _naming(
                "unknown",
                "Its PriorityClass does not exist.",
                "'There was no PriorityClass \"'",
                f'" at the last run of site.yml, and without it no pod can be made. {valid}',
            )
        ],
        failure_policy="Ignore",
    )


def _naming(variable: str, message: str, before: str, after: str) -> Check:
    """Return a check that the list in `variable` is empty, whose explanation names its first item."""
    empty = f"size(variables.{variable}) == 0"
    return Check(
        empty, message, f"{empty} ? '' : " + truncated(f"{before} + variables.{variable}[0] + {literal(after)}")
    )
