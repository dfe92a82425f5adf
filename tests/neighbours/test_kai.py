"""The life of a KAI pool under the real operator, scheduler and Kueue."""

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure

from tests.support.admission import create, cron_job, denial, job_set, path, refusal, service
from tests.support.cluster import started
from tests.support.contention import settles_at
from tests.support.cron_job import in_process, mounted_secret
from tests.support.insight import report
from tests.support.lifecycle import uninstall
from tests.support.neighbours import (
    KAI_POOL,
    KAI_QUEUE,
    example,
    explained,
    figures,
    is_true,
    kai_job,
    reported,
    with_kai_chart,
)
from tools.driver.jobs import GPU, QUEUE_LABEL, job
from tools.sandbox import fleet, programs, wait_for
from tools.sandbox.settings import OLDEST_KUBERNETES

NAMESPACE = "kai-scheduler"
ROUTE = {KAI_QUEUE: "vision-h100", KAI_POOL: "h100"}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    nodes = [fleet.h100("h100-1"), fleet.h100("h100-2"), fleet.a100("a100-1"), fleet.node("cpu-1")]
    # The oldest, because it has the least CEL. The other tests of KAI run on the newest.
    with started(tmp_path_factory, nodes, kubernetes=OLDEST_KUBERNETES, kai=True, operators=["jobset"]) as cluster:
        yield with_kai_chart(cluster)


@pytest.fixture
def without_kai(shared):
    if shared.get("Config", "kai-config"):
        uninstall(shared, {"gpufleet_kueue_install": "external"})
        wait_for("KAI's services to go", lambda: not shared.list("Deployment", NAMESPACE), 90)
    return shared


@pytest.fixture
def cluster(shared):
    """Converged on the example, without work. Only a playbook can run Helm, so it also undoes an upgrade."""
    if shared.converge(variables(), check=True).changes:
        shared.site(variables())
    yield shared
    clear_work(shared)


@pytest.fixture
def busy(cluster):
    """vision uses the 12 GPUs that it may, and waits for one more. speech uses 2 of the other 4."""
    own = cluster.submit(kai_job("own", "vision", "vision-h100", gpus=8))
    cluster.wait_running(own)
    cluster.wait_running(cluster.submit(kai_job("borrowed", "vision", "vision-h100", gpus=4)))
    more = cluster.submit(kai_job("more", "vision", "vision-h100"))
    talk = cluster.submit(kai_job("talk", "speech", "speech-h100", gpus=2))
    cluster.wait_running(talk)
    wait_for("KAI to see the waiting job", lambda: len(cluster.list("PodGroup", "vision")) == 3)
    return own, more


def clear_work(cluster):
    """Spares KAI's own pods, and does not wait for the garbage collector, which is slow to learn of new CRDs."""
    kinds = ("Deployment", "Job", "Workload", "Pod", "PodGroup")
    collections = ["/apis/jobset.x-k8s.io/v1alpha2/namespaces/speech/jobsets"]
    collections += [cluster.path(kind, "", ns) for kind in kinds for ns in ("vision", "speech", "nlp", "default")]

    def gone():
        left = [f"{each}/{obj['metadata']['name']}" for each in collections for obj in cluster.api.list(each)]
        for each in left:
            cluster.api.delete(each)
        return not left

    wait_for("the work to go", gone, 90)


def variables(pool=None, **more):
    given = example("kai") | {f"gpufleet_{name}": value for name, value in more.items()}
    given["gpufleet_pools"][0] |= pool or {}
    return given


def annotated(cluster, key="example.com/scrape"):
    services = cluster.list("Service", NAMESPACE)
    return {obj["metadata"]["name"]: obj["metadata"].get("annotations", {}).get(key) for obj in services}


def labelled(obj, labels):
    return {**obj, "metadata": {**obj["metadata"], "labels": labels}}


