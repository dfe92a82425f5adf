"""Planning for KAI, autoscaled pools and overlays, without a cluster."""

from decimal import Decimal
from itertools import product
from random import Random

import pytest
import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._cluster.cluster import Cluster
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.objects import Ref
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.autoscaling.node_replacement import (
    node_pool_disruptions,
)
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.autoscaling.overlay_summary import (
    overlay_data,
    overlay_lines,
)
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.autoscaling.overlays import (
    check_overlays,
    warn_of_smaller_machines,
)
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.autoscaling.plan import overlay_gate
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.autoscaling.read import AutoscalingFacts
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.autoscaling.requirements import satisfies
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.autoscaling.variables import node_overlays
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.registry import read_settings
from ansible_collections.gpufleet.kueue.plugins.plugin_utils._variables import collect

from tests.support.memory_cluster import MemoryCluster, crd, made
from tests.support.neighbours import example
from tests.support.overlays import CAPACITY_TYPE, CORES, FUSE, TABLE, TYPE, inventory, on_g, random_overlays
from tests.support.planning import Planned
from tools.driver.jobs import GPU
from tools.sandbox import fleet

NODE = "node: {nvidia.com/gpu: 4, cpu: 48, memory: 192Gi}"
KARPENTER = f"provider: karpenter, max_nodes: 3, {NODE}, node_class: default"
H100 = "name: h100, selector: {nvidia.com/gpu.family: hopper}"
WITH_KAI = ["node_pools", "queues", "kai"]


def typed(text):
    loaded = yaml.safe_load(text)
    return collect(loaded, loaded, None)


def autoscaled(more="", pool=""):
    return f"gpufleet_pools: [{{name: burst, {pool} autoscale: {{{KARPENTER}, {more}}}}}]\n"


def overlay(fields):
    return f"{autoscaled()}gpufleet_node_overlays: [{{name: o, pools: burst, {fields}}}]"


def kai(pool="", rest=""):
    return f"gpufleet_pools: [{{{H100}, scheduler: kai, {pool}}}]\n{rest}"


