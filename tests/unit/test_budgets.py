"""Budgets and the period of `usage`, as far as they need no Prometheus."""

from datetime import datetime

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.usage.inquiry import gpu_usage
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.budgets import Budget
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._metrics.history import READINGS_PER_QUERY, Period

from tests.support.closed_port import closed_port
from tests.support.memory_cluster import MemoryCluster, sample


@pytest.fixture
def nowhere():
    with closed_port() as port:
        yield {"gpufleet_prometheus_url": f"http://127.0.0.1:{port}"}


@pytest.mark.parametrize(
    ("per", "time", "start", "end"),
    [
        ("week", "2027-01-03T23:59Z", "2026-12-28", "2027-01-04"),
        ("week", "2027-01-04T00:00Z", "2027-01-04", "2027-01-11"),
        ("month", "2026-12-31T12:00Z", "2026-12-01", "2027-01-01"),
        ("month", "2028-02-29T12:00Z", "2028-02-01", "2028-03-01"),
        ("quarter", "2027-06-30T12:00Z", "2027-04-01", "2027-07-01"),
        ("year", "2027-06-30T12:00Z", "2027-01-01", "2028-01-01"),
    ],
)
def test_a_budgets_period_follows_the_calendar(per, time, start, end):
    period = Budget({}, per=per).period_at(datetime.fromisoformat(time))
    assert period == tuple(datetime.fromisoformat(f"{day}T00:00Z") for day in (start, end))


@pytest.mark.parametrize("seconds", [1, 61, 7200, 7201, 259_201, 30 * 86_400 + 500, 1098 * 86_400])
@pytest.mark.parametrize("start", [1_700_000_123, 1_700_006_400])
def test_the_queries_cover_a_period_once_and_none_is_large_or_off_its_grid(start, seconds):
    period = Period.between(start, start + seconds)
    stretches = list(period.stretches())
    covered = [(end - each, end) for first, last, each in stretches for end in range(first, last + 1, each)]
    assert covered == period.buckets
    assert not any(first % each for first, last, each in stretches if first != last)
    assert max(last - first + each for first, last, each in stretches) <= READINGS_PER_QUERY * period.step


@pytest.mark.parametrize(
    ("team", "message"),
    [
        ({"budget": {"gpu_hours": {"h10": 5}}}, r"budget.gpu_hours.h10: .*h100"),
        ({"budget": {"gpu_hours": {"cpu": 5}}}, "is a pool without accelerators"),
        ({"budget": {"gpu_hours": {"h100": -5}}}, r"gpufleet_teams\[0\].budget.gpu_hours.h100"),
        ({"budget": {"gpu_hours": 5}}, r"gpufleet_teams\[0\].budget.gpu_hours"),
        ({"budget": {"gpu_hours": {"h100": 5}, "per": "monthly"}}, "budget.per: .*month"),
        ({"budget": {"gpu_hours": {"h100": 5}, "when_spent": "hold"}, "preemptible": False}, "would have no effect"),
    ],
)
def test_a_faulty_budget_is_refused(tmp_path, nowhere, team, message):
    with pytest.raises(Failure, match=message):
        MemoryCluster(tmp_path).plan({**sample("teams"), **nowhere, "gpufleet_teams": [{"name": "vision", **team}]})


def test_a_budget_needs_a_prometheus(tmp_path):
    with pytest.raises(Failure, match=r"gpufleet_prometheus_url: is required: .* a team's budget needs"):
        MemoryCluster(tmp_path).plan({"gpufleet_teams": [{"name": "vision", "budget": {"gpu_hours": {"h100": 5}}}]})


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"gpufleet_usage_from": "2027-02-01T00:00Z", "gpufleet_usage_until": "2027-01-01T00:00Z"}, "must be after"),
        ({"gpufleet_usage_from": "2020-01-01T00:00Z", "gpufleet_usage_until": "2027-01-01T00:00Z"}, "over 1,098 days"),
        ({"gpufleet_usage_from": "2027-02-01T00:00"}, "gpufleet_usage_from: .*zone"),
        ({"gpufleet_prices": {"h100": "$2"}}, "gpufleet_prices.h100"),
        ({"gpufleet_usage_form": "2027-02-01T00:00Z"}, "gpufleet_usage_form: .*gpufleet_usage_from"),
    ],
)
def test_bad_options_of_usage_are_refused_before_any_request(nowhere, given, message):
    with pytest.raises(Failure, match=message):
        gpu_usage({**nowhere, **given}, "sandbox", Problems(), None)
