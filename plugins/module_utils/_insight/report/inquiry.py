"""What the module `fleet_report` does: validate, read, add up and render."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Mapping
from typing import Any

from ..._cluster.reader import Reader
from ..._inventory.fields import Text
from ..._inventory.playbook_variables import REPORT_ROWS
from ..._inventory.problems import Problems
from ..._inventory.wording import MOST_ROWS
from ..._kube.client import Client, ignoring_forbidden
from ..._kube.failure import Failure
from ..._kube.kinds import KNOWN_KINDS
from ..._kube.objects import Obj
from ..._kube.packing import pack, unpack
from ..._metrics.spending import gap_warnings, read_spending
from ..._model.schedule_record import SCHEDULE_RECORD, schedule_trouble
from ..._stages.install.visibility import read_dead_apis, visibility_warnings
from ..._stages.registry import read_settings
from .fleet import fleet_stock
from .live import read_live
from .outside import outside_work
from .page import sheet_page
from .sheet import balance_sheet
from .text import sheet_lines
from .wording import printable
from .workers import Workers

# Each option, and the variable that it defaults to.
OPTIONS = {
    "pools": "gpufleet_pools",
    "exclude_nodes": "gpufleet_exclude_nodes",
    "accelerators": "gpufleet_accelerators",
    "rows": "gpufleet_report_rows",
    "dir": "gpufleet_report_dir",
}


def fleet_report(params: Mapping[str, Any], connect: Callable[[], Client], problems: Problems) -> dict[str, Any]:
    pooling = {OPTIONS[name]: params.get(name) for name in ("pools", "exclude_nodes", "accelerators")}
    settings, given = read_settings(pooling, problems), unpack(params["_inventory"]) if params.get("_inventory") else {}
    rows = REPORT_ROWS.read(params.get("rows"), OPTIONS["rows"], problems) or MOST_ROWS
    folder = Text().read(params.get("dir"), OPTIONS["dir"], problems)
    problems.raise_errors()
    client = connect()
    live = read_live(reader := Reader(client))
    # A faulty inventory is for site.yml to report.
    outside = outside_work(reader, live, read_settings({**given.get("variables", {}), **pooling}, Problems()))
    live.notes += visibility_warnings(read_dead_apis(client, live.cluster))
    with ignoring_forbidden():
        record = client.get(KNOWN_KINDS["ConfigMap"].path(SCHEDULE_RECORD.namespace, SCHEDULE_RECORD.name))
        live.notes += schedule_trouble(record, live.now)
    budgets, notes = budgets_and_notes(given, problems)
    live.notes += notes
    stock, workers = fleet_stock(client, live, Workers(params, read_live), settings) if live.is_manager else (None, [])
    sheet = {
        **balance_sheet(live, settings, stock),
        "budgets": budgets,
        **printable({"workers": workers, "outside": outside}),
    }
    result = {"changed": False, "report": sheet, "lines": sheet_lines(sheet, rows)}
    if folder:
        cluster = params.get("name") or "cluster"
        texts = {
            "html": sheet_page(sheet, cluster),
            "json": json.dumps({"cluster": cluster, **sheet}, indent=1) + "\n",
            "txt": "\n".join(sheet_lines(sheet, sys.maxsize)) + "\n",
        }
        result["_files"] = pack({"dir": folder, "texts": texts})
    return result


def budgets_and_notes(given: Obj, problems: Problems) -> tuple[list[Obj], list[str]]:
    """`given` has the variables that budgets need, or the failure to template them."""
    faults = Problems()
    try:
        if "failure" in given:
            raise Failure(given["failure"]["msg"])
        rows = read_spending(read_settings(given.get("variables", {}), faults), problems)
    except Failure as failure:
        cause = " ".join(str(failure).removeprefix("Nothing was changed.").split())
        return [], [f"Any budgets are left out. {cause}"]
    faulty = [f"A budget is left out. {error}" for error in faults.errors if ".budget" in error.path]
    return rows, [*faulty, *gap_warnings(rows)]