def judged(variables, staying=()):
    problems = Problems()
    settings = read_settings(variables, problems)
    return check_overlays(settings, settings.pools, staying, problems), problems


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (autoscaled().replace("karpenter", "carpenter"), "provider: 'carpenter' is not one of"),
        (autoscaled().replace("cpu: 48, ", ""), "[0].autoscale.node.cpu: is required"),
        (autoscaled().replace("nvidia.com/gpu", "gpu"), "node.gpu: is not a resource"),
        (autoscaled().replace(", node_class: default", ""), "autoscale.node_class: is required"),
        (autoscaled().replace("karpenter", "external"), "node_class: has no meaning for the provider external"),
        (autoscaled(pool="selector: {a: b},"), "selector: cannot be given"),
        (autoscaled(pool="topology: [kubernetes.io/hostname],"), "the pool would never grow"),
        (autoscaled(pool="labels: {karpenter.sh/nodepool: x},"), "Karpenter sets this label itself"),
        (autoscaled("requirements: {karpenter.sh/capacity-type: ondemand}"), "the capacity types are"),
        (autoscaled("requirements: [{key: a, operator: Gt, values: [1, 2]}]"), "Gt takes one whole number"),
        (autoscaled("requirements: [{key: a, values: [x]}, {key: a, values: [z]}]"), "a: no node of the pool can"),
        (autoscaled(f"instance_types: [a], requirements: {{{TYPE}: b}}"), "no node of the pool can meet this"),
        (autoscaled("expire_after: 30 days"), "is not a duration"),
        (autoscaled("disruption: {budgets: [{nodes: 0, schedule: '@daily'}]}"), "needs both schedule and duration"),
        (overlay("price_adjustment: +2"), 'has no sign. Write "+2" or "-2", in quotes'),
        (overlay("price_adjustment: 10%"), 'Write "+10%" or "-10%"'),
        (overlay("price_adjustment: -101%"), "The most is -100%"),
        (overlay("price: -1"), "For a change, use price_adjustment"),
        (overlay("price: '1,5'"), "is not a price"),
        (overlay("price: 1, price_adjustment: '+1'"), "has both price and price_adjustment"),
        (overlay("weight: 3"), "changes nothing"),
        (overlay("capacity: {memory: 1Gi}"), "capacity.memory: an overlay takes only extended resources"),
        (overlay("price: 1").replace("pools: burst, ", ""), "gpufleet_node_overlays[0].pools: is required"),
        (overlay("price: 1").replace("pools: burst", "pools: []"), "must name some pools, or be just `all`"),
        (f"gpufleet_pools: [{{{H100}, shard: {{placement: spread}}}}]", "only a pool with `scheduler: kai`"),
        (kai("shard: {placement: spread}").replace("kai", "kia"), "scheduler: 'kia' is not one of kueue, kai"),
        (kai("shard: {placement: pack}"), "is not one of binpack, spread"),
        (kai("shard: {placement: spread, queue_depth: {consolidation: 5}}"), "spread turns this action off"),
        (kai("shard: {queue_depth: {alocate: 5}}"), "Did you mean 'allocate'?"),
        (kai("shard: {min_runtime: {reclaim: 10 minutes}}"), "is not a duration"),
        (kai(rest="gpufleet_kai_version: 0.15.3"), "older than v0.16.0"),
        (kai(rest="gpufleet_kai_helm_values: {global: {serviceAnnotations: {a: b}}}"), "the chart has no such value"),
        (kai(rest="gpufleet_kai_config: {service_annotations: {prometheus.io/scrape: 'no'}}"), "keeps setting this"),
    ],
)
def test_a_mistake_is_one_error_that_names_its_place(text, words):
    problems = Problems()
    read_settings(typed(text), problems)
    assert len(problems.errors) == 1, problems.errors
    assert words in str(problems.errors[0])


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ("subnet_selector_terms", [{}], "needs terms that each select by something"),
        ("subnet_selector_terms", [{"name": "a"}], "subnet_selector_terms[0].name: unknown key"),
        ("security_group_selector_terms", ["subnet-1"], "does not have the form of sg-0a1b2c"),
        ("xcompute.version", "3.2.2", "does not have the form of xspot-3.2.2"),
        ("xcompute.node_image_name", None, "xcompute.node_image_name: is required"),
        ("xcompute.nodeVolumeSizeGb", 5, "Did you mean 'node_volume_size_gb'?"),
        ("xcompute.controller.instance_type", "c5", "does not have the form of c5.large"),
        ("xcompute.worker.spot_types", ["m5"], "a family and its priority"),
        ("xcompute.worker.spot_types", ["m5:0", "m5:1"], "lists a family twice"),
        ("workload_optimizer", None, "workload_optimizer: is required"),
    ],
)
def test_exostellars_fields_are_checked(path, value, words):
    variables, problems = example("exostellar"), Problems()
    *parents, last = ["autoscale", "exostellar", *path.split(".")]
    target = variables["gpufleet_pools"][0]
    for key in parents:
        target = target[key]
    target[last] = value
    read_settings(variables, problems)
    assert len(problems.errors) == 1, problems.errors
    assert words in str(problems.errors[0])


@pytest.mark.parametrize(
    ("written", "meant"),
    [("-0.5", "-0.5"), ("'+1.20'", "+1.2"), ("'- 10 %'", "-10%"), ("-100.0%", "-100%"), ("-1.0e-5", "-0.00001")],
)
def test_adjustments_keep_their_sign_and_digits(written, meant):
    [read] = node_overlays(read_settings(typed(overlay(f"price_adjustment: {written}")), Problems()))
    assert read.price_adjustment == meant


@pytest.mark.parametrize("row", TABLE, ids=lambda row: row.title)
def test_the_table_of_examples(row):
    verdict, problems = judged(inventory(row.overlays))
    rows = {each["machine"]: each for each in overlay_data(verdict) if each["pool"] == "one"}
    assert (rows["G, spot"]["price"], rows["G, on-demand"]["price"]) == row.prices
    assert rows["G, spot"]["capacity"] == rows["G, on-demand"]["capacity"] == dict(row.capacity)
    assert (rows["H, on-demand"]["price"], rows["H, on-demand"]["capacity"]) == ("20", {})
    assert [conflict.dropped for conflict in verdict.conflicts] == row.dropped
    assert len(problems.errors) == len(row.dropped)


