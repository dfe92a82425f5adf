"""The tutorial and the recipes that continue it, with the figures that their pages promise."""

import json
import re
from datetime import UTC, datetime, timedelta

from tests.support.cluster import started
from tests.support.contention import h100_nodes, settles_at
from tests.support.manual import recipe
from tools.driver.ansible import ROOT
from tools.driver.jobs import GPU
from tools.sandbox import fleet

TEAMS = ("vision", "speech", "research")


def assert_printed(page, run):
    """The page's first block of output must be part of what the run printed."""
    shown = re.search(r"```text\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)[1]
    assert " ".join(shown.split()) in run.text, run.output


def test_from_an_empty_cluster_to_a_fair_one(tmp_path_factory):
    variables, job = recipe("Say what each team is owed", "start"), json.dumps(recipe("Submit jobs", "start"))
    steps = re.findall(r"^\| `flood (\w+)` \| (\d+) \| (\d+) \| (\d+) \|", (ROOT / "docs/start.md").read_text(), re.M)
    assert [team for team, *_ in steps] == list(TEAMS)
    with started(tmp_path_factory, h100_nodes(2)) as cluster:
        assert_printed("start", cluster.site(variables))
        for team, *gpus in steps:
            for _ in range(8):
                cluster.submit(json.loads(job.replace("vision", team)))
            settles_at(cluster, {name: int(n) for name, n in zip(TEAMS, gpus, strict=True) if int(n)}, 0)
        cluster.clear_jobs()

        cluster.box.add_nodes([fleet.h100("h100-3")])
        grown = [*variables["gpufleet_teams"][:2], {**variables["gpufleet_teams"][2], "quota": {"h100": 16}}]
        assert_printed("plan", cluster.site({**variables, "gpufleet_teams": grown}, "--check"))
        cluster.delete("Node", "h100-3")

        variables |= recipe("Add a team", "recipes")
        cluster.converge(variables)
        assert cluster.quota("robotics", "h100", GPU) == "2"
        cluster.box.kubectl("cordon", "h100-2")
        cluster.assert_converged(variables)
        cluster.converge({**variables, "gpufleet_now": f"{datetime.now(UTC) + timedelta(hours=2):%Y-%m-%dT%H:%MZ}"})
        assert [cluster.quota(team, "h100", GPU) for team in TEAMS] == ["2", "2", "3"]
        cluster.box.kubectl("uncordon", "h100-2")
        cluster.converge(variables)
        assert cluster.quota("research", "h100", GPU) == "6"
