"""`make bench`: site.yml beside kubectl and kubernetes.core, on the same objects of a large fleet."""

import argparse
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from tools.bench import busy, fleets, member, ways
from tools.bench.ways import Measure
from tools.driver.cluster import Cluster
from tools.driver.multikueue import Fleet
from tools.sandbox import Sandbox
from tools.sandbox.api import Object
from tools.sandbox.settings import KUBERNETES_VERSION, KUEUE_VERSION, LIGHT_CONTROLLERS

CASES = {
    "idle": "a converged run, to kubectl apply",
    "departments": "a converged run with the teams in departments, to one without",
    "busy": "a converged run among many Workloads, to an idle one; and reading them, to kubectl get",
    "edits": "--check, and a run that changes one quota, to kubectl apply",
    "one-task": "kubernetes.core.k8s with all objects in one task, to kubectl apply",
    "first-run": "a first run, to a first kubectl apply",
    "policies": "the time that the policies add to a Job, without and with workload defaults",
    "multikueue": "one run over a manager and two workers, to three separate runs",
    "member": "a member's `kubectl gpufleet queue` among 2,000 jobs, to kubectl get",
    "large": "five times the nodes and teams, to the small fleet",
}
# A row of a table: the case, and the way in which it is done.
Key = tuple[str, str]
Measures = dict[Key, list[Measure]]
CONVERGED, APPLIED, FIRST_RUN = ("Converged", "site.yml"), ("Converged", "kubectl apply"), ("First run", "site.yml")

_STARTED = time.monotonic()


def say(text: str) -> None:
    print(f"... {time.monotonic() - _STARTED:4.0f} s: {text}", file=sys.stderr, flush=True)


def header(title: str) -> None:
    print(f"\n{title}\n{'CASE':<18}{'WAY':<20}{'SECONDS':>8}{'RATIO':>7}{'PEAK MiB':>9}{'REQUESTS':>10}{'WRITES':>8}")


def row(key: Key, measures: Sequence[Measure], baseline: Sequence[Measure] | None) -> None:
    median = Measure.median(measures)
    ratio = f"{median.seconds / Measure.median(baseline).seconds:.2f}" if baseline else ""
    print(
        f"{key[0]:<18}{key[1]:<20}{median.seconds:>8.1f}{ratio:>7}{median.mebibytes:>9.0f}"
        f"{median.requests:>10.0f}{median.writes:>8.0f}",
        flush=True,
    )


def table(title: str, measures: Measures, baseline: Key, keys: Sequence[Key] = ()) -> None:
    header(title)
    for key in keys or measures:
        row(key, measures[key], measures[baseline])


@contextmanager
def fresh_cluster(node_count: int, mutating_policies: bool = False) -> Iterator[Cluster]:
    say(f"starting a sandbox with {node_count:,} nodes")
    with (
        tempfile.TemporaryDirectory(prefix="gpufleet-bench-") as folder,
        Sandbox(folder, scheduler=False, controllers=LIGHT_CONTROLLERS, mutating_policies=mutating_policies) as box,
    ):
        box.add_nodes(fleets.nodes(node_count))
        yield Cluster(box)


def settle(clusters: Collection[Cluster]) -> None:
    """Wait until the control planes have digested the last step, which would otherwise slow the next."""

    def ticks() -> int:
        stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
        return sum(int(fields[11]) + int(fields[12]) for fields in stats)

    pids = [pid for cluster in clusters for pid in cluster.box.status()["pids"].values()]
    for _ in range(300):
        before = ticks()
        time.sleep(1)
        if ticks() - before < 0.15 * len(clusters) * os.sysconf("SC_CLK_TCK"):
            return
    say("the control plane is still busy after 5 minutes, so the next figure is too high")


def in_turns(clusters: Collection[Cluster], runs: Mapping[Key, Callable[[], Measure]], repeat: int) -> Measures:
    """Measure in rounds, every second one backwards, so that a drift of the machine hits all runs alike."""
    measures: Measures = {key: [] for key in runs}
    for number in range(repeat):
        for key in list(runs)[:: -1 if number % 2 else 1]:
            settle(clusters)
            measures[key].append(runs[key]())
            say(f"round {number + 1} of {repeat}: {', '.join(key)} took {measures[key][-1].seconds:.1f} s")
    return measures


def converged_runs(cluster: Cluster, variables: Object, check: bool) -> dict[Key, Callable[[], Measure]]:
    runs: dict[Key, Callable[[], Measure]] = {CONVERGED: partial(ways.converged_site, cluster, variables)}
    if check:
        runs["--check", "site.yml"] = partial(ways.converged_site, cluster, variables, "--check", "--diff")
    return runs


def quota_changes(cluster: Cluster, teams: int, repeat: int) -> Measures:
    edits = (fleets.variables(teams, first_quota=5 + number) for number in range(repeat))
    return in_turns([cluster], {("One quota changed", "site.yml"): lambda: ways.site(cluster, next(edits))}, repeat)


