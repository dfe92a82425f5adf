"""Pieces of CEL that several policies use. All of it runs on Kubernetes 1.30."""

from __future__ import annotations

import json
from collections.abc import Iterable

from .._kube.names import ADMISSION_GATE, DEFAULT_QUEUE, QUEUE_LABEL, QUEUES_ANNOTATION
from .._model.discovery.resources import ACCELERATOR_PATTERN
from .._model.integrations import Integrations, resource_of

CREATING = "request.operation == 'CREATE'"
# Members have rights in their own namespaces only. Controllers and administrators have them everywhere.
TRUSTED = """['update', 'patch'].exists(verb,
    authorizer.group(request.resource.group).resource(request.resource.resource).check(verb).allowed())"""
QUEUES = f"namespaceObject.metadata.?annotations[?'{QUEUES_ANNOTATION}'].orValue('').split(',')"
NAME_A_QUEUE = f"""'the label {QUEUE_LABEL}. Queues in ' + request.namespace + ': ' + {QUEUES}.join(', ') + '.'"""


def literal(value: object) -> str:
    """JSON's strings, lists, maps and booleans are also CEL's, escapes included."""
    return json.dumps(value, ensure_ascii=False)


def let(name: str, value: str, body: str) -> str:
    """Kubernetes has no cel.bind."""
    return f"[{value}].map({name}, {body})[0]"


def clipped(text: str) -> str:
    """The API server drops a message of more than 5 KiB."""
    return let("text", text, "size(text) > 4000 ? text.substring(0, 4000) + '...' : text")


def queue_of(obj: str) -> str:
    return f"{obj}.?metadata.?labels[?'{QUEUE_LABEL}'].orValue('')"


def default_queue(integrations: Integrations) -> str:
    """The queue that unlabelled work gets, or ''."""
    return f"('{DEFAULT_QUEUE}' in {QUEUES} ? '{DEFAULT_QUEUE}' : '')" if integrations.defaulting else "''"


def controllers_of(obj: str) -> str:
    """A list of at most one owner reference."""
    return f"{obj}.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))"


def framework_of(owner: str) -> str:
    return f"{owner}.apiVersion.split('/')[0] + '/' + {owner}.kind.lowerAscii()"


def owned_by(obj: str, kinds: Iterable[str]) -> str:
    return f"{controllers_of(obj)}.exists(o, {framework_of('o')} in {literal(list(kinds))})"


def sent_by_owner(kinds: Iterable[str]) -> str:
    """Whether the object's controller is of one of these kinds, and the requester runs that kind cluster-wide."""
    resources = literal({kind: resource_of(kind) for kind in kinds})
    return f"""{controllers_of("object")}.exists(o, {resources}[?({framework_of("o")})].optMap(r,
        authorizer.group(r[0]).resource(r[1]).subresource('status').check('update').allowed()).orValue(false))"""


def containers_of(spec: str) -> str:
    return f"({spec}.containers + {spec}.?initContainers.orValue([]))"


def has_accelerators(spec: str) -> str:
    """A device is always named in `limits`. What a resource claim holds cannot be seen, so any claim counts."""
    spec = f"dyn({spec})"
    return f"""(size({spec}.?resourceClaims.orValue([])) > 0 || {containers_of(spec)}.exists(c,
        c.?resources.?limits.orValue({{}}).exists(r,
            r.contains('/') && r.matches({literal(ACCELERATOR_PATTERN)}) && string(c.resources.limits[r]) != '0')))"""


def is_gated(pod: str) -> str:
    return f"{pod}.spec.?schedulingGates.orValue([]).exists(g, g.name == '{ADMISSION_GATE}')"


def pods_at_once(job_spec: str) -> str:
    parallelism = f"{job_spec}.?parallelism.orValue(1)"
    return f"[int({parallelism}), int({job_spec}.?completions.orValue({parallelism}))].min()"


def templates_of(obj: str) -> str:
    """The pod templates of the kinds that KAI may queue. A pod is its own, and other kinds have none.

    The kind decides where to look: a field that a CRD merely tolerates must not pass for a template.
    """
    spec, kind, group = f"dyn({obj}).spec", "request.kind.kind", "request.kind.group"

    def ray(cluster: str) -> str:
        return f"[{cluster}.headGroupSpec.template] + {cluster}.?workerGroupSpecs.orValue([]).map(g, g.template)"

    field = f"({kind} == 'PyTorchJob' ? 'pytorch' : {kind}.lowerAscii().replace('job', '').replace('xgboost', 'xgb'))"
    replicas = let("roles", f"{spec}[?({field} + 'ReplicaSpecs')].orValue({{}})", "roles.map(r, roles[r].template)")
    submitter = f"(has({spec}.submitterPodTemplate) ? [{spec}.submitterPodTemplate] : [])"
    cases = {
        f"{kind} == 'Pod'": f"[{obj}]",
        f"{kind} == 'CronJob'": f"[{spec}.jobTemplate.spec.template]",
        f"{group} in ['', 'apps', 'batch']": f"has({spec}.template) ? [{spec}.template] : []",
        f"{kind} == 'JobSet'": f"{spec}.?replicatedJobs.orValue([]).map(j, j.template.spec.template)",
        f"{group} == 'kubeflow.org'": replicas,
        f"{kind} == 'RayCluster'": ray(spec),
        f"{kind} == 'RayJob' && has({spec}.rayClusterSpec)": f"{ray(f'{spec}.rayClusterSpec')} + {submitter}",
    }
    return f"({''.join(f'{when} ? dyn({templates}) : ' for when, templates in cases.items())}dyn([]))"


def scheduled_by(obj: str, scheduler: str) -> str:
    return f"{templates_of(obj)}.exists(t, t.?spec.?schedulerName.orValue('') == {literal(scheduler)})"


def label_of(obj: str, key: str) -> str:
    """An optional."""
    return f"dyn({obj}).?metadata.?labels[?{literal(key)}]"
