"""CEL that finds the pod templates in any kind of work, by the table of job kinds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from .._kube.names import KUEUE_PREFIX
from .._model.job_kinds import JOB_KINDS, JobKind, PodSet
from .cel import cel_map, let, literal


@dataclass(frozen=True)
class Found:
    """CEL for the parts of one pod set."""

    template: str
    name: str
    # The pods that Kueue counts, and those that its controller starts.
    count: str
    started: str
    # Where the template stands in the object, as a JSON pointer.
    pointer: str


def pods_at_once(job_spec: str) -> str:
    parallelism = f"{job_spec}.?parallelism.orValue(1)"
    return f"[int({parallelism}), int({job_spec}.?completions.orValue({parallelism}))].min()"


def templates_of(obj: str) -> str:
    return each_pod_set(obj, lambda found: found.template)


def pod_sets_of(obj: str, kinds: Iterable[JobKind] = JOB_KINDS.values()) -> str:
    """Return CEL for a list of maps, each with the `name`, the `count` and the `spec` of a pod set."""
    return each_pod_set(
        obj, lambda found: cel_map(name=found.name, count=found.count, spec=f"{found.template}.spec"), kinds
    )


def scheduled_by(obj: str, scheduler: str) -> str:
    return f"{templates_of(obj)}.exists(t, t.?spec.?schedulerName.orValue('') == {literal(scheduler)})"


def each_pod_set(obj: str, describe: Callable[[Found], str], kinds: Iterable[JobKind] = JOB_KINDS.values()) -> str:
    """Return CEL for a list with a value for each of the object's pod sets. It is empty for a kind without templates.

    The kind decides where to look: a field that a CRD merely tolerates must not pass for a template.
    """
    obj, alike = f"dyn({obj})", defaultdict(list)
    for each in kinds:
        if each.pod_sets:
            values = " + ".join(_values(obj, pod_set, describe) for pod_set in each.pod_sets)
            alike[values, each.templates_need].append(f"{each.group}/{each.kind}")
    cases = []
    for (values, needed), names in alike.items():
        applies = f"(request.kind.group + '/' + request.kind.kind) in {literal(names)}"
        if needed:
            applies += f" && {optional(obj, needed)}.hasValue()"
        cases.append(f"{applies} ? dyn({values}) : ")
    return f"({''.join(cases)}dyn([]))"


def optional(value: str, path: str) -> str:
    return value + "".join(f".?{name}" for name in path.split("."))


def _values(obj: str, pod_set: PodSet, describe: Callable[[Found], str]) -> str:
    def pointer(path: str) -> str:
        return literal("/" + path.replace(".", "/") if path else "")

    def value(template: str, holder: str, name: str, where: str) -> str:
        started = count = _count(pod_set, obj, holder)
        if pod_set.counting == "ray_group":
            started = f"[{count}, int({holder}.?minReplicas.orValue(0)) * {_hosts(holder)}].max()"
        return f"dyn({describe(Found(template, name, count, started, where))})"

    path = pod_set.template
    if "[]." in path:
        items, _, rest = path.partition("[].")
        name = f"string(item.?{pod_set.name}.orValue(''))"
        index = f"{obj}.{items}.map(other, string(other.?{pod_set.name}.orValue(''))).indexOf({name})"
        where = f"{pointer(items + '.')} + string({index}) + {pointer(rest)}"
        return f"{optional(obj, items)}.orValue([]).map(item, {value(f'item.{rest}', 'item', name, where)})"
    if "{}." in path:
        mapping, _, rest = path.partition("{}.")
        where = f"{pointer(mapping + '.')} + string(role) + {pointer(rest)}"
        of_role = value(f"roles[role].{rest}", "roles[role]", "string(role)", where)
        roles = f"roles.map(role, has(roles[role].{rest}), {of_role})"
        return let("roles", f"{optional(obj, mapping)}.orValue({{}})", roles)
    if not path:
        return f"[{value(obj, obj, literal(''), pointer(path))}]"
    only = value(f"{obj}.{path}", f"{obj}.{path.rpartition('.')[0]}", literal(pod_set.name), pointer(path))
    return f"({optional(obj, path)}.hasValue() ? [{only}] : [])"


def _hosts(ray_group: str) -> str:
    return f"[int({ray_group}.?numOfHosts.orValue(1)), 1].max()"


def _count(pod_set: PodSet, obj: str, holder: str) -> str:
    """Return CEL for the number of pods that Kueue counts. `holder` is the part of the object that states it."""
    replicas = f"int({holder}.?replicas.orValue(1))"
    return {
        "one": "1",
        "job": pods_at_once(holder),
        "replicas": replicas,
        "replicated_job": f"{replicas} * {pods_at_once(f'{holder}.template.spec')}",
        "ray_group": f"{replicas} * {_hosts(holder)}",
        "ray_submitter": f"({holder}.?submissionMode.orValue('K8sJobMode') == 'K8sJobMode' ? 1 : 0)",
        # Of one group, as each is queued by itself. Without a template of its own, the leader is one of them.
        "workers": f"int({holder}.?size.orValue(1)) - (has({holder}.leaderTemplate) ? 1 : 0)",
        "pod_group": f"int({obj}.metadata.?annotations[?'{KUEUE_PREFIX}pod-group-total-count'].orValue('1'))",
    }[pod_set.counting]
