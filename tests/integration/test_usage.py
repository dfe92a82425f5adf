"""GPU-hours, alerts and the dashboard, from a real Prometheus that scrapes the real Kueue."""

import csv
import json
import time
from collections import Counter
from datetime import UTC, datetime

import pytest
import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._metrics import promql
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.monitoring.stage import RULE_KIND

from tests.support.cluster import started
from tests.support.contention import POOLS, h100_nodes, submit
from tests.support.crds import install_rule_crd
from tests.support.metrics import HOUR, row, scraping, usage
from tools.driver.ansible import ROOT
from tools.driver.jobs import GPU, job
from tools.replay.model import Job, Trace
from tools.replay.player import Player
from tools.replay.rig import Rig
from tools.sandbox import wait_for

TEAMS = ("vision", "speech", "search")
VARIABLES = {
    "gpufleet_pools": POOLS,
    "gpufleet_placement": "nodes",
    "gpufleet_fair_sharing": True,
    "gpufleet_departments": [{"name": "research", "share": 3}],
    "gpufleet_teams": [
        {"name": "vision", "department": "research", "share": 2},
        {"name": "speech", "department": "research"},
        {"name": "search"},
        {"name": "interns", "share": 0, "per_user": True, "members": {"users": ["ada@example.com", "bo"]}},
    ],
    # The switch for Kueue's metrics follows from this variable. Nothing asks this address.
    "gpufleet_prometheus_url": "http://127.0.0.1:1",
}


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with started(tmp_path_factory, h100_nodes(4)) as cluster:
        cluster.converge(VARIABLES)
        yield cluster


def instant(seconds):
    return datetime.fromtimestamp(int(seconds), UTC).isoformat()


def wait_scraped(prometheus):
    wait_for("Prometheus to scrape Kueue", lambda: prometheus.query(promql.QUOTA))
    time.sleep(2)


def test_the_gpu_hours_of_a_replay_are_those_of_its_own_record(cluster, tmp_path):
    rig = Rig(cluster.box)
    rig.read_pool("h100")
    # Readings are a second apart, so some jobs are long. The last of them is evicted, and all end within the replay.
    large = [Job(1.3 * n, seconds, 8, "vision") for n, seconds in enumerate((55, 55, 55, 12))]
    small = [Job(20 + 3.7 * n, 9, 2, TEAMS[n % 3]) for n in range(8)]
    trace = Trace((*large, Job(7, 10, 8, "search"), *small), 68, 0)
    with scraping(cluster.box, tmp_path) as prometheus:
        wait_scraped(prometheus)
        record = Player(rig, trace).play()
        end = int(record.began + record.watched)
        period = {"gpufleet_usage_from": instant(record.began), "gpufleet_usage_until": instant(end)}
        asked = {"gpufleet_prometheus_url": prometheus.url, "gpufleet_report_dir": str(tmp_path / "out"), **period}
        run = cluster.playbook("gpufleet.kueue.usage", {**VARIABLES, **asked, "gpufleet_prices": {"h100": 2.5}})
        panels = json.loads((ROOT / "roles/monitoring/files/dashboard.json").read_text())["panels"]
        shown = {
            panel["title"]: [prometheus.query(filled(each["expr"])) for each in panel["targets"]] for panel in panels
        }

    print(run.output)
    assert run.requests == []
    found = json.loads((tmp_path / "out/sandbox-usage.json").read_text())
    hours, starts, evicted = Counter(), Counter(), Counter()
    for history in record.histories:
        times = [min(at, end - record.began) for at in (*history.holding, record.watched)]
        hours[history.job.team] += history.job.gpus * sum(b - a for a, b in zip(times[::2], times[1::2], strict=False))
        starts[history.job.team] += len(history.attempts)
        evicted[history.job.team] += sum(attempt.evicted for attempt in history.attempts)
    print({team: (row(found, "team", team)["gpu_hours"] * HOUR, hours[team]) for team in TEAMS})
    whole = row(found, "cluster")
    assert whole["gpu_hours"] * HOUR == pytest.approx(hours.total(), rel=0.02)
    for team in TEAMS:
        # Each start and end is seen a second or two late, which is much for one team's few jobs.
        assert row(found, "team", team)["gpu_hours"] * HOUR == pytest.approx(hours[team], abs=0.02 * hours.total())
    research = row(found, "department", "research")["gpu_hours"]
    assert research == pytest.approx(sum(row(found, "team", team)["gpu_hours"] for team in TEAMS[:2]), abs=0.001)
    assert 0 < whole["borrowed"] < whole["own"]
    assert whole["cost"] == pytest.approx(2.5 * whole["gpu_hours"], abs=0.001)
    assert (whole["admissions"], whole["evictions"]) == (starts.total(), evicted.total())
    assert found["gaps"] == []
    with (tmp_path / "out/sandbox-usage.csv").open(newline="") as file:
        assert [float(each["gpu_hours"]) for each in csv.DictReader(file)] == [r["gpu_hours"] for r in found["rows"]]
    assert evicted.total()
    assert [title for title, answers in shown.items() if not all(answers)] == []