def test_an_object_that_helm_would_stop_at_stops_the_plan(without_kai):
    cluster, classes = without_kai, "/apis/scheduling.k8s.io/v1/priorityclasses"
    cluster.api.create(classes, {"metadata": {"name": "inference"}, "value": 5})
    assert "would make PriorityClass inference, which someone else has made" in cluster.refusal(variables())
    without = variables(kai_helm_values={"defaultPriorityClasses": {"enabled": False}})
    assert "create Queue vision-h100" in cluster.converge(without, check=True).changes
    cluster.api.delete(f"{classes}/inference")


def test_the_example_previews_converges_and_then_changes_nothing(without_kai):
    cluster = without_kai
    preview = cluster.example("kai", "--check", "--diff")
    assert preview.writes == []
    for change in ("Helm release kai-scheduler/kai-scheduler", "Config kai-config", "Queue vision-h100"):
        assert f"{change} (create)" in preview.text

    run = cluster.example("kai")
    assert run.changed == preview.changed
    assert run.warnings == []
    config = cluster.get("Config", "kai-config")
    assert is_true(config, "Ready")
    assert {entry["manager"] for entry in config["metadata"]["managedFields"] if "subresource" not in entry} == {
        "gpufleet"
    }
    assert [is_true(shard, "Ready") for shard in cluster.list("SchedulingShard")] == [True]
    assert "h100" not in cluster.names("ResourceFlavor")

    again = cluster.example("kai")
    assert (again.changed, again.writes) == (0, [])
    assert "vision vision h100 8 yes; at most h100 4" in again.text


def test_departments_and_scheduled_maintenance_hold_in_a_kai_pool(cluster, tmp_path):
    window = {"name": "firmware", "maintenance": ["h100"], "from": "2026-02-01T06:00Z", "until": "2099-02-01T12:00Z"}
    given = variables(
        departments=[
            {"name": "research", "quota": {"h100": 12}, "borrow": False},
            {"name": "language", "department": "research", "quota": {"h100": 4}},
        ],
        teams=[{"name": "vision"}, {"name": "speech", "department": "language"}],
        reservations=[window],
        schedule={"image": "example.invalid/gpufleet"},
    )
    cluster.converge({**given, "gpufleet_now": "2026-01-01T00:00Z"})
    jobs = [cluster.submit(kai_job(f"talk-{number}", "speech", "speech-h100", gpus=4)) for number in range(4)]
    settles_at(cluster, {"speech": 12})
    [research] = (row for row in report(cluster)["report"]["departments"][0]["pools"] if row["pool"] == "h100")
    assert [research[name] for name in ("promised", "in_use", "waiting")] == [12, 12, 4]

    assert "update Queue h100.gpufleet" in in_process(cluster, mounted_secret(cluster, tmp_path / "settings"))[0]
    jobs.append(cluster.submit(kai_job("late", "vision", "vision-h100", gpus=4)))
    settles_at(cluster, {"speech": 12}, 6)
    cluster.converge({**given, "gpufleet_now": window["until"]})
    assert cluster.wait_running(jobs[-1])


def test_the_settings_reach_the_running_scheduler(cluster):
    container = cluster.get("Deployment", "kai-scheduler-h100", NAMESPACE)["spec"]["template"]["spec"]["containers"][0]
    assert {"--partition-label-value=h100", "--log-json"} <= set(container["args"])
    configuration = cluster.get("ConfigMap", "kai-scheduler-h100", NAMESPACE)["data"]["config.yaml"]
    for line in ("cpu: spread", "gpu: binpack", "allocate: 100", "reclaim: 20", "defaultReclaimMinRuntime: 10m"):
        assert line in configuration
    assert cluster.get("Queue", "vision-h100")["spec"] == {
        "parentQueue": "h100.gpufleet",
        "resources": {
            "gpu": {"quota": 8, "limit": 12, "overQuotaWeight": 1},
            "cpu": {"quota": 192_000, "limit": 288_000, "overQuotaWeight": 1},
            "memory": {"quota": 2_199_023.255552, "limit": 3_298_534.883328, "overQuotaWeight": 1},
        },
    }


