"""Plans an uninstall: validate, read the cluster, and put the removals in order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from .._engine.changes import Stage
from .._engine.comparer import Comparer
from .._engine.context import Context
from .._engine.desired import leftovers
from .._engine.read import read_api, read_cluster, read_work
from .._inventory.problems import Problems
from .._inventory.reading import read_settings
from .._inventory.settings import STAGES, Settings
from .._kube.client import Client
from .._kube.helm.history import HelmHistory, read_history
from .._stages.autoscaling.read import read_kai_work, read_neighbours
from .._stages.autoscaling.steps import AutoscalingStage
from .._stages.install.plan import installed_kueue
from .._stages.install.read import read_other_kinds, read_recorded
from .._stages.install.removal import plan_uninstall
from .._stages.install.removal_steps import UninstallStage
from .._stages.kai.plan import prunable
from .._stages.kai.read import load_kai
from .._stages.kai.steps import KaiStage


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