def filled(expr):
    """Put in what Grafana would for the dashboard's variables."""
    return expr.replace("$queue", f"({'|'.join(TEAMS)})").replace("$pool", "h100").replace("$resource", GPU)


def test_a_user_is_booked_and_the_time_while_kueue_is_down_is_a_gap(cluster, tmp_path):
    [queue] = (name for name in cluster.names("LocalQueue", "interns") if "ada" in name)
    mine = json.dumps(job("mine", "interns", queue, {GPU: 4}))
    with scraping(cluster.box, tmp_path) as prometheus:
        cluster.box.kubectl("create", "--filename=-", "--as=ada@example.com", input=mine)
        cluster.wait_running(cluster.get("Job", "mine", "interns"))
        wait_scraped(prometheus)
        began = time.time()
        time.sleep(4)
        cluster.box.hold_kueue()
        time.sleep(6)
        cluster.box.release_kueue()
        cluster.box.wait_for_kueue()
        wait_scraped(prometheus)
        asked = {"gpufleet_prometheus_url": prometheus.url, "gpufleet_usage_from": instant(began)}
        found = usage(prometheus, {**VARIABLES, **asked})["usage"]
    assert found["hours_without_data"] * HOUR >= 5
    assert "GPU-hours of that time are unknown" in found["notes"][0]
    for account in (("team", "interns"), ("user", "ada@example.com")):
        assert row(found, *account)["gpu_hours"] * HOUR == pytest.approx(4 * found["measured_hours"] * HOUR, abs=9)


def test_alerts_fire_from_kueues_own_metrics(cluster, tmp_path):
    alerting = {**VARIABLES, "gpufleet_alerts": True, "gpufleet_alert_labels": {"release": "monitoring"}}
    assert "the cluster has no PrometheusRule CRD" in cluster.refusal(alerting)
    install_rule_crd(cluster)
    assert "the cluster has no ServiceMonitor CRD" in cluster.refusal({**alerting, "gpufleet_kueue_prometheus": True})
    assert cluster.converge(alerting).changes == ["create PrometheusRule gpufleet-system/gpufleet"]
    cluster.assert_converged(alerting)
    rule = cluster.api.get(RULE_KIND.path("gpufleet-system", "gpufleet"))
    assert rule["metadata"]["labels"]["release"] == "monitoring"
    # How long each must last is tested with promtool.
    at_once = [
        {**group, "rules": [{**each, "for": "0s"} for each in group["rules"]]} for group in rule["spec"]["groups"]
    ]
    (tmp_path / "rules.yml").write_text(yaml.safe_dump({"groups": at_once}))

    with scraping(cluster.box, tmp_path, rule_files=["rules.yml"]) as prometheus:

        def wait_firing(*expected):
            def firing():
                return {each["metric"]["alertname"].removeprefix("Gpufleet") for each in prometheus.query("ALERTS")}

            try:
                wait_for(f"just {expected} to fire", lambda: firing() == set(expected), 60)
            finally:
                print(firing())

        wait_scraped(prometheus)
        wait_firing()
        cluster.patch("Node", "h100-4", {"spec": {"unschedulable": True}})
        cluster.wait_running(submit(cluster, "vision", "runs", 8, pods=3))
        submit(cluster, "vision", "waits", 8)
        wait_firing("WaitingWhileFree")
        cluster.patch("Node", "h100-4", {"spec": {"unschedulable": False}})
        wait_firing()
        quota = {"name": "gone", "resources": [{"name": GPU, "nominalQuota": 1}]}
        cluster.create(
            "ClusterQueue", "broken", spec={"resourceGroups": [{"coveredResources": [GPU], "flavors": [quota]}]}
        )
        wait_firing("QueueInactive")
        cluster.delete("ClusterQueue", "broken")
        cluster.box.hold_kueue()
        try:
            wait_firing("KueueDown")
        finally:
            cluster.box.release_kueue()
            cluster.box.wait_for_kueue()
    assert cluster.converge(VARIABLES).changes == ["delete PrometheusRule gpufleet-system/gpufleet"]