def policy_cost(title: str, cluster: Cluster, teams: int) -> None:
    settle([cluster])
    cost = ways.policy_milliseconds(cluster, fleets.team_name(0), fleets.team_name(teams - 1))
    policy, namespace = ways.largest_policy_bytes(cluster)
    print(f"\n{title}")
    print(f"Policies add {cost:.1f} ms to a Job. Largest policy: {policy:,} bytes, namespace: {namespace:,} bytes.")


def small_fleet(options: argparse.Namespace, objects: Path) -> Measures:
    """Run the cases that share one converged cluster without departments."""
    cases, variables = set(options.cases), fleets.variables(options.teams)
    measures: Measures = {}
    with fresh_cluster(options.nodes) as cluster:
        count = ways.finished_objects(cluster, variables, objects)
        # Before kubectl has added its managedFields to the objects, which would make them larger on one side.
        if cases & {"departments", "busy"}:
            side_by_side(options, cluster)
        else:
            ways.site(cluster, variables)
        if cases & {"idle", "edits", "one-task"}:
            say("kubectl's first apply, which only records ownership")
            ways.kubectl(cluster, objects)
            runs = converged_runs(cluster, variables, check="edits" in cases)
            runs[APPLIED] = partial(ways.kubectl, cluster, objects)
            if "one-task" in cases:
                runs["Converged", "k8s, one task"] = partial(ways.one_task, cluster, objects)
            measures = in_turns([cluster], runs, options.repeat)
            if "edits" in cases:
                measures |= quota_changes(cluster, options.teams, options.repeat)
            size = len(json.dumps(cluster.get("Node", "node-0000"), separators=(",", ":")))
            title = f"{options.nodes:,} nodes of {size // 1000} kB, {options.teams} teams, {count:,} objects"
            table(f"{title}; ratio to kubectl", measures, APPLIED)
        if "policies" in cases:
            policy_cost("The small fleet", cluster, options.teams)
    return measures


def side_by_side(options: argparse.Namespace, flat: Cluster) -> None:
    """Converge the empty cluster `flat`, and compare it with one in departments, and that with a busy one."""
    variables = fleets.variables(options.teams)
    nested = fleets.in_departments(variables)
    no_departments, idle, loaded = ("Flat", "site.yml"), ("Departments", "site.yml"), ("Busy", "site.yml")
    with ExitStack() as stack:
        clusters = {no_departments: flat, idle: stack.enter_context(fresh_cluster(options.nodes))}
        if "busy" in options.cases:
            clusters[loaded] = stack.enter_context(fresh_cluster(options.nodes))
            busy.serve_only_stored_versions(clusters[loaded])
        inventories = {no_departments: variables, idle: nested, loaded: nested}
        say(f"converging {len(clusters)} clusters")
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda key: ways.site(clusters[key], inventories[key]), clusters))
        if loaded in clusters:
            say("making the Workloads")
            load = busy.fill(clusters[loaded], options.waiting)

        runs = {key: partial(ways.converged_site, cluster, inventories[key]) for key, cluster in clusters.items()}
        measures = in_turns(clusters.values(), runs, options.repeat)
        title = f"{options.nodes:,} nodes, {options.teams} teams in {len(nested['gpufleet_departments'])} departments"
        table(f"{title}, converged; ratio to no departments", measures, no_departments, [no_departments, idle])
        if loaded not in clusters:
            return
        title = f"{load.running:,} running and {load.waiting:,} waiting Workloads of {load.mean_bytes / 1000:.1f} kB"
        table(f"The same with {title}; ratio to the idle cluster", measures, idle, [idle, loaded])

        by_kubectl = ("Read Workloads", "kubectl get")
        reads: dict[Key, Callable[[], Measure]] = {
            ("Read Workloads", "an edit's reader"): partial(ways.reader, clusters[loaded], load.running + load.waiting),
            by_kubectl: partial(ways.kubectl_get, clusters[loaded]),
        }
        table("Reading them; ratio to kubectl", in_turns(clusters.values(), reads, options.reads), by_kubectl)


def first_runs(options: argparse.Namespace, objects: Path) -> Measures:
    variables, by_kubectl = fleets.variables(options.teams), ("First run", "kubectl apply")
    measures: Measures = {FIRST_RUN: [], by_kubectl: []}
    for key in [by_kubectl, FIRST_RUN] * options.first_runs:
        with fresh_cluster(options.nodes) as cluster:
            ways.finished_objects(cluster, variables, objects)
            cluster.converge(variables, ["install"])
            settle([cluster])
            say(f"first run by {key[1]}")
            measures[key].append(ways.kubectl(cluster, objects) if key == by_kubectl else ways.site(cluster, variables))
    table(
        f"{options.nodes:,} nodes, {options.teams} teams, only Kueue installed; ratio to kubectl", measures, by_kubectl
    )
    return measures


