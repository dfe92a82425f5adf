"""The parts of the replay that need no cluster."""

from dataclasses import replace

import pytest

from tools.driver.ansible import ROOT
from tools.replay import inventory, metrics, philly, reading, report, results, scaling
from tools.replay.generator import generate
from tools.replay.model import Attempt, History, Job, Pool, Record, ReplayError, Trace
from tools.replay.reference import simulate
from tools.replay.targets import judge
from tools.replay.traces import Fitting
from tools.replay.tracking import Tracker

POOL = Pool("h100", 16, 8, {"a": 8, "b": 8})
HEADER = "submitted,duration,gpus,team\n"
CLEAN = HEADER + "2025-03-01 10:01:00,30,8,b\n2025-03-01 10:00:00,90.5,1,a\n"


@pytest.fixture
def figures():
    """Over 100 s the pool has 1,600 GPU seconds."""
    histories = [
        # Borrows, is evicted after 20 s, and runs again past the end.
        History(Job(0, 50, 16, "a"), [Attempt(0, 0, 0, 20, evicted=True), Attempt(60, 61, 61, 111)]),
        # The owner: its pod finds no node for 8 s.
        History(Job(18, 30, 4, "b"), [Attempt(22, 30, 30, 60, unschedulable=True)]),
        History(Job(90, 10, 8, "b")),
    ]
    return metrics.measure(Record(histories, 110), POOL, 100)


def test_gpu_time_is_split_by_what_became_of_it(figures):
    spent = [figures[name] * 1600 for name in ("useful", "lost", "stranded", "unplaced")]
    assert spent == pytest.approx([16 * 39 + 4 * 30, 16 * 20, 4 * 8, 4 * 8 + 16 * 1])


def test_a_wait_lasts_until_the_attempt_that_counts(figures):
    large = figures["waits"]["8+"]
    assert (large["jobs"], large["never_started"], large["median"], large["p90"]) == (2, 1, 20, 61)
    assert large["p90_is_lower_bound"]
    assert figures["waits"]["1"]["median"] is None


def test_an_owner_is_a_job_within_quota_that_meets_a_borrower(figures):
    assert [figures["owner_wait"][name] for name in ("jobs", "median", "max", "never_started")] == [2, 12, 20, 1]


def test_entitlement_is_the_lesser_of_quota_and_demand(figures):
    assert figures["teams"] == {
        "a": {"entitled": 800, "useful": 16 * 39, "within": 8 * 39},
        "b": {"entitled": 4 * 42 + 8 * 10, "useful": 120, "within": 120},
    }


def test_a_slow_start_is_stranded_even_without_a_complaint_from_the_scheduler():
    record = Record([History(Job(0, 10, 16, "a"), [Attempt(0)])], 100)
    assert metrics.measure(record, POOL, 100)["stranded"] == pytest.approx(0.97)


def test_an_unfinished_wait_above_a_percentile_leaves_it_exact():
    summary = metrics.summarize([(1, False), (2, False), (9, True)])
    assert (summary["median_is_lower_bound"], summary["p90_is_lower_bound"]) == (False, True)


def test_the_reference_starts_whatever_fits_oldest_first():
    jobs = (Job(0, 10, 12, "a"), Job(1, 10, 8, "a"), Job(2, 20, 4, "b"), Job(3, 10, 8, "b"), Job(4, 10, 16, "b"))
    record = simulate(Trace("t", jobs, 25, 0), POOL)
    assert [[attempt.started for attempt in h.attempts] for h in record.histories] == [[0], [10], [2], [20], []]


def pod(uid, phase="Pending", node=None, **metadata):
    return {
        "metadata": {"uid": uid, **metadata},
        "spec": {"nodeName": node} if node else {},
        "status": {"phase": phase},
    }


def workload(*holding):
    return {"status": {"conditions": [{"type": kind, "status": "True"} for kind in holding]}}


def test_a_job_works_only_while_all_its_pods_run():
    tracker = Tracker(Job(0, 10, 16, "a"), 2, admits_by_binding=False)
    tracker.see_workload(workload("Admitted"), 1)
    tracker.see_pod("ADDED", pod("x", "Running", "n1"), 2)
    tracker.see_pod("ADDED", pod("y", "Pending", "n2"), 3)
    tracker.see_pod("MODIFIED", pod("y", "Running", "n2"), 4)
    tracker.see_workload(workload("Admitted", "Evicted"), 5)
    tracker.see_pod("MODIFIED", pod("x", "Running", "n1", deletionTimestamp="now"), 6)
    tracker.see_workload(workload("Admitted"), 7)
    tracker.see_pod("DELETED", pod("y", "Failed", "n2"), 8)
    assert tracker.history.attempts == [Attempt(1, 3, 4, 6, evicted=True), Attempt(7)]


def test_under_kai_the_first_binding_is_the_admission():
    tracker = Tracker(Job(0, 10, 16, "a"), 2, admits_by_binding=True)
    tracker.see_pod("ADDED", pod("x"), 1)
    tracker.see_pod("MODIFIED", pod("x", node="n1"), 2)
    assert tracker.history.attempts == [Attempt(2)]


