"""The mutating policy that labels a new node as a run would.

It must never keep a node from joining. So it ignores its own errors, and writes only what a kubelet may write: no
taints, and no labels in Kubernetes' own domains.
"""

from __future__ import annotations

import re
from collections import Counter

from ..._engine.context import Context
from ..._inventory.settings import Settings
from ..._kube.names import AUTOSCALER_LABEL, OWNED_ANNOTATION, POOL_LABEL
from ..._kube.objects import Obj
from ..._kube.selectors import selector_matches
from ..._model.discovery.hardware import CPU_POOL, READ_PREFIXES
from ..._model.discovery.pools import CONTROL_PLANE, HARDWARE_ANNOTATION, SYSTEM_TAINTS
from ..._model.node_patches import without_our_labels
from ..._model.patches import owned_record
from ..._policy import cel
from ..._policy.cel import CREATING, literal
from ..._policy.mutating import MutatingPolicy, add, add_entry
from ..._policy.validating import rule

# Room for the most common kinds of node, within the limit of one expression.
_MOST_CHARACTERS = 80_000
_RESERVED_LABEL = re.compile(r"(.*\.)?(kubernetes|k8s)\.io/.*")
_LABELS = "object.metadata.?labels.orValue({})"
_TAINTS = "dyn(object).?spec.?taints.orValue([])"


def new_node_policy(context: Context) -> MutatingPolicy:
    labels, annotations = literal("/metadata/labels"), literal("/metadata/annotations")
    read = "^(" + "|".join(sorted(prefix.replace(".", "[.]") for prefix in READ_PREFIXES)) + ")"
    pools = sorted((pool for pool in context.settings.pools if pool.selector), key=lambda pool: not pool.autoscale)
    declared = "".join(f"{_matches(pool.selector or {})} ? {literal(pool.name)} : " for pool in pools)
    has_accelerators = f"size({_devices('allocatable')}) > 0"
    autoscaled = ["", *(pool.name for pool in pools if pool.autoscale)]
    further = f"{literal(_further_labels(context))}[?variables.pool].orValue([])"
    return MutatingPolicy(
        "gpufleet-new-nodes",
        [rule("", ["nodes"], "CREATE", "UPDATE"), rule("", ["nodes/status"], "UPDATE")],
        conditions={
            "not-settled": f"""!('{AUTOSCALER_LABEL}' in {_LABELS})
                && !object.metadata.?annotations[?'{HARDWARE_ANNOTATION}'].hasValue()
                && !object.metadata.?annotations[?'{OWNED_ANNOTATION}'].hasValue()""",
            # Whoever sets or removes the label, such as a run, has the last word.
            "pool-is-left-as-it-is": f"""{cel.label_of("object", POOL_LABEL)}.orValue('')
                == ({CREATING} ? '' : {cel.label_of("oldObject", POOL_LABEL)}.orValue(''))""",
            # A node may look like any other until its labels have come and its driver is up.
            "may-move": f"""!('{POOL_LABEL}' in {_LABELS}) || {has_accelerators}
                || (!({CREATING}) && {_LABELS} != oldObject.metadata.?labels.orValue({{}}))""",
        },
        variables={
            "signs": f"""{_LABELS}.map(k, k.matches({literal(read)}), string(k) + '=' + object.metadata.labels[k])
                + {_devices("capacity")}""",
            "kinds": literal(_known_kinds(context) or [["", "", ""]]),
            # Its discovered pool and its hardware, if the last run saw a node like it.
            "kind": f"""(variables.kinds.filter(k, sets.equivalent(k[2].split(' '), variables.signs + [''])
                && sets.equivalent({_devices("capacity")}, {_devices("allocatable")})) + [['', '', '']])[0]""",
            "declared": f"{declared}''",
            "present": f"string({cel.label_of('object', POOL_LABEL)}.orValue(''))",
            "pool": f"""{_is_excluded(context.settings)} ? ''
                : variables.declared != '' ? variables.declared
                : variables.present == '' || {has_accelerators} ? variables.kind[0] : ''""",
            # Further labels and the hardware are written only once the pool cannot change any more.
            "hardware": f"variables.pool in {literal(autoscaled)} ? '' : variables.kind[1]",
            "further": cel.let("wanted", further, f"wanted.exists(l, l[0] in {_LABELS}) ? [] : wanted"),
        },
        patches=[
            # Accelerators that no run has seen must not stay in a pool for CPU work.
            f"""variables.pool == '' ? (variables.present.split('-')[0] == '{CPU_POOL}' && {has_accelerators}
                ? [JSONPatch{{op: 'remove', path: {labels} + '/' + jsonpatch.escapeKey('{POOL_LABEL}')}}] : []) :
            (has(object.metadata.labels) ? [] : [{add(labels, "{}")}])
            + [{add_entry(labels, literal(POOL_LABEL), "variables.pool")}]
            + (variables.hardware == '' ? [] :
                (has(object.metadata.annotations) ? [] : [{add(annotations, "{}")}])
                + [{add_entry(annotations, literal(HARDWARE_ANNOTATION), "variables.hardware")}]
                + variables.further.map(l, {add_entry(labels, "l[0]", "l[1]")})
                + (size(variables.further) == 0 ? []
                    : [{add_entry(annotations, literal(OWNED_ANNOTATION), "variables.further[0][2]")}]))"""
        ],
    )


