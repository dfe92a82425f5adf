"""The life of an autoscaled pool under the real Karpenter and Kueue. The tests build on each other."""

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.execute import run_steps
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure

from tests.support.accounts import account
from tests.support.admission import refusal
from tests.support.cluster import started
from tests.support.lifecycle import client_of, uninstall
from tests.support.neighbours import example, explained, figures, is_true, reported
from tools.driver.jobs import GPU, job
from tools.sandbox import NODE_CLASS, fleet, instances, wait_for

TYPES = [
    instances.instance_type(name, prices, {GPU: 4}, "48", "192Gi", ephemeral_storage="400Gi")
    for name, prices in (("g6.12xlarge", {"on-demand": 4.6, "spot": 1.9}), ("g5.12xlarge", {"on-demand": 5.67}))
]
HELD = {"budgets": [{"nodes": 0, "reasons": ["Drifted"]}]}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with started(tmp_path_factory, [fleet.node("cpu-1")], karpenter=True, instance_types=TYPES) as cluster:
        yield cluster


def variables(allow=(), pool=None, **autoscale):
    given = {**example("karpenter"), "gpufleet_allow": list(allow)}
    given["gpufleet_pools"][0] |= pool or {}
    given["gpufleet_pools"][0]["autoscale"] |= autoscale
    return given


def launched(cluster):
    return sorted(node["metadata"]["name"] for node in cluster.list("Node", labelSelector="gpufleet/pool=burst"))


def drifted(cluster):
    return [claim["status"]["nodeName"] for claim in cluster.list("NodeClaim") if is_true(claim, "Drifted")]


def test_the_example_previews_then_converges_under_the_shipped_roles(cluster):
    planner, applier = account(cluster.box, "plan"), account(cluster.box, "apply")
    preview = cluster.example("karpenter", "--check", "--diff", "-e", f"gpufleet_kubeconfig={planner.kubeconfig}")
    assert "NodePool burst (create)" in preview.text
    assert "savings-plan 10 burst" in preview.text
    assert "burst g5.12xlarge, on-demand 5.67 -> 3.969 (savings-plan) 4 example.com/fuse (fuse)" in preview.text
    assert cluster.names("NodePool") == []

    run = cluster.example("karpenter", "-e", f"gpufleet_kubeconfig={applier.kubeconfig}")
    assert run.changed == preview.changed
    assert run.warnings == []
    node_pool = cluster.get("NodePool", "burst")
    assert is_true(node_pool, "Ready")
    assert node_pool["spec"]["limits"] == {"nodes": "3", GPU: "12"}
    assert node_pool["spec"]["template"]["metadata"]["labels"]["gpufleet/pool"] == "burst"
    assert node_pool["spec"]["template"]["spec"]["taints"][0]["key"] == GPU
    assert [is_true(overlay, "Ready") for overlay in cluster.list("NodeOverlay")] == [True, True]
    quotas = [
        cluster.quota(team, "burst", r) for team in ("vision", "speech") for r in (GPU, "cpu", "example.com/fuse")
    ]
    assert quotas == ["8", "94", "8", "4", "47", "4"]


def test_the_declared_maximum_is_what_the_policies_and_the_report_go_by(cluster):
    assert launched(cluster) == []
    assert refusal(cluster.api, job("all", "vision", "vision", {GPU: 4}, pods=3)) is None
    assert "16 nvidia.com/gpu where the queue can get at most 12" in refusal(
        cluster.api, job("more", "vision", "vision", {GPU: 4}, pods=4)
    )
    assert "5 nvidia.com/gpu where a node has 4" in refusal(cluster.api, job("wide", "vision", "vision", {GPU: 5}))
    line, _ = reported(cluster, variables(), "burst")
    assert figures(line, "installed launchable promised spare free") == [0, 12, 12, 0, 12]


