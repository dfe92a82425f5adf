"""What the tests of KAI and the autoscalers share."""

import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.explain.inquiry import job_explain
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.report.inquiry import fleet_report
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems

from tests.support.lifecycle import client_of
from tools.driver.ansible import ROOT
from tools.driver.jobs import GPU, job
from tools.sandbox import programs, wait_for

KAI_QUEUE, KAI_POOL = "kai.scheduler/queue", "kai.scheduler/node-pool"


def example(name):
    """A fresh copy of the variables of an inventory that the project ships."""
    return yaml.safe_load((ROOT / f"inventories/{name}/group_vars/gpu_clusters.yml").read_text())


def with_kai_chart(cluster):
    cluster.base |= {
        "gpufleet_kai_chart": str(programs.kai_chart()),
        "gpufleet_kueue_helm_binary": str(programs.binary("helm")),
    }
    return cluster


def kai_job(name, namespace, queue, pool="h100", gpus=1, pods=1, scheduler="kai-scheduler", **pod):
    labels = {key: value for key, value in ((KAI_QUEUE, queue), (KAI_POOL, pool)) if value}
    made = job(name, namespace, None, {GPU: gpus}, pods, labels=labels)
    made["spec"]["template"]["spec"] |= {"schedulerName": scheduler, "tolerations": [{"operator": "Exists"}], **pod}
    return made


def conditions(obj):
    return {item["type"]: item for item in (obj or {}).get("status", {}).get("conditions", [])}


def is_true(obj, condition):
    return conditions(obj).get(condition, {}).get("status") == "True"


def explained(cluster, submitted, cause, saying=""):
    """Return the words of `explain` for a job, once they give this cause."""
    seen = [""]

    def given():
        name = "{namespace}/{name}".format(**submitted["metadata"])
        result = job_explain({"job": name}, lambda: client_of(cluster), Problems())
        seen[0] = " ".join(" ".join(result["lines"]).split())
        return seen[0] if result["explanation"]["jobs"][0]["cause"] == cause and saying in seen[0] else None

    try:
        return wait_for(f"the cause {cause}", given, 60)
    finally:
        print(seen[0])


def reported(cluster, variables, pool, resource=GPU):
    """Return the report's line for a pool, and each team's part of it."""
    sheet = fleet_report({"pools": variables["gpufleet_pools"]}, lambda: client_of(cluster), Problems())["report"]

    def is_line(row):
        return (row["pool"], row["resource"]) == (pool, resource)

    teams = {team["name"]: {**team, **row} for team in sheet["teams"] for row in team["pools"] if is_line(row)}
    return next(filter(is_line, sheet["pools"])), teams


def figures(row, names):
    return [row[name] for name in names.split()]
