"""Idle GPUs, from a real Prometheus and the pods of a real API server."""

import json
import time
from datetime import UTC, datetime
from urllib.request import urlopen

import pytest
import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.idle import survey
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.client import Client
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.connection import connect
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure

from tests.support.cluster import started
from tests.support.exporters import ACTIVITY, BUSY, ENGINE, UTIL, amd, nvidia, samples
from tests.support.loopback import QuietHandler, serving
from tools.driver.jobs import GPU, job, pod_spec
from tools.sandbox import fleet
from tools.sandbox.prometheus import PASSWORD, USER, Prometheus

AMD, MIG = "amd.com/gpu", "nvidia.com/mig-3g.40gb"
TOKEN = "a-token-that-no-log-may-hold"
ODD_TEXT = 'eu "west" \\ {1}|.*'
H100 = fleet.nvidia_labels("NVIDIA-H100-80GB-HBM3", 8)
SHARED = {"nvidia.com/gpu.replicas": "4", "nvidia.com/gpu.sharing-strategy": "time-slicing"}
NODES = [
    fleet.h100("h100"),
    fleet.mi300x("mi300x"),
    fleet.node("mig", {**H100, "nvidia.com/mig.strategy": "mixed"}, {MIG: 16}),
    fleet.node("mig-single", fleet.nvidia_labels("NVIDIA-H100-80GB-HBM3-MIG-1g.10gb", 56), {GPU: 56}),
    fleet.node("sliced", {**H100, **SHARED}, {GPU: 32}),
    fleet.node("cpx", resources={"amd.com/cpx_nps4": 64}),
    fleet.node("gaudi", resources={"habana.ai/gaudi": 8}),
]
# Pod: its node and what it holds, if not one H100.
PODS = {
    **dict.fromkeys(("idle", "busy", "legacy", "twice", "burst", "young", "new", "reborn", "stale", "sparse"), None),
    **dict.fromkeys(("silent", "nan", "blank", "ended", "profiled", "web-5d-a", "web-5d-b", "tagged"), None),
    **dict.fromkeys(("nightly-1-a", "ranks-0", "ranks-1"), None),
    "hoarder": ("h100", {GPU: 4}),
    "half-seen": ("h100", {GPU: 2}),
    "no-gpu": ("h100", {}),
    **dict.fromkeys(("slice", "slice-busy", "slice-blind"), ("mig", {MIG: 1})),
    "single": ("mig-single", {GPU: 1}),
    **dict.fromkeys(("sharer", "sharer-idle", "sharer-busy"), ("sliced", {GPU: 1})),
    **dict.fromkeys(("amd", "amd-prefixed", "amd-custom"), ("mi300x", {AMD: 1})),
    **dict.fromkeys(("part", "part-busy", "part-blind"), ("cpx", {"amd.com/cpx_nps4": 1})),
    "gaudi": ("gaudi", {"habana.ai/gaudi": 1}),
}
MINUTES_OLD = {"young": 45, "new": 5, "reborn": 45}