def test_a_team_borrows_up_to_its_cap_and_not_one_gpu_more(cluster, busy):
    own, more = busy
    assert cluster.wait_running(own)[0].startswith("h100-")
    assert "it uses 12 of at most 12 nvidia.com/gpu" in explained(cluster, more, "quota", "OverLimit")
    assert "nodeName" not in cluster.pods(more)[0]["spec"]
    explained(cluster, own, "running")

    # The GPUs that it is denied are free.
    line, teams = reported(cluster, variables(), "h100")
    assert figures(line, "installed promised in_use borrowed unqueued free waiting") == [16, 16, 14, 4, 0, 2, 1]
    assert figures(teams["vision"], "promised in_use borrowed admitted_jobs waiting_jobs") == [8, 12, 4, 2, 1]
    assert figures(teams["speech"], "promised in_use unused") == [8, 2, 6]


def test_explain_names_the_other_causes(cluster, busy):
    huge = cluster.submit(kai_job("huge", "vision", "vision-h100", gpus=13))
    explained(cluster, huge, "never_fits", "can get at most 12")
    crowded = cluster.submit(kai_job("crowded", "speech", "speech-h100", gpus=4))
    explained(cluster, crowded, "pods_unplaced", "none has more than 2 free")
    # No policy guards the namespace default.
    explained(cluster, cluster.submit(kai_job("lost", "default", "speech-h100", pool=None)), "no_shard")
    typo = cluster.submit(kai_job("typo", "default", "speech-h10"))
    explained(cluster, typo, "queue_missing", "Did you mean 'speech-h100'?")


def test_a_job_starts_once_its_shard_is_mended(cluster):
    cluster.box.kubectl("cordon", *cluster.names("Node"))
    try:
        [pod] = (name for name in cluster.names("Pod", NAMESPACE) if name.startswith("kai-scheduler-h100"))
        cluster.delete("Pod", pod, NAMESPACE)
        wait_for("the shard to fail", lambda: not is_true(cluster.get("SchedulingShard", "h100"), "Ready"), 30)
        stuck = cluster.submit(kai_job("stuck", "vision", "vision-h100"))
        explained(cluster, stuck, "kai_down", "The shard of h100 is not Ready")
    finally:
        cluster.box.kubectl("uncordon", *cluster.names("Node"))
    assert cluster.wait_running(stuck)


def test_kueue_still_serves_the_other_pools(cluster):
    assert cluster.wait_running(cluster.submit(job("queued", "speech", "speech", {GPU: 4}))) == ["a100-1"]
    assert "must name a queue" in refusal(cluster.api, job("unqueued", "speech", None, {GPU: 1}))


def kinds_of(made):
    """The same pods and labels, as each kind that can carry them."""
    labels, template = made["metadata"]["labels"], made["spec"]["template"]
    deployment = service("Deployment", "serve", "vision")
    deployment["spec"]["template"]["spec"] = {**template["spec"], "restartPolicy": "Always"}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": made["metadata"], "spec": template["spec"]}
    return [
        made,
        cron_job(made),
        pod,
        *(labelled(o, labels) for o in (deployment, job_set("set", "vision", None, (1, made)))),
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, None),
        ({"queue": None}, "the labels kai.scheduler/queue=vision-h100 and kai.scheduler/node-pool=h100"),
        ({"queue": "speech-h100"}, 'The KAI queue "speech-h100" is not a queue of the namespace vision'),
        ({"queue": "h100.gpufleet"}, "is not a queue of the namespace vision"),
        ({"pool": None}, "the label kai.scheduler/node-pool=h100"),
        ({"pool": "a100"}, "No shard would ever see this"),
        # Two policies refuse this, and the API server names either.
        ({"nodeName": "h100-1"}, "nodeName"),
        ({"scheduler": "default-scheduler"}, "schedulerName: kai-scheduler"),
    ],
)
def test_policies_accept_kai_work_and_say_what_is_missing(cluster, arguments, words):
    for obj in kinds_of(kai_job("work", "vision", **{"queue": "vision-h100", **arguments})):
        verdict = refusal(cluster.api, obj)
        assert verdict is None if words is None else words in (verdict or ""), (obj["kind"], verdict)


