"""Quota for claimed devices, with the real scheduler allocating them."""

import json
import time

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._metrics import promql

from tests.support.admission import pod, refusal
from tests.support.claims import API, CHANNELS, claiming, device_class, dra_node, exactly, resource_slice, template
from tests.support.cluster import started
from tests.support.contention import evictions, finish
from tests.support.insight import report, why
from tests.support.memory_cluster import sample
from tests.support.metrics import row, scraping, usage
from tools.driver.jobs import GPU, job
from tools.sandbox import SandboxError, wait_for

CLAIMED = "dra/nvidia-gpu"
MEMBER = ("--as=ada", "--as-group=vision")


def create(cluster, *objects, who=()):
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    cluster.box.kubectl("create", "--filename=-", *who, input=listed)


def allocated(cluster):
    """The GPUs that the scheduler has given to each team's claims."""
    found = {}
    for claim in cluster.api.list(f"/apis/{API}/resourceclaims"):
        results = claim.get("status", {}).get("allocation", {}).get("devices", {}).get("results", [])
        if gpus := sum(each["driver"] != CHANNELS for each in results):
            found[claim["metadata"]["namespace"]] = found.get(claim["metadata"]["namespace"], 0) + gpus
    return found


def wait_allocated(cluster, expected):
    try:
        wait_for(f"the claims to hold {expected}", lambda: allocated(cluster) == expected, 90)
    finally:
        print(allocated(cluster))


@pytest.fixture(scope="module")
def shared_cluster(tmp_path_factory):
    with started(tmp_path_factory, [dra_node("a"), dra_node("b")]) as cluster:
        slices = [resource_slice(node, *driver) for node in "ab" for driver in ((), (CHANNELS,))]
        create(cluster, device_class(), device_class("channels", CHANNELS), *slices)
        cluster.example("dra")
        for team in ("vision", "speech", "research"):
            made = [template(f"gpus-{n}", team, exactly(n)) for n in (2, 3)]
            create(cluster, *made, template("channel", team, exactly(1, "channels")))
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    yield shared_cluster
    shared_cluster.clear_jobs()
    wait_allocated(shared_cluster, {})


def test_under_a_quota_of_4_one_of_two_jobs_with_3_devices_runs(cluster, tmp_path):
    cluster.assert_converged(sample("dra"))
    first = cluster.submit(claiming("first", "vision", "gpus-3", "channel"))
    cluster.wait_running(first)
    second = cluster.submit(claiming("second", "vision", "gpus-3", "channel"))
    why(cluster, second, "quota", f"it needs 3 {CLAIMED}, and can get 1 now")
    assert allocated(cluster) == {"vision": 3}
    [pool] = (each for each in report(cluster)["report"]["pools"] if each["main"])
    assert [pool[key] for key in ("resource", "installed", "in_use", "waiting", "free")] == [CLAIMED, 16, 3, 3, 13]
    finish(cluster, first)
    cluster.wait_running(second)

    scraped = {**sample("dra"), "gpufleet_prometheus_url": "http://127.0.0.1:1"}
    cluster.converge(scraped)
    with scraping(cluster.box, tmp_path) as prometheus:
        wait_for("Prometheus to scrape Kueue", lambda: prometheus.query(f"{promql.USAGE} == 3"))
        since = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 1))
        time.sleep(5)
        found = usage(prometheus, {"gpufleet_usage_from": since})["usage"]
    assert row(found, "team", "vision", "h100")["gpu_hours"] == pytest.approx(3 * found["measured_hours"], rel=0.1)
    cluster.converge(sample("dra"))


def test_claimed_devices_are_lent_and_taken_back(cluster):
    for number in range(8):
        cluster.submit(claiming(f"lent-{number}", "speech", "gpus-2"))
    wait_allocated(cluster, {"speech": 16})
    for number in range(3):
        cluster.submit(claiming(f"owed-{number}", "research", "gpus-2"))
    wait_allocated(cluster, {"speech": 10, "research": 6})
    assert len(evictions(cluster)) == 3


def test_a_template_that_a_queued_job_uses_cannot_be_replaced_by_a_larger_one(cluster):
    def replace(name, devices):
        cluster.box.kubectl(
            "delete", "resourceclaimtemplate", name, "--namespace=vision", "--ignore-not-found", *MEMBER
        )
        create(cluster, template(name, "vision", exactly(devices)), who=MEMBER)

    create(cluster, *(template(name, "vision", exactly(3)) for name in ("runs", "waits", "unused")), who=MEMBER)
    cluster.wait_running(cluster.submit(claiming("first", "vision", "runs")))
    cluster.wait_pending(cluster.submit(claiming("second", "vision", "waits")))
    for name in ("runs", "waits"):
        with pytest.raises(SandboxError, match="Give the larger template another name"):
            replace(name, 4)
        replace(name, 3)
    replace("unused", 4)
    cluster.clear_jobs()
    replace("runs", 4)


