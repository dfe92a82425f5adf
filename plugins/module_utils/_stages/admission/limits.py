"""The policies that refuse what can never run. They fail open: work is let through if CEL cannot evaluate it.

They read the annotation that record.py formats. A flavor `f` is the list [name, maxima, node shapes, labels, taints].
"""

from __future__ import annotations

from ..._kube.names import (
    DEVICE_CLASS_PREFIX,
    HOSTNAME_LABEL,
    LEVELS_ANNOTATION,
    LIMITS_FORMAT,
    LIMITS_PREFIX,
    MIN_PARALLELISM_ANNOTATION,
    POOL_LABEL,
)
from ..._kube.objects import Obj
from ..._model.integrations import JOB, Integrations
from ..._model.job_kinds import JOB_KINDS
from ..._model.kueue import Kueue
from ..._model.releases import PARTIAL_ADMISSION, POD_LEVEL_RESOURCES
from ..._policy import cel
from ..._policy.cel import CREATING, cel_map, let, queue_of, truncated
from ..._policy.pod_sets import each_pod_set, pod_sets_of, pods_at_once
from ..._policy.validating import Check, Policy, rule
from .requests import charged, exceeds, number, scheduled, spelt, summed

_NEVER = """'This ' + request.kind.kind + ' can never start in the queue "' + variables.queue + '"'"""
_CHECKS = [
    Check(
        "size(variables.uncovered) == 0",
        "This asks for a resource that its queue cannot give.",
        "size(variables.uncovered) == 0 ? '' : variables.whyUncovered",
    ),
    Check(
        "size(variables.stuck) == 0",
        "This asks for more than its queue or any node can give.",
        "size(variables.stuck) == 0 ? '' : variables.whyStuck",
    ),
]
_TOGETHER = Check(
    "size(variables.sized) < 2 || size(variables.stuck) > 0 || variables.crowded == ''",
    "Its pods together ask for more than its queue can give.",
    "size(variables.sized) < 2 ? '' : " + truncated(f"{_NEVER} + '. ' + variables.crowded"),
)
_MISPLACED = Check(
    "variables.risk == ''",
    "Kueue may admit this to a flavor whose nodes are too small for its pods. Select the pool that suits it.",
    "variables.risk == '' ? '' : " + truncated("variables.risk"),
)
ONLY_FOR_REFUSALS = ("strangers", "uncovered", "stuck", "whyUncovered", "whyStuck")


def limit_policies(kueue: Kueue, integrations: Integrations) -> list[Policy]:
    pod_level = kueue.has(POD_LEVEL_RESOURCES)
    partial = kueue.has(PARTIAL_ADMISSION)
    top_level = f"!{cel.owned_by('object', integrations.jobs)}"
    moved = f"{CREATING} || {queue_of('object')} != {queue_of('oldObject')}"
    policies = []

    def add(name: str, matched: list[Obj], applies: str, queue: str, pod_sets: str, several: bool = False) -> None:
        variables = record_variables(queue, pod_sets, pod_level)
        policies.append(
            Policy(
                f"gpufleet-{name}-limits",
                matched,
                conditions={"applies": applies},
                variables={**variables, "crowded": _crowded()} if several else variables,
                checks=[*_CHECKS, _TOGETHER] if several else _CHECKS,
                failure_policy="Ignore",
            )
        )
        # Pods are left out, as their controllers would get the warning.
        if name not in ("pod", "service"):
            needed = {key: text for key, text in variables.items() if key not in ONLY_FOR_REFUSALS}
            policies.append(
                Policy(
                    f"gpufleet-{name}-node-sizes",
                    matched,
                    conditions={"applies": applies},
                    variables={**needed, **_misplacing_variables()},
                    checks=[_MISPLACED],
                    failure_policy="Ignore",
                    advisory=True,
                )
            )

    if JOB in integrations.jobs:
        grown = f"{_fewest_pods('object', partial)} > {_fewest_pods('oldObject', partial)}"
        pod_set = _pod_set("''", _fewest_pods("object", partial), "object.spec.template.spec")
        matched = [rule("batch", ["jobs"], "CREATE", "UPDATE")]
        add("job", matched, f"({moved} || {grown}) && {top_level}", queue_of("object"), f"[{pod_set}]")

        template = "object.spec.jobTemplate"
        queue = let("named", queue_of(template), f"named != '' ? named : {cel.default_queue(integrations)}")
        pod_set = _pod_set("''", _fewest_pods(template, partial), f"{template}.spec.template.spec")
        changed = f"{CREATING} || {template} != oldObject.spec.jobTemplate"
        add("cronjob", [rule("batch", ["cronjobs"], "CREATE", "UPDATE")], changed, queue, f"[{pod_set}]")
    custom = [kind for kind in JOB_KINDS.values() if kind.is_custom and kind.pod_sets and integrations.reach(kind)]
    if custom:
        grown = " > ".join(
            f"([0] + {each_pod_set(obj, lambda found: found.count, custom)}.map(n, int(n))).sum()"
            for obj in ("object", "oldObject")
        )
        rules = [rule(kind.group, [kind.plural], "CREATE", "UPDATE", version=kind.version) for kind in custom]
        # A LeaderWorkerSet without groups asks for nothing.
        applies = f"({moved} || {grown}) && {top_level} && dyn(object).spec.?replicas.orValue(1) != 0"
        add("podset", rules, applies, queue_of("object"), pod_sets_of("object", custom), several=True)
    if integrations.pod_based:
        pod_set, matched = _pod_set("''", "1", "object.spec"), [rule("", ["pods"], "CREATE", "UPDATE")]
        add("pod", matched, f"({moved}) && {cel.is_gated('object')}", queue_of("object"), f"[{pod_set}]")
        queue = let("own", queue_of("object"), f"own != '' ? own : {queue_of('dyn(object).spec.template')}")
        pod_set = _pod_set(
            "''", "[int(dyn(object).spec.?replicas.orValue(1)), 1].min()", "dyn(object).spec.template.spec"
        )
        changed = f"{moved} || dyn(object).spec.template != dyn(oldObject).spec.template"
        add(
            "service",
            [rule("apps", ["deployments", "statefulsets"], "CREATE", "UPDATE")],
            changed,
            queue,
            f"[{pod_set}]",
        )
    return policies


