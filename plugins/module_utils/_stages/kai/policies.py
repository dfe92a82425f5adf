"""The policies for work that KAI schedules: it must reach a shard, through a queue of its own team."""

from __future__ import annotations

from collections import defaultdict

from ..._engine.context import Context
from ..._inventory.wording import join_truncated
from ..._kube.names import DEFAULT_QUEUE, KAI_QUEUES_ANNOTATION, POOL_LABEL, QUEUE_LABEL, TEAM_LABEL
from ..._kube.objects import Obj, Objects, labels_of, stage_of
from ..._model.fleet import Fleet
from ..._model.integrations import Integrations
from ..._model.taints import pool_taints
from ..._policy.cel import CREATING, controllers_of, label_of, let, literal, queue_of, truncated
from ..._policy.pod_sets import scheduled_by, templates_of
from ..._policy.validating import Check, Policy, StagePolicies, job_rules, rule, service_rules
from .api import KaiNames
from .names import kai_names
from .variables import kai_pools

# A list of [queue, pool].
_OWN = f"""namespaceObject.metadata.?annotations[?'{KAI_QUEUES_ANNOTATION}'].orValue('')
    .split(',').filter(q, q != '').map(q, q.split('='))"""
_IT = "(request.kind.kind == 'CronJob' ? 'spec.jobTemplate.metadata' : 'it')"


def kai_policies(context: Context, objects: Objects) -> StagePolicies | None:
    queues = _queues_by_team(context, objects)
    if not (queues or kai_pools(context.settings)):
        return None
    names = kai_names(context)
    owners = [
        *job_rules(Integrations.of(context.kueue), "CREATE", "UPDATE"),
        rule("batch", ["cronjobs"], "CREATE", "UPDATE"),
        *service_rules("CREATE", "UPDATE"),
    ]
    labelled = label_of(_labelled_part("object"), names.queue_label)
    return StagePolicies(
        policies=[_work(names, [*owners, rule("", ["pods"], "CREATE")], context.fleet), _pod_groups(names)],
        takes_over=f"{scheduled_by('object', names.scheduler_name)} || ({CREATING} && {labelled}.hasValue())",
        scheduler_name=names.scheduler_name,
        annotations={team: {KAI_QUEUES_ANNOTATION: text} for team, text in queues.items()},
    )


def _queues_by_team(context: Context, objects: Objects) -> dict[str, str]:
    """Return the value of each team's annotation. A queue that stays while its shard loses its nodes is left out."""
    pools = {pool.name for pool in kai_pools(context.settings)}
    entries = defaultdict(list)
    for queue in filter(stage_of, objects.of("Queue")):
        team, pool = labels_of(queue).get(TEAM_LABEL), labels_of(queue).get(POOL_LABEL, "")
        if team and (pool in pools or "node_pools" not in context.stages):
            entries[team].append(f"{queue['metadata']['name']}={pool}")
    return {team: ",".join(sorted(queues)) for team, queues in entries.items()}


def _labelled_part(obj: str) -> str:
    """Return CEL for the part of the object whose labels KAI reads."""
    return f"(request.kind.kind == 'CronJob' ? dyn({obj}).spec.jobTemplate : dyn({obj}))"


def _route(obj: str, names: KaiNames) -> str:
    """Return CEL for the fields that decide where each pod template goes. KAI prefers an owner's labels to a pod's."""
    owner = _labelled_part(obj)
    labels = [
        f"{label_of(owner, key)}.or({label_of('t', key)}).orValue('')" for key in (names.queue_label, names.pool_label)
    ]
    fields = [
        *labels,
        "t.?spec.?schedulerName.orValue('')",
        "t.?spec.?nodeName.orValue('')",
        queue_of(owner),
        queue_of("t"),
    ]
    return f"{templates_of(obj)}.map(t, [{', '.join(f'string({field})' for field in fields)}])"


