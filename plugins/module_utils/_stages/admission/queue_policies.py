"""The policies for a queue's `max_runtime` and `max_gpus`, and for a team's `per_user`."""

from __future__ import annotations

from ..._inventory.settings import Settings
from ..._kube.names import (
    DEFAULT_RUNTIMES_ANNOTATION,
    MAX_GPUS_ANNOTATION,
    MAX_RUNTIMES_ANNOTATION,
    QUEUE_LABEL,
    SHARED_QUEUES_ANNOTATION,
    TIME_LIMIT_LABEL,
    USERS_PREFIX,
)
from ..._model.integrations import Integrations
from ..._policy import cel
from ..._policy.cel import CREATING, TRUSTED, let, truncated
from ..._policy.pod_sets import pod_sets_of, templates_of
from ..._policy.validating import Check, Policy, work_rules
from .pod_specs import IS_POD, SPECS, label_changed, label_for_workloads, queue_for_workloads
from .requests import accelerators_of
from .team_rules import annotation, of_queue, submitted

# Each pod of these is a Workload of its own, and is replaced when it ends.
ENDLESS = "(request.kind.kind in ['Deployment', 'DaemonSet', 'Notebook', 'ReplicaSet', 'ReplicationController'])"
# With a default queue, Kueue also queues the namespace's plain pods and services. The rules spare those.
IS_PLAIN = f"""((request.kind.group in ['apps', ''] || request.kind.kind in ['LeaderWorkerSet', 'Notebook'])
    && !{SPECS}.exists(s, {cel.has_accelerators("s")}))"""
USERS_OWN_QUEUE = f"""(namespaceObject.metadata.?annotations.orValue({{}}).map(k, k.startsWith('{USERS_PREFIX}')
    && namespaceObject.metadata.annotations[k] == request.userInfo.username,
    string(k).substring({len(USERS_PREFIX)})) + [''])[0]"""
_THE_QUEUE = """'The queue "' + variables.queue + '"'"""


def queue_policies(settings: Settings, integrations: Integrations, supplies_defaults: bool) -> list[Policy]:
    queues = [queue for team in settings.teams for queue in team.all_queues]
    policies = []
    if any(queue.max_runtime for queue in queues):
        policies.append(_time_limits(integrations, supplies_defaults))
    if any(queue.max_gpus is not None for queue in queues):
        policies.append(_job_sizes(integrations))
    if any(team.per_user for team in settings.teams):
        policies.append(_users(integrations))
    return policies


def _time_limits(integrations: Integrations, supplies_defaults: bool) -> Policy:
    # The Jobs of a CronJob get the default as they are made.
    gets_default = f"request.kind.kind == 'CronJob' && {of_queue(DEFAULT_RUNTIMES_ANNOTATION)} > 0"
    gets_default = gets_default if supplies_defaults else "false"
    place = "(request.kind.kind == 'CronJob' ? 'spec.jobTemplate.metadata' : 'it')"
    unlimited = f"{cel.QUEUES}.filter(q, !(',' + {annotation(MAX_RUNTIMES_ANNOTATION)}).contains(',' + q + '='))"
    elsewhere = let("open", unlimited, "size(open) == 0 ? '' : ', or use a queue without one: ' + open.join(', ')")
    return Policy(
        "gpufleet-time-limits",
        work_rules(integrations, "CREATE", "UPDATE"),
        conditions={
            "changed": f"{CREATING} || {label_changed(QUEUE_LABEL)} || {label_changed(TIME_LIMIT_LABEL)}",
            "submitted": submitted(integrations),
        },
        variables={
            "queue": queue_for_workloads(integrations),
            "most": of_queue(MAX_RUNTIMES_ANNOTATION),
            # Kueue does not read the limit from a StatefulSet's pod template.
            "given": f"""request.kind.kind == 'CronJob' ? {label_for_workloads("object", TIME_LIMIT_LABEL)}
                : string({cel.label_of("object", TIME_LIMIT_LABEL)}.orValue(''))""",
            "free": f"variables.most < 0 || {IS_PLAIN}",
        },
        checks=[
            Check(
                f"variables.free || !{ENDLESS}",
                "Its queue has a time limit, which work of this kind cannot keep.",
                truncated(
                    f"""{_THE_QUEUE} + ' has a time limit, which a ' + request.kind.kind
                    + ' cannot keep: it replaces each pod that is stopped. Submit a Job or a Pod' + {elsewhere} + '.'"""
                ),
            ),
            Check(
                f"""variables.free || {ENDLESS} || (variables.given == '' ? {gets_default}
                    : variables.given.matches('^[0-9]{{1,10}}$') && int(variables.given) > 0
                        && int(variables.given) <= variables.most)""",
                f"Its queue needs a time limit, in the label {TIME_LIMIT_LABEL}.",
                truncated(
                    f"""{_THE_QUEUE} + ' runs a job for at most ' + string(variables.most) + ' seconds, and this '
                    + request.kind.kind + (variables.given == '' ? ' states no limit' : ' asks for ' + variables.given)
                    + '. Give ' + {place} + ' the label {TIME_LIMIT_LABEL}: "' + string(variables.most)
                    + '", or less.'"""
                ),
            ),
        ],
    )


