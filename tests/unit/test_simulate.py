"""The playbook simulate: histories whose outcome is known, laws on random ones, and files as people save them."""

import random
import re
from collections import Counter

import pytest
import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._simulate.history import PastJob

from tests.support.contention import h100_nodes
from tests.support.simulating import HEADER, simulated, times
from tools.tuning.reference import starts
from tools.tuning.trial import judge, play
from tools.tuning.windows import BEGIN, END, LAST, measured, window

HOUR = 3600
# a borrows both nodes, and after two and a half hours b wants its own.
RECLAIM = [(0, 4 * HOUR, 8, "a"), (1, 4 * HOUR, 8, "a"), (9001, HOUR, 8, "b")]


def test_an_owner_evicts_the_newest_borrower_which_starts_from_zero(tmp_path):
    result = simulated(tmp_path, RECLAIM)
    assert times(result) == [(0, 14_400), (1, 27_001), (9001, 12_601)]
    a, b = result["teams"].values()
    assert (a["gpu_hours"], a["lost_gpu_hours"], a["evictions"]) == (64, 20, 1)
    assert (b["gpu_hours"], b["part_of_owed"], b["waits"]) == (8, 1, {"8+": {"jobs": 1, "median": 0, "p90": 0}})
    assert a["waits"]["8+"]["p90"] == 12_600


def test_a_checkpoint_loses_only_the_time_since(tmp_path):
    result = simulated(tmp_path, RECLAIM, simulate_checkpoint="1h")
    assert (times(result)[1], result["teams"]["a"]["lost_gpu_hours"]) == ((1, 19_801), 4)


def test_a_second_inventory_is_shown_beside_the_first(tmp_path):
    (other := tmp_path / "other.yml").write_text("gpufleet_teams: [a, {name: b, reclaim: never}]")
    result = simulated(tmp_path, RECLAIM, simulate_against=str(other))
    assert times(result["against"])[2] == (14_400, 18_000)
    assert result["against"]["teams"]["b"]["part_of_owed"] == pytest.approx(0.4, abs=0.001)
    assert re.search(r"\na +h100 +2 > 2 +64 > 64 +20 > 0 +0 > 0 +1 > 0\n", result["text"])
    other.write_text("gpufleet_teams: [a]")
    with pytest.raises(Failure, match=r"With gpufleet_simulate_against .*line 4: the inventory has no team 'b'"):
        simulated(tmp_path, RECLAIM, simulate_against=str(other))


def test_under_quota_spread_pods_strand_a_whole_node_job_until_its_timeout(tmp_path):
    jobs = [(0, HOUR, 1, "a"), (0, 2 * HOUR, 1, "a"), (10, 100, 8, "b")]
    assert times(simulated(tmp_path, jobs))[2] == (10, 110)
    result = simulated(tmp_path, jobs, placement="quota")
    assert (times(result)[2], result["jobs"][2]["evictions"]) == ((3600, 3700), 1)
    assert result["teams"]["b"]["stranded_gpu_hours"] == pytest.approx(8 * (3590 - 60) / HOUR, abs=0.001)


def test_time_limits_cut_jobs_off_and_impossible_jobs_are_refused(tmp_path):
    teams = [{"name": "a", "max_runtime": "1h"}, {"name": "b", "max_gpus": 4}]
    result = simulated(tmp_path, [(0, 2 * HOUR, 1, "a"), (0, 9, 8, "b"), (0, 9, 24, "a")], teams=teams)
    assert times(result) == [(0, HOUR), (None, None), (None, None)]
    assert result["notes"] == [
        "1 job would be refused, as over max_gpus.",
        "1 job would be refused, as larger than their queue can get.",
        "1 job ended early, at their queue's time limit.",
    ]


def test_a_reservation_and_a_maintenance_window_hold_at_their_times(tmp_path):
    hours = {"from": "2027-01-01T01:00Z", "until": "2027-01-01T02:00Z"}
    reserved = [{"name": "r", "team": "b", "quota": {"h100": 16}, **hours}]
    result = simulated(tmp_path, [(0, 2 * HOUR, 8, "a"), (5, 60, 16, "b")], reservations=reserved)
    assert times(result) == [(0, 10_860), (3600, 3660)]
    closed = [{"name": "m", "maintenance": ["h100"], "lead_time": "10m", **hours}]
    result = simulated(tmp_path, [(0, 2 * HOUR, 8, "a"), (3001, 60, 8, "b")], reservations=closed)
    assert times(result) == [(0, 7200), (7200, 7260)]


