"""The mutating policy that gives an operator's object its defaults back when an update drops them.

Applying such a file again replaces whole lists of containers. Kueue would take that for a new size, and stop the job.
"""

from __future__ import annotations

from ..._kube.names import FILLED_IN_ANNOTATION, KUEUE_PREFIX, SKIP_DEFAULTS_ANNOTATION
from ..._model.job_kinds import JOB_KINDS
from ..._policy.cel import cel_map, let, literal
from ..._policy.mutating import MutatingPolicy, add, add_entry
from ..._policy.pod_sets import Found, each_pod_set
from ..._policy.validating import rule
from .default_room import SIZED
from .default_sizes import lacks
from .pod_defaults import for_each

_KINDS = [each for each in JOB_KINDS.values() if each.is_custom and each.pod_sets]
_TOPOLOGY_KEYS = [f"{KUEUE_PREFIX}podset-{name}" for name in ("required-topology", "preferred-topology", "group-name")]


def kept_defaults_policy() -> MutatingPolicy:
    filled_in = f"oldObject.metadata.?annotations[?'{FILLED_IN_ANNOTATION}']"
    pair = cel_map(at="p.at", new="p.template", old="variables.before.filter(q, q.name == p.name)[0].template")
    return MutatingPolicy(
        "gpufleet-kept-defaults",
        [rule(each.group, [each.plural], "UPDATE", version=each.version) for each in _KINDS],
        conditions={
            "has-defaults": f"{filled_in}.hasValue()",
            "wants-them": f"object.metadata.?annotations[?'{SKIP_DEFAULTS_ANNOTATION}'].orValue('') != 'true'",
            "changed": "dyn(object).spec != dyn(oldObject).spec",
        },
        variables={
            "filled": f"{filled_in}.value().split(', ')",
            "before": each_pod_set("oldObject", _template, _KINDS),
            "pods": f"""{each_pod_set("object", _template, _KINDS)}
                .map(p, variables.before.exists(q, q.name == p.name), {pair})""",
            "containers": _containers(),
        },
        patches=[" + ".join([*_pod_patches(), *_container_patches()])],
    )


def _template(found: Found) -> str:
    return cel_map(at=found.pointer, name=found.name, template=found.template)


def _containers() -> str:
    """Return CEL for each container that has one of the same name before it. Lists can be flattened only as text."""
    numbers = """p.new.spec.containers.map(c, p.old.spec.containers.exists(o, o.name == c.name),
        string(variables.pods.map(other, string(other.at)).indexOf(string(p.at))) + ' '
        + string(p.new.spec.containers.map(other, string(other.name)).indexOf(string(c.name)))).join(',')"""
    pair = cel_map(
        at="string(p.at) + '/spec/containers/' + at[1]",
        new="c",
        old="p.old.spec.containers.filter(o, o.name == c.name)[0]",
    )
    each = let("p", "variables.pods[int(at[0])]", let("c", "p.new.spec.containers[int(at[1])]", pair))
    return f"""variables.pods.map(p, {numbers}).join(',').split(',')
        .map(pair, pair != '', pair.split(' ')).map(at, {each})"""


def _restored(items: str, name: str, holder: str, field: str, is_default: str, differs: str = "name") -> str:
    """Return CEL for the patches that append the defaults which a list has lost."""
    new, old = (f"{name}.{age}{holder}.?{field}.orValue([])" for age in ("new", "old"))
    lost = f"{old}.filter(e, {is_default} && !{new}.exists(own, own.name == e.name || own.{differs} == e.{differs}))"
    return for_each(items, name, f"size({lost}) > 0", f"{holder.replace('.', '/')}/{field}", f"{new} + {lost}")


def _pod_patches() -> list[str]:
    new, old = (f"p.{age}.?metadata.?annotations.orValue({{}})" for age in ("new", "old"))
    lost_topology = f"""variables.filled.exists(word, word.endsWith(' topology'))
        && !{literal(_TOPOLOGY_KEYS)}.exists(k, k in {new})"""
    lost_any = f"{lost_topology} && size({old}) > 0"
    lost_scheduler = (
        "'scheduler' in variables.filled && !has(p.new.spec.schedulerName) && has(p.old.spec.schedulerName)"
    )
    annotations = "string(p.at) + '/metadata/annotations'"
    return [
        _restored("pods", "p", ".spec", "volumes", "e.name.startsWith('gpufleet-')"),
        for_each("pods", "p", lost_scheduler, "/spec/schedulerName", "p.old.spec.schedulerName"),
        for_each("pods", "p", f"{lost_any} && !has(p.new.metadata)", "/metadata", "{}"),
        f"variables.pods.map(p, {lost_any} && size({new}) == 0, {add(annotations, '{}')})",
        *(
            f"variables.pods.map(p, {lost_topology} && {key} in {old}, {add_entry(annotations, key, f'{old}[{key}]')})"
            for key in map(literal, _TOPOLOGY_KEYS)
        ),
    ]


def _container_patches() -> list[str]:
    def container(condition: str, pointer: str, value: str) -> str:
        return for_each("containers", "x", condition, pointer, value)

    lost = {
        r: f"('{r}' in variables.filled && {lacks('x.new', r)} && x.old.?resources.?requests.?{r}.hasValue())"
        for r in SIZED
    }
    lost_any = f"({' || '.join(lost.values())})"
    return [
        _restored("containers", "x", "", "volumeMounts", "e.name.startsWith('gpufleet-')", "mountPath"),
        _restored("containers", "x", "", "env", "('env ' + e.name) in variables.filled"),
        container("'image' in variables.filled && !has(x.new.image) && has(x.old.image)", "/image", "x.old.image"),
        container(f"{lost_any} && !has(x.new.resources)", "/resources", "{}"),
        container(f"{lost_any} && !x.new.?resources.?requests.hasValue()", "/resources/requests", "{}"),
        *(container(lost[r], f"/resources/requests/{r}", f"x.old.resources.requests.{r}") for r in SIZED),
    ]
