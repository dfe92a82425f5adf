"""Seeded random edits of the inventory on a full cluster. No running job may stop unless the plan has named it."""

import os
import re
import time
from collections import Counter
from itertools import count
from random import Random

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure

from tests.support.cluster import started
from tests.support.contention import POOLS, admitted_gpus, h100_nodes
from tools.driver.jobs import GPU, job
from tools.sandbox import wait_for

GPUS, CLASSES = 32, ("low", "middle", "high")
# For a longer hunt, list more seeds in this variable.
SEEDS = [int(seed) for seed in os.environ.get("GPUFLEET_EDIT_SEEDS", "4").split()]
EDITS = 12


def first_inventory(seed):
    return {
        "gpufleet_pools": POOLS,
        "gpufleet_teams": [{"name": name, "namespaces": [name], "quota": {"h100": 8}} for name in "abcd"],
        "gpufleet_priority_classes": [{"name": name, "value": 10 * n} for n, name in enumerate(CLASSES)],
        "gpufleet_fair_sharing": seed % 2 == 0,
        "gpufleet_placement": "nodes" if seed % 4 in (0, 3) else "quota",
    }


def edit(random, variables):
    """Change one thing in place, and return what."""
    team, other = random.sample(variables["gpufleet_teams"], 2)
    options = {
        "reclaim": ["any", "lower_priority", "never"],
        "preempt_lower_priority": [True, False],
        "strict_order": [True, False],
        "borrow": [True, False, {"h100": 4}],
        "lend": [True, False, {"h100": 2}],
        **({"borrow_weight": [0, 1, 3]} if variables["gpufleet_fair_sharing"] else {}),
    }
    what = random.choice([*options, *["quota"] * 6, *["priority"] * 3, "rename", "restart", "move", "move"])
    if what == "quota":
        moved = min(team["quota"]["h100"], random.choice([1, 2, 4, 8]))
        team["quota"]["h100"] -= moved
        other["quota"]["h100"] += moved
    elif what == "priority":
        random.choice(variables["gpufleet_priority_classes"])["value"] = random.randint(-10, 30)
    elif what == "restart":
        variables["gpufleet_kueue_config"] = {"clientConnection": {"burst": random.randint(100, 999)}}
    elif what == "rename" and "renamed_from" not in team:
        team.update(name=f"new-{team['name']}", renamed_from=team["name"])
    elif what == "move":
        team["department"] = random.choice([name for name in ("x", "y", None) if name != team.get("department")])
    elif what in options:
        team[what] = random.choice([value for value in options[what] if value != team.get(what)])
    owed = Counter()
    for each in variables["gpufleet_teams"]:
        owed[each.get("department")] += each["quota"]["h100"]
    variables["gpufleet_departments"] = [{"name": name, "quota": {"h100": n}} for name, n in owed.items() if name]
    return what


def states(cluster):
    """For each job: whether it holds quota, how often it has been evicted, and whether it is being evicted."""
    found = {}
    for workload in cluster.list("Workload"):
        metadata, status = workload["metadata"], workload.get("status", {})
        evicted = sum(each["count"] for each in status.get("schedulingStats", {}).get("evictions", []))
        leaving = any(c["type"] == "Evicted" and c["status"] == "True" for c in status.get("conditions", []))
        held = "admission" in status
        found[f"{metadata['namespace']}/{metadata['ownerReferences'][0]['name']}"] = held, evicted, held and leaving
    return found


def settled(cluster, jobs):
    def unchanged():
        before = states(cluster)
        time.sleep(2.5)
        return (
            len(before) == jobs
            and not any(state[2] for state in before.values())
            and before == states(cluster)
            and before
        )

    return wait_for("the jobs to settle", unchanged, 120)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_job_stops_without_having_been_named(tmp_path_factory, seed):
    random, variables, numbers, stopped_in_all = Random(seed), first_inventory(seed), count(), 0
    with started(tmp_path_factory, h100_nodes(GPUS // 8)) as cluster:
        cluster.converge({**variables, "gpufleet_admission_mode": "disabled"})
        variables["gpufleet_admission_mode"] = "disabled"
        jobs = 20
        for _ in range(jobs):
            name, labels = random.choice("aaabbbcd"), {"kueue.x-k8s.io/priority-class": random.choice(CLASSES)}
            cluster.submit(job(f"j{next(numbers)}", name, name, {GPU: random.choice([1, 2, 4, 4, 8])}, labels=labels))
        before = settled(cluster, jobs)
        for _ in range(EDITS):
            what = edit(random, variables)
            try:
                cluster.converge({**variables, "gpufleet_protect_running": True}, check=True)
                protected = False
            except Failure:
                protected = True
            warnings = " ".join(cluster.converge({**variables, "gpufleet_protect_running": False}).warnings)
            after = settled(cluster, jobs)
            stopped = {name for name, state in before.items() if state[0] and after[name][:2] != state[:2]}
            named = set(re.findall(r"(?<!for )Job (\w+/\w+)", warnings))
            marked = set(re.findall(r"Job (\w+/\w+) \(for", warnings))
            print(f"{what}: stopped {sorted(stopped)}, marked {sorted(marked)}, named {len(named)}")
            assert stopped <= named, (what, variables, warnings)
            assert protected or not stopped, (what, variables, warnings)
            assert admitted_gpus(cluster) <= GPUS, (what, variables)
            before, stopped_in_all = after, stopped_in_all + len(stopped)
    assert stopped_in_all, "No edit of this seed stops a job, so it shows nothing."
