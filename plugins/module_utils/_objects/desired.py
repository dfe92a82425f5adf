"""Completes and checks the requested object against the cluster that it is for."""

from __future__ import annotations

from .._inventory.kueue_objects import checked_object
from .._inventory.problems import Problem, Problems
from .._kube.kueue_api import KueueApi
from .._kube.objects import Obj, dig
from .request import Request


def desired_object(request: Request, live: Obj | None, api: KueueApi, problems: Problems) -> Obj:
    """Return the object to apply, or raise Failure if Kueue would refuse it."""
    obj = request.obj
    if obj["kind"] == "ClusterQueue" and obj["spec"].get("namespaceSelector") is None:
        # A ClusterQueue without a selector admits nothing. Keep the live one, so that access never widens unasked.
        obj = {**obj, "spec": {**obj["spec"], "namespaceSelector": dig(live, "spec", "namespaceSelector") or {}}}
    if request.has_raw_spec and not api.schemas[obj["kind"]]:
        # Kueue's rules assume a well-formed object, and there is no schema to check that against.
        return obj
    found = Problems()
    checked = checked_object(obj, api, "", found)
    problems.errors += [_with_source(error, request) for error in found.errors]
    problems.raise_errors()
    return checked or obj


def _with_source(error: Problem, request: Request) -> Problem:
    """Name the option behind a field that the user never wrote."""
    for field_path, option in request.sources.items():
        if error.path != option and (error.path.startswith(field_path) or field_path.startswith(f"{error.path}.")):
            return Problem(f"{option} (as {error.path})", error.message)
    return error
