"""One planning pass: validate, read the cluster, plan and compare."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import cache, partial
from typing import Any

from .._engine.changes import Stage
from .._engine.dry_runs import check_by_dry_run
from .._engine.read import look_up, read_api, read_cluster, read_work
from .._inventory.problems import Failure, Problems
from .._inventory.reading import read_settings
from .._kube.client import ApiError, Client
from .._kube.kinds import KNOWN_KINDS
from .._kube.names import QUEUE_LABEL
from .._kube.objects import Obj, Ref
from .._model.workloads import Work
from .._stages.autoscaling.read import read_kai_work, read_neighbours
from .._stages.install.external import check_external
from .._stages.install.read import find_release, read_release_objects
from .._stages.install.release import Release
from .._stages.install.webhooks import WEBHOOK_KINDS
from .._stages.kai.read import load_kai
from .cross_stage import compare
from .planning import Plan, make_plan


def plan_run(
    variables: dict[str, Any], stages: Collection[str], connect: Callable[[], Client], problems: Problems
) -> tuple[Plan, dict[str, Stage]]:
    """Raises one Failure that holds every error."""
    settings = read_settings(variables, problems)
    installs = "install" in stages and settings.kueue_install != "external"
    release: Release | None = None

    def load() -> None:
        nonlocal release
        if installs and not any(name.startswith("kueue_") for name in settings.damaged):
            release = find_release(client, settings, snapshot, problems)

    try:
        client = connect()
        snapshot = read_api(client)
        read_cluster(client, snapshot, [stage for stage in stages if stage != "install" or installs], load)
        read_neighbours(client, settings, snapshot, stages)
        if "kai" in stages:
            load_kai(client, settings, snapshot, problems)
        if release:
            read_release_objects(client, snapshot, release)
        if release and not snapshot.kueue and "queues" in stages:
            # Jobs that an uninstall left suspended.
            snapshot.objects.add(client.list_objects(KNOWN_KINDS["Job"], selector=QUEUE_LABEL))
    except Failure as failure:
        if not problems.errors:
            raise
        problems.error("The cluster", str(failure))
        problems.raise_errors()

    plan = make_plan(settings, snapshot, release, stages, problems)
    if "install" in stages and not installs:
        check_external(plan.context, _webhook_configurations(client, problems))
    problems.raise_errors()
    look_up(client, snapshot, (Ref.of(obj) for desired in plan.desired.values() for obj in desired.objects))

    @cache
    def work() -> list[Work]:
        if "Workload" not in snapshot.api.kinds:
            raise Failure(
                "Cannot tell whether the queues hold work: the cluster lacks Kueue's Workload CRD. Install it."
            )
        return read_work(client, snapshot.api.kinds["Workload"])

    changes = compare(
        plan, work, partial(read_kai_work, client), lambda kind: client.list_objects(snapshot.kinds[kind])
    )
    check_by_dry_run(client, plan.context, (change for stage in changes.values() for change in stage.changes))
    problems.raise_errors()
    return plan, changes


def _webhook_configurations(client: Client, problems: Problems) -> list[Obj]:
    """Whoever only manages queues may lack the right to read them."""
    try:
        return [obj for kind in WEBHOOK_KINDS for obj in client.list_objects(KNOWN_KINDS[kind])]
    except ApiError as error:
        if error.status != 403:
            raise
        problems.warn("The scope of Kueue's webhooks was not checked, for lack of the right to list them.")
        return []