def test_what_kueue_cannot_count_is_refused_or_explained(cluster):
    everything = {"exactly": {"deviceClassName": "gpu.nvidia.com", "allocationMode": "All"}}
    either = {"firstAvailable": [{"name": "one", "deviceClassName": "gpu.nvidia.com"}]}
    refused = {
        "the allocationMode All": template("all", "vision", everything),
        "firstAvailable": template("either", "vision", either),
        "names a ResourceClaim": claiming("direct", "vision", "shared", field="resourceClaimName"),
        f"{GPU}": job("plugin", "vision", "vision", {GPU: 1}),
    }
    for words, obj in refused.items():
        with pytest.raises(SandboxError, match=words):
            create(cluster, obj, who=MEMBER)
    create(cluster, template("one", "vision", exactly(1)), claiming("mine", "vision", "one"), who=MEMBER)
    cluster.wait_running(cluster.get("Job", "mine", "vision"))

    create(cluster, template("all", "vision", everything), template("new", "vision", exactly(1, "unmapped")))
    for name, saying in {"all": "'All' is not supported", "new": "run site.yml", "absent": "Create the"}.items():
        why(cluster, cluster.submit(claiming(name, "vision", name)), "claim", saying)


def test_a_pool_moves_from_the_device_plugin_beside_one_that_stays(tmp_path_factory):
    pool, other = "nvidia-h100-80gb-hbm3", "nvidia-a100-sxm4-80gb"
    variables = {"gpufleet_placement": "nodes", "gpufleet_teams": [{"name": "vision", "quota": {pool: 6}}, "speech"]}
    nodes = [dra_node("moves", True), dra_node("stays", True, "NVIDIA-A100-SXM4-80GB")]
    with started(tmp_path_factory, nodes) as cluster:
        cluster.converge(variables)
        create(cluster, device_class(), device_class("channels", CHANNELS), resource_slice("moves"))
        create(cluster, resource_slice("stays", CHANNELS), template("channel", "speech", exactly(1, "channels")))
        assert "Kueue restarts, and then counts claims as nvidia.com/gpu" in " ".join(
            cluster.converge(variables).warnings
        )
        assert [cluster.quota(team, pool, GPU) for team in ("vision", "speech")] == ["6", "2"]
        staying = cluster.submit(claiming("staying", "speech", "channel", resources={GPU: 8}))
        assert cluster.wait_running(staying) == ["stays"]

        gone = {"status": {"capacity": {GPU: "0"}, "allocatable": {GPU: "0"}}}
        cluster.api.patch("/api/v1/nodes/moves/status", gone)
        assert "add `replace`" in cluster.refusal(variables)
        cluster.converge({**variables, "gpufleet_allow": ["replace"]})
        cluster.assert_converged(variables)
        assert [cluster.quota(f"{team}.dra", pool, CLAIMED) for team in ("vision", "speech")] == ["6", "2"]
        create(cluster, template("gpus", "vision", exactly(6)))
        why(cluster, cluster.submit(claiming("astray", "vision", "gpus")), "resource_not_covered", "vision.dra")
        assert cluster.wait_running(cluster.submit(claiming("moved", "vision", "gpus", queue="vision.dra"))) == [
            "moves"
        ]
        assert (cluster.flavor(staying), evictions(cluster)) == (other, {})


def test_devices_as_kubernetes_has_them_from_1_36(tmp_path_factory):
    variables = {"gpufleet_teams": [{"name": "vision", "quota": {"nvidia-h100-80gb-hbm3-dra": 4}, "borrow": False}]}
    by_class = {"deviceclass.resource.kubernetes.io/gpu.nvidia.com": 1}
    with started(tmp_path_factory, [dra_node("a")], newer_dra=True) as cluster:
        create(cluster, device_class(extendedResourceName=GPU), resource_slice("a"))
        cluster.converge(variables)
        create(cluster, template("three", "vision", exactly(3)))

        # Both ways of asking share one quota.
        cluster.wait_running(first := cluster.submit(job("request", "vision", "vision", {GPU: 3})))
        why(cluster, second := cluster.submit(claiming("claim", "vision", "three")), "quota", f"it needs 3 {GPU}")
        assert allocated(cluster) == {"vision": 3}
        finish(cluster, first)
        cluster.wait_running(second)
        cluster.clear_jobs()
        wait_allocated(cluster, {})

        bare = pod("bare", "vision", gpus=0)
        bare["spec"]["containers"][0]["resources"]["requests"] = by_class
        for obj in (bare, job("queued", "vision", "vision", by_class)):
            assert "Make a ResourceClaimTemplate with that deviceClassName" in refusal(cluster.api, obj)

        tainted, taint = resource_slice("a"), {"key": "example.com/xid", "effect": "NoSchedule"}
        for device in tainted["spec"]["devices"][:5]:
            device["taints"] = [taint]
        cluster.api.patch(f"/apis/{API}/resourceslices/{tainted['metadata']['name']}", {"spec": tainted["spec"]})
        rule = {"metadata": {"name": "xid"}, "spec": {"deviceSelector": {"device": "device-7"}, "taint": taint}}
        cluster.api.create("/apis/resource.k8s.io/v1alpha3/devicetaintrules", rule)
        # The scheduler reads both through a cache.
        time.sleep(1)
        why(cluster, cluster.submit(claiming("stuck", "vision", "three")), "pods_unplaced", "tainted devices of a (6)")
        assert f"a (2 of 8 {GPU} work)" in " ".join(cluster.converge(variables).warnings)
        assert cluster.quota("vision", "nvidia-h100-80gb-hbm3-dra", GPU) == "2"