def test_the_plan_shows_reach_winner_and_exact_price():
    overlays = [on_g("deal", 20, "-10%", "spot"), {"name": "fee", "pools": "all", "price_adjustment": "+0.1"}]
    variables = inventory(overlays)
    variables["gpufleet_pools"][1]["autoscale"]["instance_types"][1]["prices"] = 0.2
    theirs = {"kind": "NodePool", "metadata": {"name": "theirs"}, "spec": {"template": {"spec": {"requirements": []}}}}
    lines = [" ".join(line.split()) for line in overlay_lines(judged(variables, [theirs])[0])]
    for line in (
        "deal 20 one",
        "fee 0 one, theirs, two",
        "one G, spot 4 -> 3.6 (deal over fee) -",
        "two K, spot 0.2 -> 0.3 (fee) -",
        "theirs any type, spot +0.1 (fee) -",
    ):
        assert line in lines


def test_without_instance_types_a_possible_conflict_is_refused_and_an_impossible_one_is_not():
    def errors(first, second):
        overlays = [
            {"name": n, "pools": "burst", "price": 1, "requirements": r} for n, r in (("a", first), ("b", second))
        ]
        return list(map(str, judged({**typed(autoscaled()), "gpufleet_node_overlays": overlays})[1].errors))

    assert "the price of any type, instance-cpu 8, family g5" in errors({"x/family": "g5"}, {CORES: 8})[0].replace(
        ", on-demand", ""
    )
    assert errors({"x/family": "g5"}, {"x/family": "g6"}) == []
    above, below = ([{"key": CORES, "operator": operator, "values": [8]}] for operator in ("Gt", "Lte"))
    assert errors(above, below) == []


@pytest.mark.parametrize("seed", range(100))
def test_leaving_the_catalogue_out_never_hides_a_conflict(seed):
    variables = inventory(random_overlays(Random(seed)))
    with_catalogue = judged(variables)[0].conflicts
    for pool in variables["gpufleet_pools"]:
        del pool["autoscale"]["instance_types"]
    assert judged(variables)[0].conflicts or not with_catalogue


def test_an_overlay_that_reaches_nothing_or_no_pool_is_named():
    _, problems = judged(inventory([on_g("far", 1, "1", types="K"), {"name": "typo", "pools": "onee", "price": 1}]))
    assert list(map(str, problems.errors)) == [
        "gpufleet_node_overlays[1].pools: Karpenter has no pool 'onee'. Did you mean 'one'?"
    ]
    assert problems.warnings == ["Overlay far (gpufleet_node_overlays[0]) reaches nothing that its pools can launch."]


def test_the_winning_capacity_counts_toward_quota():
    overlays = [on_g("a", 20, types="GH", fuse=1), on_g("b", 10, fuse=4, nic=2)]
    overlays.append({"name": "sliced", "pools": "two", "capacity": {GPU: 16}})
    planned = Planned(inventory(overlays), [])
    assert [planned.quotas("gpufleet", "one")[r] for r in (FUSE, "example.com/nic", GPU)] == ["2", "4", "8"]
    assert [planned.quotas("gpufleet", "two")[r] for r in (FUSE, GPU)] == ["0", "32"]


@pytest.mark.parametrize(
    ("container", "gate"),
    [
        ({"env": [{"name": "FEATURE_GATES", "value": "A=true,NodeOverlay=true"}]}, True),
        ({"env": [{"name": "FEATURE_GATES", "value": "A=true"}]}, False),
        (
            {
                "env": [{"name": "FEATURE_GATES", "value": "NodeOverlay=true"}],
                "args": ["--feature-gates=NodeOverlay=false"],
            },
            False,
        ),
        ({"env": [{"name": "FEATURE_GATES", "valueFrom": {}}]}, None),
    ],
)
def test_the_feature_gate_is_read_from_the_deployment(container, gate):
    assert (
        overlay_gate(Cluster(), AutoscalingFacts({"spec": {"template": {"spec": {"containers": [container]}}}})) is gate
    )


