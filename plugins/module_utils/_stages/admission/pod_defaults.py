"""CEL that fills the workload defaults into a job's pod templates, from the record that default_record.py writes."""

from __future__ import annotations

from ..._inventory.workload_defaults import SHARED_MEMORY_PATH
from ..._kube.names import KUEUE_PREFIX, SKIP_DEFAULTS_ANNOTATION, WORKLOAD_DEFAULTS_ANNOTATION
from ..._model.job_kinds import RAY_HEAD
from ..._policy import cel
from ..._policy.cel import cel_map, let, literal
from ..._policy.mutating import add, add_entry
from ..._policy.pod_sets import Found, each_pod_set
from .default_sizes import IS_RAY, lacks, rows, setting, size_variables
from .requests import accelerators_in
from .team_rules import annotation

_SHARED_MEMORY_VOLUME = "gpufleet-shm"
_INDEX_OF_POD = "variables.pods.map(other, string(other.at)).indexOf(string(p.at))"


def variables(applies: str, elsewhere: str) -> dict[str, str]:
    """Return the variables. `elsewhere` is CEL for work that another scheduler queues."""
    is_skipped = f"object.metadata.?annotations[?'{SKIP_DEFAULTS_ANNOTATION}'].orValue('') == 'true'"
    # The API server writes this name into its own kinds before any policy sees them.
    unnamed = "(request.kind.group.contains('.') ? [''] : ['', 'default-scheduler'])"
    return {
        "record": annotation(WORKLOAD_DEFAULTS_ANNOTATION),
        "lines": r"variables.record.split('\n')",
        "pods": f"""variables.record != '' && !({is_skipped}) && {applies}
            ? {each_pod_set("object", _pod)}.filter(p, size(p.spec.?containers.orValue([])) > 0) : dyn([])""",
        **size_variables(),
        "scheduler": let("name", setting("scheduler"), f"name == '' || {elsewhere} ? '' : name"),
        "unscheduled": f"""variables.scheduler == '' ? dyn([]) : variables.pods.filter(p,
            [p.spec.?schedulerName.orValue('')].all(own, own in {unnamed} && own != variables.scheduler))""",
        "env": rows("env", 2) + r".map(e, {'name': e[0], 'value': e[1].replace('%0A', '\n').replace('%25', '%')})",
        "shared": _shared_volumes(),
        "volumes": f"variables.pods.map(p, variables.shared.filter(v, {_is_free()}))",
        "image": f"{IS_RAY} ? {setting('ray-image')} : ''",
        "containers": _containers(),
    }


def _pod(found: Found) -> str:
    return cel_map(
        at=found.pointer,
        count=found.count,
        isHead=f"{IS_RAY} && {found.name} == '{RAY_HEAD}'",
        template=found.template,
        annotations=f"{found.template}.?metadata.?annotations.orValue({{}})",
        spec=f"{found.template}.?spec.orValue({{}})",
    )


def _shared_volumes() -> str:
    """Return CEL for the volumes that a pod may get, each with its `mount` and the `env` that goes with it."""
    name, path = literal(_SHARED_MEMORY_VOLUME), literal(SHARED_MEMORY_PATH)
    memory = cel_map(
        volume=cel_map(name=name, emptyDir="{'medium': 'Memory', 'sizeLimit': v[0]}"),
        mount=cel_map(name=name, mountPath=path),
        claim="''",
        env="''",
    )
    claimed = cel_map(
        volume=cel_map(name="v[0]", persistentVolumeClaim=cel_map(claimName="v[1]", readOnly="v[3] == 'ro'")),
        mount=cel_map(name="v[0]", mountPath="v[2]", readOnly="v[3] == 'ro'"),
        claim="v[1]",
        env="v[4]",
    )
    # KubeRay sizes /dev/shm itself.
    return f"{rows('shared-memory')}.map(v, !{IS_RAY}, {memory}) + {rows('volume')}.map(v, {claimed})"


def _is_free() -> str:
    """Return CEL for whether the pod `p` uses neither the name, the claim nor the path of the volume `v`."""
    own, ours = "(m.mountPath + '/').replace('//', '/')", "(v.mount.mountPath + '/')"
    overlaps = f"{own}.startsWith({ours}) || {ours}.startsWith({own})"
    return f"""!(v.claim == '' && p.spec.?hostIPC.orValue(false))
        && !p.spec.?volumes.orValue([]).exists(own, own.name == v.volume.name
            || (v.claim != '' && own.?persistentVolumeClaim.?claimName.orValue('') == v.claim))
        && !{cel.containers_of("p.spec")}.exists(c, c.?volumeMounts.orValue([]).exists(m, {overlaps}))"""


