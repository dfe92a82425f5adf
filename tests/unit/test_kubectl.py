"""The parts of `kubectl gpufleet` that need no cluster."""

import json

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.explain.answer import answer
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.explain.lookups import Lookups
from ansible_collections.gpufleet.kueue.plugins.module_utils._insight.explain.member import quota_rows
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.objects import Objects, new_object
from ansible_collections.gpufleet.kueue.plugins.module_utils._kubectl.access import open_kubeconfig
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.job_kinds import JOB_KINDS
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.scheduling.future_workload import future_workload
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.scheduling.queues import Queues

from tests.support.admission import service
from tests.support.busy import CREATED, flavor, live, team, workload
from tools.driver.jobs import GPU, QUEUE_LABEL, job, pod_spec


def limited(made, hours):
    made["spec"]["maximumExecutionTimeSeconds"] = hours and hours * 3600
    for condition in made["status"].get("conditions", ()):
        condition["lastTransitionTime"] = CREATED
    return made


@pytest.mark.parametrize(("hours_of_first", "expected"), [(None, None), (3, "2026-12-01T13:04Z")])
def test_a_job_is_not_promised_the_pool_that_a_job_ahead_of_it_may_take(hours_of_first, expected):
    second = workload("second", "t", 8, template={"spec": pod_spec({GPU: 8}, {"gpufleet/pool": "h"})})
    second["metadata"]["creationTimestamp"] = "2026-12-01T09:01:00Z"
    objects = [
        *(flavor("a"), flavor("h"), *team("t", {"a": 8, "h": 8}, cohort=None)),
        *(limited(workload("in-a", "t", 8, "a"), 1), limited(workload("in-h", "t", 8, "h"), 2)),
        *(limited(workload("first", "t", 8), hours_of_first), second),
    ]
    times = {each["name"]: each["starts_by"] for each in answer(live(objects), [], "", "", 9, Lookups(None))["jobs"]}
    assert (times["first"], times["second"]) == ("2026-12-01T10:02Z", expected)


def test_quota_shows_a_pool_where_the_team_only_borrows():
    namespace = new_object("Namespace", "t")
    namespace["metadata"]["annotations"] = {"limits.gpufleet/t": f"v1|cpu,{GPU}||,|a 9,8 - - -;cpus 9,0 - - -"}
    seen = live([namespace, flavor("a"), flavor("cpus"), *team("t", {"a": 0, "cpus": 0})])
    rows = quota_rows(Queues(seen.cluster.objects, seen.kueue, []))
    assert [(row["pool"], row["quota"], row["may_borrow"]) for row in rows] == [("a", 0, None)]


def test_a_replica_is_queued_alone_and_a_jobs_queue_is_not_read_from_its_pods():
    def future(made):
        made["metadata"]["creationTimestamp"] = CREATED
        return future_workload(JOB_KINDS[made["kind"]], made, Objects())

    serving = service("Deployment", "serve", "t", "t")
    serving["spec"]["replicas"] = 3
    assert [each.pods for each in future(serving).pod_sets] == [1]
    mislabelled = job("train", "t", None)
    mislabelled["spec"]["template"]["metadata"] = {"labels": {QUEUE_LABEL: "t"}}
    assert not future(mislabelled).local_queue


def test_a_context_is_taken_without_a_current_one_and_with_whom_it_impersonates(tmp_path):
    config = {
        "current-context": "",
        "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}],
        "users": [{"name": "u", "user": {"token": "t", "as": "ada", "as-groups": ["vision"]}}],
        "contexts": [{"name": "work", "context": {"cluster": "c", "user": "u", "namespace": "vision"}}],
    }
    (tmp_path / "config").write_text(json.dumps(config))
    client, namespace = open_kubeconfig(str(tmp_path / "config"), "work")
    assert namespace == "vision"
    assert dict(client.connection.impersonation) == {"Impersonate-User": "ada", "Impersonate-Group": "vision"}
