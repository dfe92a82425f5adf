"""Restarts of Kueue that no run has made, as when its node is drained."""

import time

from tests.support.cluster import started
from tests.support.contention import POOLS, admitted_gpus, finish, h100_nodes, submit
from tests.support.insight import report, why
from tools.driver.jobs import GPU, job
from tools.sandbox import wait_for

LEASE = "/apis/coordination.k8s.io/v1/namespaces/kueue-system/leases/c1f6bfd2.kueue.x-k8s.io"
QUICK_RETRY = {"waitForPodsReady": {"requeuingStrategy": {"backoffBaseSeconds": 2}}}


def inventory(first, last, **variables):
    """Kueue loads the queues by name, so it meets the first team long before the last."""
    quotas = {"a": first, **{f"m{number}": 0 for number in range(38)}, "z": last}
    teams = [{"name": name, "quota": {"h100": gpus}, "reclaim": "never"} for name, gpus in quotas.items()]
    return {"gpufleet_pools": POOLS, "gpufleet_teams": teams, **{f"gpufleet_{k}": v for k, v in variables.items()}}


def restart(cluster):
    cluster.box.hold_kueue()
    cluster.box.release_kueue()
    cluster.box.wait_for_kueue()


def test_a_new_kueue_loads_every_queue_before_it_schedules(tmp_path_factory):
    with started(tmp_path_factory, h100_nodes(4), leader_election=True) as cluster:
        cluster.converge(inventory(32, 0))
        borrowing = submit(cluster, "z", "borrows", 8, pods=4)
        cluster.wait_running(borrowing)
        owed = [submit(cluster, "a", f"owed-{number}", 8) for number in range(4)]
        cluster.wait_pending(owed[0])

        def leader():
            return cluster.api.get(LEASE)["spec"]["holderIdentity"]

        for _ in range(2):
            former = leader()
            restart(cluster)
            assert leader() == former
            wait_for("the new Kueue to lead", lambda former=former: leader() != former)
            time.sleep(2)
            assert admitted_gpus(cluster) == 32
        finish(cluster, borrowing)
        for each in owed:
            cluster.wait_running(each)


def limits_only(name, team, gpus):
    made = job(name, team, team, {GPU: gpus, "cpu": 1})
    resources = made["spec"]["template"]["spec"]["containers"][0]["resources"]
    resources["limits"] = {**resources.pop("requests", {}), **resources.get("limits", {})}
    return made


def fill_and_wait(cluster):
    """Leave quota for a whole node, but no whole node. Return the jobs that run, and the one that waits."""
    running = [cluster.submit(limits_only(f"five-{number}", "z", 5)) for number in range(4)]
    for each in running:
        cluster.wait_running(each)
    whole = cluster.submit(limits_only("whole", "a", 8))
    cluster.wait_pending(whole)
    return running, whole


def test_with_mutating_policies_a_restart_gives_out_no_occupied_node(tmp_path_factory):
    with started(tmp_path_factory, h100_nodes(4), mutating_policies=True) as cluster:
        cluster.converge(inventory(8, 24, placement="nodes"))
        running, whole = fill_and_wait(cluster)
        (container,) = running[0]["spec"]["template"]["spec"]["containers"]
        assert container["resources"]["requests"] == container["resources"]["limits"]
        cluster.patch("ClusterQueue", "a", {"spec": {"stopPolicy": "Hold"}})
        restart(cluster)
        time.sleep(2)
        cluster.patch("ClusterQueue", "a", {"spec": {"stopPolicy": "None"}})
        time.sleep(3)
        assert not cluster.flavor(whole)


def test_a_node_that_is_given_out_twice_is_reported_and_mended(tmp_path_factory):
    variables = inventory(8, 24, placement="nodes", start_timeout="20s", kueue_config=QUICK_RETRY)
    with started(tmp_path_factory, h100_nodes(4)) as cluster:
        cluster.converge(variables)
        running, whole = fill_and_wait(cluster)

        def is_pinned_after_a_restart():
            restart(cluster)
            time.sleep(3)
            return cluster.flavor(whole)

        assert any(is_pinned_after_a_restart() for _ in range(8))
        why(cluster, whole, "pods_unplaced", "corrects that by running site.yml")
        assert "Run site.yml to correct that" in " ".join(report(cluster)["report"]["notes"])
        assert cluster.converge(variables).changes == ["update Workload (those that are placed)"]
        cluster.assert_converged(variables)
        wait_for("the job to go back to the queue", lambda: not cluster.flavor(whole), 60)
        time.sleep(4)
        assert not cluster.flavor(whole)
        finish(cluster, running[0])
        cluster.wait_running(whole)
