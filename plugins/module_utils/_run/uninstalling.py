"""Plans an uninstall: validate, read the cluster, and put the removals in order."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from .._api.client import Client
from .._compare.changes import Stage
from .._compare.comparer import Comparer
from .._compare.uninstall_stage import UninstallStage
from .._core.problems import Problems
from .._plan.context import Context
from .._plan.install import installed_kueue
from .._plan.uninstall import plan_uninstall
from .._snapshot.helm_history import HelmHistory, read_history
from .._snapshot.read import read_api, read_cluster, read_work
from .._validate.inventory import read_settings
from .._validate.settings import STAGES, Settings
from .release_loading import read_other_kinds, read_recorded


def plan_removal(
    variables: dict[str, Any], connect: Callable[[], Client], problems: Problems
) -> tuple[Settings, Stage]:
    """Raises one Failure that holds every error."""
    settings = read_settings(variables, problems)
    problems.raise_errors()
    external = settings.kueue_install == "external"
    stages = [stage for stage in STAGES if stage != "install" or not external]

    client = connect()
    snapshot, history, recorded = read_api(client), HelmHistory(), []
    read_cluster(client, snapshot, stages, lambda: None)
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
    problems.raise_errors()
    return settings, stage