def _job_sizes(integrations: Integrations) -> Policy:
    def total(sets: str) -> str:
        return f"int(([0.0] + {sets}.map(p, ({ENDLESS} ? 1.0 : double(p.count)) * {accelerators_of('p.spec')})).sum())"

    return Policy(
        "gpufleet-job-sizes",
        work_rules(integrations, "CREATE", "UPDATE"),
        conditions={
            "changed": f"{CREATING} || {label_changed(QUEUE_LABEL)} || dyn(object).spec != dyn(oldObject).spec",
            # Kueue edits a job as it starts and stops it, which must never fail.
            "submitted": f"{CREATING} ? {submitted(integrations)} : {label_changed(QUEUE_LABEL)} || !{TRUSTED}",
        },
        variables={
            "queue": queue_for_workloads(integrations),
            "most": of_queue(MAX_GPUS_ANNOTATION),
            "podSets": pod_sets_of("object"),
            "asked": total("variables.podSets"),
            "grown": f"""{CREATING} || {label_changed(QUEUE_LABEL)}
                || variables.asked > {total(f"({pod_sets_of('oldObject')})")}""",
        },
        checks=[
            Check(
                "variables.most < 0 || size(variables.podSets) > 0 || !variables.grown",
                "Its queue limits the GPUs of one job, and no policy can tell how many this kind of work asks for. "
                "Submit another kind, such as a Job or a JobSet.",
            ),
            Check(
                "variables.most < 0 || variables.asked <= variables.most || !variables.grown",
                "This asks for more GPUs than its queue gives to one job.",
                "variables.most < 0 ? '' : "
                + truncated(
                    f"""{_THE_QUEUE} + ' gives one job at most ' + string(variables.most) + ' of its GPUs, and this '
                    + request.kind.kind + ' asks for ' + string(variables.asked) + '. Ask for fewer, or name '
                    + 'another queue in ' + {cel.NAME_A_QUEUE}"""
                ),
            ),
        ],
    )


def _users(integrations: Integrations) -> Policy:
    annotations, user = "namespaceObject.metadata.?annotations.orValue({})", "request.userInfo.username"
    templates = f"{templates_of('object')} != {templates_of('oldObject')}"
    return Policy(
        "gpufleet-users",
        work_rules(integrations, "CREATE", "UPDATE"),
        conditions={
            # Work that keeps making pods would otherwise run anyone's new template in its owner's turn.
            "changed": f"{CREATING} || {label_changed(QUEUE_LABEL)} || (!{IS_POD} && {templates})",
            "a-member": f"!{TRUSTED}",
        },
        variables={
            "queue": queue_for_workloads(integrations),
            "owner": f"{annotations}[?('{USERS_PREFIX}' + variables.queue)].orValue('')",
            "own": USERS_OWN_QUEUE,
            "shared": f"{annotation(SHARED_QUEUES_ANNOTATION)}.split(',')",
        },
        checks=[
            Check(
                f"variables.owner in ['', {user}]",
                "Its queue is another user's.",
                truncated(
                    f"""{_THE_QUEUE} + ' is only for ' + variables.owner + '. Set the label {QUEUE_LABEL} to '
                    + (variables.own != '' ? variables.own : variables.shared[0]) + '.'"""
                ),
            ),
            Check(
                f"""!(variables.queue in variables.shared) || variables.queue == '' || variables.own == ''
                || {IS_PLAIN}""",
                "The users of this team take turns, each through a queue of their own.",
                truncated(
                    f"'The users of this team take turns. Set the label {QUEUE_LABEL} to ' + variables.own + '.'"
                ),
            ),
        ],
    )