def _containers() -> str:
    """Return CEL for the containers of all templates, each with what it gets. Lists can be flattened only as text."""
    numbers = let(
        "names",
        "p.spec.containers.map(c, string(c.name))",
        f"names.map(name, string({_INDEX_OF_POD}) + ' ' + string(names.indexOf(name))).join(',')",
    )
    # A variable from envFrom would lose to one in env, and a policy cannot see which it holds.
    is_unset = """!c.?env.orValue([]).exists(own, own.name == e.name)
        && !c.?envFrom.orValue([]).exists(source, e.name.startsWith(source.?prefix.orValue('')))"""
    of_volumes = "variables.volumes[i].map(v, v.env != '', {'name': string(v.env), 'value': string(v.mount.mountPath)})"
    env = f"variables.env + {of_volumes}.filter(e, !variables.env.exists(other, other.name == e.name))"
    of_head = "variables.pods[i].isHead && at[1] == '0' && variables.headMemory > 0.0"
    filled = cel_map(
        at="string(variables.pods[i].at) + '/spec/containers/' + at[1]",
        container="c",
        env=f"({env}).filter(e, {is_unset})",
        mounts="variables.volumes[i].map(v, v.mount)",
        image="c.?image.orValue('') == '' ? variables.image : ''",
        millicores=f"""{lacks("c", "cpu")} && variables.cpuEach[i] > 0.0
            ? int(variables.cpuEach[i] * {accelerators_in("c")} * 1000.0 + 0.001) : 0""",
        mebibytes=f"""int((!({lacks("c", "memory")}) ? 0.0 : {of_head} ? variables.headMemory
            : variables.memoryEach[i] > 0.0 ? variables.memoryEach[i] * {accelerators_in("c")} : 0.0) / 1048576.0)""",
    )
    each = let("i", "int(at[0])", let("c", "variables.pods[i].spec.containers[int(at[1])]", filled))
    return f"variables.pods.map(p, {numbers}).join(',').split(',').map(pair, pair.split(' ')).map(at, {each})"


def for_each(items: str, name: str, condition: str, pointer: str, value: str) -> str:
    """Return CEL for one patch for each item of a variable that meets the condition, below the item's `at`."""
    patch = add(f"string({name}.at) + {literal(pointer)}", value)
    return f"variables.{items}.map({name}, {condition}, {patch})"


def _patches() -> list[str]:
    def container(condition: str, pointer: str, value: str) -> str:
        return for_each("containers", "x", condition, pointer, value)

    def spread(condition: str, key: str, value: str) -> str:
        patch = add_entry("string(p.at) + '/metadata/annotations'", key, value)
        return f"variables.spread.map(p, {condition}, {patch})"

    def spelt(amount: str, per: int, large: str, small: str) -> str:
        return let("n", f"int({amount})", f"n % {per} == 0 ? string(n / {per}) + '{large}' : string(n) + '{small}'")

    sized, added = "(x.millicores > 0 || x.mebibytes > 0)", f"variables.volumes[{_INDEX_OF_POD}]"
    volumes = f"p.spec.?volumes.orValue([]) + {added}.map(v, v.volume)"
    return [
        for_each("unscheduled", "p", "true", "/spec/schedulerName", "variables.scheduler"),
        for_each("pods", "p", f"size({added}) > 0", "/spec/volumes", volumes),
        container("size(x.mounts) > 0", "/volumeMounts", "x.container.?volumeMounts.orValue([]) + x.mounts"),
        container("size(x.env) > 0", "/env", "x.container.?env.orValue([]) + x.env"),
        container("x.image != ''", "/image", "x.image"),
        container(f"{sized} && !has(x.container.resources)", "/resources", "{}"),
        container(f"{sized} && !x.container.?resources.?requests.hasValue()", "/resources/requests", "{}"),
        container("x.millicores > 0", "/resources/requests/cpu", spelt("x.millicores", 1000, "", "m")),
        container("x.mebibytes > 0", "/resources/requests/memory", spelt("x.mebibytes", 1024, "Gi", "Mi")),
        for_each("spread", "p", "!has(p.template.metadata)", "/metadata", "{}"),
        for_each("spread", "p", "size(p.annotations) == 0", "/metadata/annotations", "{}"),
        spread("true", f"'{KUEUE_PREFIX}podset-' + variables.strength + '-topology'", "variables.topology[0]"),
        spread("variables.grouped", literal(f"{KUEUE_PREFIX}podset-group-name"), "'gpufleet'"),
    ]


def _filled() -> list[str]:
    """Return CEL for lists of the words that tell a member what was filled in."""

    def word(condition: str, text: str) -> str:
        return f"({condition} ? [{text}] : [])"

    def any_container(condition: str) -> str:
        return f"variables.containers.exists(x, {condition})"

    names = let(
        "names",
        "variables.containers.map(x, x.env.map(e, string(e.name)).join(' ')).join(' ').split(' ')",
        """(variables.env.map(e, e.name) + variables.shared.map(v,
            v.env != '' && !variables.env.exists(e, e.name == v.env), string(v.env))).map(n, n in names, 'env ' + n)""",
    )
    mounted = any_container("x.mounts.exists(m, m.name == v.mount.name)")
    return [
        word("size(variables.unscheduled) > 0", "'scheduler'"),
        word(any_container("x.millicores > 0"), "'cpu'"),
        word(any_container("x.mebibytes > 0"), "'memory'"),
        f"variables.shared.map(v, {mounted}, 'volume ' + string(v.mount.mountPath))",
        names,
        word(any_container("x.image != ''"), "'image'"),
        word("size(variables.spread) > 0", "variables.strength + ' topology'"),
    ]


PATCHES, FILLED = " + ".join(_patches()), " + ".join(_filled())
