"""Each alert under promtool: when it fires, and a case beside it in which it must not."""

import json
import os
import shutil
import subprocess

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.schedule import Schedule
from ansible_collections.gpufleet.kueue.plugins.module_utils._metrics import promql
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.monitoring.alerts import rule_groups

from tests.support.contention import POOLS, h100_nodes
from tests.support.planning import Planned
from tools.driver.ansible import ROOT
from tools.driver.jobs import GPU

BUDGET = {"gpu_hours": {"h100": 100}, "per": "week"}
VARIABLES = {
    "gpufleet_pools": POOLS,
    "gpufleet_prometheus_url": "http://127.0.0.1:1",
    "gpufleet_teams": [{"name": "vision", "budget": BUDGET}, {"name": "speech", "budget": {**BUDGET, "per": "month"}}],
}
# promtool's time begins on Thursday, 1 January 1970. There is one sample each minute.
MINUTES = 5 * 1440


def groups():
    context = Planned(VARIABLES, h100_nodes(2)).plan.context
    return rule_groups(context.fleet.pools, context.settings.teams, schedule=Schedule("image", 600))


def series(metric, values, queue="vision", **labels):
    return {promql.selector(metric, {"cluster_queue": queue, **labels}): values}


def gpus(metric, values, queue="vision"):
    return series(metric, values, queue, flavor="h100", resource=GPU)


def node(name, cordoned):
    return {
        f'kube_node_status_allocatable{{node="{name}",resource="nvidia_com_gpu"}}': "8x200",
        f'kube_node_spec_unschedulable{{node="{name}"}}': cordoned,
    }


def evictions(every, first):
    return series(promql.EVICTED, every, reason="Preempted") | series(promql.FIRST_EVICTED, first, reason="Preempted")


UP, UP_LONG = (series(promql.STATUS, f"1x{minutes}", status="active") for minutes in (200, 800))
WAITING = series(promql.PENDING, "1x200", status="inadmissible") | gpus(promql.QUOTA, "16x200")
STARTED = {"process_start_time_seconds": "0x800"}
OURS = '{cronjob="gpufleet-schedule"}'
CREATED = {f"kube_cronjob_created{OURS}": "0x200", "kube_node_info": "1x200"}
# For each alert: the series, and by minute whether it fires.
CASES = {
    "KueueDown": [(series(promql.STATUS, "1x10 stale", status="active"), {10: False, 14: False, 17: True})],
    "QueueInactive": [
        (series(promql.STATUS, "0x10 1x30", status="pending"), {10: False, 24: False, 27: True}),
        (series(promql.STATUS, "1x30", status="pending", replica_role="follower"), {27: False}),
    ],
    "WaitingWhileFree": [
        (WAITING | gpus(promql.RESERVATION, "16x10 8x100"), {39: False, 42: True}),
        (WAITING | gpus(promql.RESERVATION, "9x100"), {90: False}),
        (gpus(promql.QUOTA, "16x100") | gpus(promql.RESERVATION, "0x100"), {90: False}),
    ],
    "QueueStarving": [
        (WAITING | gpus(promql.RESERVATION, "4x200"), {110: False, 125: True}),
        (WAITING | gpus(promql.RESERVATION, "4x200") | series(promql.ADMITTED, "3x60 4x140"), {180: False, 195: True}),
        (WAITING | gpus(promql.RESERVATION, "16x200"), {190: False}),
    ],
    "EvictionStorm": [
        (UP | series(promql.EVICTED, "50x30 50+5x10 100x40", reason="Preempted"), {30: False, 40: True, 60: False}),
        (UP | series(promql.EVICTED, "_x30 25x40", reason="Preempted"), {29: False, 35: True, 60: False}),
        (UP | series(promql.EVICTED, "500+1x100", reason="Preempted"), {5: False, 90: False}),
    ],
    "EvictedRepeatedly": [
        (UP_LONG | evictions("1x400 1+1x8 9x400", "1x800"), {400: False, 412: True, 790: False}),
        (UP_LONG | evictions("_x400 8x400", "_x400 1x400"), {399: False, 405: True}),
        (UP_LONG | evictions("0x400 0+2x10 20x400", "0x400 0+1x10 10x400"), {420: False}),
    ],
    "TimeoutsAfterRestart": [
        (STARTED | series(promql.EVICTED, "_x40 1x800", reason="PodsReadyTimeout"), {39: False, 45: True, 665: False}),
        (STARTED | series(promql.EVICTED, "_x40 1x800", reason="Preempted"), {45: False}),
    ],
    "QuotaAboveHardware": [
        (gpus(promql.QUOTA, "16x200") | node("a", "0x200") | node("b", "0x40 1x100"), {40: False, 72: True}),
        (gpus(promql.QUOTA, "16x40 17x100"), {40: False, 72: True}),
    ],
    "ScheduleOverdue": [
        (
            CREATED | {f"kube_cronjob_status_last_successful_time{OURS}": "0+60x60 3600x100"},
            {59: False, 89: False, 93: True},
        ),
        (CREATED, {29: False, 33: True}),
        ({"kube_node_info": "1x100"}, {5: True}),
        (UP, {90: False}),
    ],
    "BudgetNearlySpent": [
        # 90 of 100 hours take 90 hours. The week ends after 96, and the month does not.
        (gpus(promql.USAGE, f"1x{MINUTES}"), {89 * 60: False, 91 * 60: True, 97 * 60: False}),
        (gpus(promql.USAGE, f"1x{MINUTES}", "speech.serving"), {89 * 60: False, 97 * 60: True}),
    ],
}


@pytest.fixture
def promtool(tmp_path):
    setting = os.environ.get("GPUFLEET_PROMTOOL")
    program = setting or shutil.which("promtool") or pytest.skip("Needs promtool on PATH, or GPUFLEET_PROMTOOL")

    def run(*arguments, **files):
        for name, content in files.items():
            (tmp_path / name).write_text(json.dumps(content))
        result = subprocess.run([program, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr

    return run


@pytest.mark.parametrize("name", CASES)
def test_an_alert_fires_when_it_should(promtool, name):
    alert = f"Gpufleet{name}"
    own = [{**group, "rules": [rule for rule in group["rules"] if rule["alert"] == alert]} for group in groups()]
    tests = [
        {
            "interval": "1m",
            "input_series": [{"series": selector, "values": values} for selector, values in given.items()],
            "promql_expr_test": [
                {
                    "expr": 'count(ALERTS{alertstate="firing"})',
                    "eval_time": f"{minute}m",
                    "exp_samples": [{"labels": "{}", "value": 1}] if fires else [],
                }
                for minute, fires in expected.items()
            ],
        }
        for given, expected in CASES[name]
    ]
    every = "1h" if name == "BudgetNearlySpent" else "1m"
    cases = {"rule_files": ["rules"], "evaluation_interval": every, "tests": tests}
    promtool("test", "rules", "cases", rules={"groups": own}, cases=cases)


def test_every_alert_is_valid_tested_and_in_the_manual(promtool):
    promtool("check", "rules", "rules", rules={"groups": groups()})
    names = {rule["alert"] for group in groups() for rule in group["rules"]}
    assert names == {f"Gpufleet{name}" for name in CASES}
    assert [name for name in names if f"| `{name}` |" not in (ROOT / "docs/alerts.md").read_text()] == []