def series(now):
    def flat(value, **options):
        return samples(now, value, **options)

    zero, third = flat(0), {"GPU_I_PROFILE": "3g.40gb", "GPU_I_ID": "1"}
    always_idle = ("ended", "deleted", "half-seen", "nightly-1-a", "ranks-0", "sharer-idle", "profiled")
    return [
        *(nvidia(UTIL, "lab", pod, zero) for pod in always_idle),
        *(nvidia(UTIL, "vision-dev", pod, zero, style="plain") for pod in ("web-5d-a", "web-5d-b")),
        *(nvidia(UTIL, "lab", pod, flat(90)) for pod in ("busy", "sharer-busy")),
        *(nvidia(UTIL, "lab", "twice", zero, job=scrape) for scrape in ("one", "two")),
        nvidia(UTIL, "lab", "twice", zero, style="plain", job="three"),
        *(nvidia(UTIL, "lab", "hoarder", flat(0 if gpu else 80), gpu) for gpu in range(4)),
        nvidia(UTIL, "lab", "idle", flat(2)),
        nvidia(UTIL, "lab", "legacy", zero, style="legacy"),
        nvidia(UTIL, "lab", "tagged", zero, cluster=ODD_TEXT),
        nvidia(UTIL, "lab", "tagged", zero, 1, cluster="another"),
        nvidia(UTIL, "lab", "burst", flat(lambda ago: 100 if 30 < ago < 60 else 0)),
        nvidia(UTIL, "lab", "young", flat(0, since=45)),
        nvidia(UTIL, "lab", "new", flat(0, since=5)),
        nvidia(UTIL, "lab", "reborn", flat(lambda ago: 100 if ago > 45 else 0)),
        nvidia(UTIL, "lab", "stale", flat(0, until=10)),
        nvidia(UTIL, "lab", "sparse", flat(0, every=280)),
        nvidia(UTIL, "lab", "nan", flat(float("nan"))),
        nvidia(UTIL, "lab", "blank", flat(2147483632)),
        nvidia(ENGINE, "lab", "profiled", flat(0.4)),
        nvidia(UTIL, "lab", "sharer", zero, style="none"),
        *(nvidia(UTIL, "lab", pod, zero, **third) for pod in ("slice-busy", "slice-blind")),
        nvidia(ENGINE, "lab", "slice", flat(0.01), **third),
        nvidia(ENGINE, "lab", "slice-busy", flat(0.5), **third),
        nvidia(ENGINE, "lab", "single", zero, GPU_I_PROFILE="1g.10gb", GPU_I_ID="7"),
        amd(ACTIVITY, "lab", "amd", zero),
        amd(f"amd_{ACTIVITY}", "lab", "amd-prefixed", zero),
        amd(f"site_{ACTIVITY}", "lab", "amd-custom", zero),
        amd(BUSY, "lab", "part", zero, partition="cpx", xcc_index="0"),
        *(amd(BUSY, "lab", "part-busy", flat(70 * core), partition="cpx", xcc_index=str(core)) for core in (0, 1)),
        amd(ACTIVITY, "lab", "part-blind", zero, partition="cpx"),
    ]