def test_policies_close_the_side_doors(cluster):
    both = kai_job("both", "vision", "vision-h100")
    both["metadata"]["labels"][QUEUE_LABEL] = "vision"
    assert "either Kueue or KAI" in refusal(cluster.api, both)

    # KAI believes the owner's label over the pod's.
    masked = kai_job("masked", "vision", "speech-h100")
    masked["spec"]["template"]["metadata"] = {"labels": ROUTE}
    assert "speech-h100" in refusal(cluster.api, masked)
    assert refusal(cluster.api, labelled(masked, {})) is None

    parts = [(1, kai_job("a", "vision", None)), (1, job("b", "vision", None, {GPU: 8}))]
    assert "in every pod template" in refusal(cluster.api, labelled(job_set("mixed", "vision", None, *parts), ROUTE))
    cluster.submit(kai_job("more", "vision", "vision-h100"))
    relabel = {"metadata": {"labels": {KAI_QUEUE: "speech-h100"}}}
    assert "speech-h100" in denial(cluster.patch, "Job", "more", relabel, "vision")

    # An owner of a kind that no policy knows.
    owner = cluster.create("ConfigMap", "owner", "vision", labels={**ROUTE, KAI_QUEUE: "speech-h100"})
    pod = kinds_of(kai_job("stray", "vision", "vision-h100"))[2]
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"]}
    pod = create(cluster.api, {**pod, "metadata": {**pod["metadata"], "ownerReferences": [reference]}})
    events = "/api/v1/namespaces/vision/events"
    wait_for("the PodGroup to be refused", lambda: "gpufleet-kai-groups" in str(cluster.api.list(events)), 60)
    advice = f"again with the labels {KAI_QUEUE}=vision-h100 and {KAI_POOL}=h100"
    assert advice in explained(cluster, pod, "no_shard", "made no PodGroup")
    assert cluster.wait_running(cluster.submit(labelled(kai_job("again", "vision", None), ROUTE)))


def test_a_job_set_runs_and_a_tainted_pool_asks_for_a_toleration(cluster):
    create(
        cluster.api,
        labelled(
            job_set("set", "speech", None, (2, kai_job("part", "speech", None))), {**ROUTE, KAI_QUEUE: "speech-h100"}
        ),
    )
    running = {"labelSelector": "jobset.sigs.k8s.io/jobset-name=set", "fieldSelector": "status.phase=Running"}
    wait_for("both pods to run", lambda: len(cluster.list("Pod", "speech", **running)) == 2, 90)

    cluster.converge(variables({"taint": True}))
    words = refusal(cluster.api, kai_job("work", "vision", "vision-h100", tolerations=[]))
    assert "Give its pods {key: gpufleet/pool, operator: Exists} as tolerations" in words
    for how in ({"operator": "Exists"}, {"value": "h100"}):
        tolerations = [{"key": "gpufleet/pool", **how}]
        assert refusal(cluster.api, kai_job("work", "vision", "vision-h100", tolerations=tolerations)) is None
    cluster.converge(variables())


