"""Plans an uninstall: validate, read the cluster, and put the removals in order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from .._api.client import Client
from .._compare.autoscaling_stage import AutoscalingStage
from .._compare.changes import Stage
from .._compare.comparer import Comparer
from .._compare.kai_stage import KaiStage
from .._compare.uninstall_stage import UninstallStage
from .._core.problems import Problems
from .._plan.context import Context
from .._plan.desired import leftovers
from .._plan.install import installed_kueue
from .._plan.kai.stage import prunable
from .._plan.uninstall import plan_uninstall
from .._snapshot.helm_history import HelmHistory, read_history
from .._snapshot.neighbours import read_kai_work, read_neighbours
from .._snapshot.read import read_api, read_cluster, read_work
from .._validate.inventory import read_settings
from .._validate.settings import STAGES, Settings
from .kai_loading import load_kai
from .release_loading import read_other_kinds, read_recorded


def plan_removal(
    variables: dict[str, Any], connect: Callable[[], Client], problems: Problems
) -> tuple[Settings, Stage]:
    """Raises one Failure that holds every error."""
    # With no pool left, KAI's and the autoscalers' own stages remove what they made.
    settings = replace(read_settings(variables, problems), pools=[], node_overlays=[])
    problems.raise_errors()
    external = settings.kueue_install == "external"
    stages = [stage for stage in STAGES if stage != "install" or not external]

    client = connect()
    snapshot, history, recorded = read_api(client), HelmHistory(), []
    read_cluster(client, snapshot, stages, lambda: None)
    read_neighbours(client, settings, snapshot, stages)
    load_kai(client, settings, snapshot, problems)
    if not external:
        read_other_kinds(client, snapshot)
        history = read_history(client, snapshot.kueue)
        recorded = read_recorded(client, snapshot, history) if history.is_ours else []

    context = Context(settings, snapshot, stages, installed_kueue(snapshot), problems)
    removal = plan_uninstall(context, history, recorded)
    workloads = snapshot.api.kinds.get("Workload")
    work = read_work(client, workloads) if workloads and (removal.objects or snapshot.kueue) else []
    nodes = {node.name: node for node in snapshot.nodes}
    comparer = Comparer(snapshot.objects, snapshot.kinds, snapshot.api, context.kueue.version, nodes)
    stage = UninstallStage(context, removal, comparer, work).build()
    kai = KaiStage(context, comparer, partial(read_kai_work, client)).build([], prunable(context, []))
    autoscaling = AutoscalingStage(context, comparer, lambda kind: client.list_objects(snapshot.kinds[kind]))
    for more in (kai, autoscaling.build([], leftovers(snapshot.objects, [], "autoscaling"), [])):
        stage.steps += more.steps
        stage.changes += more.changes
    problems.raise_errors()
    return settings, stage