def test_pools_priorities_and_real_nodes(tmp_path):
    history = f"{HEADER},pool,priority\n0,100,4,a,a100,\n1,100,4,a,a100,\n2,100,4,a,a100,high\n3,100,4,a,,\n"
    classes = [{"name": "high", "value": 9}]
    result = simulated(tmp_path, history, simulate_nodes="{h100: 1x8, a100: 1x4}", priority_classes=classes)
    assert [(job["pool"], job["first_started"]) for job in result["jobs"]] == [
        *(("a100", start) for start in (0, 200, 100)),
        ("h100", 3),
    ]
    assert list(result["teams"]["a"]["pools"]) == ["a100", "h100"]
    (path := tmp_path / "nodes.yaml").write_text(
        yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": h100_nodes(2)})
    )
    assert times(simulated(tmp_path, RECLAIM, simulate_nodes=str(path))) == times(simulated(tmp_path, RECLAIM))


@pytest.mark.parametrize("seed", range(12))
def test_random_histories_keep_the_laws(seed):
    rng = random.Random(seed)
    jobs = [
        PastJob(
            rng.randrange(40 * HOUR), rng.randrange(1, 9 * HOUR), rng.choice([1, 1, 2, 4, 8, 16]), rng.choice("abc")
        )
        for _ in range(120)
    ]
    teams = [
        {"name": name, "strict_order": rng.random() < 0.3, "reclaim": rng.choice(["any", "never"])} for name in "abc"
    ]
    variables = {"gpufleet_teams": teams, "gpufleet_placement": ["nodes", "quota"][seed % 2]}
    variables["gpufleet_fair_sharing"] = seed % 3 > 0
    changes = Counter()
    for run in play(jobs, variables, {"h100": "4x8"}, rng.choice([None, HOUR])).runs:
        ran = [each for each in run.attempts if each.started is not None]
        assert run.job.submitted <= ran[0].started <= ran[-1].stopped == run.ended
        assert sum(each.stopped - each.started - each.lost for each in ran) == run.job.duration
        for each in run.attempts:
            changes[each.admitted] += run.job.gpus
            changes[each.stopped] -= run.job.gpus
    held = 0
    for time in sorted(changes):
        assert (held := held + changes[time]) <= 32


def test_one_team_on_one_node_is_the_reference():
    rng = random.Random(1)
    history = [
        PastJob(rng.uniform(0, LAST), rng.uniform(1, 90 * HOUR), rng.choice([1, 2, 4, 8]), rng.choice("xy"))
        for _ in range(900)
    ]
    jobs = window(history, 2, 32, 1.2, ["a"], seed=0)
    asked = sum(job.gpus * measured(job.submitted, job.submitted + job.duration) for job in jobs)
    assert asked / 32 / (END - BEGIN) == pytest.approx(1.2, rel=0.01)
    outcome = play(jobs, {"gpufleet_teams": ["a"]}, {"h100": "1x32"}, None)
    assert [run.attempts[0].started for run in outcome.runs] == pytest.approx(starts(jobs, 32))
    figures = judge(outcome, 32, ["a"])
    assert (figures.useful, figures.large_ratio, figures.lost) == pytest.approx((1, 1, 0))


SACCT = """JobID|Submit|ElapsedRaw|AllocTRES|Account|User|Partition|QOS
7|2025-03-01T10:00:00|100|billing=8,cpu=8,gres/gpu:h100=2,gres/gpu=2,mem=8G,node=1|A|ada|gpu|normal
7.batch|2025-03-01T10:00:01|100|cpu=8,gres/gpu=2,node=1|A|||
8|2025-03-01T10:00:05|9|cpu=1,node=1|b|bo|cpu|normal
9|2025-03-01T10:00:06|0||b|bo|gpu|normal
10_1|2025-03-01T10:00:30|50|cpu=8,gres/gpu:h100=8,node=2|b|bo|h100|normal
"""
CLEAN = f"{HEADER}\n0,100,2,a\n30,50,8,b\n"