def _pod_set(name: str, count: str, spec: str) -> str:
    return cel_map(name=name, count=count, spec=spec)


def _fewest_pods(job: str, partial: bool) -> str:
    pods = pods_at_once(f"{job}.spec")
    if not partial:
        return pods
    least = f"{job}.?metadata.?annotations[?'{MIN_PARALLELISM_ANNOTATION}']"
    return f"({least}.hasValue() ? [int(dyn({least}.value())), {pods}].min() : {pods})"


def _sized(pod_level: bool, plain: bool) -> str:
    """Return CEL for each pod set with its `asks`: a resource's column, the total for Kueue, and one pod's request."""
    default, asked = "variables.defaults[i]", "r in s.names || r == 'pods'"
    if plain:
        each, on_node = summed("s.spec"), "each"
    else:
        each, on_node = charged("s.spec", default, pod_level), scheduled("s.spec", default)
        asked += " || has(s.spec.overhead) || variables.defaults[variables.resources.indexOf(r)] != ''"
    ask = let("each", f"r == 'pods' ? 1.0 : {each}", cel_map(i="i", total="each * double(s.count)", pod=on_node))
    asks = f"variables.resources.map(r, {asked}, {let('i', 'variables.resources.indexOf(r)', ask)})"
    return f"variables.podSets.map(s, {cel_map(name='s.name', spec='s.spec', asks=asks)})"


def record_variables(queue: str, pod_sets: str, pod_level: bool) -> dict[str, str]:
    """Return the variables of a limits policy.

    Older API servers charge for an expression's whole length, whichever branch they take. So whatever most requests do
    not need is in a variable of its own, which is evaluated only when read.
    """
    owners = f"({cel.containers_of('s.spec')} + (has(s.spec.resources) ? [s.spec] : []))"
    keys = " + ".join(f"c.?resources.?{section}.orValue({{}}).map(r, string(r))" for section in ("requests", "limits"))
    named = cel_map(
        name="s.name",
        count="s.count",
        spec="s.spec",
        names=f"{owners}.map(c, ({keys}).join(',')).join(',').split(',')",
    )
    return {
        "queue": queue,
        "record": f"""namespaceObject.metadata.?annotations[?('{LIMITS_PREFIX}' + variables.queue)]
            .orValue('').split('|')""",
        "resources": "variables.record[1].split(',')",
        "defaults": "variables.record[3].split(',')",
        # Of the record's fields, only the resource groups contain spaces.
        "groups": "variables.record.map(g, g.contains(' '), g.split(';'))",
        "podSets": f"variables.record[0] != '{LIMITS_FORMAT}' ? [] : {pod_sets}.map(s, s.count > 0, {named})",
        "strangers": _uncovered(),
        "uncovered": """variables.podSets.all(s, sets.contains(variables.resources + [''], s.names))
            ? [] : variables.strangers""",
        "plainSizes": _sized(pod_level, plain=True),
        "fullSizes": _sized(pod_level, plain=False),
        "sized": """variables.podSets.all(s, variables.record[3].replace(',', '') == ''
                && !has(s.spec.initContainers) && !has(s.spec.resources) && !has(s.spec.overhead))
            ? variables.plainSizes : variables.fullSizes""",
        "stuck": f"variables.sized.filter(s, variables.groups.exists(g, {_is_stuck_in_group()}))",
        "whyUncovered": _why_uncovered(),
        "whyStuck": _why_stuck(),
    }


