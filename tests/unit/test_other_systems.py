"""Facts of other systems that the sandbox does not run."""

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._idle.holders import Holder
from ansible_collections.gpufleet.kueue.plugins.module_utils._idle.metrics import Window
from ansible_collections.gpufleet.kueue.plugins.module_utils._idle.options import Options
from ansible_collections.gpufleet.kueue.plugins.module_utils._idle.verdicts import judge
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube import yaml_text
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.node import Node
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.objects import Ref
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.version import Version
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.discovery.hardware import discover
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.admission.in_force import WaitUntilInForce
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.install.feature_gates import check_gates
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.monitoring.alerts import rule_groups

from tests.support.claims import resource_slice
from tests.support.memory_cluster import MemoryCluster, kueue_release, made, sample
from tools.sandbox import fleet

RED_HAT = "kueue.openshift.io/managed"
EXTERNAL = {"gpufleet_kueue_install": "external", "gpufleet_teams": ["vision"]}


@pytest.fixture
def vendors(tmp_path):
    """A Kueue as Red Hat's operator installs it: with a label of its own, and an image that has only a digest."""
    cluster, objects = MemoryCluster(tmp_path), kueue_release()
    config_map, deployment = objects[-3:-1]
    [(key, text)] = config_map["data"].items()
    selector = {"managedJobsNamespaceSelector": {"matchLabels": {RED_HAT: "true"}}}
    config_map["data"][key] = yaml_text.dump(yaml_text.load(text) | selector)
    deployment["spec"]["template"]["spec"]["containers"][0]["image"] = f"example.com/kueue@sha256:{'0' * 64}"
    cluster.api.add(objects)
    return cluster


def test_a_namespace_gets_the_label_of_a_vendors_kueue_unless_someone_has_turned_that_off(vendors):
    vendors.converge(EXTERNAL)
    assert vendors.api.find("Namespace", "vision")["metadata"]["labels"][RED_HAT] == "true"
    vendors.api.add([made("v1", "Namespace", "speech", labels={RED_HAT: "false"})])
    with pytest.raises(Failure, match="does not select speech"):
        vendors.plan({**EXTERNAL, "gpufleet_teams": ["speech"]})


def test_a_release_that_its_image_does_not_name_is_the_stated_or_the_default_one(vendors):
    plan, _, warnings = vendors.plan(EXTERNAL)
    assert plan.context.kueue.counts_claims
    assert "so it is taken for v0.19.2. Set gpufleet_kueue_version." in " ".join(warnings)
    plan, _, warnings = vendors.plan({**EXTERNAL, "gpufleet_kueue_version": "0.16.1"})
    assert not plan.context.kueue.counts_claims
    assert "taken for" not in " ".join(warnings)


@pytest.mark.parametrize(
    ("gates", "error"),
    [
        ({"SchedulerLongRequeueInterval": True}, "is gone from v0.20.0"),
        ({"TLSOptions": False}, "is always true"),
        ({"AdmissionFairSharingAnchorAtQuotaReservation": True, "AdmissionFairSharing": False}, "cannot be on without"),
    ],
)
def test_gates_with_which_kueue_0_20_does_not_start(gates, error):
    check_gates(gates, Version(0, 20, 0), "gates", problems := Problems())
    assert error in problems.refusal()


def hardware(driver, devices):
    published = resource_slice("n", driver)
    published["spec"]["devices"] = [{"name": f"d{number}", **each} for number, each in enumerate(devices)]
    return discover([Node.from_object(fleet.node("n"))], [published])["n"]


@pytest.mark.parametrize("attribute", ["parentPciAddr", "resource.kubernetes.io/pciBusID"])
def test_the_cards_behind_amds_partitions_are_counted(attribute):
    parts = [{"type": {"string": "amdgpu-partition"}, attribute: {"string": f"0000:0{n // 4}:00.0"}} for n in range(8)]
    assert hardware("gpu.amd.com", [{"attributes": each} for each in parts]).physical_gpus == 2


def test_cards_that_are_cut_on_demand_draw_a_warning():
    cuts = [
        {"attributes": {"type": {"string": kind}}, "consumesCounters": [{"counterSet": "0"}]} for kind in ("gpu", "mig")
    ]
    assert "each claimed slice takes a whole card's quota" in " ".join(hardware("gpu.nvidia.com", cuts).warnings)


def test_no_alert_compares_claimed_devices_with_what_nodes_advertise(tmp_path):
    context = MemoryCluster(tmp_path, "dra").plan(sample("dra"))[0].context
    names = {rule["alert"] for group in rule_groups(context.fleet.pools, []) for rule in group["rules"]}
    assert "GpufleetWaitingWhileFree" in names
    assert "GpufleetQuotaAboveHardware" not in names


def test_advice_names_the_switch_that_is_off():
    claiming = Holder("a", "p", "n", "a", Ref("Pod", "a", "p"), 1, "nvidia", 0)
    assert "KUBERNETES_ENABLE_DRA" in judge(claiming, {}, Window.ending(10**9, 3600), Options())[0].reason
    assert "feature gate MutatingAdmissionPolicy" in WaitUntilInForce("", {}, "", True).advice()