def read(tmp_path, content, **options):
    path = tmp_path / "trace.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return reading.read_trace(path, **options)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "\n" + CLEAN.replace("\n", "\n,,,\n"),
        'Team, GPUs ,note,Duration,Submitted\nb,8.0,"x,y",30,160\na,1,,90.5,100',
    ],
)
def test_a_trace_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read(tmp_path, content) == [Job(0, 90.5, 1, "a"), Job(60, 30, 8, "b")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no jobs"),
        (CLEAN.replace(",", ";"), "line 1: .* not semicolons"),
        ("March\n" + CLEAN, "line 1: .* no title"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("team," + CLEAN, "has team twice"),
        (HEADER + "0,1,5,2,a", "line 2: 5 cells"),
        (HEADER + '0,1,2,"a', "line 2: not valid CSV"),
        (HEADER + "01/02/2025,1,2,a", "line 2: the time '01/02/2025'"),
        (CLEAN + "5,1,2,a", "line 4: '5' is a number of seconds, unlike"),
        (HEADER + "45717.4,1,2,a", "a spreadsheet's days"),
        (HEADER + "0,1e999,2,a", "line 2: the duration"),
        (HEADER + "0,-1,2,a", "line 2: the duration"),
        (HEADER + "\n0,1,0.5,a", "line 3: the GPU count '0.5'"),
        (HEADER + "0,1,2", "line 2: the team is empty"),
        (HEADER + "0,1,2,c", "line 2: the inventory has no team 'c'"),
    ],
)
def test_a_bad_trace_is_refused_with_its_line_and_cause(tmp_path, content, message):
    with pytest.raises(ReplayError, match=message):
        read(tmp_path, content, teams=POOL.quotas)


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_BYTES"])
def test_a_trace_past_a_limit_is_refused(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(reading, limit, 2)
    with pytest.raises(ReplayError, match="limit"):
        read(tmp_path, CLEAN)


def test_short_jobs_are_merged_without_losing_gpu_time():
    kept = scaling.sample([Job(second, 2, 1, "a") for second in range(20)] + [Job(20, 40, 8, "a")])
    assert [(job.duration, job.gpus) for job in kept] == [(10, 1)] * 4 + [(40, 8)]


@pytest.mark.parametrize("load", [0.9, 1.2])
def test_scaling_gives_the_load_and_keeps_the_mix(load):
    jobs = [Job(n / 10, 20, gpus, "a") for n in range(1000) for gpus in (1, 8)]
    kept = scaling.to_load(jobs, load, POOL, 100)
    assert scaling.gpu_time(kept) == pytest.approx(load * 1600)
    assert sum(job.gpus == 8 for job in kept) == len(kept) / 2


def test_too_many_jobs_are_refused():
    with pytest.raises(ReplayError, match="limit of 5,000 jobs"):
        generate(1, 1, replace(POOL, gpus=4000), 86400)


def test_teams_are_dealt_by_work_and_quota():
    jobs = [Job(0, work, 1, team) for team, work in {"x": 30, "y": 20, "z": 10}.items()]
    assert [job.team for job in scaling.deal_teams(jobs, POOL)] == ["a", "b", "b"]


def test_a_history_keeps_its_teams_and_load_and_takes_whole_nodes():
    [trace] = Fitting(POOL, 100, 0).from_history("mine", [Job(0, 9000, 12, "b"), Job(9000, 2000, 1, "b")])
    assert trace.jobs == (Job(0, 90, 16, "b"), Job(90, 20, 1, "b"))


def test_reported_and_tuning_weeks_are_distinct_and_have_large_jobs():
    jobs = [Job(week * philly.WEEK, 1, 8, "a") for week in range(8) for _ in range(99 if week == 1 else 100)]
    assert (list(philly.windows(jobs, False)), list(philly.windows(jobs, True))) == ([0, 5, 7], [2, 4, 6])


def test_the_generator_depends_only_on_its_seed():
    assert generate(1, 0.9, POOL, 100) == generate(1, 0.9, POOL, 100) != generate(2, 0.9, POOL, 100)
    assert scaling.gpu_time(generate(1, 0.9, POOL, 100)) == pytest.approx(1440)


def with_large_wait(figures, seconds, unfinished=False):
    return figures | {"waits": figures["waits"] | {"8+": metrics.summarize([(seconds, unfinished)])}}


@pytest.mark.parametrize(
    ("new", "old", "met"),
    [((10, False), (20, True), True), ((10, True), (20, False), None), ((11, True), (20, False), False)],
)
def test_an_unfinished_wait_proves_nothing(figures, new, old, met):
    runs = {"new": {"t": [with_large_wait(figures, *new)]}, "old": {"t": [with_large_wait(figures, *old)]}}
    assert [verdict.met for verdict in judge(runs, "new")] == [False, None, False, False, met, False]


def test_saved_runs_merge_unless_their_traces_differ(tmp_path, figures):
    path, run = tmp_path / "runs.json", results.Run("old", "t", "abc", figures)
    results.save(path, [run])
    merged = results.group([*results.load(path), run, replace(run, figures=figures | {"lost": 0.1})])
    assert "15.0 (10.0-20.0)" in report.render(merged)
    with pytest.raises(ReplayError, match="cannot be compared"):
        results.group([run, replace(run, fingerprint="other")])


def test_an_inventory_is_read_without_the_way_to_its_cluster(tmp_path):
    path = tmp_path / "hosts.yml"
    path.write_text("gpu_clusters: {hosts: {x: {gpufleet_context: live, ansible_host: x, gpufleet_teams: [a]}}}")
    assert inventory.read_variables(path, None) == {"gpufleet_teams": ["a"]}


@pytest.mark.parametrize("given", ["8", "0x8", "501x8", str(ROOT / "README.md")])
def test_bad_nodes_are_refused(given):
    with pytest.raises(ReplayError):
        inventory.read_nodes(given)
