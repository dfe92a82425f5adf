"""`make bench`: site.yml beside kubectl and kubernetes.core, on the same objects of a large fleet."""

import argparse
import json
import os
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.cluster import Cluster
from tests.support.multikueue import Fleet
from tools.bench import fleets, ways
from tools.sandbox import Sandbox
from tools.sandbox.settings import LIGHT_CONTROLLERS


def say(text):
    print(f"... {text}", file=sys.stderr, flush=True)


@contextmanager
def fresh_cluster(node_count, **options):
    say(f"starting a sandbox with {node_count:,} nodes")
    with (
        tempfile.TemporaryDirectory(prefix="gpufleet-bench-") as folder,
        Sandbox(folder, scheduler=False, controllers=LIGHT_CONTROLLERS, **options) as box,
    ):
        box.add_nodes(fleets.nodes(node_count))
        yield Cluster(box)


def settle(cluster):
    """Wait until the control plane has digested the last step, which would otherwise slow the next."""

    def ticks():
        stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
        return sum(int(fields[11]) + int(fields[12]) for fields in stats)

    pids = cluster.box.status()["pids"].values()
    for _ in range(300):
        before = ticks()
        time.sleep(1)
        if ticks() - before < 0.15 * os.sysconf("SC_CLK_TCK"):
            return


def row(case, way, measures, baseline=None):
    median = ways.Measure.median(measures)
    ratio = f"{median.seconds / ways.Measure.median(baseline).seconds:.2f}" if baseline else ""
    print(
        f"{case:<18}{way:<20}{median.seconds:>8.1f}{ratio:>7}{median.mebibytes:>9.0f}"
        f"{median.requests:>10.0f}{median.writes:>8.0f}",
        flush=True,
    )


def steady_state(cluster, teams, repeat, others):
    """Measure the ways in turns, so that a slow minute of the machine hits them alike."""
    converged = fleets.variables(teams)
    runs = {
        ("Converged", "site.yml"): lambda: ways.site(cluster, converged),
        ("--check", "site.yml"): lambda: ways.site(cluster, converged, "--check", "--diff"),
        **{("Converged", way): run for way, run in others.items()},
    }
    measures = {key: [] for key in runs}
    for number in range(repeat):
        say(f"converged runs, round {number + 1} of {repeat}")
        for key, run in runs.items():
            settle(cluster)
            measures[key].append(run())
    changed = measures["One quota changed", "site.yml"] = []
    for number in range(repeat):
        settle(cluster)
        changed.append(ways.site(cluster, fleets.variables(teams, first_quota=5 + number)))
    return measures


def policy_cost(cluster, teams):
    settle(cluster)
    cost = ways.policy_milliseconds(cluster, "team-0000", f"team-{teams - 1:04}")
    policy, namespace = ways.largest_policy_bytes(cluster)
    print(f"Policies add {cost:.1f} ms to a Job. Largest policy: {policy:,} bytes, namespace: {namespace:,} bytes.")


def header(title):
    print(f"\n{title}\n{'CASE':<18}{'WAY':<20}{'SECONDS':>8}{'RATIO':>7}{'PEAK MiB':>9}{'REQUESTS':>10}{'WRITES':>8}")


def small_fleet(options, objects):
    variables, first = fleets.variables(options.teams), {"kubectl": [], "site.yml": []}
    turns = ["kubectl", "site.yml"] * options.first_runs
    for number, way in enumerate(turns, 1):
        with fresh_cluster(options.nodes) as cluster:
            count = ways.finished_objects(cluster, variables, objects)
            cluster.converge(variables, ["install"])
            settle(cluster)
            say(f"first run by {way}")
            first[way].append(ways.kubectl(cluster, objects) if way == "kubectl" else ways.site(cluster, variables))
            if number < len(turns):
                continue
            # Its first apply only records ownership, and is not a converged run.
            ways.kubectl(cluster, objects)
            others = {"kubectl": lambda: ways.kubectl(cluster, objects)}
            if options.one_task:
                others["k8s, one task"] = lambda: ways.one_task(cluster, objects)
            steady = steady_state(cluster, options.teams, options.repeat, others)

            size = len(json.dumps(cluster.get("Node", "node-0000"), separators=(",", ":")))
            header(
                f"{options.nodes:,} nodes of {size // 1000} kB, {options.teams} teams, {count:,} objects; to kubectl"
            )
            for key, measures in steady.items():
                row(*key, measures, steady["Converged", "kubectl"])
            for name, measures in first.items():
                row("First run", name, measures, first["kubectl"])
            policy_cost(cluster, options.teams)
    return {**steady, ("First run", "site.yml"): first["site.yml"]}


