"""The report and `explain`, run in this process."""

import json
import shlex

from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.explain.inquiry import job_explain
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.report.inquiry import fleet_report
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.client import Client
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.connection import connect

from tools.sandbox import wait_for


def client_of(cluster, kubeconfig=None):
    return Client(connect({"kubeconfig": str(kubeconfig or cluster.box.kubeconfig)}))


def report(cluster, **options):
    return fleet_report({"name": "sandbox", **options}, lambda: client_of(cluster), Problems())


def shell(cluster, who, command):
    program, *words = shlex.split(command)
    assert program == "kubectl"
    return cluster.box.kubectl(*words, *([f"--as={who[0]}", f"--as-group={who[1]}"] if who else []))


def why(cluster, obj, cause, saying="", kubeconfig=None):
    """Return what `explain` says of a job, once it gives this cause and these words."""
    name, seen = "{namespace}/{name}".format(**obj["metadata"]), [None]
    client = client_of(cluster, kubeconfig)

    def given():
        result = job_explain({"job": name}, lambda: client, Problems())
        seen[0] = found = result["explanation"]["jobs"][0]
        assert all(f"    {command}" in result["lines"] for command in found["commands"])
        return found if found["cause"] == cause and saying in " ".join(" ".join(result["lines"]).split()) else None

    try:
        return wait_for(f"the cause {cause} and {saying!r}", given, 30)
    finally:
        print(json.dumps(seen[0], indent=1))


def follow(cluster, who, found):
    assert found["commands"]
    return "".join(shell(cluster, who, command) for line in found["commands"] for command in line.split(" && "))