def _work(names: KaiNames, rules: list[Obj], fleet: Fleet) -> Policy:
    scheduler, queue_label, pool_label = (
        literal(n) for n in (names.scheduler_name, names.queue_label, names.pool_label)
    )
    pools = [pool for pool in fleet.pools.values() if not pool.uses_kueue]
    taints = {
        pool.name: [[t["key"], t.get("value", "")] for t in pool_taints(pool.settings) if t["effect"] == "NoSchedule"]
        for pool in pools
    }
    offer = f"""(size(variables.own) == 0 ? 'This namespace has no KAI queue.' : 'Give ' + {_IT} + ' the labels '
        + variables.own.map(q, {queue_label} + '=' + q[0] + ' and ' + {pool_label} + '=' + q[1]).join(', or ') + '.')"""
    tolerated = """t.?spec.?tolerations.orValue([]).exists(o, o.?key.orValue('') in ['', string(taint[0])]
        && o.?effect.orValue('') in ['', 'NoSchedule']
        && (o.?operator.orValue('') == 'Exists' || o.?value.orValue('') == taint[1]))"""
    untolerated = f"""dyn({literal(taints)})[?variables.pool].orValue([]).filter(taint,
        !variables.templates.all(t, {tolerated})).map(taint, string(taint[0]))"""
    # A job's pods are accepted because the job was, so a job cannot leave KAI. Other kinds may move to Kueue.
    is_job = "!(request.kind.group in ['', 'apps']) && request.kind.kind != 'CronJob'"
    involved = f"""{scheduled_by("object", names.scheduler_name)}
        || (oldObject != null && {is_job} && {scheduled_by("oldObject", names.scheduler_name)})"""
    return Policy(
        "gpufleet-kai-work",
        rules,
        conditions={
            "for-kai": f"""{involved} || {label_of(_labelled_part("object"), names.queue_label)}.hasValue()""",
            "changed": f"{CREATING} || {_route('object', names)} != {_route('oldObject', names)}",
        },
        variables={
            "own": _OWN,
            "templates": templates_of("object"),
            "routes": _route("object", names),
            # A child may lack labels that its owner has. Its PodGroup is checked in its place.
            "judged": f"size({controllers_of('object')}) > 0 ? [] : variables.routes",
            "pool": "size(variables.judged) > 0 ? variables.judged[0][1] : ''",
            "untolerated": untolerated,
        },
        checks=[
            Check(
                "size(variables.routes) > 0",
                f"This has no pod template that a policy can read, so it cannot go to KAI. Remove {names.queue_label}.",
            ),
            Check(
                f"variables.routes.all(r, r[2] == {scheduler})",
                f"Work for a KAI queue needs schedulerName: {names.scheduler_name} in every pod template.",
            ),
            Check(
                "variables.routes.all(r, r[3] == '')",
                "A pod with a nodeName would bypass KAI and its quota. Use a node selector.",
            ),
            Check(
                "variables.routes.all(r, r[4] == '' && r[5] == '')",
                f"Work goes to either Kueue or KAI. Remove the label {QUEUE_LABEL}. If it says `{DEFAULT_QUEUE}`, "
                "Kueue has added it: a team with default_queue cannot use KAI.",
            ),
            Check(
                "variables.judged.all(r, variables.own.exists(q, q[0] == r[0]))",
                f"Work for KAI must name a queue of this namespace, with the label {names.queue_label}.",
                truncated(
                    let(
                        "named",
                        "(variables.judged.map(r, r[0]).filter(n, !variables.own.exists(q, q[0] == n)) + [''])[0]",
                        f"""(named == '' ? 'This ' + request.kind.kind + ' names no KAI queue. '
                        : 'The KAI queue "' + named + '" is not a queue of the namespace ' + request.namespace + '. ')
                        + {offer}""",
                    )
                ),
            ),
            Check(
                "variables.judged.all(r, variables.own.all(q, q[0] != r[0] || q[1] == r[1]))",
                f"No shard would ever see this. Give it its queue's pool in the label {names.pool_label}.",
                truncated(
                    f"""'No shard would ever see this ' + request.kind.kind + '. Give ' + {_IT} + ' the label '
                    + {pool_label} + '='
                    + (variables.own.filter(q, variables.judged.exists(r, r[0] == q[0])).map(q, q[1]) + [''])[0]
                    + '.'"""
                ),
            ),
            Check(
                "size(variables.untolerated) == 0",
                "Its pods must tolerate the taints of the pool.",
                truncated(
                    """'KAI adds no tolerations, and the nodes of ' + variables.pool + ' are tainted. Give its pods '
                    + variables.untolerated.map(k, '{key: ' + k + ', operator: Exists}').join(' and ')
                    + ' as tolerations.'"""
                ),
            ),
            *_selects_pool([pool.name for pool in pools if pool.autoscale_limits]),
        ],
    )


def _selects_pool(autoscaled: list[str]) -> list[Check]:
    if not autoscaled:
        return []
    selects = f"variables.templates.all(t, t.?spec.?nodeSelector[?'{POOL_LABEL}'].orValue('') == variables.pool)"
    return [
        Check(
            f"!(variables.pool in {literal(autoscaled)}) || {selects}",
            f"An autoscaler knows nothing of shards. For {join_truncated(autoscaled)}, pods need the nodeSelector "
            f"{POOL_LABEL}.",
            f"'An autoscaler knows nothing of shards. Give its pods the nodeSelector {POOL_LABEL}: ' + variables.pool",
        )
    ]


def _pod_groups(names: KaiNames) -> Policy:
    """Refuse PodGroups in another team's queue. KAI writes a pod's queue there, whatever kind its owner is."""

    def route(obj: str) -> str:
        return f"[string(dyn({obj}).spec.?queue.orValue('')), string({label_of(obj, names.pool_label)}.orValue(''))]"

    return Policy(
        "gpufleet-kai-groups",
        [rule("scheduling.run.ai", ["podgroups"], "CREATE", "UPDATE")],
        conditions={"changed": f"{CREATING} || {route('object')} != {route('oldObject')}"},
        checks=[
            Check(
                f"{route('object')} in {_OWN}",
                f"The labels {names.queue_label} and {names.pool_label} must name a queue of this namespace "
                f"and that queue's pool. The namespace's annotation {KAI_QUEUES_ANNOTATION} lists them.",
            )
        ],
    )
