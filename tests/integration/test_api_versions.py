"""Queues on the CRDs of other releases, without their controllers."""

import pytest
import yaml

from tests.support.cluster import started
from tests.support.upstream import kueue_asset
from tools.driver.jobs import GPU
from tools.sandbox import fleet, wait_for


def variables(cohort_field, stop, **more):
    flavors = [{"name": "plain", "resources": [{"name": "cpu", "nominalQuota": "12000m"}]}]
    spec = {
        cohort_field: "lab",
        "flavorFungibility": {"whenCanBorrow": stop},
        "resourceGroups": [{"coveredResources": ["cpu"], "flavors": flavors}],
    }
    return {
        "gpufleet_kueue_install": "external",
        "gpufleet_wait": False,
        "gpufleet_pools": [{"name": "h100", "selector": "nvidia.com/gpu.family=hopper", "topology": fleet.ZONE}],
        "gpufleet_teams": [{"name": "vision", "quota": {"h100": 6}, "lend": False}],
        "gpufleet_priority_classes": [{"name": "high", "value": 1}],
        "gpufleet_resource_flavors": ["plain"],
        "gpufleet_cluster_queues": [{"name": "own", "namespaces": "own", "spec": spec}],
        **more,
    }


@pytest.mark.parametrize(
    ("release", "version", "cohort_version", "cohort_field"),
    [
        ("v0.10.2", "v1beta1", "v1alpha1", "cohort"),
        ("v0.15.8", "v1beta1", "v1beta1", "cohort"),
        ("v0.19.2", "v1beta2", "v1beta2", "cohortName"),
    ],
)
def test_queues_converge_in_the_version_that_the_cluster_stores(
    tmp_path_factory, release, version, cohort_version, cohort_field
):
    documents = yaml.load_all(kueue_asset(release).read_text(), yaml.CSafeLoader)
    crds = [document for document in documents if document["kind"] == "CustomResourceDefinition"]
    with started(tmp_path_factory, fleet.mixed(), kueue=False, scheduler=False, controller_manager=False) as cluster:
        cluster.kueue_version = version
        for crd in crds:
            cluster.api.create(cluster.path(crd["kind"]), crd)
        wait_for("the CRDs to be served", lambda: cluster.api.get(cluster.path("Workload")))

        cluster.converge(variables("cohort", "Borrow"))
        assert [cluster.get("ClusterQueue", name)["spec"][cohort_field] for name in ("vision", "own")] == [
            "gpufleet",
            "lab",
        ]
        assert cluster.quota("vision", "h100", GPU) == "6"
        cohort = cluster.api.get(f"/apis/kueue.x-k8s.io/{cohort_version}/cohorts/gpufleet")
        assert {"name": GPU, "nominalQuota": "10"} in cohort["spec"]["resourceGroups"][0]["flavors"][2]["resources"]
        cluster.assert_converged(variables("cohort", "Borrow"))
        # Another spelling changes only the digest of the settings.
        respelt = cluster.converge(variables("cohortName", "MayStopSearch"), check=True)
        assert respelt.changes == ["update ConfigMap gpufleet-system/gpufleet-pools"]

        alone = variables("cohort", "Borrow", gpufleet_teams=[], gpufleet_allow="shrink")
        del alone["gpufleet_cluster_queues"][0]["spec"]["cohort"]
        cluster.converge(alone)
        assert cluster.names("ClusterQueue") == ["own"]
        assert cohort_field not in cluster.get("ClusterQueue", "own")["spec"]
