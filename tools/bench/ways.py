"""The ways of keeping the same objects in shape, and how each is measured."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.writes import Patch

from tools.driver.ansible import ROOT, environment
from tools.driver.cluster import Cluster
from tools.driver.jobs import GPU, job
from tools.sandbox import programs
from tools.sandbox.api import Object


@dataclass
class Measure:
    seconds: float
    # Of the largest single process.
    mebibytes: float
    requests: float
    writes: float

    @classmethod
    def median(cls, measures: Sequence["Measure"]) -> "Measure":
        return cls(*(statistics.median(values) for values in zip(*(vars(m).values() for m in measures), strict=True)))


def measure(cluster: Cluster, *command: object, discard_output: bool = False) -> Measure:
    mark = cluster.box.audit.mark()
    with tempfile.NamedTemporaryFile("r") as memory, tempfile.TemporaryFile("w+") as output:
        # A child starts with its parent's peak memory, so a small process has to stand between.
        peak = "import resource as r, subprocess as s, sys; code = s.call(sys.argv[2:]); "
        peak += "open(sys.argv[1], 'w').write(str(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)); sys.exit(code)"
        env = environment(KUBECONFIG=cluster.box.kubeconfig, KUBECACHEDIR=cluster.box.directory / "kubectl")
        began = time.monotonic()
        code = subprocess.call(
            [sys.executable, "-S", "-c", peak, memory.name, *map(str, command)],
            cwd=ROOT,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL if discard_output else output,
            stderr=output,
        )
        seconds = time.monotonic() - began
        if code:
            output.seek(0)
            sys.exit(f"{command[0]} failed:\n{output.read()[-4000:]}")
        kibibytes = int(memory.read())
    audit = cluster.box.audit
    return Measure(seconds, kibibytes / 1024, len(audit.since(mark)), len(audit.writes_since(mark)))


def site(cluster: Cluster, variables: Object, *arguments: str) -> Measure:
    return measure(cluster, "ansible-playbook", "site.yml", "-i", cluster.inventory(variables), *arguments)


def converged_site(cluster: Cluster, variables: Object, *arguments: str) -> Measure:
    taken = site(cluster, variables, *arguments)
    if taken.writes:
        sys.exit(f"A run that should have been converged sent {taken.writes} writes.")
    return taken


def reader(cluster: Cluster, workloads: int) -> Measure:
    return measure(cluster, sys.executable, "-m", "tools.bench.reader", cluster.box.kubeconfig, workloads)


def kubectl_get(cluster: Cluster) -> Measure:
    return measure(cluster, programs.binary("kubectl"), "get", "workloads", "-A", "-o", "json", discard_output=True)


def kubectl(cluster: Cluster, objects: Path) -> Measure:
    return measure(cluster, programs.binary("kubectl"), "apply", "--server-side", "--force-conflicts", "-f", objects)


def one_task(cluster: Cluster, objects: Path) -> Measure:
    options = {
        "src": str(objects),
        "apply": True,
        "server_side_apply": {"field_manager": "kubectl", "force_conflicts": True},
    }
    play = [{"hosts": "gpu_clusters", "gather_facts": False, "tasks": [{"kubernetes.core.k8s": options}]}]
    inventory = cluster.inventory({"ansible_python_interpreter": sys.executable})
    return measure(cluster, "ansible-playbook", "-i", inventory, cluster.write("one-task.yml", json.dumps(play)))


def finished_objects(cluster: Cluster, variables: Object, path: Path) -> int:
    """Write what site.yml would make of an empty cluster, Kueue's manifest included, as one manifest."""
    objects: dict[object, Object] = {}
    for stage in cluster.converge(variables, check=True).stages.values():
        for change in stage.changes:
            ref = change.ref
            if not isinstance(change.write, Patch):
                objects[ref] = change.after
                continue
            obj = objects.setdefault(ref, {"apiVersion": "v1", "kind": ref.kind, "metadata": {"name": ref.name}})
            for section, values in change.after.items():
                obj["metadata"][section] = {**obj["metadata"].get(section, {}), **values}
    path.write_text(yaml.dump_all(json.loads(json.dumps(list(objects.values()))), Dumper=yaml.CSafeDumper))
    return len(objects)


def policy_milliseconds(cluster: Cluster, with_policies: str, without: str, samples: int = 300) -> float:
    """The median time that the policies add to a Job's creation. Both namespaces pass through Kueue's webhook."""
    times: dict[str, list[float]] = {with_policies: [], without: []}
    for _ in range(samples):
        for team, taken in times.items():
            body, path = job("probe", team, team, {GPU: 2}, pods=2), cluster.path("Job", "", team)
            body["spec"]["template"]["spec"]["containers"][0]["resources"] = {"limits": {GPU: "2"}}
            began = time.perf_counter()
            cluster.api.create(path, body, dry_run=True)
            taken.append(time.perf_counter() - began)
    return 1000 * (statistics.median(times[with_policies]) - statistics.median(times[without]))


def largest_policy_bytes(cluster: Cluster) -> list[int]:
    """Of a policy, and of a namespace, whose annotations are the policies' parameters."""
    return [
        max(len(json.dumps(obj)) for obj in cluster.list(kind)) for kind in ("ValidatingAdmissionPolicy", "Namespace")
    ]