def _known_kinds(context: Context) -> list[list[str]]:
    """Return each kind of working node as its discovered pool, its hardware, and the signs by which it is known."""
    fleet, selectors = context.fleet, [pool.selector for pool in context.settings.pools if pool.selector]
    counts, found = Counter[str](), dict[str, tuple[str, str]]()
    for node in map(without_our_labels, fleet.lasting(context.cluster.nodes)):
        pool, hardware = fleet.assignment.pool_of[node.name], fleet.hardware[node.name]
        if pool and node.name not in fleet.assignment.unsettled and not hardware.dra_devices:
            signs = [f"{key}={value}" for key, value in node.labels.items() if key.startswith(READ_PREFIXES)]
            text = " ".join(["", *sorted([*signs, *(f"{name}:{n}" for name, n in hardware.installed.items())])])
            is_declared = any(selector_matches(selector, node.labels) for selector in selectors)
            described = "" if is_declared else pool, fleet.assignment.remembered.get(node.name, "")
            found[text] = max(found.get(text, described), described)
            counts[text] += 1
    kinds, room = [], _MOST_CHARACTERS
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        if (room := room - len(literal(kind := [*found[text], text]))) > 0:
            kinds.append(kind)
    return sorted(kinds)


def _further_labels(context: Context) -> dict[str, list[list[str]]]:
    """Return each pool's further labels as key, value, and the record that says they are ours."""
    by_pool = {"": [["", "", ""]]}
    for name, pool in context.fleet.pools.items():
        labels = {key: value for key, value in pool.settings.labels.items() if not _RESERVED_LABEL.fullmatch(key)}
        if record := owned_record(labels)[OWNED_ANNOTATION]:
            by_pool[name] = [[key, value, record] for key, value in sorted(labels.items())]
    return by_pool


def _devices(section: str) -> str:
    amounts = f"dyn(object).?status.?{section}.orValue({{}})"
    number = f"quantity(string(dyn(object).status.{section}[r])).asInteger()"
    return f"{amounts}.map(r, {cel.is_accelerator('r')} && {number} > 0, string(r) + ':' + string({number}))"


def _matches(selector: Obj) -> str:
    terms = [{"key": k, "operator": "In", "values": [v]} for k, v in (selector.get("matchLabels") or {}).items()]
    tests = []
    for term in (*terms, *(selector.get("matchExpressions") or [])):
        key = literal(term["key"])
        test = f"{key} in {_LABELS}"
        if term.get("values"):
            test += f" && object.metadata.labels[{key}] in {literal(term['values'])}"
        tests.append(f"({test})" if term["operator"] in ("In", "Exists") else f"!({test})")
    return f"({' && '.join(tests) or 'true'})"


def _is_excluded(settings: Settings) -> str:
    if (exclude := settings.exclude_nodes) is False:
        return "false"
    roles = literal(sorted(CONTROL_PLANE))
    is_control_plane = f"""{roles}.exists(k, k in {_LABELS})
        && {_TAINTS}.exists(t, t.key in {roles} && t.effect == 'NoSchedule')"""
    is_for_the_system = f"""{cel.label_of("object", "eks.amazonaws.com/compute-type")}.orValue('') == 'fargate'
        || {_TAINTS}.exists(t, t.key in {literal(sorted(SYSTEM_TAINTS))} && t.effect != 'PreferNoSchedule')"""
    tolerant = ["", *(pool.name for pool in settings.pools if SYSTEM_TAINTS.intersection(pool.tolerate))]
    return f"""(({is_control_plane}) || {_matches(exclude) if isinstance(exclude, dict) else "false"}
        || (variables.declared == '' && ({is_for_the_system}) && !(variables.kind[0] in {literal(tolerant)})))"""
