"""CEL for the defaults that could make a job too large to run: requests, and a place in a topology.

They keep a job within its accelerators' part of a node and of the queue, so it fits wherever its accelerators do.
"""

from __future__ import annotations

from ..._kube.names import KUEUE_PREFIX, LIMITS_PREFIX
from ..._policy import cel
from ..._policy.cel import cel_map, let
from .default_room import SIZED
from .requests import accelerators_in, number

IS_RAY = "(request.kind.group == 'ray.io')"
_COLUMNS = ("name", "resources", "labels", "cpu", "memory", "nodeAccelerators", "domain", "nodeMemory", "quotaMemory")
# For the submitter and the autoscaler that KubeRay adds.
_RAY_EXTRAS = {"cpu": 1.0, "memory": float(2**30)}


def rows(key: str, fields: int = -1) -> str:
    """Return CEL for the lines of the namespace's record that have this key, each as the list of its fields."""
    return f"variables.lines.map(l, l.startsWith('{key} '), l.substring({len(key) + 1}).split(' ', {fields}))"


def setting(key: str) -> str:
    return f"(variables.lines.map(l, l.startsWith('{key} '), l.substring({len(key) + 1})) + [''])[0]"


def _column(name: str) -> str:
    return f"f[{_COLUMNS.index(name)}]"


# Whether the node selector of the pod `p` allows the flavor `f`.
_SELECTS_FLAVOR = f"""!has(p.spec.nodeSelector) || {_column("labels")}.split(',').map(l, l.split('=')).all(l,
    size(l) < 2 || p.spec.nodeSelector[?l[0]].orValue(l[1]) == l[1])"""


def _stated(container: str, resource: str) -> str:
    return f"{container}.?resources.?requests.?{resource}.or({container}.?resources.?limits.?{resource})"


def lacks(container: str, resource: str) -> str:
    return f"!{_stated(container, resource)}.hasValue()"


def _measured(resource: str) -> dict[str, str]:
    """Return what the pod `p` requests as it is, and how many of its accelerators still lack the resource."""
    own = number(f"{_stated('c', resource)}.orValue(variables.{resource}OfContainers)")
    return {
        f"{resource}Own": f"{cel.containers_of('p.spec')}.map(c, {own}).sum()",
        f"{resource}Open": f"([0.0] + p.spec.containers.map(c, {lacks('c', resource)}, {accelerators_in('c')})).sum()",
    }


def _left(resource: str) -> str:
    """Return CEL for what the pod whose sizes are `s` has not requested of its accelerators' part."""
    return f"(variables.{resource}Part * double(s.accelerators) - double(s.{resource}Own))"


def size_variables() -> dict[str, str]:
    offered = f"""{cel.containers_of("p.spec")}.exists(c,
        c.?resources.?limits.orValue({{}}).exists(r, r in {_column("resources")}.split(',')))"""
    limits = f"namespaceObject.metadata.?annotations[?('{LIMITS_PREFIX}' + variables.queue)].orValue('')"
    in_limits = f"{rows('flavor')}.filter(f, limits.contains('|' + f[0] + ' '))"
    sizes = cel_map(
        at="p.at",
        count="double(p.count)",
        accelerators=f"{cel.containers_of('p.spec')}.map(c, {accelerators_in('c')}).sum()",
        **{key: text for resource in SIZED for key, text in _measured(resource).items()},
    )
    variables = {
        **{f"{r}OfContainers": let("given", setting(f"container-{r}"), "given == '' ? '0' : given") for r in SIZED},
        # With requests for the whole pod, its owner has sized it.
        "inQueue": f"""variables.queue == '' || variables.pods.exists(p, has(p.spec.resources)) ? []
            : {let("limits", limits + ".replace(';', '|')", in_limits)}""",
        "flavors": f"variables.inQueue.filter(f, variables.pods.exists(p, {offered} && ({_SELECTS_FLAVOR})))",
        "sizes": f"variables.pods.map(p, {sizes})",
    }
    for r in SIZED:
        variables |= {
            f"{r}Part": f"size(variables.flavors) == 0 ? 0.0 : variables.flavors.map(f, {number(_column(r))}).min()",
            # What the pods ask beyond their part may have to fit beside any one of the others.
            f"{r}Beyond": f"""({IS_RAY} ? {_RAY_EXTRAS[r]} : 0.0)
                + variables.sizes.map(s, [0.0, 0.0 - {_left(r)}].max() * double(s.count)).sum()""",
        }
    variables["headMemory"] = _head_memory()
    for r in SIZED:
        head = " - variables.headMemory" if r == "memory" else ""
        most = f"({_left(r)} - variables.{r}Beyond{head}) / double(s.{r}Open)"
        each = f"double(s.{r}Open) == 0.0 ? 0.0 : wanted == 'auto' ? {most} : [{number('wanted')}, {most}].min()"
        variables[f"{r}Each"] = let(
            "wanted",
            setting(r),
            f"""wanted == '' || size(variables.flavors) == 0 ? variables.pods.map(p, 0.0)
                : variables.sizes.map(s, {each})""",
        )
    return {**variables, **_topology_variables()}