@pytest.mark.parametrize("seed", range(30))
def test_nodes_that_an_autoscaler_launches_change_no_plan(seed):
    random = Random(seed)
    variables = example("karpenter")
    variables["gpufleet_pools"].insert(0, {"name": "nvidia", "selector": "nvidia.com/gpu.present"})
    born = {"gpufleet/pool": "burst", "gpufleet/autoscaler": "karpenter", "karpenter.sh/nodepool": "burst"}
    launched = [
        fleet.node(
            f"burst-{n}",
            {**born, **random.choice([{}, fleet.nvidia_labels("NVIDIA-L4", 4), fleet.nvidia_labels("NVIDIA-A10G", 4)])},
            random.choice([{}, {GPU: 4}]),
            random.choice([[], [{"key": "example.com/booting", "effect": "NoSchedule"}]]),
            ready=random.random() < 0.7,
        )
        for n in range(random.randint(1, 4))
    ]
    stages = ["node_pools", "queues", "admission"]
    empty, grown = (Planned(variables, [*fleet.mixed(), *more], stages=stages) for more in ([], launched))
    assert grown.errors == ""
    assert grown.plan.desired == empty.plan.desired


def test_daemon_sets_are_taken_off_each_declared_node():
    def daemon(name, cpu, **spec):
        containers = [{"resources": {"requests": {"cpu": cpu}}}]
        return {
            "metadata": {"namespace": "a", "name": name},
            "spec": {"template": {"spec": {"containers": containers, **spec}}},
        }

    daemons = [daemon("all", "2"), daemon("elsewhere", "9", nodeSelector={"gpufleet/pool": "other"})]
    assert Planned(typed(autoscaled()), [], daemon_sets=daemons).quotas("gpufleet", "burst")["cpu"] == "138"


def test_an_autoscaled_flavor_has_no_topology_and_follows_the_nodes_that_are_paid_for():
    variables = typed(autoscaled())
    variables["gpufleet_pools"].append(
        {"name": "h100", "selector": "nvidia.com/gpu.family=hopper", "topology": "kubernetes.io/hostname"}
    )
    planned = Planned(variables, fleet.mixed())
    flavors = planned.spec("ClusterQueue", "gpufleet")["resourceGroups"][0]["flavors"]
    assert flavors[-1]["name"] == "burst"
    assert [f["name"] for f in flavors if "topologyName" in planned.spec("ResourceFlavor", f["name"])] == ["h100"]
    assert "Kueue gives h100 only to jobs whose pods have a topology annotation" in planned.warnings


def test_promises_beyond_the_maximum_and_nodes_below_the_declaration_are_named():
    small = fleet.node("n", {"karpenter.sh/nodepool": "burst"}, {GPU: 4}, cpu="48", memory="180Gi")
    planned = Planned(typed(autoscaled() + "gpufleet_teams: [{name: a, quota: {burst: 13}}]"), [small])
    assert "which holds 12 at its max_nodes of 3" in planned.errors
    assert "n can give only 180Gi memory" in planned.warnings


def test_the_order_of_lists_replaces_no_node():
    def spec(*keys):
        return {"template": {"spec": {"taints": [{"key": key} for key in keys], "requirements": []}}}

    assert node_pool_disruptions("p", spec("a", "b"), {**spec("b", "a"), "limits": {"nodes": "9"}}) == []
    assert [disruption.cause for disruption in node_pool_disruptions("p", spec("a"), spec("b"))] == [
        "the template changes in taints"
    ]


BUSY = {"consolidationPolicy": "WhenEmptyOrUnderutilized", "consolidateAfter": "1m"}
WORKDAYS = {"nodes": "0", "schedule": "0 8 * * 1-5", "duration": "10h"}


@pytest.mark.parametrize(
    ("before", "after", "causes"),
    [
        (BUSY, {**BUSY, "budgets": [{"nodes": "0"}]}, []),
        (BUSY, {**BUSY, "consolidateAfter": "24h"}, []),
        ({**BUSY, "budgets": [WORKDAYS]}, {**BUSY, "budgets": [{"nodes": "0%"}]}, []),
        ({**BUSY, "budgets": [WORKDAYS]}, BUSY, ["in use", "empty nodes", "drifted"]),
        ({**BUSY, "consolidationPolicy": "WhenEmpty"}, BUSY, ["in use"]),
        (
            {"consolidationPolicy": "WhenEmpty", "consolidateAfter": "Never"},
            {"consolidationPolicy": "WhenEmpty"},
            ["empty"],
        ),
    ],
)
def test_only_taking_a_brake_off_threatens_nodes(before, after, causes):
    disruptions = node_pool_disruptions("p", {"disruption": before}, {"disruption": after})
    assert all(cause in disruption.cause for cause, disruption in zip(causes, disruptions, strict=True))