def add_pod(cluster, name, now):
    def owned_by(kind, owner):
        return [{"apiVersion": "apps/v1", "kind": kind, "name": owner, "uid": owner, "controller": True}]

    node, resources = PODS[name] or ("h100", {GPU: 1})
    namespace, metadata = "lab", {"name": name}
    if name.startswith("web"):
        namespace = "vision-dev"
        metadata |= {"labels": {"pod-template-hash": "5d"}, "ownerReferences": owned_by("ReplicaSet", "web-5d")}
    elif name.startswith("ranks"):
        metadata["ownerReferences"] = owned_by("StatefulSet", "ranks")
    elif name.startswith("nightly"):
        metadata["ownerReferences"] = owned_by("Job", "nightly-1")
        made = job("nightly-1", "lab", None)
        made["metadata"]["ownerReferences"] = owned_by("CronJob", "nightly")
        cluster.submit(made)
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {**pod_spec(resources), "nodeName": node}}
    cluster.api.create(cluster.path("Pod", "", namespace), pod)
    since = datetime.fromtimestamp(now - MINUTES_OLD.get(name, 600) * 60, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    status = {"phase": "Succeeded" if name == "ended" else "Running", "startTime": since}
    cluster.api.patch(cluster.path("Pod", name, namespace) + "/status", {"status": status})


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started(tmp_path_factory, NODES, scheduler=False, kubelet=False, controller_manager=False) as cluster:
        for namespace, labels in (("lab", {}), ("vision-dev", {"gpufleet/team": "vision"})):
            cluster.create("Namespace", namespace, labels=labels)
            cluster.create("ServiceAccount", "default", namespace)
        cluster.now = int(time.time())
        for name in PODS:
            add_pod(cluster, name, cluster.now)
        yield cluster


@pytest.fixture(scope="module")
def prometheus(cluster, tmp_path_factory):
    with Prometheus(tmp_path_factory.mktemp("prometheus")) as prometheus:
        prometheus.write(series(cluster.now))
        yield prometheus


@pytest.fixture(scope="module")
def ask(cluster, prometheus):
    def ask(**options):
        problems = Problems()
        client = Client(connect({"kubeconfig": str(cluster.box.kubeconfig)}))
        with cluster.no_writes():
            report = survey({"prometheus_url": prometheus.url, "window": "2h", **options}, lambda: client, problems)
        return {**report, "named": {w["name"]: w for w in report["workloads"]}, "warnings": problems.warnings}

    return ask


@pytest.fixture(scope="module")
def report(ask):
    return ask()


@pytest.fixture(scope="module")
def gateway(prometheus):
    """Prometheus checks no tokens itself. This does, and repeats a wrong one as some gateways do."""

    class Handler(QuietHandler):
        def do_POST(self):
            form, given = self.rfile.read(int(self.headers["Content-Length"])), self.headers["Authorization"]
            if given == f"Bearer {TOKEN}":
                with urlopen(prometheus.url + self.path, form) as answer:
                    status, body = 200, answer.read()
            else:
                status, body = 400, json.dumps({"error": f"cannot use {given}"}).encode()
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

    with serving(Handler) as url:
        yield url


@pytest.mark.parametrize(
    ("name", "gpus"),
    {
        **dict.fromkeys(("idle", "legacy", "twice", "amd", "amd-prefixed", "nightly"), 1),
        "web": 2,
        "slice": 3 / 7,
        "single": 1 / 7,
        "part": 1 / 8,
        "sharer-idle": 1 / 4,
    }.items(),
)
def test_an_idle_device_wastes_its_part_of_a_card_for_the_window(report, name, gpus):
    found = report["named"][name]
    assert found["state"] == "idle"
    assert (found["idle_gpus"], found["wasted_gpu_hours"]) == pytest.approx((gpus, gpus * 2), abs=0.001)


@pytest.mark.parametrize(
    ("name", "percent"), {"busy": 90, "burst": 25, "profiled": 40, "slice-busy": 50, "part-busy": 70}.items()
)
def test_a_busy_device_is_never_idle(report, name, percent):
    found = report["named"][name]
    assert (found["state"], found["wasted_gpu_hours"]) == ("busy", 0)
    assert found["utilization"] == pytest.approx(percent, abs=1)


@pytest.mark.parametrize(
    ("name", "reason"),
    {
        **dict.fromkeys(("silent", "nan", "blank", "amd-custom", "ranks"), "no series names it"),
        "new": "started too recently",
        "stale": "no sample in the last 5m",
        "half-seen": "some of its GPUs have no series",
        "slice-blind": ENGINE,
        "part-blind": BUSY,
        "sharer": "shares its GPU",
        "sharer-busy": "shares a busy GPU",
        "tagged": "gpufleet_prometheus_labels",
        "gaudi": "only NVIDIA's and AMD's",
        "sparse": "samples cover under 80%",
    }.items(),
)
def test_without_enough_data_a_workload_is_unknown(report, name, reason):
    found = report["named"][name]
    assert (found["state"], found["idle_gpus"], found["wasted_gpu_hours"]) == ("unknown", 0, 0)
    assert found["unknown_gpus"] == found["gpus"] > 0
    assert reason in found["reasons"][0]


@pytest.mark.parametrize("name", ["young", "reborn"])
def test_a_pod_answers_only_for_its_own_life(report, name):
    assert report["named"][name]["state"] == "idle"
    assert 40 / 60 <= report["named"][name]["wasted_gpu_hours"] <= 50 / 60


def test_workloads_are_found_through_owners_and_added_up_by_team(report):
    named = report["named"]
    assert [named[name]["kind"] for name in ("web", "nightly", "ranks")] == ["Deployment", "CronJob", "StatefulSet"]
    assert not named.keys() & {"ended", "deleted", "no-gpu"}
    assert [named["hoarder"][key] for key in ("state", "idle_gpus", "wasted_gpu_hours")] == ["partly_idle", 3, 6]
    assert [team["name"] for team in report["teams"]] == ["lab", "vision"]
    assert report["teams"][1]["wasted_gpu_hours"] == 4
    wasted = sum(workload["wasted_gpu_hours"] for workload in report["workloads"])
    assert report["totals"]["wasted_gpu_hours"] == pytest.approx(wasted, abs=0.01)


def test_window_threshold_prefix_and_namespaces_are_obeyed(ask):
    named = ask(window="20m", threshold="1.5%", prometheus_metric_prefixes="site_", namespaces="lab")["named"]
    assert [named[name]["state"] for name in ("burst", "idle", "amd-custom")] == ["idle", "busy", "idle"]
    assert "web" not in named
    with pytest.raises(Failure, match=r"no namespace 'labs'. Did you mean 'lab'"):
        ask(namespaces=["labs"])


def test_long_windows_count_each_slot_once_and_need_history_for_all_of_it(ask):
    assert ask(window="160m")["named"]["idle"]["wasted_gpu_hours"] == pytest.approx(160 / 60, abs=0.001)
    assert ask(window="8h")["named"]["idle"]["reasons"] == ["samples cover under 80% of the time"]


def test_label_values_stay_text(ask):
    report = ask(prometheus_labels={"cluster": ODD_TEXT})
    assert [w["name"] for w in report["workloads"] if w["state"] != "unknown"] == ["tagged"]
    report = ask(prometheus_labels={"cluster": ".*"})
    assert report["totals"]["unknown_gpus"] == report["totals"]["gpus"]
    assert "has no utilisation metric" in report["warnings"][0]


def test_tls_and_basic_authentication(ask, cluster, tmp_path):
    with Prometheus(tmp_path, secured=True) as secured:
        secured.write([nvidia(UTIL, "lab", "idle", samples(cluster.now, 0))])
        login = {"prometheus_url": secured.url, "prometheus_username": USER, "prometheus_password": PASSWORD}
        trusting = {**login, "prometheus_ca_cert": str(secured.ca_file)}
        assert ask(**trusting)["totals"]["idle_gpus"] == 1
        assert ask(**login, prometheus_validate_certs="false")["totals"]["idle_gpus"] == 1
        with pytest.raises(Failure, match="Set gpufleet_prometheus_ca_cert"):
            ask(**login)
        with pytest.raises(Failure, match="HTTP 401"):
            ask(**{**trusting, "prometheus_password": "mistyped"})
    with pytest.raises(Failure, match=r"cannot be queried.*refused"):
        ask(**trusting)


def test_a_wrong_path_or_token_is_explained(ask, prometheus, gateway):
    with pytest.raises(Failure, match=r"HTTP 404. Check the address"):
        ask(prometheus_url=f"{prometheus.url}/prometheus")
    with pytest.raises(Failure, match=r"cannot use Bearer \*+$"):
        ask(prometheus_url=gateway, prometheus_token="an-expired-token")


@pytest.mark.parametrize(("result_format", "verbosity"), [("yaml", []), ("json", ["-vvv"])])
def test_the_playbook_prints_and_keeps_clusters_apart(cluster, gateway, result_format, verbosity):
    shared = {**cluster.base, "ansible_connection": "local", "gpufleet_prometheus_url": gateway}
    shared["gpufleet_prometheus_token"] = TOKEN
    hosts = {"east": {"gpufleet_idle_namespaces": ["vision-dev"]}, "west": {"gpufleet_idle_namespaces": "default"}}
    inventory = cluster.write("two.yml", yaml.safe_dump({"gpu_clusters": {"hosts": hosts, "vars": shared}}))
    env = {"ANSIBLE_CALLBACK_RESULT_FORMAT": result_format, "ANSIBLE_SHOW_CUSTOM_STATS": "1"}
    run = cluster.run("gpufleet.kueue.idle", "-i", inventory, *verbosity, env=env)
    assert (run.changed, run.writes) == (0, [])
    assert "vision  Deployment vision-dev/web  2     2     0.0%      2" in run.output
    assert "No pod holds a GPU." in run.output
    assert TOKEN not in run.output
    stats = run.output.partition("CUSTOM STATS")[2]
    assert all(word in stats for word in ("kueue_idle", "east", "west", "wasted_gpu_hours"))
