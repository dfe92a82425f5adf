"""The mutating policy that gives the outermost object of a new job what it leaves out."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from ..._engine.context import Context
from ..._kube.names import (
    DEFAULT_PRIORITY_ANNOTATION,
    DEFAULT_RUNTIMES_ANNOTATION,
    FILLED_IN_ANNOTATION,
    MODE_LABEL,
    PRIORITY_LABEL,
    QUEUE_LABEL,
    SHARED_QUEUES_ANNOTATION,
    TIME_LIMIT_LABEL,
)
from ..._kube.objects import Obj
from ..._model.integrations import Integrations
from ..._policy import cel
from ..._policy.cel import literal
from ..._policy.mutating import MutatingKinds, MutatingPolicy, add, add_entry
from ..._policy.validating import StagePolicies, work_rules
from ..admission import pod_defaults
from .default_checks import needs_mutating
from .kept_defaults import kept_defaults_policy
from .operator_kinds import IS_UNKNOWN_MPIJOB, uses_ray_cluster
from .pod_specs import IS_POD, label_for_workloads, outermost
from .priority_policies import NAMED_BY_CLIENT
from .priority_rights import pod_classes
from .queue_policies import ENDLESS, IS_PLAIN, USERS_OWN_QUEUE
from .team_rules import annotation, of_queue

# Its Jobs get their defaults as they are made, but only it knows its user.
_IS_CRON_JOB = "(request.kind.kind == 'CronJob')"
# The variables that hold a label's default, each with the label and the words for the job's annotation.
_LABELS = {
    "usersQueue": (QUEUE_LABEL, "queue"),
    "priority": (PRIORITY_LABEL, "priority"),
    "seconds": (TIME_LIMIT_LABEL, "time limit"),
}


def default_policies(
    context: Context, integrations: Integrations, of_stages: Sequence[StagePolicies]
) -> list[MutatingPolicy]:
    """Return the policies. One gives all defaults, as some depend on others and policies run in no fixed order."""
    elsewhere = " || ".join(f"({each.takes_over})" for each in of_stages) or "false"
    variables, patches = _label_variables(integrations, elsewhere), _label_patches()
    filled = " + ".join(f"(variables.{name} == '' ? [] : ['{words}'])" for name, (_, words) in _LABELS.items())
    if needs_mutating(context.settings):
        variables |= pod_defaults.variables(f"!{_IS_CRON_JOB} && !{IS_PLAIN}", elsewhere)
        filled += f" + (size(variables.pods) == 0 ? [] : {pod_defaults.FILLED})"
        patches.append(f"(size(variables.pods) == 0 ? [] : {pod_defaults.PATCHES})")
    annotations = literal("/metadata/annotations")
    patches += [
        f"(has(object.metadata.annotations) ? [] : [{add(annotations, '{}')}])",
        "[" + add_entry(annotations, literal(FILLED_IN_ANNOTATION), "variables.filled.join(', ')") + "]",
    ]
    policy = MutatingPolicy(
        "gpufleet-defaults",
        work_rules(integrations, "CREATE"),
        conditions={
            "outermost": outermost(integrations),
            # An operator would undo the changes to its service, which Kueue refuses.
            "no-operators-service": f"""size({cel.controllers_of("object")}) == 0
                || !(request.kind.group == 'apps' || request.kind.kind in ['LeaderWorkerSet', 'Notebook'])""",
            "own-pods": f"!{IS_UNKNOWN_MPIJOB} && !{uses_ray_cluster('object')}",
        },
        variables={**variables, "filled": filled},
        patches=[f"size(variables.filled) == 0 ? [] : {' + '.join(patches)}"],
    )
    return [policy, kept_defaults_policy()] if needs_mutating(context.settings) else [policy]


def mutating_objects(
    policies: list[MutatingPolicy], kinds: MutatingKinds, exempt: Sequence[str], modes: Iterable[str]
) -> list[Obj]:
    selector = {"matchExpressions": [{"key": MODE_LABEL, "operator": "In", "values": sorted(modes)}]}
    return [
        obj
        for each in policies
        for obj in (each.object(kinds, exempt), each.binding(kinds, namespaceSelector=selector))
    ]


def _label_variables(integrations: Integrations, elsewhere: str) -> dict[str, str]:
    own_queue = f"{cel.label_of('object', QUEUE_LABEL)}.hasValue()"
    template_queue = f"{cel.label_of('dyn(object).spec.template', QUEUE_LABEL)}.hasValue()"
    # A service's label reaches its pods only if Kueue queues the service itself.
    on_template = f"""request.kind.group in ['apps', ''] && !{IS_POD}
        && (!(request.kind.kind in ['Deployment', 'StatefulSet']) || (!{own_queue} && {template_queue}))"""
    names_pod_class = f"size({pod_classes('object')}) > 0 && (!{IS_POD} || {NAMED_BY_CLIENT})"
    or_default = f"queue != '' ? queue : {cel.default_queue(integrations)}"
    return {
        "named": label_for_workloads("object", QUEUE_LABEL),
        "usersQueue": f"""variables.named != '' || {annotation(SHARED_QUEUES_ANNOTATION)} == '' || {IS_PLAIN}
            || {elsewhere} ? '' : {USERS_OWN_QUEUE}""",
        "queue": cel.let("queue", "variables.named + variables.usersQueue", or_default),
        "priority": f"""variables.queue == '' || {_IS_CRON_JOB} || {annotation(DEFAULT_PRIORITY_ANNOTATION)} == ''
            || {label_for_workloads("object", PRIORITY_LABEL)} != '' || ({names_pod_class})
            ? '' : string({annotation(DEFAULT_PRIORITY_ANNOTATION)})""",
        "seconds": cel.let(
            "n",
            of_queue(DEFAULT_RUNTIMES_ANNOTATION),
            f"""n < 0 || {_IS_CRON_JOB} || {ENDLESS} || {IS_PLAIN}
                || {cel.label_of("object", TIME_LIMIT_LABEL)}.hasValue() ? '' : string(n)""",
        ),
        "labelled": f"{_IS_CRON_JOB} ? '/spec/jobTemplate' : {on_template} ? '/spec/template' : ''",
    }


def _label_patches() -> list[str]:
    def label(name: str, holder: str) -> str:
        patch = add_entry(f"{holder} + '/metadata/labels'", literal(_LABELS[name][0]), f"variables.{name}")
        return f"(variables.{name} == '' ? [] : [{patch}])"

    def mapping(unless: str, pointer: str) -> str:
        return f"({unless} ? [] : [{add(literal(pointer), '{}')}])"

    template = "dyn(object).spec.jobTemplate"
    # The pod template of a service always has labels, for its selector.
    return [
        mapping("has(object.metadata.labels)", "/metadata/labels"),
        mapping(f"!{_IS_CRON_JOB} || has({template}.metadata)", "/spec/jobTemplate/metadata"),
        mapping(f"!{_IS_CRON_JOB} || {template}.?metadata.?labels.hasValue()", "/spec/jobTemplate/metadata/labels"),
        label("usersQueue", "variables.labelled"),
        label("priority", "variables.labelled"),
        label("seconds", "''"),
    ]
