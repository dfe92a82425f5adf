"""What a simulation adds to the model, held to the real Kueue and kube-scheduler, and the playbook with its page."""

import json
import re
import subprocess
from datetime import timedelta

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._simulate.history import PastJob

from tests.support.browser import measure
from tests.support.cluster import started
from tests.support.contention import POOLS, finish, h100_nodes
from tests.support.simulating import HEADER, simulated
from tools.driver.ansible import ROOT
from tools.driver.jobs import GPU, TIME_LIMIT_LABEL, job
from tools.sandbox import wait_for
from tools.tuning.trial import BEGAN, play

pytestmark = pytest.mark.extended

RESERVED = 200
VARIABLES = {
    "gpufleet_pools": POOLS,
    "gpufleet_placement": "quota",
    "gpufleet_start_timeout": "15s",
    "gpufleet_kueue_config": {"waitForPodsReady": {"requeuingStrategy": {"backoffBaseSeconds": 10}}},
    "gpufleet_teams": [*({"name": name, "quota": {"h100": 8}} for name in "ab"), {"name": "c", "max_runtime": "8s"}],
    "gpufleet_schedule": "external",
    "gpufleet_reservations": [
        {"name": "r", "team": "b", "quota": {"h100": 16}, "from": "2027-01-01T00:03:20Z", "until": "2027-02-01T00:00Z"}
    ],
}
HISTORY = [
    # Two small pods are spread, so a whole node's job has quota and no node until it times out and one of them ends.
    *(PastJob(0, 20, 1, "a"), PastJob(1, 300, 1, "a"), PastJob(2, 10, 8, "b")),
    PastJob(100, 90, 1, "c"),
    # It fits only the reservation.
    PastJob(150, 70, 16, "b"),
]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started(tmp_path_factory, h100_nodes(2)) as cluster:
        yield cluster


def modelled(run, time):
    attempt = next((each for each in run.attempts if each.admitted <= time < each.stopped), None)
    if attempt:
        return "runs" if attempt.started is not None and attempt.started <= time else "is stranded"
    return "has ended" if run.ended <= time else "waits"


def real(cluster, submitted):
    conditions = (cluster.workload(submitted) or {}).get("status", {}).get("conditions", [])
    holds = {each["type"]: each["reason"] for each in conditions if each["status"] == "True"}
    if "Finished" in holds or "Deactivated" in holds.get("Evicted", ""):
        return "has ended"
    if "Admitted" not in holds:
        return "waits"
    if (pods := cluster.pods(submitted)) and all(pod["status"]["phase"] == "Running" for pod in pods):
        return "runs"
    return "is stranded" if "Unschedulable" in str(pods) else "starts"


def test_timeouts_spreading_time_limits_and_reservations_go_as_on_the_real_kueue(cluster):
    """The test submits and ends jobs. After that, and whenever Kueue's clock acts, each must be as in the model."""
    runs, jobs, seen = play(HISTORY, VARIABLES, {"h100": "2x8"}, None).runs, {}, set()
    cluster.converge({**VARIABLES, "gpufleet_now": BEGAN.isoformat()})
    changes = {time for run in runs for each in run.attempts for time in (each.admitted, each.stopped)}
    for time in sorted(changes | {run.job.submitted for run in runs}):
        if time == RESERVED:
            cluster.converge({**VARIABLES, "gpufleet_now": (BEGAN + timedelta(seconds=time)).isoformat()})
        for index, run in enumerate(runs):
            if run.job.submitted == time:
                team, pods = run.job.team, run.kind.pod_set.pods
                limit = {TIME_LIMIT_LABEL: "8"} if team == "c" else {}
                jobs[index] = cluster.submit(
                    job(f"j{index}", team, team, {GPU: run.job.gpus // pods}, pods, labels=limit)
                )
            elif run.ended == time and not run.is_cut_off:
                finish(cluster, jobs[index])
        wanted = {index: modelled(runs[index], time) for index in jobs}
        seen |= wanted.items()

        def agrees(wanted=wanted):
            return all(real(cluster, jobs[index]) == state for index, state in wanted.items())

        wait_for(f"{wanted} at second {time}", agrees, 60)
    assert seen >= {(2, "is stranded"), (2, "waits"), (2, "runs"), (4, "waits"), (1, "waits")}
    assert runs[3].is_cut_off


def test_the_manuals_command_makes_a_history_of_finished_workloads(cluster, tmp_path):
    cluster.clear_jobs()
    cluster.converge({**VARIABLES, "gpufleet_now": BEGAN.isoformat()})
    cluster.wait_running(done := cluster.submit(job("done", "a", "a", {GPU: 2}, pods=3)))
    cluster.wait_running(cluster.submit(job("running", "b", "b", {GPU: 1})))
    finish(cluster, done)
    wait_for("its end", lambda: real(cluster, done) == "has ended")
    [command] = re.findall(r"```sh\n(kubectl get workloads.*?)```", (ROOT / "docs/simulate.md").read_text(), re.DOTALL)
    (tmp_path / "list.json").write_text(cluster.box.kubectl(*command.partition(" | ")[0].split()[1:]))
    subprocess.run(["sh", "-c", "cat list.json | " + command.partition(" | ")[2]], cwd=tmp_path, check=True)
    result = simulated(tmp_path, history := (tmp_path / "jobs.csv").read_text())
    assert history.endswith(',6,"a",3,,,\n')
    assert [(each["team"], each["pool"]) for each in result["jobs"]] == [("a", "h100")]


FACTS = """page => {
  const all = selector => Array.from(page.querySelectorAll(selector)), root = page.documentElement;
  const height = column => Array.from(column.querySelectorAll('i'))
    .reduce((sum, part) => sum + part.getBoundingClientRect().height, 0);
  return {
    active: all('script, img, [src], [onerror]').length, sideways: root.scrollWidth > root.clientWidth,
    plots: all('.columns').map(plot => Array.from(plot.children, height)), text: page.body.innerText,
  };
}"""


def test_the_playbook_reads_only_the_nodes_and_draws_both_inventories_to_one_scale(cluster, tmp_path):
    (history := tmp_path / "jobs.csv").write_text(f"{HEADER}\n0,7200,8,a\n0,3600,8,a\n")
    (other := tmp_path / "other.yml").write_text("gpufleet_teams: [{name: a, borrow: false}, b]")
    given = {"history": history, "against": other, "dest": tmp_path / "out"}
    variables = {"gpufleet_teams": ["a", "b"], **{f"gpufleet_simulate_{key}": str(path) for key, path in given.items()}}
    run = cluster.playbook("gpufleet.kueue.simulate", variables)
    assert run.writes == []
    assert "Played 2 jobs, which took 2.0h." in run.text
    result = json.loads((tmp_path / "out/sandbox.json").read_text())
    assert [[each["ended"] for each in side["jobs"]] for side in (result, result["against"])] == [
        [7200, 3600],
        [7200, 10_800],
    ]
    for view in measure([(tmp_path / "out/sandbox.html", width) for width in (1200, 390)], FACTS):
        assert (view["active"], view["sideways"]) == (0, False)
        first, second, waiting, waiting_in_second = view["plots"]
        assert first[0] == pytest.approx(2 * first[-1], rel=0.02) == 2 * second[0]
        assert (max(waiting), waiting_in_second[0] > 50) == (0, True)