@pytest.mark.parametrize(
    "content",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        '\n Team , GPUs,note,Duration,Submitted\n"a", 2.0,"x, y",1e2,1740823200\n,,,,\nb,8,,50,1740823230,',
        f"{HEADER}\n2025-03-01T11:00:00+01:00,100,2,a\n2025-03-01 10:00:30Z,50,8,b",
        SACCT,
        SACCT.replace("\n", "|\r\n"),
        "\n" + SACCT,
        SACCT.replace("ElapsedRaw", "Elapsed").replace("|100|", "|00:01:40|").replace("|50|", "|0-00:00:50|"),
    ],
)
def test_a_history_as_people_save_it(tmp_path, content):
    result = simulated(tmp_path, content)
    assert times(result) == [(0, 100), (30, 80)]
    assert [team["gpu_hours"] for team in result["teams"].values()] == [0.056, 0.111]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no jobs with GPUs"),
        (CLEAN.encode("utf-16"), "is not UTF-8 text"),
        (CLEAN.replace(",", ";"), "line 1: the header lacks .* not semicolons"),
        (CLEAN + '5,"1,5",1,a', r"line 4: the duration '1,5' .* as in 1\.5"),
        (CLEAN + "5,1,5,1,a", "line 4: it has 5 cells"),
        (CLEAN + "5,-1,1,a", "line 4: the duration '-1'"),
        (CLEAN + "5,1,0.5,a", "line 4: the GPU count '0.5'"),
        (CLEAN + "5,1,1,c", "line 4: the inventory has no team 'c'"),
        (CLEAN + "2025-03-01,1,1,a", "line 4: .* unlike the times above it"),
        (CLEAN + "3/1/2025,1,1,a", "line 4: the time '3/1/2025'"),
        (CLEAN + '5,1,1,"a', "not valid CSV"),
        (f"{HEADER}\n45717.5,1,1,a", "a spreadsheet's days"),
        (f"{HEADER}\n1740823200000,1,1,a", "milliseconds"),
        (f"{HEADER},pool\n0,1,1,a,h10", "line 2: the inventory has no pool 'h10'. Did you mean"),
        (SACCT.replace("AllocTRES", "AllocCPUS"), "--format must also have AllocTRES"),
    ],
)
def test_a_bad_history_is_refused_with_its_place_and_cause(tmp_path, content, message):
    with pytest.raises(Failure, match=f"jobs.csv.*{message}"):
        simulated(tmp_path, content)


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"simulate_nodes": {"h100": 16}}, r"gpufleet_simulate_nodes.h100: .*16x8"),
        ({"simulate_nodes": {"h100": "0x8"}}, r"gpufleet_simulate_nodes.h100: .*16x8"),
        ({"simulate_nodes": "{h100: 2x8"}, "gpufleet_simulate_nodes"),
        ({"simulate_nodes": "/no/such.yaml"}, "/no/such.yaml"),
        ({"simulate_checkpoint": "often"}, "gpufleet_simulate_checkpoint"),
        ({"pools": [{"name": "a100", "selector": "a=b"}]}, "has no count for the pool a100"),
        ({"teams": [{"name": "a", "quota": {"h100": 99}}, "b"]}, "99"),
    ],
)
def test_bad_variables_are_refused(tmp_path, variables, message):
    with pytest.raises(Failure, match=message):
        simulated(tmp_path, CLEAN, **variables)


@pytest.mark.parametrize(("gpus", "pods"), [(5, 4), (9, 1), (16, 3), (11, 1)])
def test_a_job_keeps_its_gpus_however_they_divide(tmp_path, gpus, pods):
    assert simulated(tmp_path, f"{HEADER},pods\n0,3600,{gpus},a,{pods}")["total"]["gpu_hours"] == gpus