def _uncovered() -> str:
    """Return CEL that lists, as one text for each pod set, the requests that the queue does not cover."""
    amount = "dyn(c.resources.?requests[?r].or(c.resources.?limits[?r]).value())"
    names = """(c.?resources.?requests.orValue({}).filter(r, !(r in variables.resources))
        + c.?resources.?limits.orValue({}).filter(r,
            !(r in variables.resources) && !c.resources.?requests[?r].hasValue()))"""
    unchecked = "variables.record[2].split(',').exists(p, p == '*' || (p != '' && r.startsWith(p)))"
    # That name has a policy of its own, which says what to write instead.
    unchecked = f"({unchecked} || r.startsWith('{DEVICE_CLASS_PREFIX}'))"
    asked = f"{names}.filter(r, !{unchecked} && {number(amount)} > 0.0).map(r, string({amount}) + ' ' + string(r))"
    return f"""variables.podSets.map(s,
        {cel.containers_of("s.spec")}.map(c, {asked}.join(', ')).filter(t, t != '').join(', ')).filter(t, t != '')"""


def _why_uncovered() -> str:
    return truncated(
        f"""{_NEVER} + ': it asks for ' + variables.uncovered.join(', ') + ', and the queue gives '
        + (variables.record[1] == '' ? 'nothing' : 'only ' + variables.resources.join(', ')) + '.'"""
    )


def _over(amount: str, row: str) -> str:
    """Return CEL for the requests that exceed a comma-separated row of limits, each with its limit."""
    over = f"row[a.i] != '' && {exceeds(f'double(a.{amount})', number('row[a.i]'))}"
    found = cel_map(name="variables.resources[a.i]", asked=f"a.{amount}", limit=number("row[a.i]"))
    return let("row", f"{row}.split(',')", f"s.asks.filter(a, {over}).map(a, {found})")


def within(amount: str, row: str) -> str:
    within = f"s.asks.all(a, row[a.i] == '' || !({exceeds(f'double(a.{amount})', number('row[a.i]'))}))"
    return f"[{row}.split(',')].all(row, {within})"


def is_eligible(sees_absent: bool = True) -> str:
    """Return CEL for whether a pod set's node selector, affinity and tolerations allow the flavor `f`.

    In the record, a label without a value is one that no node of the flavor has. Unrecorded labels are not checked.
    """
    labels = "f[3].split(',').map(l, l.split('='))" + ("" if sees_absent else ".filter(l, size(l) == 2)")
    selector = "!(l[0] in s.spec.nodeSelector) || (size(l) == 2 && s.spec.nodeSelector[l[0]] == l[1])"
    requirement = """e.key != l[0] || (size(l) == 1 ? e.operator in ['NotIn', 'DoesNotExist']
        : e.operator == 'In' ? l[1] in e.values : e.operator == 'NotIn' ? !(l[1] in e.values)
        : e.operator != 'DoesNotExist')"""
    terms = "s.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms"
    tolerated = """s.spec.?tolerations.orValue([]).exists(o,
        o.?key.orValue('') in ['', t[0]] && o.?effect.orValue('') in ['', t[2]]
        && (!(o.?operator.orValue('') in ['', 'Equal']) || o.?value.orValue('') == t[1]))"""
    return f"""(!has(s.spec.nodeSelector) || {labels}.all(l, {selector}))
        && (!{terms}.hasValue() || {terms}.value().exists(term,
            term.?matchExpressions.orValue([]).all(e, {labels}.all(l, {requirement}))))
        && (f[4] == '-' || f[4].split(',').map(t, t.split(':')).all(t, {tolerated}))"""


def fits_a_node() -> str:
    return f"(f[2] == '-' || f[2].split('/').exists(shape, {within('pod', 'shape')}))"


def _is_feasible() -> str:
    return f"{within('total', 'f[1]')} && {fits_a_node()} && {is_eligible()}"


def uses_group() -> str:
    return "[g[0].split(' ')[1].split(',')].all(row, s.asks.exists(a, row[a.i] != '' && double(a.total) > 0.0))"


def _is_stuck_in_group() -> str:
    return f"!g.exists(flavor, [flavor.split(' ')].all(f, {_is_feasible()})) && {uses_group()}"


def _comparison(over: str, between: str) -> str:
    pair = f"{spelt('x.asked', 'x.name')} + ' ' + string(x.name) + '{between}' + {spelt('x.limit', 'x.name')}"
    return f"{over}.map(x, {pair}).join(', and ')"