def test_a_change_that_was_harmless_when_planned_stops_once_a_node_is_there(cluster):
    stale = cluster.converge(variables(pool={"labels": {"tier": "gold"}}), ["autoscaling"], check=True)
    assert stale.changes == ["update NodePool burst"]
    approved = {**variables(["node_replacement"], {"labels": {"tier": "gold"}}), "gpufleet_require_plan": True}
    approved = cluster.converge(approved, ["autoscaling"], check=True)

    submitted = cluster.submit(job("train", "vision", "vision", {GPU: 4}))
    assert cluster.wait_running(submitted) == launched(cluster)
    assert cluster.flavor(submitted) == "burst"
    with cluster.no_writes(), pytest.raises(Failure, match="A node was launched during the run"):
        run_steps(client_of(cluster), stale.stages["autoscaling"].ordered, 30)
    with cluster.no_writes(), pytest.raises(Failure, match="The approved plan does not name"):
        run_steps(client_of(cluster), approved.stages["autoscaling"].ordered, 30)


def test_the_launched_node_changes_nothing(cluster):
    run = cluster.example("karpenter")
    assert (run.changed, run.writes) == (0, [])
    assert "burst 1 of 3 12 nvidia.com/gpu" in run.text
    line, teams = reported(cluster, variables(), "burst")
    assert figures(line, "installed launchable in_use spare free") == [4, 8, 4, 0, 8]
    assert teams["vision"]["in_use"] == 4


def test_changes_that_replace_or_terminate_name_the_node_and_need_consent(cluster):
    [node] = launched(cluster)
    for given, words in (
        (variables(pool={"labels": {"tier": "gold"}}), "the template changes in labels"),
        (variables(pool={"taint": True}), "the template changes in taints"),
        (variables(expire_after="24h"), "the template changes in expireAfter"),
        (variables(requirements={"karpenter.sh/capacity-type": "spot"}), "they do not meet the new requirements"),
        (variables(disruption={"consolidation_policy": "WhenEmptyOrUnderutilized"}), "consolidate nodes that are in"),
        ({"gpufleet_teams": ["vision", "speech"], "gpufleet_allow": ["drain"]}, "the NodePool is deleted"),
    ):
        message = cluster.refusal(given)
        assert f"1 node ({node})" in message
        assert words in message
        assert "add `node_replacement`" in message
    with pytest.raises(Failure, match=f"terminate 1 node \\({node}\\)"):
        uninstall(cluster, {"gpufleet_allow": ["drain"]})


def test_raising_the_maximum_and_widening_the_requirements_drift_nothing(cluster):
    raised = variables(max_nodes=5, weight=7, requirements={"karpenter.sh/capacity-type": ["on-demand", "spot"]})
    assert "update NodePool burst" in cluster.converge(raised).changes
    assert cluster.get("NodePool", "burst")["spec"]["limits"] == {"nodes": "5", GPU: "20"}
    assert cluster.quota("speech", "burst", GPU) == "12"
    # Karpenter marks a node once the hashes differ. The next test sees that happen.
    hashes = {
        o["metadata"]["annotations"]["karpenter.sh/nodepool-hash"]
        for k in ("NodePool", "NodeClaim")
        for o in cluster.list(k)
    }
    assert (len(hashes), drifted(cluster)) == (1, [])
    cluster.assert_converged(raised)


def test_a_brake_goes_on_freely_and_a_hand_edit_is_repaired_freely(cluster):
    [node], braked = launched(cluster), variables(disruption={"budgets": [0]})
    cluster.converge(braked)
    assert "no longer keep empty nodes" in cluster.refusal(variables())
    labels = {**cluster.get("NodePool", "burst")["spec"]["template"]["metadata"]["labels"], "by": "hand"}
    cluster.patch("NodePool", "burst", {"spec": {"template": {"metadata": {"labels": labels}}}})
    wait_for("Karpenter to mark the node", lambda: drifted(cluster))
    assert cluster.converge(braked).changes == ["update NodePool burst"]
    wait_for("Karpenter to clear the mark", lambda: not drifted(cluster))
    assert launched(cluster) == [node]


def test_a_stage_alone_notices_variables_that_did_not_load(cluster):
    assert "variables were loaded" in cluster.refusal({"gpufleet_allow": ["node_replacement"]}, ["autoscaling"])


def test_with_consent_the_plan_names_the_node_that_karpenter_then_marks(cluster):
    [node] = launched(cluster)
    relabelled = {"pool": {"labels": {"tier": "gold"}}, "disruption": HELD}
    assert f"replace Node {node}" in cluster.converge(variables(["node_replacement"], **relabelled)).changes
    assert wait_for("Karpenter to mark the node", lambda: drifted(cluster)) == [node]
    cluster.assert_converged(variables(**relabelled))
    assert "they have drifted, and no budget holds them" in cluster.refusal(variables(pool=relabelled["pool"]))