def test_a_job_is_split_for_the_pool_that_can_hold_it(tmp_path):
    nodes, pools = {"a100": "8x4", "h100": "1x8", "cpu": "2x0"}, [{"name": "cpu", "selector": {"a": "b"}}]
    result = simulated(tmp_path, [(0, 3600, 16, "a")], simulate_nodes=nodes, pools=pools)
    assert (result["jobs"][0]["pool"], result["teams"]["a"]["quota"]) == ("a100", 20)
    assert result["notes"] == ["The inventory declares no pool a100.", "The inventory declares no pool h100."]


def test_slurms_type_of_gpu_selects_a_pool_and_an_unknown_partition_is_named(tmp_path):
    rows = [
        f"{n}|2025-03-01T00:00:00|60|{gres}|a|gpu|normal" for n, gres in enumerate(["gres/gpu:a100=4", "gres/gpu=8"])
    ]
    result = simulated(
        tmp_path,
        "\n".join(["JobID|Submit|ElapsedRaw|AllocTRES|Account|Partition|QOS", *rows]),
        simulate_nodes={"h100": "2x8", "a100": "1x4"},
    )
    assert [job["pool"] for job in result["jobs"]] == ["a100", "h100"]
    assert "without the partition gpu" in result["notes"][0]


def test_a_job_meets_the_limits_of_its_time_and_the_usual_quota_is_shown(tmp_path):
    reservation = {"name": "big", "team": "b", "quota": {"h100": 16}}
    reservation |= {"from": "2027-01-01T01:00Z", "until": "2027-01-01T05:00Z"}
    rows = [(0, 60, 1, "a"), (7200, 60, 16, "b"), (90_000, 60, 16, "b"), (90_000, 60, 1, "a")]
    result = simulated(tmp_path, rows, teams=["a", {"name": "b", "borrow": False}], reservations=[reservation])
    assert (times(result)[1:3], result["teams"]["b"]["quota"]) == ([(7200, 7260), (None, None)], 8)


def test_a_team_is_not_owed_a_pool_that_its_jobs_do_not_want(tmp_path):
    history = "\n".join([f"{HEADER},pool", *["0,3600,4,a,a100"] * 4])
    result = simulated(tmp_path, history, teams=["a"], simulate_nodes={"h100": "4x8", "a100": "1x4"})
    assert result["teams"]["a"]["part_of_owed"] == 1


def test_a_short_wait_at_the_end_of_a_week_is_no_lost_week(tmp_path):
    rows = [(0, 604_860, 16, "a"), (604_700, 14 * 86_400, 8, "b")]
    assert simulated(tmp_path, rows, teams=["a", {"name": "b", "reclaim": "never"}])["teams"]["b"]["worst_week"] > 0.99


def test_the_other_inventory_may_have_checkpoints_but_no_templates(tmp_path):
    rows, other = [(0, 36_000, 16, "a"), (4500, 60, 8, "b")], tmp_path / "other.yml"
    other.write_text("gpufleet_simulate_checkpoint: 1h")
    result = simulated(tmp_path, rows, simulate_against=str(other))
    assert [side["total"]["lost_gpu_hours"] for side in (result, result["against"])] == [20, 4]
    other.write_text('gpufleet_teams: "{{ teams }}"')
    with pytest.raises(Failure, match="has a template"):
        simulated(tmp_path, rows, simulate_against=str(other))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{HEADER}\n1.74082E+09,60,1,a", "line 2: the time '1.74082E.09' has lost its last digits"),
        (f"{HEADER}\n20250301,60,1,a\n20250302,60,1,a", "could be dates or seconds"),
        ("Submit|Elapsed|AllocTRES|Account\n", "must also have JobID"),
    ],
)
def test_times_and_rows_that_would_be_misread_are_refused(tmp_path, content, message):
    with pytest.raises(Failure, match=message):
        simulated(tmp_path, content)


def test_a_strict_queue_gets_freed_gpus_before_the_others_wake(tmp_path):
    teams = [{"name": "a", "share": 0, "strict_order": True}, {"name": "b", "share": 0}, "c"]
    result = simulated(tmp_path, [(0, 100, 16, "c"), (1, 100, 16, "b"), (2, 100, 16, "a")], teams=teams)
    assert times(result) == [(0, 100), (200, 300), (100, 200)]
