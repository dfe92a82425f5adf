"""GPU-hours over days and years, from a real Prometheus with a model-written history whose sums are known."""

import csv
import io
import json

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.packing import unpack
from ansible_collections.gpufleet.kueue.plugins.module_utils._metrics import promql

from tests.support.browser import measure
from tests.support.exporters import UTIL, nvidia
from tests.support.metrics import DAY, HOUR, held, of_queue, row, steady, unix, usage
from tools.driver.jobs import GPU
from tools.sandbox.prometheus import Prometheus

START = unix("2025-03-01T00:00Z")
NOON, END = START + 12 * HOUR, START + DAY
FORMULA = "=1+1<img src=x onerror=alert(1)>"
VARIABLES = {
    "gpufleet_departments": [{"name": "research"}],
    "gpufleet_teams": [
        {"name": "vision", "department": "research", "renamed_from": "cv"},
        {"name": "search", "queues": [{"name": "serving", "quota": {"h100": 4}}]},
        "mar-1",
    ],
    "gpufleet_prices": {"h100": 2, "mig": 7},
    "gpufleet_usage_from": "2025-03-01T00:00Z",
    "gpufleet_usage_until": "2025-03-02T00:00Z",
    "gpufleet_report_dir": "unused",
}


def day(morning, afternoon):
    return steady(morning, START, NOON) | steady(afternoon, NOON, END)


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    restarted = steady(2, START + HOUR, NOON) | steady(1, NOON, END - HOUR) | steady(3, END - HOUR, END)
    recovered = steady(100, START - HOUR, START + HOUR) | steady(110, START + HOUR, NOON)
    recovered |= steady(0, NOON, NOON + HOUR) | steady(120, NOON + HOUR, END)
    of_user = {"name": "user.someone", "namespace": FORMULA, "flavor": "h100", "resource": GPU}
    with Prometheus(tmp_path_factory.mktemp("prometheus")) as prometheus:
        prometheus.write(
            [
                *held("cv", day(4, 0), 0),
                *held("vision", day(0, 12), 8),
                *held("vision", day(0, 12), 8, instance="a second scrape"),
                *held("vision", day(99, 99), 8, replica_role="follower"),
                *held("vision", day(64, 64), 8, resource="cpu"),
                *held("search", day(6, 10), 4),
                *held("search.serving", day(2, 2), 4),
                *held("mar-1", day(7, 0), 7, "mig", "nvidia.com/mig-1g.10gb"),
                of_queue(promql.PENDING, "vision", day(0, 3), status="inadmissible"),
                of_queue(promql.EVICTED, "vision", restarted, reason="Preempted"),
                of_queue(promql.EVICTED, "search", recovered, reason="Preempted"),
                of_queue(f"{promql.WAIT}_count", "vision", steady(4, NOON, END)),
                of_queue(f"{promql.WAIT}_sum", "vision", steady(1200, NOON, END)),
                ({"__name__": promql.LOCAL_USAGE, **of_user}, day(1, 1)),
                nvidia(UTIL, "search", "serving", day(80, 0)),
                nvidia(UTIL, "search", "training", day(95, 95), gpu=1),
            ]
        )
        yield prometheus


def test_a_day_is_booked_to_every_level(prometheus):
    found = usage(prometheus, VARIABLES)["usage"]

    def figures(*account, of=("gpu_hours", "borrowed", "cost")):
        # Each change is seen up to a scrape late.
        return pytest.approx([row(found, *account)[name] for name in of], rel=0.005, abs=0.1)

    assert figures("team", "vision") == [48 + 144, 48, 384]
    assert figures("department", "research") == [192, 48, 384]
    # What one of a team's queues borrows from the other is the team's own.
    assert figures("queue", "search") == [192, 24 + 72, 384]
    assert figures("team", "search") == [240, 48, 480]
    # Seven slices are one card.
    assert figures("team", "mar-1", "mig") == [12, 0, 84]
    assert figures("cluster", "", "h100") == [432, 96, 864]
    assert figures("team", "search", of=("busy", "idle")) == [36, 12]
    assert row(found, "team", "vision")["busy"] is None
    waits = ("admissions", "mean_wait_seconds", "waiting_job_hours", "evictions")
    assert figures("team", "vision", of=waits) == [4, 300, 36, 5]


