"""One task of a per-object module, from its options to its result."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from .._engine.execute import Writes, run_steps
from .._inventory.problems import Problems
from .._kube.client import Client
from .._kube.failure import Failure
from .._kube.objects import Obj, Ref, condition, dig
from .._run.diffs import diffs
from .._run.module import ClusterModule
from .namespace import patch_namespace
from .planner import Planner
from .request import argument_spec, read_request
from .surroundings import Surroundings

# For a queue that names something missing: long enough for Kueue to give its reason.
HOPELESS_WAIT_SECONDS = 5


def run_module(kind: str) -> None:
    def work(module: ClusterModule) -> dict[str, Any]:
        result = manage(kind, module.params, module.client, module.check_mode, module.problems)
        return {key: value for key, value in result.items() if key != "diff" or module.diff_mode}

    ClusterModule(argument_spec(kind)).run(work)


def manage(
    kind: str, params: Mapping[str, Any], connect: Callable[[float], Client], check_mode: bool, problems: Problems
) -> dict[str, Any]:
    """Run one task and return its result. A failure is returned too, so that it can report an earlier write."""
    result: dict[str, Any] = {"changed": False}
    try:
        request = read_request(kind, params, problems)
        planner = Planner(request, Surroundings(connect(request.timeout)), check_mode, problems)
        planner.plan()
        changes = [*planner.steps.changes, *planner.namespace_changes]
        listed = list(map(str, changes))
        if not check_mode:
            _write(planner, result)
        result.update(changed=bool(changes), changes=listed, diff=diffs(changes, whole=True))
        if not check_mode:
            _wait(planner)
        return {**result, "msg": ", ".join(listed) or "nothing to change", "resource": _resource(planner)}
    except Failure as failure:
        # The shared code names the inventory's variables, which are options here.
        text = str(failure).replace("gpufleet_allow", "allow").replace("gpufleet_wait_timeout", "wait_timeout")
        return {**result, "failed": True, "msg": text}


def _write(planner: Planner, result: dict[str, Any]) -> None:
    client, request = planner.cluster.client, planner.request
    for step in planner.steps.ordered:
        run_steps(client, [step], request.timeout)
        result["changed"] |= isinstance(step, Writes)
    if planner.namespace_changes:
        patch_namespace(client, request, planner.pins_pods)


def _wait(planner: Planner) -> None:
    timeout = min(planner.request.timeout, HOPELESS_WAIT_SECONDS) if planner.obstacles else planner.request.timeout
    try:
        run_steps(planner.cluster.client, planner.closing.ordered, timeout)
    except Failure as failure:
        reasons = _kueues_reasons(planner) if planner.request.present else []
        if not reasons and not planner.obstacles:
            raise
        advice = "Mend that, or set `wait: false` if a later task does."
        raise Failure(
            " ".join([*(reasons or [f"{planner.ref} is not Active."]), *planner.obstacles, advice])
        ) from failure


def _kueues_reasons(planner: Planner) -> list[str]:
    """Return Kueue's reasons why the queue is not Active, with those of a LocalQueue's ClusterQueue."""
    refs = [planner.ref]
    if name := dig(planner.predicted, "spec", "clusterQueue"):
        refs.append(Ref("ClusterQueue", "", name))
    reasons = []
    for ref in refs:
        queue = planner.cluster.get(ref) or {}
        active, generation = condition(queue, "Active"), dig(queue, "metadata", "generation")
        # Ignore a condition about an earlier generation: it only shows that the controller is not running.
        if active.get("status") == "False" and active.get("observedGeneration", generation) == generation:
            reasons.append(f"{ref} is not Active. Kueue says {active['reason']}: {active['message'].rstrip('.')}.")
    return reasons


def _resource(planner: Planner) -> Obj | None:
    if not planner.request.present or (planner.check_mode and planner.steps.changes):
        return planner.predicted
    if found := planner.cluster.get_served(planner.ref):
        found["metadata"].pop("managedFields", None)
    return found
