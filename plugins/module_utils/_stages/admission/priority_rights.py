"""The policy that keeps a priority class for the teams that it lists."""

from __future__ import annotations

from collections.abc import Sequence

from ..._inventory.settings import Settings
from ..._kube.names import (
    DENIED_PRIORITIES_ANNOTATION,
    HIGHEST_PRIORITY_ANNOTATION,
    PRIORITIES_ANNOTATION,
    PRIORITY_LABEL,
    QUEUE_LABEL,
)
from ..._model.integrations import Integrations
from ..._policy import cel
from ..._policy.cel import CREATING, literal, truncated
from ..._policy.pod_sets import templates_of
from ..._policy.validating import Check, Policy, StagePolicies, work_rules
from .pod_priorities import PodPriorities
from .pod_specs import IS_POD, label_changed, label_for_workloads, queue_for_workloads, scheduled_elsewhere
from .priority_policies import NAMED_BY_CLIENT
from .team_rules import annotation, submitted


def pod_classes(obj: str, elsewhere: str = "false") -> str:
    """Return CEL for the PriorityClasses from which Kueue may take the priority. Kubeflow has a field of its own."""
    of_pods = f"""{templates_of(obj)}.map(t, has(t.spec), t.spec)
        .map(s, !{elsewhere}, string(s.?priorityClassName.orValue('')))"""
    of_kubeflow = f"string(dyn({obj}).?spec.?runPolicy.?schedulingPolicy.?priorityClass.orValue(''))"
    return f"({of_pods} + [{of_kubeflow}]).filter(name, name != '')"


def priority_rights(
    settings: Settings, integrations: Integrations, found: PodPriorities | None, of_stages: Sequence[StagePolicies]
) -> list[Policy]:
    if all(each.teams is None for each in settings.priority_classes):
        return []
    changes = map(label_changed, (QUEUE_LABEL, PRIORITY_LABEL))
    values = literal({"": 0, **(found.values if found else {})})
    # A pod carries the value of its class, so this also covers a class that was made since the last run.
    value = (
        f"{IS_POD} ? ({NAMED_BY_CLIENT} ? int(dyn(object).spec.?priority.orValue(0)) : 0) : {values}[?name].orValue(0)"
    )
    usable = f"{annotation(PRIORITIES_ANNOTATION)}.split(',').filter(name, name != '' && !(name in variables.denied))"
    advice = cel.let(
        "usable",
        usable,
        f"""size(usable) == 0 ? 'No class may be used here, so leave it out.'
        : 'The label {PRIORITY_LABEL} may name: ' + usable.join(', ') + '.'""",
    )
    policy = Policy(
        "gpufleet-priority-rights",
        work_rules(integrations, "CREATE", "UPDATE"),
        conditions={
            "changed": " || ".join([CREATING, *changes, f"{pod_classes('object')} != {pod_classes('oldObject')}"]),
            "submitted": submitted(integrations),
        },
        variables={
            "queue": queue_for_workloads(integrations),
            "named": label_for_workloads("object", PRIORITY_LABEL),
            "denied": f"{annotation(DENIED_PRIORITIES_ANNOTATION)}.split(',')",
            "highest": annotation(HIGHEST_PRIORITY_ANNOTATION),
            # With the label, Kueue does not look at the pods' class.
            "tooHigh": f"""variables.highest == '' || variables.named != '' || variables.queue == '' ? []
                : {pod_classes("object", scheduled_elsewhere(of_stages))}
                    .filter(name, ({value}) > int(variables.highest))""",
        },
        checks=[
            Check(
                "variables.named == '' || !(variables.named in variables.denied)",
                "Its priority class is kept for other teams.",
                truncated(f"""'The priority class "' + variables.named + '" is kept for other teams. ' + {advice}"""),
            ),
            Check(
                "size(variables.tooHigh) == 0",
                "Its PriorityClass gives it a priority that is kept for other teams.",
                "size(variables.tooHigh) == 0 ? '' : "
                + truncated(
                    f"""'The PriorityClass "' + variables.tooHigh[0] + '" would give this a priority above '
                    + variables.highest + ', which is kept for other teams. Remove priorityClassName. ' + {advice}"""
                ),
            ),
        ],
    )
    return [policy]
