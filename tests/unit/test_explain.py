"""What the sandbox cannot produce, or only slowly."""

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._core.objects import Ref
from ansible_collections.gpufleet.kueue.plugins.module_utils._core.problems import Failure, Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._explain.answer import answer, answer_lines
from ansible_collections.gpufleet.kueue.plugins.module_utils._explain.inquiry import job_explain
from ansible_collections.gpufleet.kueue.plugins.module_utils._report.records import Job

from tests.support.busy import CREATED, HOSTILE, flavor, live, pod, team, workload
from tests.support.jobs import GPU

QUEUE = [flavor("a"), *team("t", {"a": 8})]


def explained(objects, config=None, jobs=(), limit=20):
    return answer(live([*QUEUE, *objects], config), list(jobs), "", "", limit)


def test_partial_admission_is_judged_by_its_smallest_size():
    assert explained([workload("w", "t", 4, pods=4)])["causes"] == {"never_fits": 1}
    assert explained([workload("w", "t", 4, pods=4, minCount=2)])["causes"] == {"undecided": 1}


def test_kueues_configuration_changes_what_is_charged():
    doubled = {"resources": {"transformations": [{"input": GPU, "strategy": "Replace", "outputs": {GPU: 2}}]}}
    assert f"needs 10 {GPU}" in explained([workload("w", "t", 5)], doubled)["jobs"][0]["details"][0]
    ignored = {"resources": {"excludeResourcePrefixes": ["nvidia.com/"]}}
    assert explained([workload("w", "t", 50)], ignored)["causes"] == {"undecided": 1}


def test_a_borrowing_limit_blames_only_the_queue_itself():
    objects = [*team("u", {"a": 2}, borrowingLimit=2), workload("x", "u", 3, "a"), workload("y", "t", 1, "a")]
    details = next(j["details"] for j in explained([*objects, workload("w", "u", 2)])["jobs"] if j["name"] == "w")
    assert details[0].endswith("can get 1 now. u uses 3 with a quota of 2, and may borrow 2.")
    assert details[1:] == ["Held by u: 3, 1 of them borrowed, in Job u/x (3)."]


def test_an_eviction_under_way_and_the_back_off_after_it():
    evicted = {"type": "Evicted", "status": "True", "message": "Too slow", "lastTransitionTime": CREATED}
    later = {"conditions": [evicted], "requeueState": {"requeueAt": "2026-12-01T10:00:00Z"}}
    jobs = explained(
        [workload("a", "t", 1, "a", status={"conditions": [evicted]}), workload("b", "t", 1, status=later)]
    )["jobs"]
    assert [job["cause"] for job in jobs] == ["evicted", "evicted"]
    assert "until its pods stop" in jobs[0]["reason"]
    assert "until 2026-12-01T10:00:00Z" in jobs[1]["reason"]
    assert jobs[1]["details"] == ['It was evicted 30m ago: "Too slow".']


def test_a_kubelets_complaint_cannot_reach_the_terminal():
    waiting = {"name": "main", "state": {"waiting": {"reason": "ErrImagePull", "message": HOSTILE}}}
    stuck = pod("w", "t", "n", 1, {"phase": "Pending", "containerStatuses": [waiting]})
    data = explained([workload("w", "t", 1, "a"), stuck])
    assert data["causes"] == {"pods_not_starting": 1}
    assert "\\x1b[2J \\u202e" in data["jobs"][0]["reason"]
    assert all(line.isprintable() for line in answer_lines(data, "", ""))


def test_a_kind_that_kueue_does_not_manage_is_explained_once_with_its_children():
    parent = Job(Ref("JobSet", "t", "set"), "jobset.x-k8s.io/jobset", (), "t", CREATED, True, False)
    child = Job(Ref("Job", "t", "set-0"), "batch/job", (parent.ref,), "", CREATED, True, False)
    data = explained([], {"integrations": {"frameworks": ["batch/job"]}}, [child, parent])
    assert [(job["kind"], job["cause"]) for job in data["jobs"]] == [("JobSet", "unmanaged_kind")]


def test_a_common_cause_does_not_hide_a_rare_one():
    objects = [workload("x", "t", 8, "a"), pod("x", "t", "n", 8), workload("small", "t", 1)]
    data = explained([*objects, *(workload(f"big{n}", "t", 9) for n in range(100))], limit=3)
    assert [job["cause"] for job in data["jobs"]] == ["never_fits", "never_fits", "quota"]
    assert answer_lines(data, "", "")[-1].startswith("... and 98 more.")


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"job": "a/b/c"}, "gpufleet_explain_job: 'a/b/c' is not valid"),
        ({"job": "a/b", "namespace": "c"}, "names the namespace 'a', but"),
        ({"limit": "0", "job": " "}, "Found 1 problem:\n- gpufleet_explain_limit: must be from 1"),
    ],
)
def test_bad_answers_are_refused_before_any_request(params, message):
    with pytest.raises(Failure, match=message):
        job_explain(params, pytest.fail, Problems())