def test_wider_requirements_threaten_only_a_pool_that_consolidates_busy_nodes():
    def threatened(before, after, **disruption):
        specs = [
            {"template": {"spec": {"requirements": [{"key": TYPE, "operator": "In", "values": list(types)}]}}}
            for types in (before, after)
        ]
        disruptions = node_pool_disruptions("p", *({**spec, "disruption": {**BUSY, **disruption}} for spec in specs))
        claim = {"metadata": {"name": "n", "labels": {"karpenter.sh/nodepool": "p", TYPE: "G"}}}
        return [node for disruption in disruptions for node in disruption.affected_claims([claim])]

    assert threatened("G", "GH") == ["n"]
    assert threatened("GH", "G") == threatened("G", "GH", consolidationPolicy="WhenEmpty") == []


def test_an_autoscaled_pool_cannot_take_a_discovered_pools_name():
    assert (
        "'cpu' is also that of the pool of cpu-1, cpu-2"
        in Planned(typed(autoscaled().replace("burst", "cpu")), fleet.mixed()).errors
    )


def test_launched_nodes_stay_in_a_pool_that_has_become_static():
    born = {"gpufleet/pool": "burst", "gpufleet/autoscaler": "karpenter", "karpenter.sh/nodepool": "burst"}
    variables = typed("gpufleet_pools: [{name: burst, selector: {karpenter.sh/nodepool: burst}}]")
    assert Planned(variables, [fleet.node("n", born, {GPU: 4})]).quotas("gpufleet", "burst")[GPU] == "4"


def test_an_autoscaled_flavor_carries_the_labels_that_jobs_choose_hardware_by():
    planned = Planned(
        typed(autoscaled(pool=f"labels: {{nvidia.com/gpu.product: L4, {CAPACITY_TYPE}: spot, a: b}},")), []
    )
    assert list(planned.spec("ResourceFlavor", "burst")["nodeLabels"]) == [
        "gpufleet/pool",
        "nvidia.com/gpu.product",
        CAPACITY_TYPE,
    ]


def test_a_providers_label_in_one_template_says_nothing_of_other_pools():
    variables = inventory([on_g("a", 5, "1", "on-demand"), on_g("b", 5, "2", "on-demand")])
    variables["gpufleet_pools"][1]["labels"] = {CAPACITY_TYPE: "spot"}
    assert [conflict.dropped for conflict in judged(variables)[0].conflicts] == ["a"]


def test_capacity_that_karpenter_may_not_reckon_with_is_named():
    def warnings(overlays, staying=()):
        verdict, problems = judged(inventory(overlays), staying)
        warn_of_smaller_machines(verdict, read_settings(inventory([]), problems).pools[0], {FUSE: 4}, problems)
        return "\n".join(problems.warnings)

    theirs = {"kind": "NodeOverlay", "metadata": {"name": "theirs"}, "spec": {"weight": 9, "capacity": {FUSE: 1}}}
    assert warnings([on_g("a", 1, types="GH", fuse=4)]) == ""
    assert "may reckon with 0 on H, on-demand, where no overlay sets it" in warnings([on_g("a", 1, fuse=4)])
    assert "because of the overlay theirs" in warnings([on_g("a", 1, types="GH", fuse=4)], [theirs])


def test_many_overlays_over_unknown_labels_give_a_short_table():
    overlays = [
        {"name": f"o{n}", "pools": "all", "weight": n + 1, "price": n, "requirements": {f"x/k{n % 4}": f"v{n}"}}
        for n in range(24)
    ]
    verdict, problems = judged(inventory(overlays))
    # For each pool, type and capacity type: every winner, and none.
    assert (problems.errors, len(verdict.outcomes)) == ([], 2 * 2 * 2 * 25)


def test_requirements_on_one_label_intersect():
    def rule(operator, *values):
        return {"key": CAPACITY_TYPE, "operator": operator, "values": list(values)}

    rules = [rule("In", "1", "5"), rule("NotIn", "5"), rule("Gt", "1"), rule("Lte", "5"), rule("Exists")]
    for first, second, value in product(rules, rules, ("1", "2", "5", "6", "x")):
        labels = {CAPACITY_TYPE: value}
        assert satisfies(labels, [first, second]) == (satisfies(labels, [first]) and satisfies(labels, [second]))
    assert [satisfies({}, [each]) for each in rules] == [False, True, False, False, False]


