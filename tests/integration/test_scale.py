"""The benchmark's fleet. Only requests are counted here: times belong to `make bench`."""

from tests.support.cluster import started
from tools.bench import fleets
from tools.sandbox.settings import LIGHT_CONTROLLERS


def test_a_fleet_of_1000_nodes_and_200_teams_costs_few_requests_and_little_output(tmp_path_factory):
    options = {"scheduler": False, "controllers": LIGHT_CONTROLLERS}
    with started(tmp_path_factory, fleets.nodes(1000), **options) as cluster:
        first = cluster.site(fleets.variables(200))
        # How many lines of progress there are depends on the machine's speed.
        assert len([line for line in first.output.splitlines() if " s: " not in line]) < 100

        run = cluster.site(fleets.variables(200), "--diff")
        assert (run.changed, run.writes) == (0, [])
        assert len(run.requests) <= 60

        before = {queue["metadata"]["name"]: queue["spec"] for queue in cluster.list("ClusterQueue")}
        run = cluster.site(fleets.variables(200, first_quota=5))
        differing = [
            q["metadata"]["name"] for q in cluster.list("ClusterQueue") if q["spec"] != before[q["metadata"]["name"]]
        ]
        assert "team-0000" in differing
        assert sorted(event.name for event in run.writes if event.resource == "clusterqueues") == differing
        assert len(run.writes) < 20
