"""What the module `gpu_usage` does: validate, ask Prometheus, add up and render."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable
from typing import Any

from ..._idle.options import Options
from ..._inventory.problems import Problems
from ..._inventory.settings import Settings
from ..._inventory.wording import MOST_ROWS, join_truncated
from ..._kube.client import Client
from ..._kube.failure import Failure
from ..._kube.kinds import KNOWN_KINDS
from ..._kube.packing import pack
from ..._metrics.access import read_access
from ..._metrics.history import History
from ..._metrics.prometheus import Prometheus
from ..._model.discovery.resources import Accelerators
from ..._model.idle_stops import STOPS, hours_won_back, recorded_stops
from ..._stages.registry import read_settings
from ..._stages.schedule.idle_jobs import limited_queues
from ..report.wording import printable
from .accounts import Accounts
from .options import FIELDS, check_order, period_of
from .page import usage_page
from .statement import statement
from .tables import usage_csv, usage_lines


def gpu_usage(
    variables: dict[str, Any], cluster: str, problems: Problems, connect: Callable[[], Client]
) -> dict[str, Any]:
    settings = read_settings(variables, problems)
    given = {name: reader.read(variables.get(name), name, problems) for name, reader in FIELDS.items()}
    access = read_access(settings.prometheus, problems)
    span = given["gpufleet_usage_from"], given["gpufleet_usage_until"]
    check_order(*span, problems)
    problems.raise_errors()

    prometheus = Prometheus(access, problems)
    period = period_of(*span, prometheus.now(), problems)
    history = History(prometheus, period, Accelerators(settings.accelerators).pattern)
    if not history.measured(period.start, period.end):
        raise Failure(
            "Prometheus has no quotas of accelerators from Kueue for that period. It must scrape Kueue, which must "
            "have metrics.enableClusterQueueResources: site.yml turns that on if the inventory has "
            "gpufleet_prometheus_url. Check Prometheus' retention and gpufleet_prometheus_labels too."
        )
    accounts, notes = Accounts(settings, history), _notes(settings)
    accounts.read_gpu_hours()
    accounts.read_users()
    accounts.read_waits()
    try:
        threshold = float(given["gpufleet_idle_threshold"] or Options.threshold)
        accounts.read_activity(access.prometheus_metric_prefixes, threshold)
    except Failure as failure:
        notes.append(f"Busy and idle hours are left out. {failure}")

    if limited_queues(settings):
        try:
            record = connect().get(KNOWN_KINDS[STOPS.kind].path(STOPS.namespace, STOPS.name))
            accounts.book_won_back(hours_won_back(recorded_stops(record), period.start, period.end))
        except Failure as failure:
            notes.append(f"The hours that max_idle has won back are left out. {failure}")

    data = printable(statement(accounts, history, given["gpufleet_prices"] or {}, notes))
    result = {
        "changed": False,
        "usage": {key: value for key, value in data.items() if key != "over_time"},
        "lines": usage_lines(data, given["gpufleet_report_rows"] or MOST_ROWS),
    }
    if folder := given["gpufleet_report_dir"]:
        texts = {
            "html": usage_page(data, cluster),
            "csv": usage_csv(data),
            "json": json.dumps({"cluster": cluster, **data}) + "\n",
            "txt": "\n".join(usage_lines(data, sys.maxsize)) + "\n",
        }
        result["_files"] = pack({"dir": folder, "texts": texts})
    return result


def _notes(settings: Settings) -> list[str]:
    if not (others := [pool.name for pool in settings.pools if pool.scheduler != "kueue"]):
        return []
    return [f"Kueue does not schedule {join_truncated(others)}, whose use is only in the busy and idle hours."]