def large_fleet(options: argparse.Namespace, small: Measures) -> None:
    node_count, teams = options.nodes * 5, options.teams * 5
    with fresh_cluster(node_count) as cluster:
        variables = fleets.variables(teams)
        cluster.converge(variables, ["install"])
        say(f"starting {options.pods:,} pods")
        fleets.run_pods(cluster, options.pods, node_count)
        settle([cluster])
        say("first run by site.yml")
        first = [ways.site(cluster, variables)]
        measures = in_turns([cluster], converged_runs(cluster, variables, check=True), options.repeat)
        measures |= {**quota_changes(cluster, teams, options.repeat), FIRST_RUN: first}
        header(f"{node_count:,} nodes, {teams:,} teams, {options.pods:,} pods; ratio to the small fleet")
        for key, taken in measures.items():
            row(key, taken, small.get(key))
        policy_cost("The large fleet", cluster, teams)


def with_defaults(options: argparse.Namespace) -> None:
    with fresh_cluster(options.nodes, mutating_policies=True) as cluster:
        cluster.converge(fleets.variables(options.teams))
        policy_cost("The small fleet, with mutating policies", cluster, options.teams)
        cluster.converge(fleets.with_defaults(fleets.variables(options.teams)))
        policy_cost("The small fleet, with workload defaults and an organisation's rules", cluster, options.teams)


def manager_and_workers(options: argparse.Namespace) -> None:
    """Each cluster's separate run is that of a cluster with the same teams and no part in a fleet."""
    variables = fleets.variables(options.teams)
    with ExitStack() as stack:
        sizes = {"hub": 1, "east": options.nodes, "west": options.nodes}
        clusters = {name: stack.enter_context(fresh_cluster(size)) for name, size in sizes.items()}
        joined, hub = Fleet(clusters), clusters["hub"]
        joined.shared, joined.own = variables, {"hub": {"gpufleet_allow": ["overcommit"]}}

        def runs(*arguments: str) -> float:
            command = ("ansible-playbook", "site.yml", "-i", joined.inventory(), *arguments)
            measures = []
            for _ in range(options.repeat + 1):
                settle(clusters.values())
                measures.append(ways.measure(hub, *command))
            # The first one converges.
            return Measure.median(measures[1:]).seconds

        apart = [runs(f"--limit={name}") for name in clusters]
        joined.own = {"hub": {"gpufleet_workers": ["east", "west"], "gpufleet_allow": ["shrink", "replace"]}}
        together = runs()
        print(f"\nA manager and two workers of {options.nodes:,} nodes, {options.teams} teams, converged")
        print(f"Separate runs: {' + '.join(f'{each:.1f}' for each in apart)} s. One run: {together:.1f} s, ", end="")
        print(f"or {together / sum(apart):.2f} of their sum.")


def members_queue(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory(prefix="gpufleet-bench-") as folder, Sandbox(folder) as box:
        cluster = Cluster(box)
        say(f"submitting {options.jobs:,} jobs")
        member.fill(cluster, options.jobs)
        runs = {("List the jobs", way): run for way, run in member.commands(cluster).items()}
        measures = in_turns([cluster], runs, options.repeat)
        table(f"A member of a team with {options.jobs:,} jobs; ratio to kubectl", measures, list(runs)[-1])


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m tools.bench",
        description=__doc__,
        epilog="cases:\n" + "\n".join(f"  {name:<13}{text}" for name, text in CASES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("--cases", nargs="+", choices=CASES, default=list(CASES), metavar="CASE", help="all by default")
    add("--nodes", type=positive, default=1000, help="of the small fleet; the large one has five times as many")
    add("--teams", type=positive, default=200, help="likewise")
    add("--pods", type=int, default=50_000, help="running in the large fleet")
    add("--waiting", type=positive, default=3, help="Workloads for each running one; one runs on every GPU")
    add("--jobs", type=positive, default=2000, help="in the member's namespace")
    add("--repeat", type=positive, default=3, help="runs behind each median")
    add("--first-runs", type=positive, default=3, help="likewise for first runs, each on a new cluster")
    add("--reads", type=positive, default=3, help="likewise for reading the Workloads")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    cases = set(options.cases)
    print(f"Kubernetes {KUBERNETES_VERSION}, Kueue {KUEUE_VERSION}. Figures are medians.")
    print(f"{os.cpu_count()} cores, shared by the control plane and the tool under test.")
    small: Measures = {}
    with tempfile.TemporaryDirectory(prefix="gpufleet-bench-") as folder:
        objects = Path(folder) / "objects.yaml"
        if cases - {"first-run", "multikueue", "member", "large"}:
            small |= small_fleet(options, objects)
        if "first-run" in cases:
            small |= first_runs(options, objects)
    if "policies" in cases:
        with_defaults(options)
    if "multikueue" in cases:
        manager_and_workers(options)
    if "member" in cases:
        members_queue(options)
    if "large" in cases:
        large_fleet(options, small)


main()
