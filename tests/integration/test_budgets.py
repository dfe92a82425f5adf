"""Spent budgets, with competing jobs under the real Kueue. Prometheus has a model-written March."""

import pytest

from tests.support.closed_port import closed_port
from tests.support.cluster import started
from tests.support.contention import POOLS, evictions, finish, flood, h100_nodes, settles_at, submit
from tests.support.insight import why
from tests.support.metrics import DAY, held, steady, unix
from tools.driver.jobs import GPU, job
from tools.sandbox.prometheus import Prometheus

MARCH = unix("2025-03-01T00:00Z")
APRIL = {"gpufleet_now": "2025-04-01T00:05Z"}


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    """In the first three days, vision has spent 576 GPU-hours and speech 144."""
    with Prometheus(tmp_path_factory.mktemp("prometheus")) as prometheus:
        use = {"vision": 8, "speech": 2}
        prometheus.write(each for team, n in use.items() for each in held(team, steady(n, MARCH, MARCH + 3 * DAY), 8))
        yield prometheus


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with started(tmp_path_factory, h100_nodes(2)) as cluster:
        yield cluster


def budgets(prometheus, when_spent, hours=500, **vision):
    budget = {"gpu_hours": {"h100": hours}, "when_spent": when_spent}
    return {
        "gpufleet_pools": POOLS,
        "gpufleet_prometheus_url": prometheus.url,
        "gpufleet_schedule": "external",
        "gpufleet_now": "2025-03-04T00:00Z",
        "gpufleet_teams": [{"name": "vision", "budget": budget, **vision}, {"name": "speech", "budget": budget}],
    }


def test_the_report_shows_the_spending_and_when_it_runs_out(cluster, prometheus):
    variables = budgets(prometheus, "warn")
    assert "Team vision has spent its budget in h100" in " ".join(cluster.converge(variables).warnings)
    text = cluster.playbook("gpufleet.kueue.report", variables).text
    assert "vision h100 500 a month 576 (115%) spent, until 2025-04-01T00:00Z warn" in text
    # 500 hours at 48 a day.
    assert "speech h100 500 a month 144 (28%) 2025-03-11T10:00Z warn" in text


def test_a_team_stops_borrowing_keeps_what_runs_and_borrows_again_next_month(cluster, prometheus):
    cluster.converge(budgets(prometheus, "no_borrowing", hours=1000))
    running = flood(cluster, "vision", 3, 4)
    settles_at(cluster, {"vision": 12}, 0)
    spent = budgets(prometheus, "no_borrowing")
    cluster.converge(spent)
    cluster.assert_converged(spent)
    waiting = submit(cluster, "vision", "more", 4)
    why(cluster, waiting, "budget", "after 2025-04-01T00:00Z")
    finish(cluster, running[0])
    settles_at(cluster, {"vision": 8})

    with closed_port() as port:
        down = {**spent, "gpufleet_prometheus_url": f"http://127.0.0.1:{port}"}
        with cluster.no_writes():
            assert "restrictions stay as they are" in " ".join(cluster.converge(down).warnings)
        assert cluster.converge({**down, **APRIL}, check=True).changes
    cluster.converge({**spent, **APRIL})
    settles_at(cluster, {"vision": 12}, 0)
    assert evictions(cluster) == {}


def test_a_held_team_starts_only_services_and_still_gives_back_what_it_borrowed(cluster, prometheus):
    serving = {"queues": [{"name": "serving", "quota": {"h100": 2}, "preemptible": False}]}
    cluster.converge(budgets(prometheus, "hold", hours=1000, **serving))
    flood(cluster, "vision", 3, 4)
    settles_at(cluster, {"vision": 12}, 0)
    spent = budgets(prometheus, "hold", **serving)
    cluster.converge(spent)
    cluster.assert_converged(spent)
    waiting = submit(cluster, "vision", "more", 1)
    why(cluster, waiting, "budget", "start no more jobs")
    cluster.submit(job("service", "vision", "serving", {GPU: 1}))
    settles_at(cluster, {"vision": 13})
    assert evictions(cluster) == {}

    flood(cluster, "speech", 2, 3)
    settles_at(cluster, {"vision": 9, "speech": 6}, 0)
    cluster.converge({**spent, **APRIL})
    cluster.wait_running(waiting)


def test_a_service_that_starts_evicts_nothing_of_a_team_that_may_not_borrow(cluster, prometheus):
    serving = {"queues": [{"name": "serving", "quota": {"h100": 2}, "preemptible": False}]}
    cluster.converge(budgets(prometheus, "no_borrowing", hours=1000, **serving))
    flood(cluster, "vision", 3, 4)
    settles_at(cluster, {"vision": 12}, 0)
    cluster.converge(budgets(prometheus, "no_borrowing", **serving))
    cluster.submit(job("service", "vision", "serving", {GPU: 1}))
    why(cluster, submit(cluster, "vision", "more", 1), "budget")
    settles_at(cluster, {"vision": 13})
    assert evictions(cluster) == {}


def test_only_prometheus_lifts_a_hold_and_then_from_every_queue(cluster, prometheus):
    def on_hold():
        return [q["metadata"]["name"] for q in cluster.list("LocalQueue") if q["spec"].get("stopPolicy") == "Hold"]

    cluster.converge(budgets(prometheus, "hold", default_queue=True))
    unpruned = {**budgets(prometheus, "hold", hours=510), "gpufleet_prune": False}
    with closed_port() as port:
        changes = cluster.converge({**unpruned, "gpufleet_prometheus_url": f"http://127.0.0.1:{port}"}).changes
    assert [change for change in changes if "LocalQueue" in change] == []
    assert on_hold() == ["default", "vision"]
    cluster.converge({**unpruned, **APRIL})
    assert on_hold() == []