@pytest.mark.parametrize("until", ["2025-03-02T00:00Z", "2025-03-09T00:00Z"])
def test_a_counter_that_restarts_and_passes_its_peak_loses_no_eviction(prometheus, until):
    found = usage(prometheus, {**VARIABLES, "gpufleet_usage_until": until})["usage"]
    assert row(found, "team", "search")["evictions"] == 10 + 120


def test_time_without_data_is_no_time_without_use(prometheus):
    result = usage(prometheus, {**VARIABLES, "gpufleet_usage_until": "2025-03-05T00:00Z"})
    found = json.loads(unpack(result["_files"])["texts"]["json"])
    assert [gap["until"] for gap in found["gaps"]] == ["2025-03-05T00:00Z"]
    assert found["hours_without_data"] == pytest.approx(72, abs=0.1)
    assert found["over_time"]["gpu_hours"]["h100"]["search"][2:] == [None, None]
    text = " ".join(" ".join(result["lines"]).split())
    assert "no data of Kueue for 71.9" in text
    assert "no data of the exporter for 71.9" in text
    with pytest.raises(Failure, match="has no quotas of accelerators from Kueue for that period"):
        usage(prometheus, {"gpufleet_usage_from": "2025-01-01T00:00Z", "gpufleet_usage_until": "2025-02-01T00:00Z"})


def test_names_stay_text_in_a_spreadsheet(prometheus):
    rows = csv.DictReader(io.StringIO(unpack(usage(prometheus, VARIABLES)["_files"])["texts"]["csv"]))
    assert {each["team"] for each in rows} == {"", "vision", "search", "'mar-1", f"'{FORMULA}"}


FACTS = """page => {
  const all = selector => Array.from(page.querySelectorAll(selector)), root = page.documentElement;
  const height = column => Array.from(column.querySelectorAll('i:not(.gap)'))
    .reduce((sum, part) => sum + part.getBoundingClientRect().height, 0);
  return {
    active: all('script, img, [src], [onerror]').length, sideways: root.scrollWidth > root.clientWidth,
    heights: Array.from(page.querySelector('.columns').children, height), text: page.body.innerText,
    hatched: page.querySelector('.columns').querySelectorAll('.gap').length,
  };
}"""


def test_the_page_plots_use_to_scale_and_hatches_gaps(prometheus, tmp_path):
    result = usage(prometheus, {**VARIABLES, "gpufleet_usage_until": "2025-03-02T06:00Z"})
    (page := tmp_path / "usage.html").write_text(unpack(result["_files"])["texts"]["html"])
    for view in measure([(page, 1200), (page, 390)], FACTS):
        assert (view["active"], view["sideways"]) == (0, False)
        assert FORMULA in view["text"]
        # 12 GPUs in the morning, and 24 in the afternoon.
        assert view["heights"][18] == pytest.approx(2 * view["heights"][6], rel=0.02)
        assert view["heights"][6] > 50
        assert view["hatched"] >= 6


def test_a_year_of_200_teams_needs_a_fiftieth_of_the_samples_that_prometheus_allows(tmp_path):
    """Six days have samples. A query never spans more, so the other days would need no more."""
    teams, end = [f"team-{number}" for number in range(200)], START + 6 * DAY
    with Prometheus(tmp_path, flags=["--query.max-samples=1000000"]) as prometheus:
        prometheus.write(each for team in teams for each in held(team, steady(3, START, end, 300), 2))
        year = {"gpufleet_usage_from": "2025-01-01T00:00Z", "gpufleet_usage_until": "2026-01-01T00:00Z"}
        found = usage(prometheus, {"gpufleet_teams": teams, **year})["usage"]
    whole = row(found, "cluster")
    assert (whole["gpu_hours"], whole["borrowed"]) == pytest.approx((200 * 3 * 144, 200 * 144), rel=0.001)
