"""The storage migration, with a job that runs throughout. One controller binary plays every release."""

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._run.migration import plan_migrations

from tests.support.cluster import started
from tests.support.lifecycle import CRD, as_0_20, client_of, manifest_objects, manifest_text, relabelled
from tools.driver.jobs import GPU, job
from tools.sandbox import fleet, programs

PLAYBOOK = "gpufleet.kueue.migrate_storage"


def storing_v1beta1(objects):
    for crd in (obj for obj in objects if obj["kind"] == CRD):
        for version in crd["spec"]["versions"]:
            version["storage"] = version["name"] == "v1beta1"
    return relabelled(objects, "v0.15.0")


def stored(cluster):
    return {tuple(crd["status"]["storedVersions"]) for crd in cluster.list(CRD)}


def test_the_migration_opens_the_way_to_0_20_and_disturbs_no_job(tmp_path_factory):
    with started(tmp_path_factory, [fleet.a100("a100-1")]) as cluster:

        def variant(change):
            text = manifest_text(change(manifest_objects(programs.kueue_release().manifest)))
            return {"gpufleet_kueue_manifest": str(cluster.write("manifests.yaml", text))}

        cluster.converge(variant(storing_v1beta1))
        running = cluster.submit(job("train", "gpufleet", "gpufleet", {GPU: 1}))
        cluster.wait_running(running)
        pod = cluster.pods(running)[0]["metadata"]["uid"]
        with cluster.no_writes(), pytest.raises(Failure, match=r"Upgrade it to a release from v0\.16"):
            plan_migrations(client_of(cluster))

        cluster.converge()
        cluster.assert_converged()
        assert stored(cluster) == {("v1beta1", "v1beta2")}
        newest = variant(as_0_20)
        assert f"1. Run the playbook {PLAYBOOK}" in cluster.refusal(newest)

        # Kueue itself may have written the Workload again by now, but not a flavor.
        before, [flavor, *_] = cluster.workload(running), cluster.list("ResourceFlavor")
        check = cluster.playbook(PLAYBOOK, None, "--check", "--diff")
        assert (check.changed, check.writes) == (1, [])
        assert "-storedVersions: [v1beta1, v1beta2]" in check.output
        assert cluster.playbook(PLAYBOOK).changed == 1
        assert stored(cluster) == {("v1beta2",)}
        assert plan_migrations(client_of(cluster)) == []
        after = cluster.workload(running)
        assert cluster.list("ResourceFlavor")[0]["metadata"]["resourceVersion"] != flavor["metadata"]["resourceVersion"]
        assert (after["spec"], after["status"]) == (before["spec"], before["status"])

        assert "delete APIService v1beta1.visibility.kueue.x-k8s.io" in cluster.converge(newest).changes
        cluster.assert_converged(newest)
        assert cluster.flavor(running)
        assert [item["metadata"]["uid"] for item in cluster.pods(running)] == [pod]
