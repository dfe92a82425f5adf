"""Pieces of CEL that several policies use. All of it runs on Kubernetes 1.30."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from .._kube.names import ADMISSION_GATE, DEFAULT_QUEUE, QUEUE_LABEL, QUEUES_ANNOTATION
from .._model.discovery.resources import KNOWN, Accelerators
from .._model.integrations import Integrations, resource_of
from .._model.job_kinds import UNKNOWN_MPIJOB

CREATING = "request.operation == 'CREATE'"
# Members have rights in their own namespaces only. Controllers and administrators have them everywhere.
TRUSTED = """['update', 'patch'].exists(verb,
    authorizer.group(request.resource.group).resource(request.resource.resource).check(verb).allowed())"""
QUEUES = f"namespaceObject.metadata.?annotations[?'{QUEUES_ANNOTATION}'].orValue('').split(',')"
NAME_A_QUEUE = f"""'the label {QUEUE_LABEL}. Queues in ' + request.namespace + ': ' + {QUEUES}.join(', ') + '.'"""


def literal(value: object) -> str:
    """Return a value as a CEL literal. JSON's strings, lists, maps and booleans are valid CEL, escapes included."""
    return json.dumps(value, ensure_ascii=False)


def let(name: str, value: str, body: str) -> str:
    """Return CEL that evaluates `body` with `name` bound to `value`. Kubernetes has no cel.bind."""
    return f"[{value}].map({name}, {body})[0]"


def cel_map(**fields: str) -> str:
    """Return a CEL map literal. Its values are dyn, as Kubernetes wants them all to have one type."""
    return "{" + ", ".join(f"'{name}': dyn({value})" for name, value in fields.items()) + "}"


def truncated(text: str) -> str:
    """Return CEL that truncates a message. The API server drops one of more than 5 KiB."""
    return let("text", text, "size(text) > 4000 ? text.substring(0, 4000) + '...' : text")


def queue_of(obj: str) -> str:
    return f"{obj}.?metadata.?labels[?'{QUEUE_LABEL}'].orValue('')"


def default_queue(integrations: Integrations) -> str:
    """Return CEL for the LocalQueue that unlabelled work gets, or for '' if there is none."""
    return f"('{DEFAULT_QUEUE}' in {QUEUES} ? '{DEFAULT_QUEUE}' : '')" if integrations.defaulting else "''"


def controllers_of(obj: str) -> str:
    """Return CEL for the object's controller reference, as a list of at most one item."""
    return f"{obj}.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))"


def framework_of(owner: str) -> str:
    is_unknown = f"{owner}.kind == 'MPIJob' && {owner}.apiVersion == '{UNKNOWN_MPIJOB}'"
    return f"({is_unknown} ? '' : {owner}.apiVersion.split('/')[0] + '/' + {owner}.kind.lowerAscii())"


def owned_by(obj: str, kinds: Iterable[str]) -> str:
    return f"{controllers_of(obj)}.exists(o, {framework_of('o')} in {literal(list(kinds))})"


def sent_by_owner(kinds: Iterable[str]) -> str:
    """Return CEL for whether the object's controller is of one of `kinds`, and the requester is that kind's controller.

    The requester counts as such if it may update the kind's status cluster-wide.
    """
    resources = literal({kind: resource_of(kind) for kind in kinds})
    return f"""{controllers_of("object")}.exists(o, {resources}[?({framework_of("o")})].optMap(r,
        authorizer.group(r[0]).resource(r[1]).subresource('status').check('update').allowed()).orValue(false))"""


def containers_of(spec: str) -> str:
    return f"({spec}.containers + {spec}.?initContainers.orValue([]))"


def is_accelerator(resource: str) -> str:
    """Return CEL for whether a resource is a known accelerator. `with_accelerators` adds the inventory's own."""
    return f"{resource}.contains('/') && {resource}.matches({literal(KNOWN.pattern)})"


def with_accelerators(value: Any, accelerators: Accelerators) -> Any:
    """Return a policy, or a part of one, whose expressions know the declared accelerators too."""
    if isinstance(value, dict):
        return {key: with_accelerators(item, accelerators) for key, item in value.items()}
    if isinstance(value, list):
        return [with_accelerators(item, accelerators) for item in value]
    return value.replace(literal(KNOWN.pattern), literal(accelerators.pattern)) if isinstance(value, str) else value


def has_accelerators(spec: str) -> str:
    """Return CEL for whether a pod spec requests accelerators.

    A device is always named in `limits`. A policy cannot see what a resource claim holds, so any claim counts.
    """
    spec = f"dyn({spec})"
    return f"""(size({spec}.?resourceClaims.orValue([])) > 0 || {containers_of(spec)}.exists(c,
        c.?resources.?limits.orValue({{}}).exists(r,
            {is_accelerator("r")} && string(c.resources.limits[r]) != '0')))"""


def is_gated(pod: str) -> str:
    return f"{pod}.spec.?schedulingGates.orValue([]).exists(g, g.name == '{ADMISSION_GATE}')"


def label_of(obj: str, key: str) -> str:
    """Return CEL for a label's value, as an optional."""
    return f"dyn({obj}).?metadata.?labels[?{literal(key)}]"