def test_explain_says_why_no_node_comes(cluster):
    picky = cluster.submit(job("picky", "speech", "speech", {GPU: 1}, selector={"example.com/rack": "a"}))
    assert "has 1 of at most 3 nodes" in explained(cluster, picky, "node_launching", "has not added one")

    classes = "/apis/karpenter.kwok.sh/v1alpha1/kwoknodeclasses"
    cluster.patch("NodePool", "burst", {"spec": {"template": {"spec": {"nodeClassRef": {"name": "gone"}}}}})
    assert "NodeClass not found" in explained(cluster, picky, "autoscaler_stuck")
    assert "there is no KWOKNodeClass 'gone'" in cluster.refusal(variables(node_class="gone"))
    assert cluster.api.get(f"{classes}/gone") is None

    cluster.converge(variables(["node_replacement"], pool={"labels": {"tier": "gold"}}, disruption=HELD))
    explained(cluster, picky, "node_launching")


def test_pruning_terminates_the_nodes_and_leaves_nothing_to_do(cluster):
    [node] = launched(cluster)
    cluster.clear_jobs()
    rest = {"gpufleet_teams": ["vision", "speech"]}
    changes = cluster.converge({**rest, "gpufleet_allow": ["node_replacement"]}).changes
    assert {"delete NodePool burst", "delete NodeOverlay fuse", "delete ResourceFlavor burst"} < set(changes)
    assert f"terminate Node {node}" in changes
    cluster.assert_converged(rest)
    wait_for("the node to be terminated", lambda: not launched(cluster), 90)
    cluster.assert_converged(rest)
    assert cluster.names("NodePool") == cluster.names("NodeOverlay") == []


def test_someone_elses_busy_pool_is_guarded_when_an_overlay_comes_or_goes_and_when_it_is_adopted(cluster):
    rest = {"gpufleet_teams": ["vision", "speech"]}
    template = {"spec": {"nodeClassRef": NODE_CLASS, "requirements": []}}
    cluster.create("NodePool", "burst", spec={"template": template, "limits": {"cpu": 50}})
    [node] = cluster.wait_running(submitted := cluster.submit(job("web", "default", None, {GPU: 1})))
    deal = {**rest, "gpufleet_node_overlays": [{"name": "deal", "pools": "all", "price_adjustment": "-50%"}]}
    assert f"replace 1 node ({node})" in cluster.refusal(deal, ["autoscaling"])
    cluster.converge({**deal, "gpufleet_allow": ["node_replacement"]}, ["autoscaling"])
    assert f"replace 1 node ({node})" in cluster.refusal(rest, ["autoscaling"])

    assert f"replace 1 node ({node})" in cluster.refusal(variables(["adopt"]))
    adopting = cluster.converge(variables(["adopt", "node_replacement"]), check=True)
    assert "also has a limit of 50 cpu" in "\n".join(adopting.warnings)
    cluster.delete("Job", submitted["metadata"]["name"], "default")
    cluster.delete("NodePool", "burst")
    wait_for("the node to go", lambda: not cluster.get("Node", node) and not cluster.list("NodeClaim"), 90)


def test_an_external_autoscaler_gets_quota_and_no_object(cluster):
    autoscale = {"provider": "external", "max_nodes": 2, "node": {GPU: 8, "cpu": 64, "memory": "512Gi"}}
    given = {"gpufleet_pools": [{"name": "group", "autoscale": autoscale}], "gpufleet_teams": ["vision", "speech"]}
    cluster.converge(given)
    assert (cluster.names("NodePool"), cluster.quota("vision", "group", GPU)) == ([], "8")
    submitted = cluster.submit(job("train", "vision", "vision", {GPU: 8}))
    explained(cluster, submitted, "node_launching", "has 0 of at most 2 nodes")

    labels = {"gpufleet/pool": "group", **fleet.nvidia_labels("NVIDIA-H100-80GB-HBM3", 8)}
    cluster.box.add_nodes([fleet.node("group-1", labels, {GPU: 8}, [{"key": GPU, "effect": "NoSchedule"}])])
    assert cluster.wait_running(submitted) == ["group-1"]
    cluster.assert_converged(given)
