"""A task's options, read into the one object that it asks for."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from .._inventory.checks import RESERVED_NAMESPACES
from .._inventory.fields import AnyMapping, Choice, Field, ListOf, MapOf, Number, Text, child, is_empty
from .._inventory.kubernetes_fields import DNS_LABEL, LABEL_KEY, LABELS, NAME_IN_LABEL, OBJECT_NAME
from .._inventory.problems import Problems
from .._inventory.variables import RISKS
from .._inventory.wording import suggest
from .._kube.kueue_api import canonical
from .._kube.names import APPLIED_ANNOTATION, MANAGED_BY, MANAGED_BY_LABEL
from .._kube.objects import Obj, Ref, dig, new_object, with_metadata
from .options import SPEC_OPTIONS


@dataclass
class Request:
    # In its v1beta2 form, not yet checked against the cluster's CRD.
    obj: Obj
    present: bool
    allow: list[str]
    wait: bool
    timeout: int
    # The options that were given, by the field that each sets.
    sources: dict[str, str]
    has_raw_spec: bool
    label_namespace: bool
    create_namespace: bool

    @property
    def ref(self) -> Ref:
        return Ref.of(self.obj)


def argument_spec(kind: str) -> dict[str, Any]:
    """Return a kind's argument spec. Most options are raw, as Ansible would silently turn 1.10 into "1.1"."""
    options: dict[str, Any] = {
        "name": {"type": "raw", "required": True},
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        "wait": {"type": "bool", "default": True},
        "wait_timeout": {"type": "int", "default": 300},
        **{name: {"type": "raw"} for name in ("spec", "labels", "annotations", "allow", *SPEC_OPTIONS[kind])},
    }
    if kind == "LocalQueue":
        options["namespace"] = {"type": "raw", "required": True}
        options["label_namespace"] = {"type": "bool", "default": True}
        options["create_namespace"] = {"type": "bool", "default": False}
    return options


def read_request(kind: str, params: Mapping[str, Any], problems: Problems) -> Request:
    """Return the task's request, or raise one Failure that holds every error."""

    def read(option: str, reader: Field, required: bool = False) -> Any:
        if required and is_empty(params.get(option)):
            problems.error(option, "is required.")
        return reader.read(params.get(option), option, problems)

    present = params["state"] == "present"
    named_by_jobs = present and kind in ("LocalQueue", "WorkloadPriorityClass")
    name = read("name", NAME_IN_LABEL if named_by_jobs else OBJECT_NAME, required=True)
    namespace = read("namespace", DNS_LABEL, required=True) if kind == "LocalQueue" else ""
    request = Request(
        obj=new_object(kind, name, namespace),
        present=present,
        # Every word of gpufleet_allow is accepted, so that the variable can be passed as it is.
        allow=read("allow", ListOf(Choice(RISKS), words=True)) or [],
        wait=params["wait"],
        timeout=read("wait_timeout", Number(1, 86_400), required=True),
        sources={},
        has_raw_spec=not is_empty(params.get("spec")),
        label_namespace=bool(params.get("label_namespace")),
        create_namespace=bool(params.get("create_namespace")),
    )
    if present:
        _add_spec(request, read("spec", AnyMapping()) or {}, problems)
        _add_options(request, params, problems)
        annotations = read("annotations", MapOf(LABEL_KEY, Text(), empty=""))
        _add_metadata(request, read("labels", LABELS) or {}, annotations or {}, problems)
        if request.label_namespace and namespace in RESERVED_NAMESPACES:
            problems.error(
                "namespace", f"Kueue must not manage '{namespace}', which holds system pods. Choose another."
            )
    problems.raise_errors()
    return request


def _add_spec(request: Request, spec: Obj, problems: Problems) -> None:
    kind = request.obj["kind"]
    if kind != "WorkloadPriorityClass":
        request.obj = canonical({**request.obj, "spec": deepcopy(spec)})
        return
    # This kind has its fields beside `metadata`.
    for key, value in spec.items():
        if key in SPEC_OPTIONS[kind]:
            request.obj[key] = value
        else:
            problems.error(child("spec", key), f"unknown key. {suggest(str(key), SPEC_OPTIONS[kind])}")


def _add_options(request: Request, params: Mapping[str, Any], problems: Problems) -> None:
    for name, option in SPEC_OPTIONS[request.obj["kind"]].items():
        *parents, field = option.path.split(".")
        if is_empty(params.get(name)):
            if option.required and is_empty(dig(request.obj, *parents, field)):
                problems.error(name, f"is required, unless `spec` has {field}.")
            continue
        if option.path in request.sources:
            problems.error(name, f"cannot be combined with {request.sources[option.path]}. Give one of them.")
        request.sources[option.path] = name
        holder = request.obj
        for parent in parents:
            if not isinstance(holder.get(parent), dict):
                holder[parent] = {}
            holder = holder[parent]
        holder[field] = option.reader.read(params[name], name, problems)
    # Kueue refuses a strategy without checks.
    if dig(request.obj, "spec", "admissionChecksStrategy", "admissionChecks") == []:
        del request.obj["spec"]["admissionChecksStrategy"]


def _add_metadata(request: Request, labels: dict[str, str], annotations: dict[str, str], problems: Problems) -> None:
    if labels.get(MANAGED_BY_LABEL) == MANAGED_BY:
        cause = (
            f"'{MANAGED_BY}' marks what site.yml made, and its next run would delete this object. Use another value."
        )
        problems.error(child("labels", MANAGED_BY_LABEL), cause)
    if APPLIED_ANNOTATION in annotations:
        problems.error(child("annotations", APPLIED_ANNOTATION), "is set by the module itself. Leave it out.")
    for section, entries in (("labels", labels), ("annotations", annotations)):
        if entries:
            request.obj = with_metadata(request.obj, section, entries)
