"""The policies that refuse a priority or a topology level which does not exist. Such work would wait for ever."""

from __future__ import annotations

from ..._engine import cel
from ..._engine.cel import CREATING, label_of, let, literal, truncated
from ..._engine.policy import Check, Policy, job_rules, rule, service_rules
from ..._inventory.settings import Settings
from ..._kube.names import KUEUE_PREFIX, LEVELS_ANNOTATION, PRIORITIES_ANNOTATION, PRIORITY_LABEL, QUEUE_LABEL
from ..._model.integrations import Integrations
from .pod_specs import IS_POD, TEMPLATE_CHANGED, template_rules

_LEVEL_KEYS = [f"{KUEUE_PREFIX}podset-{kind}-topology" for kind in ("required", "preferred", "slice-required")]
_UNCONSTRAINED_KEY = f"{KUEUE_PREFIX}podset-unconstrained-topology"


def name_policies(settings: Settings, integrations: Integrations) -> list[Policy]:
    # Kueue goes by the outermost job, which was checked when it was submitted.
    outermost = f"""size({cel.controllers_of("object")}) == 0
        || (!{IS_POD} && request.kind.group != 'apps' && !{cel.owned_by("object", integrations.jobs)})"""
    queue = let("named", _label("object", QUEUE_LABEL), f"named != '' ? named : {cel.default_queue(integrations)}")
    return [
        _priorities(integrations, outermost, queue, bool(settings.priority_classes)),
        _levels(integrations, outermost, queue),
    ]


def _label(obj: str, key: str) -> str:
    """Return CEL for the label that the object's Workloads go by, or for ''."""
    inner = f"""(request.kind.kind == 'CronJob' ? {label_of(f"dyn({obj}).spec.jobTemplate", key)}
        : request.kind.group in ['apps', ''] && !{IS_POD}
            ? {label_of(obj, key)}.or({label_of(f"dyn({obj}).spec.template", key)})
        : {label_of(obj, key)})"""
    return f"string({inner}.orValue(''))"


def _priorities(integrations: Integrations, outermost: str, queue: str, listed: bool) -> Policy:
    operations = ("CREATE", "UPDATE")
    named = _label("object", PRIORITY_LABEL)
    return Policy(
        "gpufleet-priority-names",
        [
            *job_rules(integrations, *operations),
            rule("batch", ["cronjobs"], *operations),
            *service_rules(*operations),
            rule("", ["pods"], *operations),
        ],
        conditions={
            "names-one": f"{named} != '' && ({CREATING} || {named} != {_label('oldObject', PRIORITY_LABEL)})",
            "outermost": outermost,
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


def _levels(integrations: Integrations, outermost: str, queue: str) -> Policy:
    unmet = f"""(k in {literal(_LEVEL_KEYS)} && !(a[k] in variables.levels))
        || (k == '{_UNCONSTRAINED_KEY}' && a[k] == 'true' && variables.levels == [''])"""
    annotations = f"{cel.templates_of('object')}.map(t, t.?metadata.?annotations.orValue({{}}))"
    return Policy(
        "gpufleet-topology-names",
        template_rules(integrations),
        conditions={"changed": TEMPLATE_CHANGED, "outermost": outermost},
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