@pytest.mark.parametrize("seed", range(50))
def test_kai_gives_each_team_what_kueue_would(seed):
    random = Random(seed)
    teams = [
        {
            "name": f"t{n}",
            **random.choice([{"quota": {"h100": random.randint(0, 3)}}, {"share": random.choice([0, 1, 2.5])}]),
            "borrow": random.choice([True, False, {"h100": random.randint(0, 9)}]),
        }
        for n in range(random.randint(1, 5))
    ]
    by_kai = Planned({**typed(kai()), "gpufleet_teams": teams}, fleet.mixed(), stages=WITH_KAI)
    by_kueue = Planned({**typed(f"gpufleet_pools: [{{{H100}}}]"), "gpufleet_teams": teams}, fleet.mixed())
    assert by_kai.errors == ""
    assert Ref("ResourceFlavor", "", "h100") not in by_kai.objects
    for team in (team["name"] for team in teams):
        grant, numbers = by_kueue.plan.divisions["h100"].grants[team], by_kai.spec("Queue", f"{team}-h100")["resources"]
        for dimension, resource, unit in (("gpu", GPU, 1), ("cpu", "cpu", 1), ("memory", "memory", 10**6)):
            quota, limit, weight = (Decimal(str(numbers[dimension][f])) for f in ("quota", "limit", "overQuotaWeight"))
            assert quota * unit == grant.nominal[resource]
            assert (
                limit == -1 if resource not in grant.borrowing else (limit - quota) * unit == grant.borrowing[resource]
            )
            assert weight > 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (kai(rest=f"gpufleet_teams: [{'t' * 60}]"), "jobs cannot name its queue"),
        (kai(rest="gpufleet_teams: [kai-scheduler]"), "would hold KAI's own pods"),
        (kai(rest="gpufleet_teams: [{name: a, quota: {h100: 17}}]"), "17 nvidia.com/gpu are promised in pool h100"),
        (
            "gpufleet_pools: [{name: c, selector: a, scheduler: kai}, {name: b-c, selector: b, scheduler: kai}]\n"
            "gpufleet_teams: [a, a-b]",
            "'a-b-c' is the queue of both",
        ),
        ("gpufleet_pools: [{name: m, selector: mig, scheduler: kai}]", "the pool has nvidia.com/mig-1g.10gb"),
    ],
)
def test_what_kai_cannot_do_is_refused(text, words):
    nodes = [*fleet.mixed(), fleet.node("mig", {"mig": "x"}, {"nvidia.com/mig-1g.10gb": 7})]
    assert words in Planned(typed(text), nodes, stages=WITH_KAI).errors


def test_team_settings_that_kai_lacks_are_named():
    teams = "gpufleet_teams: [{name: a, lend: false}, {name: b, default_queue: true}]"
    warnings = Planned(typed(kai(rest=teams)), fleet.mixed(), stages=WITH_KAI).warnings
    assert "lend the idle quota of a all the same" in warnings
    assert "Kueue claims every job of b" in warnings


@pytest.mark.parametrize(
    ("given", "outcome"),
    [
        ({}, "480h"),
        ({"termination_grace_period": "48h"}, "456h"),
        ({"expire_after": "7d"}, "168h"),
        ({"expire_after": "21d"}, None),
        ({"expire_after": "Never"}, None),
    ],
)
def test_nodes_of_eks_auto_mode_live_at_most_21_days(tmp_path, given, outcome):
    cluster, variables = MemoryCluster(tmp_path, "karpenter"), example("karpenter")
    cluster.api.add([crd("eks.amazonaws.com/v1", "NodeClass"), made("eks.amazonaws.com/v1", "NodeClass", "default")])
    node_class = {"group": "eks.amazonaws.com", "kind": "NodeClass", "name": "default"}
    variables["gpufleet_pools"][0]["autoscale"] |= {"node_class": node_class, **given}
    if not outcome:
        with pytest.raises(Failure, match="expire_after: must be at most 480h"):
            cluster.plan(variables)
        return
    plan, _, warnings = cluster.plan(variables)
    [pool] = plan.after.of("NodePool")
    assert pool["spec"]["template"]["spec"]["expireAfter"] == outcome
    assert ("jobs are evicted" in " ".join(warnings)) == ("expire_after" not in given)