def test_service_annotations_survive_the_operator_and_are_taken_back(cluster):
    expected = dict.fromkeys(
        ("admission", "binder", "kai-scheduler-h100", "podgroup-controller", "queue-controller"), "true"
    )
    assert annotated(cluster) == expected
    for name in ("binder", "kai-scheduler-h100"):
        cluster.patch("Service", name, {"spec": {"selector": {"app": "broken"}}}, NAMESPACE)
        cluster.patch(
            "Config" if name == "binder" else "SchedulingShard",
            "kai-config" if name == "binder" else "h100",
            {"metadata": {"labels": {"poke": "1"}}},
        )
    wait_for("the operator to rewrite the Services", lambda: "broken" not in str(cluster.list("Service", NAMESPACE)))
    assert annotated(cluster) == expected
    cluster.assert_converged(variables())

    other = variables(kai_config={"json_logs": True, "service_annotations": {"example.com/team": "{{ ops }}"}})
    assert len(cluster.converge(other).changes) == 5
    assert set(annotated(cluster).values()) == {None}
    assert set(annotated(cluster, "example.com/team").values()) == {"{{ ops }}"}
    assert annotated(cluster, "prometheus.io/scrape")["kai-scheduler-h100"] == "true"
    cluster.converge(variables())


def test_hand_edits_are_repaired(cluster):
    cluster.patch("Queue", "vision-h100", {"spec": {"resources": {"gpu": {"limit": 99}}}})
    cluster.patch("ClusterRole", "kai-binder", {"rules": cluster.get("ClusterRole", "kai-binder")["rules"][1:]})
    assert cluster.converge(variables()).changes == ["update ClusterRole kai-binder", "update Queue vision-h100"]
    cluster.assert_converged(variables())


def test_queues_that_hold_work_are_not_removed_or_renamed(cluster, busy):
    message = cluster.refusal(variables(teams=["speech"]))
    assert "Queue vision-h100: would be removed, but holds 3 jobs: Job vision/borrowed, Job vision/more" in message
    assert "would be removed, but holds" in cluster.refusal(variables({"scheduler": "kueue", "shard": None}))
    assert "new scheduler name" in cluster.refusal(variables(kai_config={"scheduler_name": "other"}))
    assert "cannot be moved" in cluster.refusal(variables(kai_config={"namespace": "elsewhere"}))
    with pytest.raises(Failure, match="Queue vision-h100: would be removed"):
        uninstall(cluster)


def test_a_busy_shard_keeps_its_nodes_whatever_is_pruned_or_tagged(cluster, busy):
    plain = {"scheduler": "kueue", "shard": None}
    assert "Queue vision-h100: would lose all its nodes" in cluster.refusal(variables(plain, prune=False))
    assert "Queue vision-h100: would lose all its nodes" in cluster.refusal(variables(plain), ["node_pools"])
    for pool in ({"taint": True}, {"selector": "kubernetes.io/hostname=h100-1"}):
        outcome = cluster.converge(variables(pool), ["node_pools"], check=True)
        assert "Pool h100 loses nodes or gains a taint under" in "\n".join(outcome.warnings)
    renamed = variables(kai_config={"scheduler_name": "other", "pool_label": "example.com/shard"})
    cluster.assert_converged(renamed, ["node_pools", "admission"])
    assert "variables were loaded" in cluster.refusal(variables(teams=[], allow=["drain"]), ["kai"])


def test_the_quota_of_a_team_that_is_kept_is_not_promised_again(cluster):
    message = cluster.refusal(variables(teams=[{"name": "vision", "quota": {"h100": 16}}], prune=False), ["kai"])
    assert "8 at Queue speech-h100 (not in the inventory)" in message
    cluster.assert_converged(variables(teams=variables()["gpufleet_teams"][:1], prune=False), ["kai"])


def test_a_service_can_leave_kai_and_one_in_another_queue_is_named(cluster):
    _, cron, _, deployment, _ = kinds_of(kai_job("serve", "vision", "vision-h100"))
    assert "Give spec.jobTemplate.metadata the labels" in refusal(cluster.api, cron_job(kai_job("c", "vision", None)))
    deployment["spec"]["replicas"] = 0
    to_kueue = {"labels": {**dict.fromkeys(ROUTE), QUEUE_LABEL: "vision"}}
    default = {"template": {"spec": {"schedulerName": "default-scheduler"}}}
    leaving = {"metadata": to_kueue, "spec": default}
    for obj, patch in ((deployment, leaving), (cron, {"spec": {"jobTemplate": leaving}})):
        create(cluster.api, obj)
        assert denial(
            cluster.api.patch,
            path(obj),
            {"spec": default} if obj is deployment else {"spec": {"jobTemplate": {"spec": default}}},
        )
        assert denial(cluster.api.patch, path(obj), patch) is None
        cluster.api.delete(path(obj))

    cluster.create("Namespace", "nlp")
    create(cluster.api, {**deployment, "metadata": {**deployment["metadata"], "namespace": "nlp"}})
    outcome = cluster.converge(variables(teams=[*variables()["gpufleet_teams"], "nlp"]), check=True)
    assert "so their next pods will not start: Deployment nlp/serve" in "\n".join(outcome.warnings)


