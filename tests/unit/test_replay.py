"""The parts of the replay that need no cluster."""

import pytest

from tools.replay import metrics
from tools.replay.generator import generate
from tools.replay.model import Attempt, History, Job, Pool, Record
from tools.replay.tracking import Tracker

POOL = Pool("h100", 16, 8, {"a": 8, "b": 8})


def test_gpu_time_is_split_by_what_became_of_it():
    histories = [
        # Borrows, is evicted after 20 s, and runs again past the end.
        History(Job(0, 50, 16, "a"), [Attempt(0, 0, 0, 20, evicted=True), Attempt(60, 61, 61, 111)]),
        # The owner: its pod finds no node for 8 s.
        History(Job(18, 30, 4, "b"), [Attempt(22, 30, 30, 60, unschedulable=True)]),
        History(Job(90, 10, 8, "b")),
    ]
    figures = metrics.measure(Record(histories, 110), POOL, 100)
    # Over 100 s, one percent of the pool is 16 GPU seconds.
    spent = [figures[name] * 16 for name in ("useful", "lost", "stranded")]
    assert spent == pytest.approx([16 * 39 + 4 * 30, 16 * 20, 4 * 8])


def test_a_slow_start_is_stranded_even_without_a_complaint_from_the_scheduler():
    record = Record([History(Job(0, 10, 16, "a"), [Attempt(0)])], 100)
    assert metrics.measure(record, POOL, 100)["stranded"] == pytest.approx(97)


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


def test_the_generator_depends_only_on_its_seed():
    assert generate(1, 0.9, POOL, 100) == generate(1, 0.9, POOL, 100) != generate(2, 0.9, POOL, 100)
    assert sum(job.gpus * job.duration for job in generate(1, 0.9, POOL, 100)) == pytest.approx(1440)