def large_fleet(options, small):
    node_count, teams = options.nodes * 5, options.teams * 5
    with fresh_cluster(node_count) as cluster:
        variables = fleets.variables(teams)
        cluster.converge(variables, ["install"])
        say(f"starting {options.pods:,} pods")
        fleets.run_pods(cluster, options.pods, node_count)
        settle(cluster)
        say("first run by site.yml")
        first = [ways.site(cluster, variables)]
        measures = {**steady_state(cluster, teams, options.repeat, {}), ("First run", "site.yml"): first}
        header(f"{node_count:,} nodes, {teams:,} teams, {options.pods:,} pods; ratio to the small fleet")
        for key, taken in measures.items():
            row(*key, taken, small.get(key))
        policy_cost(cluster, teams)
        departments(cluster, variables, options.repeat, measures["Converged", "site.yml"])


def departments(cluster, flat, repeat, baseline):
    variables, measures = fleets.in_departments(flat), []
    say("moving the teams into departments")
    cluster.converge(variables)
    for _ in range(repeat):
        settle(cluster)
        measures.append(ways.site(cluster, variables))
    header(f"The same teams in {len(variables['gpufleet_departments'])} departments; ratio to the flat run")
    row("Converged", "site.yml", measures, baseline)


def with_defaults(options):
    with fresh_cluster(options.nodes, mutating_policies=True) as cluster:
        cluster.converge(fleets.with_defaults(fleets.variables(options.teams)))
        print("\nThe small fleet, with workload defaults and an organisation's rules")
        policy_cost(cluster, options.teams)


def manager_and_workers(options):
    """Each cluster's separate run is that of a cluster with the same teams and no part in a fleet."""
    variables = fleets.variables(options.teams)
    with ExitStack() as stack:
        sizes = {"hub": 1, "east": options.nodes, "west": options.nodes}
        clusters = {name: stack.enter_context(fresh_cluster(size)) for name, size in sizes.items()}
        joined, hub = Fleet(clusters), clusters["hub"]
        joined.shared, joined.own = variables, {"hub": {"gpufleet_allow": ["overcommit"]}}

        def runs(*arguments):
            command = ("ansible-playbook", "site.yml", "-i", joined.inventory(), *arguments)
            measures = []
            for _ in range(options.repeat + 1):
                for cluster in clusters.values():
                    settle(cluster)
                measures.append(ways.measure(hub, *command))
            # The first one converges.
            return ways.Measure.median(measures[1:]).seconds

        apart = [runs(f"--limit={name}") for name in clusters]
        joined.own = {"hub": {"gpufleet_workers": ["east", "west"], "gpufleet_allow": ["shrink", "replace"]}}
        together = runs()
        print(f"\nA manager and two workers of {options.nodes:,} nodes, {options.teams} teams, converged")
        print(f"Separate runs: {' + '.join(f'{each:.1f}' for each in apart)} s. One run: {together:.1f} s, ", end="")
        print(f"or {together / sum(apart):.2f} of their sum.")


def main():
    parser = argparse.ArgumentParser(prog="python -m tools.bench", description=__doc__)
    parser.add_argument(
        "--nodes", type=int, default=1000, help="of the small fleet; the large one has five times as many"
    )
    parser.add_argument("--teams", type=int, default=200, help="likewise")
    parser.add_argument("--pods", type=int, default=50_000, help="running in the large fleet")
    parser.add_argument("--repeat", type=int, default=3, help="runs behind each median")
    parser.add_argument("--first-runs", type=int, default=3, help="likewise, each on a new cluster")
    for name in ("small", "large", "defaults", "multikueue", "one-task"):
        parser.add_argument(f"--{name}", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    print(f"{os.cpu_count()} cores, shared by the control plane and the tool under test. Figures are medians.")
    with tempfile.TemporaryDirectory(prefix="gpufleet-bench-") as folder:
        small = small_fleet(options, Path(folder) / "objects.yaml") if options.small else {}
    if options.defaults:
        with_defaults(options)
    if options.multikueue:
        manager_and_workers(options)
    if options.large:
        large_fleet(options, small)


main()