def test_an_upgrade_is_checked_first_disturbs_nothing_and_converges(cluster, busy):
    assert "is v0.17.0, but gpufleet_kai_chart names v0.16.9" in cluster.refusal(variables(kai_version="v0.17.0"))
    with pytest.raises(Failure, match="gpufleet_kai_helm_values: the server refuses Config kai-config"):
        cluster.converge(variables(kai_helm_values={"binder": {"resources": {"requests": {"cpu": 0.25}}}}), check=True)

    def identities():
        accounts, pods = cluster.list("ServiceAccount", "kai-resource-reservation"), cluster.list("Pod", "vision")
        assert accounts
        assert len(pods) == 3
        return [obj["metadata"]["uid"] for obj in (*accounts, *pods)]

    before, upgraded = identities(), variables(kai_helm_values={"binder": {"resources": {"requests": {"cpu": "250m"}}}})
    assert "update 1 Helm release" in cluster.site(upgraded).text
    assert cluster.get("Config", "kai-config")["spec"]["binder"]["service"]["resources"]["requests"] == {"cpu": "250m"}
    cluster.assert_converged(upgraded)
    assert identities() == before
    cluster.assert_converged(variables(kai_install="external"))


def test_pruning_gives_the_pool_to_kueue_and_kai_comes_back_with_other_names_and_is_uninstalled(cluster):
    def kai_policies():
        return [name for name in cluster.names("ValidatingAdmissionPolicy") if "kai" in name]

    assert kai_policies()
    assert cluster.list("Secret", NAMESPACE, labelSelector="owner=helm")
    plain = variables({"scheduler": "kueue", "shard": None})
    run = cluster.site(plain)
    assert run.changed
    assert [cluster.names(kind) for kind in ("Config", "SchedulingShard", "Queue")] == [[], [], []]
    wait_for("KAI's services to go", lambda: not cluster.list("Deployment", NAMESPACE), 90)
    assert cluster.list("Secret", NAMESPACE, labelSelector="owner=helm") == []
    assert KAI_POOL not in cluster.get("Node", "h100-1")["metadata"]["labels"]
    assert kai_policies() == []
    assert cluster.quota("vision", "h100", GPU) == "8"
    cluster.assert_converged(plain)

    config = {"namespace": "gpu-scheduler", "scheduler_name": "gpus", "pool_label": "gpufleet/pool", "replicas": 2}
    cluster.site(variables(kai_config=config, kueue_helm_binary=str(programs.binary("helm4"))))
    cluster.assert_converged(variables(kai_config=config))
    assert cluster.get("Deployment", "gpus-h100", "gpu-scheduler")["spec"]["replicas"] == 2
    made = labelled(
        kai_job("train", "vision", None, scheduler="gpus"), {KAI_QUEUE: "vision-h100", "gpufleet/pool": "h100"}
    )
    cluster.wait_running(submitted := cluster.submit(made))

    cluster.box.complete_pod("vision", cluster.pods(submitted)[0]["metadata"]["name"])
    uninstall(cluster, {"gpufleet_kueue_install": "external"})
    assert [cluster.names(kind) for kind in ("Config", "SchedulingShard", "Queue")] == [[], [], []]
    assert cluster.get("Deployment", "kai-operator", "gpu-scheduler") is None
