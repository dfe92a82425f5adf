"""What the administrator of 96 GPUs and 14 teams reads before approving a run."""

import json
import re

from tests.support.cluster import started
from tests.support.contention import h100_nodes, submit
from tests.support.memory_cluster import sample
from tools.sandbox import fleet


def test_a_plan_is_short_enough_to_read_and_says_what_matters(tmp_path_factory, tmp_path):
    variables = {**sample("organisation"), "gpufleet_label_new_nodes": False}
    with started(tmp_path_factory, h100_nodes(12), mutating_policies=True) as cluster:
        first = cluster.site(variables, "--diff")
        assert re.search(r"^\+CustomResourceDefinition: create \d+ \(", first.output, re.MULTILINE)
        assert "openAPIV3Schema" not in first.output
        assert first.output.index("Plan: ") < first.output.index("TASK [gpufleet.kueue.install")

        cluster.box.add_nodes([fleet.h100("h100-13")])
        plan_file = tmp_path / "review" / "plan.md"
        preview = cluster.site({**variables, "gpufleet_plan_file": str(plan_file)}, "--check")
        print(preview.output)
        assert preview.writes == []
        assert len(preview.output.splitlines()) <= 80
        assert re.search(r"h100 +13 +104 nvidia.com/gpu .* 96 -> 104\n", preview.output)
        assert "Nodes that move from no pool to h100: h100-13." in preview.text
        assert "Jobs at risk: none. Consents needed: none." in preview.text
        assert "| 96 -> 104 |" in plan_file.read_text()

        def quotas():
            queues = {
                name: int(cluster.quota(name, "h100", "nvidia.com/gpu")) for name in cluster.names("ClusterQueue")
            }
            teams = [team["name"] for team in variables["gpufleet_teams"]]
            return {team: sum(n for name, n in queues.items() if name.partition(".")[0] == team) for team in teams}

        rows = [
            row for row in json.loads(plan_file.with_suffix(".json").read_text())["quotas"] if row["kind"] == "team"
        ]
        assert {row["name"]: row["before"] for row in rows} == {team: n for team, n in quotas().items() if n}
        applied = cluster.site(variables, "--diff")
        assert {row["name"]: row["after"] for row in rows} == {team: n for team, n in quotas().items() if n}
        print(applied.output)
        assert re.search(r"^\+spec\S+flavors\[h100\].resources\[nvidia.com/gpu\].nominalQuota: ", applied.output, re.M)
        assert "namespaceSelector" not in applied.output

        cluster.wait_running(submit(cluster, "maps", "tiles", 1))
        without = [team for team in variables["gpufleet_teams"] if team["name"] != "maps"]
        refused = cluster.site({**variables, "gpufleet_teams": without, "gpufleet_plan_file": str(plan_file)}, ok=False)
        print(refused.output, plan_file.read_text())
        assert refused.writes == []
        for text in (refused.text, plan_file.read_text()):
            assert "maps (removed)" in text
            assert "Jobs that lose their queue or are stopped: Job maps/tiles." in text
            assert "Consents needed: drain." in text


def test_a_long_run_shows_what_it_waits_for(tmp_path_factory):
    with started(tmp_path_factory, h100_nodes(1), scheduler=False) as cluster:
        cluster.box.hold_kueue()
        run = cluster.site({"gpufleet_wait_timeout": 12}, ok=False)
        assert re.search(r"^sandbox: install after \d+ s: .*kueue-controller-manager", run.output, re.MULTILINE)