def _head_memory() -> str:
    """Return CEL for what Ray's head can get: room on any node that it may go to, and in the quota there."""
    beside_accelerators = f"variables.sizes.map(s, {_left('memory')}).max() - variables.memoryBeyond"
    there = f"variables.sizes.filter(s, double(s.accelerators) == 0.0 || {_column('resources')} != '-')"
    total = f"([0.0] + {there}.map(s, double(s.memoryOwn) * double(s.count))).sum() + {_RAY_EXTRAS['memory']}"
    own = "variables.sizes.map(s, s.at == p.at, double(s.memoryOwn))[0]"
    in_quota = f"""({_column("resources")} != '-' && f in variables.flavors ? {beside_accelerators}
        : double({_column("quotaMemory")}) - ({total}))"""
    rooms = f"""variables.inQueue.map(f, {_column("quotaMemory")} != '0' && ({_SELECTS_FLAVOR}),
        [double({_column("nodeMemory")}) - {own}, {in_quota}].min())"""
    room = let(
        "p", "variables.pods.filter(p, p.isHead)[0]", let("rooms", rooms, "size(rooms) == 0 ? 0.0 : rooms.min()")
    )
    wanted = setting("ray-head-memory")
    return f"""!{IS_RAY} || {wanted} == '' || size(variables.inQueue) == 0
        || !variables.pods.exists(p, p.isHead && {lacks("p.spec.containers[0]", "memory")}) ? 0.0
        : [0.0, [{number(wanted)}, {room}].min()].max()"""


def _topology_variables() -> dict[str, str]:
    chosen = f"p.annotations.exists(k, k.startsWith('{KUEUE_PREFIX}podset-'))"
    is_elastic = f"object.metadata.?annotations[?'{KUEUE_PREFIX}elastic-job'].hasValue()"
    within_part = " && ".join(f"{_left(resource)} >= 0.0" for resource in SIZED)
    per_node = f"({within_part} ? [1, int({_column('nodeAccelerators')}) / int(s.accelerators)].max() : 1)"
    nodes = f"""variables.sizes.map(s, double(s.accelerators) > 0.0,
        {let("n", per_node, "(int(s.count) + n - 1) / n")}).sum()"""
    anywhere = f"""variables.spread.all(p, !has(p.spec.affinity) && p.spec.?nodeSelector.orValue({{}}).all(k,
        (',' + {_column("labels")}).contains(',' + k + '=')))"""
    alike = " && ".join(
        f"variables.spread[0].spec.?{key} == variables.spread[1].spec.?{key}"
        for key in ("nodeSelector", "tolerations", "affinity")
    )
    return {
        "topology": f"{setting('topology')}.split(' ')",
        # The pod sets that get the annotation.
        "spread": f"""size(variables.topology) < 2 || request.kind.group in ['', 'apps'] || {is_elastic}
            || variables.pods.exists(p, {chosen})
            || variables.sizes.map(s, double(s.accelerators) > 0.0 ? double(s.count) : 0.0).sum() < 2.0
            || size(variables.flavors) == 0 || variables.flavors.exists(f, {_column("domain")} == '-1') ? dyn([])
            : variables.pods.filter(p, variables.sizes.exists(s, s.at == p.at && double(s.accelerators) > 0.0))""",
        # A job that no domain could ever hold only prefers one.
        "strength": f"""variables.topology[1] == 'required' && variables.flavors.all(f,
            {nodes} <= int({_column("domain")}) && {anywhere}) ? 'required' : 'preferred'""",
        "grouped": f"""size(variables.spread) == 2 && variables.topology[2] == 'grouped'
            && variables.spread.exists(p, int(p.count) == 1) && variables.spread.all(p, int(p.count) > 0) && {alike}""",
    }
