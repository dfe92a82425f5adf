"""Refuses work that Kueue could admit to a pool which has none of the nodes that it selects."""

from __future__ import annotations

from collections.abc import Sequence

from ..._engine.context import Context
from ..._kube.names import MIN_PARALLELISM_ANNOTATION, POOL_LABEL
from ..._model.integrations import Integrations
from ..._model.pinning import PinningFlavor
from ..._model.pool_labels import ABSENT, UNKNOWN, label_table
from ..._model.releases import POD_LEVEL_RESOURCES, compares_own_labels
from ..._model.scheduling.unseen_rules import REQUIRED
from ..._policy import cel
from ..._policy.cel import cel_map, let, literal
from ..._policy.pod_sets import Found, each_pod_set
from ..._policy.validating import Check, Policy
from .limits import ONLY_FOR_REFUSALS, fits_a_node, is_eligible, record_variables, uses_group, within
from .pod_specs import SPECS, TEMPLATE_CHANGED, outermost, queue_for_workloads, template_rules
from .variables import AdmissionSettings

_TERMS = f"?affinity.?nodeAffinity.?{REQUIRED}.?nodeSelectorTerms.orValue([])"


def selector_policies(context: Context, integrations: Integrations, pinning: Sequence[PinningFlavor]) -> list[Policy]:
    placed = {flavor.labels.get(POOL_LABEL) for flavor in pinning}
    pools, kueue = context.target.kueue_pools, context.kueue
    if len(pools) < 2 or placed >= pools.keys() or not context.settings.of(AdmissionSettings).admission_check_node_size:
        return []
    table = label_table(pools.values())
    described = [
        f"{literal(name)}: {cel_map(**{field: literal(value) for field, value in vars(labels).items()})}"
        for name, labels in table.pools.items()
        if name not in placed
    ]
    if not described or len(table.values) < 2:
        return []
    of_record = record_variables(
        queue_for_workloads(integrations), each_pod_set("object", _pod_set), kueue.has(POD_LEVEL_RESOURCES)
    )
    policy = Policy(
        "gpufleet-selectors",
        template_rules(integrations),
        conditions={
            "selects": f"""{SPECS}.exists(s, size(s.{_TERMS}) > 0
                || s.?nodeSelector.orValue({{}}).exists(k, k != '{POOL_LABEL}'))""",
            # A CronJob's template was judged when it was written, and one from before this policy goes on.
            "outermost": f"{outermost(integrations)} && !{cel.owned_by('object', ['batch/cronjob'])}",
            "changed": TEMPLATE_CHANGED,
        },
        variables={
            **{name: text for name, text in of_record.items() if name not in ONLY_FOR_REFUSALS},
            "values": literal(table.values),
            "pools": "{" + ", ".join(described) + "}",
            "astray": _astray(compares_own_labels(kueue.version)),
        },
        checks=[
            Check(
                "size(variables.astray) == 0",
                f"Kueue may admit this to a pool that has no node which it selects. Also select {POOL_LABEL}.",
                f"size(variables.astray) == 0 ? '' : {cel.truncated(let('a', 'variables.astray[0]', _MESSAGE))}",
            )
        ],
        failure_policy="Ignore",
    )
    return [policy]


_MESSAGE = f"""'Kueue may admit this ' + request.kind.kind + ' to the pool ' + string(a.wrong[0])
    + ', which has no node that it selects. ' + (size(a.right) == 0 ? 'Nor has any other pool that could hold it.'
        : 'Put this in its nodeSelector: '
            + a.right.map(pool, '`{POOL_LABEL}: ' + string(pool) + '`').join(' or ') + '.')"""


def _pod_set(found: Found) -> str:
    # Kueue admits the pods of a service one by one, and a Job with this annotation in part.
    is_split = f"""request.kind.group in ['apps', '']
        || object.metadata.?annotations[?'{MIN_PARALLELISM_ANNOTATION}'].hasValue()"""
    return cel_map(name=found.name, count=f"{is_split} ? 1 : {found.count}", spec=f"{found.template}.spec")


def _has_nodes() -> str:
    """Return CEL for whether the pool of the flavor `f` may have a node that the pod set `s` selects.

    A value that no node had at the last run rules out no pool, as its nodes may have come since.
    """

    def judged(key: str, is_seen: str, holds: str) -> str:
        value = f"string(node[?{key}].or(pool.shared[?{key}]).orValue(pool.other))"
        return f"!({key} in variables.values && {is_seen}) || [{value}].all(v, v == '{UNKNOWN}' || {holds})"

    entry = judged("k", "selector[k] in variables.values[k]", "v == selector[k]")
    requirement = judged(
        "e.key",
        "(e.operator != 'In' || e.values.exists(v, v in variables.values[e.key]))",
        f"""(e.operator == 'In' ? v in e.values : e.operator == 'NotIn' ? !(v in e.values)
            : (e.operator == 'DoesNotExist') == (v == '{ABSENT}'))""",
    )
    return f"""[variables.pools[f[0]]].all(pool, pool.kinds.exists(node,
        [s.spec.?nodeSelector.orValue({{}})].all(selector, selector.all(k, k == '{POOL_LABEL}' || {entry}))
        && (size(s.spec.{_TERMS}) == 0
            || s.spec.{_TERMS}.exists(term, term.?matchExpressions.orValue([]).all(e, {requirement})))))"""


def _astray(compares_own: bool) -> str:
    """Return CEL for each pod set that Kueue may give a `wrong` pool, with the `right` ones."""
    flavors = f"""variables.groups.map(g, {uses_group()}, g.join(';')).join(';').split(';')
        .map(flavor, flavor.split(' ')).filter(f, f[0] in variables.pools && {within("total", "f[1]")})"""
    # What an autoscaler's nodes lack is less sure, so that counts only where the job has a better pool to choose.
    is_sure = f"""variables.pools[f[0]].other == '{ABSENT}'
        || (size(right) > 0 && !s.spec.?nodeSelector[?'{POOL_LABEL}'].hasValue())"""
    wrong = f"flavors.map(f, !(f[0] in having) && {is_eligible(not compares_own)} && ({is_sure}), f[0])"
    verdict = let(
        "right", f"flavors.map(f, f[0] in having && {fits_a_node()}, f[0])", cel_map(wrong=wrong, right="right")
    )
    verdict = let("flavors", flavors, let("having", f"flavors.map(f, {_has_nodes()}, f[0])", verdict))
    return f"variables.sized.map(s, {verdict}).filter(a, size(a.wrong) > 0)"
