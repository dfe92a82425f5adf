"""The policies that refuse a priority or a topology level which does not exist. Such work would wait for ever."""

from __future__ import annotations

from ..._inventory.settings import Settings
from ..._kube.names import KUEUE_PREFIX, LEVELS_ANNOTATION, PRIORITIES_ANNOTATION, PRIORITY_LABEL
from ..._model.integrations import Integrations
from ..._policy.cel import CREATING, literal, truncated
from ..._policy.pod_sets import templates_of
from ..._policy.validating import Check, Policy, work_rules
from .pod_specs import (
    TEMPLATE_CHANGED,
    label_changed,
    label_for_workloads,
    outermost,
    queue_for_workloads,
    template_rules,
)

_LEVEL_KEYS = [f"{KUEUE_PREFIX}podset-{kind}-topology" for kind in ("required", "preferred", "slice-required")]
_UNCONSTRAINED_KEY = f"{KUEUE_PREFIX}podset-unconstrained-topology"


def name_policies(settings: Settings, integrations: Integrations) -> list[Policy]:
    queue = queue_for_workloads(integrations)
    return [_priorities(integrations, queue, bool(settings.priority_classes)), _levels(integrations, queue)]


def _priorities(integrations: Integrations, queue: str, listed: bool) -> Policy:
    named = label_for_workloads("object", PRIORITY_LABEL)
    return Policy(
        "gpufleet-priority-names",
        work_rules(integrations, "CREATE", "UPDATE"),
        conditions={
            "names-one": f"{named} != '' && ({CREATING} || {label_changed(PRIORITY_LABEL)})",
            "outermost": outermost(integrations),
        },
        variables={
            "named": named,
            "queue": queue,
            "known": f"namespaceObject.metadata.?annotations[?'{PRIORITIES_ANNOTATION}'].orValue(variables.named)",
        },
        checks=[
            Check(
                "variables.queue == '' || variables.named in variables.known.split(',')",
                "Its priority class does not exist.",
                truncated(
                    f"""'There was no priority class "' + variables.named + '" at the last run of site.yml, and '
                    + 'without it Kueue never queues this. ' + (variables.known == ''
                        ? 'There are none, so remove the label {PRIORITY_LABEL}.'
                        : 'Valid: ' + variables.known.replace(',', ', ') + '.')"""
                ),
            )
        ],
        failure_policy="Ignore",
        # Where the inventory lists no classes, someone else may be making them.
        advisory=not listed,
    )


def _levels(integrations: Integrations, queue: str) -> Policy:
    unmet = f"""(k in {literal(_LEVEL_KEYS)} && !(a[k] in variables.levels))
        || (k == '{_UNCONSTRAINED_KEY}' && a[k] == 'true' && variables.levels == [''])"""
    annotations = f"{templates_of('object')}.map(t, t.?metadata.?annotations.orValue({{}}))"
    return Policy(
        "gpufleet-topology-names",
        template_rules(integrations),
        conditions={"changed": TEMPLATE_CHANGED, "outermost": outermost(integrations)},
        variables={
            "queue": queue,
            "levels": f"""namespaceObject.metadata.?annotations[?'{LEVELS_ANNOTATION}'].orValue('').split(',')
                .map(entry, entry.startsWith(variables.queue + '='), entry.split('=')[1])""",
            "unmet": f"""{annotations}.map(a, a.filter(k, {unmet}).map(k, string(k) + ': ' + string(a[k])).join(', '))
                .filter(text, text != '')""",
        },
        checks=[
            Check(
                "size(variables.unmet) == 0 || size(variables.levels) == 0",
                "No flavor of its queue has the topology that it asks for.",
                "size(variables.unmet) == 0 ? '' : "
                + truncated(
                    """'This ' + request.kind.kind + ' can never start in the queue "' + variables.queue
                    + '": no flavor can meet ' + variables.unmet[0] + '. ' + (variables.levels == ['']
                        ? 'None has a topology, so remove the annotation.'
                        : 'Valid levels: ' + variables.levels.join(', ') + '.')"""
                ),
            )
        ],
        failure_policy="Ignore",
    )