def _against_nodes() -> str:
    return f"f[2].split('/').map(shape, {_comparison(_over('pod', 'shape'), ' where a node has ')}).join(', or ')"


def _why_stuck() -> str:
    quota = _comparison(_over("total", "f[1]"), " where the queue can get at most ")
    reason = f"""'In the flavor ' + f[0] + ', '
        + ({within("total", "f[1]")} ? 'one pod asks for ' + {_against_nodes()} : 'it asks for ' + {quota}) + '.'"""
    # The message leaves out flavors that lack a resource altogether, unless all do.
    relevant = let(
        "some",
        f"eligible.filter(f, {_over('total', 'f[1]')}.all(x, double(x.limit) > 0.0))",
        "size(some) > 0 ? some : eligible",
    )
    none = """'Its node selector, affinity or tolerations rule out every flavor: '
        + g.map(flavor, flavor.split(' ')[0]).join(', ') + '.'"""
    reasons = let(
        "eligible",
        f"g.map(flavor, flavor.split(' ')).filter(f, {is_eligible()})",
        f"size(eligible) == 0 ? {none} : {relevant}.map(f, {reason}).join(' ')",
    )
    per_set = f"""(s.name == '' ? '. ' : ', because of "' + string(s.name) + '". ')
        + variables.groups.filter(g, {_is_stuck_in_group()}).map(g, {reasons}).join(' ')"""
    return truncated(f"{_NEVER} + {let('s', 'variables.stuck[0]', per_set)}")


def _crowded() -> str:
    """Return CEL for why pod sets confined to the same flavors exceed those flavors' total quota, or '' if they fit."""
    options = cel_map(asks="s.asks", flavors=f"g.filter(flavor, [flavor.split(' ')].all(f, {_is_feasible()}))")
    total = """choices.filter(other, other.flavors.all(flavor, flavor in choice.flavors))
        .map(other, ([0.0] + other.asks.filter(b, b.i == a.i).map(b, double(b.total))).sum()).sum()"""
    most = f"""choice.flavors.map(flavor, {number("flavor.split(' ')[1].split(',')[a.i]")}).sum()"""
    over = f"""choice.asks.filter(a, g[0].split(' ')[1].split(',')[a.i] != '')
        .map(a, {cel_map(name="variables.resources[a.i]", asked=total, limit=most)})
        .filter(x, {exceeds("double(x.asked)", "double(x.limit)")})"""
    reason = f"""size(over) == 0 ? '' : 'In ' + choice.flavors.map(flavor, flavor.split(' ')[0]).join(' and ')
        + ', its pods together ask for ' + {_comparison("over", " where the queue can get at most ")} + '.'"""
    per_group = let(
        "choices",
        f"variables.sized.filter(s, {uses_group()}).map(s, {options})",
        f"(choices.map(choice, {let('over', over, reason)}).filter(t, t != '') + [''])[0]",
    )
    return f"variables.groups.map(g, {per_group}).join()"


def _misplacing_variables() -> dict[str, str]:
    """Return the variables that tell whether Kueue may pick a flavor by quota in which a pod set finds no node."""
    flavors = "g.map(flavor, flavor.split(' '))"
    tempts = f"!{fits_a_node()} && {within('total', 'f[1]')} && {is_eligible()}"
    labels = "f[3].split(',').filter(l, l.contains('='))"
    selector = let("pool", f"{labels}.filter(l, l.startsWith('{POOL_LABEL}='))", f"size(pool) > 0 ? pool : {labels}")
    suitable = f"{flavors}.filter(f, f[3].contains('=') && {_is_feasible()})"
    cause = f"f[0] + ', where it finds no node: one pod asks for ' + {_against_nodes()}"
    warning = f"""size(good) == 0 ? '' : 'Kueue may admit this ' + request.kind.kind + ' to the flavor '
        + {let("f", f"{flavors}.filter(f, {tempts})[0]", cause)} + '. Add the nodeSelector '
        + good.map(f, '{{' + {selector}.join(', ').replace('=', ': ') + '}}').join(' or ') + '.'"""
    tempting = f"{flavors}.exists(f, {tempts}) && {uses_group()}"
    return {
        "tempted": f"variables.sized.filter(s, variables.groups.exists(g, {tempting}))",
        "warning": let(
            "s",
            "variables.tempted[0]",
            let("g", f"variables.groups.filter(g, {tempting})[0]", let("good", suitable, warning)),
        ),
        # With this level, Kueue looks at the nodes itself.
        "risk": f"""(variables.queue + '={HOSTNAME_LABEL}')
                in namespaceObject.metadata.?annotations[?'{LEVELS_ANNOTATION}'].orValue('').split(',')
            || size(variables.tempted) == 0 ? '' : variables.warning""",
    }
