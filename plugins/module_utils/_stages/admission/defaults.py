"""Gives a job the default priority class and time limit, where the cluster has mutating policies."""

from __future__ import annotations

from ..._engine import cel
from ..._engine.context import Context
from ..._engine.mutating_policy import MutatingKinds, MutatingPolicy, read_mutating_kinds
from ..._engine.policy import ACTIONS, POLICY
from ..._engine.reader import Reader, our_objects
from ..._inventory.settings import Settings
from ..._inventory.wording import join_truncated
from ..._kube.names import (
    DEFAULT_PRIORITY_ANNOTATION,
    DEFAULT_RUNTIMES_ANNOTATION,
    MODE_LABEL,
    MUTATES_ANNOTATION,
    PRIORITY_LABEL,
    QUEUE_LABEL,
    TIME_LIMIT_LABEL,
)
from ..._kube.objects import Obj, dig
from ..._model.integrations import Integrations
from .pod_specs import IS_POD, label_for_workloads, outermost, queue_for_workloads, work_rules
from .priority_policies import NAMED_BY_CLIENT
from .priority_rights import pod_classes
from .queue_policies import ENDLESS, IS_PLAIN
from .team_rules import annotation, of_queue
from .variables import AdmissionSettings


def wanted_defaults(settings: Settings) -> list[str]:
    """Return the paths of the settings that need a mutating policy."""
    queues = (queue for team in settings.teams for queue in (team.all_queues[0], *team.queues))
    return [
        *(f"{each.path}.default" for each in settings.priority_classes if each.default),
        *(f"{each.path}.default_runtime" for each in queues if each.default_runtime),
    ]


def read_defaults(reader: Reader) -> MutatingKinds | None:
    """List our mutating policies. Whoever has never had any needs neither the requests nor the rights for that."""
    policies = reader.snapshot.objects.of(POLICY)
    has_some = any(dig(policy, "metadata", "annotations", MUTATES_ANNOTATION) for policy in policies)
    if not (has_some or wanted_defaults(reader.settings)):
        return None
    if kinds := read_mutating_kinds(reader.client, reader.snapshot):
        reader.snapshot.other_kinds |= {kind.key: kind for kind in (kinds.policy, kinds.binding)}
        reader.list_all(our_objects((kinds.policy, kinds.binding)))
    return kinds


def default_objects(context: Context, integrations: Integrations, kinds: MutatingKinds | None) -> list[Obj]:
    if not (wanted := wanted_defaults(context.settings)):
        return []
    if not kinds:
        context.problems.warn(
            f"{join_truncated(wanted)}: the cluster has no MutatingAdmissionPolicy, which Kubernetes has by default "
            "from 1.36. So no job gets a default, and each must carry its own label."
        )
        return []
    policy, exempt = _policy(integrations), context.settings.of(AdmissionSettings).admission_exempt_users
    selector = {"matchExpressions": [{"key": MODE_LABEL, "operator": "In", "values": sorted(ACTIONS)}]}
    return [policy.object(kinds, exempt), policy.binding(kinds, selector)]


def _policy(integrations: Integrations) -> MutatingPolicy:
    own_queue = f"{cel.label_of('object', QUEUE_LABEL)}.hasValue()"
    template_queue = f"{cel.label_of('dyn(object).spec.template', QUEUE_LABEL)}.hasValue()"
    # A service's label reaches its pods only if Kueue queues the service itself.
    on_template = f"""request.kind.group in ['apps', ''] && !{IS_POD}
        && (!(request.kind.kind in ['Deployment', 'StatefulSet']) || (!{own_queue} && {template_queue}))"""
    names_pod_class = f"size({pod_classes('object')}) > 0 && (!{IS_POD} || {NAMED_BY_CLIENT})"

    def label(path: str, key: str, value: str) -> str:
        escaped = key.replace("/", "~1")
        return f"{value} == '' ? [] : [JSONPatch{{op: 'add', path: {path} + '/labels/{escaped}', value: {value}}}]"

    return MutatingPolicy(
        "gpufleet-defaults",
        # The Jobs of a CronJob get theirs as they are made.
        [each for each in work_rules(integrations, "CREATE") if each["resources"] != ["cronjobs"]],
        conditions={
            "outermost": outermost(integrations),
            # An operator would take the labels off its service again, which Kueue refuses.
            "no-operators-service": f"request.kind.group != 'apps' || size({cel.controllers_of('object')}) == 0",
        },
        variables={
            "queue": queue_for_workloads(integrations),
            "priority": f"""variables.queue == '' || {label_for_workloads("object", PRIORITY_LABEL)} != ''
                || ({names_pod_class}) ? '' : string({annotation(DEFAULT_PRIORITY_ANNOTATION)})""",
            "seconds": f"""{ENDLESS} || {IS_PLAIN} || {cel.label_of("object", TIME_LIMIT_LABEL)}.hasValue() ? ''
                : {cel.let("n", of_queue(DEFAULT_RUNTIMES_ANNOTATION), "n < 0 ? '' : string(n)")}""",
        },
        patches=[
            """has(object.metadata.labels) || variables.priority + variables.seconds == '' ? []
                : [JSONPatch{op: 'add', path: '/metadata/labels', value: {}}]""",
            label(f"({on_template} ? '/spec/template/metadata' : '/metadata')", PRIORITY_LABEL, "variables.priority"),
            label("'/metadata'", TIME_LIMIT_LABEL, "variables.seconds"),
        ],
    )
