"""The per-object modules against a real API server: first without Kueue's controller, then with it."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.client import Client
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.connection import connect
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._objects import manage
from ansible_collections.gpufleet.kueue.plugins.module_utils._objects.info import queue_info
from ansible_collections.gpufleet.kueue.plugins.module_utils._objects.request import argument_spec

from tests.support.cluster import started
from tests.support.crds import wait_established
from tests.support.upstream import kueue_asset
from tools.driver.jobs import GPU, job
from tools.sandbox import fleet, wait_for
from tools.sandbox.api import ApiError

MANAGED_BY = "app.kubernetes.io/managed-by"
CHECK = {"api_group": "kueue.x-k8s.io", "kind": "ProvisioningRequestConfig", "name": "gpus"}


class Modules:
    """The modules' code in this process, which saves Ansible's second for each call."""

    def __init__(self, cluster):
        self.cluster = cluster

    def _client(self, seconds=60):
        return Client(connect({"kubeconfig": str(self.cluster.box.kubeconfig)}), seconds)

    def attempt(self, kind, name, check=False, **options):
        defaults, problems = {key: option.get("default") for key, option in argument_spec(kind).items()}, Problems()
        params = {**defaults, "name": name, "wait_timeout": 60, **options}
        return {**manage.manage(kind, params, self._client, check, problems), "warnings": " ".join(problems.warnings)}

    def run(self, kind, name, **options):
        result = self.attempt(kind, name, **options)
        assert not result.get("failed"), result["msg"]
        return result

    def change(self, kind, name, **options):
        """Check mode predicts the change, a real run makes it, and the next writes nothing."""
        with self.cluster.no_writes():
            predicted = self.run(kind, name, check=True, **options)
        result = self.run(kind, name, **options)
        assert result["changed"]
        assert (result["changes"], result["diff"]) == (predicted["changes"], predicted["diff"])
        self.converged(kind, name, **options)
        return result

    def converged(self, kind, name, **options):
        with self.cluster.no_writes():
            assert self.run(kind, name, **options)["changes"] == []

    def refusal(self, kind, name, **options):
        with self.cluster.no_writes():
            result = self.attempt(kind, name, **options)
        assert result.get("failed")
        assert not result["changed"]
        assert "gpufleet_" not in result["msg"]
        return result["msg"]

    def info(self, check=False, **filters):
        return queue_info(filters, self._client, check, Problems())

    def queue(self, name):
        """A flavor, a ClusterQueue, a namespace and a LocalQueue, all of this name."""
        self.run("ResourceFlavor", name)
        self.run("ClusterQueue", name, quotas={name: {GPU: 1, "cpu": 8, "memory": "64Gi"}})
        self.run("LocalQueue", name, namespace=name, cluster_queue=name, create_namespace=True)


@pytest.fixture
def modules(cluster):
    return Modules(cluster)


class TestWithoutController:
    @pytest.fixture(scope="class")
    @staticmethod
    def cluster(tmp_path_factory):
        options = {"kueue": False, "scheduler": False, "kubelet": False, "controller_manager": False}
        with started(tmp_path_factory, **options) as cluster:
            cluster.kueue_version = "v1beta1"
            yield cluster

    def test_before_any_crd_and_then_on_those_of_0_10(self, cluster, modules):
        queue = {"quotas": {"f": {GPU: {"nominal": 8, "borrowing_limit": 2}}}, "cohort": "c", "wait": False}
        with cluster.no_writes():
            predicted = modules.run("ClusterQueue", "q", check=True, **queue)
            assert modules.run("ClusterQueue", "q", check=True, spec={"resourceGroups": "odd"})["changed"]
            assert modules.run("LocalQueue", "q", check=True, namespace="n", cluster_queue="q")["changed"]
            assert modules.info(check=True)["cluster_queues"] == []
        assert predicted["changes"] == ["create ClusterQueue q"]
        assert "Kueue is not installed" in predicted["warnings"]
        assert "gpufleet.kueue.install" in modules.refusal("ClusterQueue", "q", **queue)
        modules.converged("ClusterQueue", "q", state="absent")
        with pytest.raises(Failure, match="Kueue is not installed"):
            modules.info()

        documents = yaml.load_all(kueue_asset("v0.10.2").read_text(), yaml.CSafeLoader)
        for crd in (document for document in documents if document["kind"] == "CustomResourceDefinition"):
            cluster.api.apply(cluster.path(crd["kind"], crd["metadata"]["name"]), crd)
        wait_established(cluster)

        queue["spec"] = {"flavorFungibility": {"whenCanPreempt": "MayStopSearch"}}
        objects = [
            ("Topology", "t", {"levels": "zone, kubernetes.io/hostname"}),
            ("ResourceFlavor", "f", {"node_labels": {"a": "b"}, "topology": "t", "tolerations": "a=b"}),
            ("Cohort", "c", {"parent": "root", "quotas": {"f": {GPU: 4}}}),
            ("AdmissionCheck", "a", {"controller_name": "example.com/a", "parameters": CHECK}),
            ("WorkloadPriorityClass", "p", {"spec": {"value": "10"}}),
            ("ClusterQueue", "q", {**queue, "admission_checks": "a"}),
            ("LocalQueue", "l", {"namespace": "default", "cluster_queue": "q", "wait": False}),
        ]
        for kind, name, options in objects:
            modules.change(kind, name, **options)
        spec = cluster.get("ClusterQueue", "q")["spec"]
        assert (spec["cohort"], spec["flavorFungibility"]["whenCanPreempt"]) == ("c", "Preempt")
        assert "no such field" in modules.refusal("Cohort", "d", fair_sharing_weight=2)
        waited = modules.refusal("ClusterQueue", "q", **{**queue, "wait": True}, admission_checks="a", wait_timeout=1)
        assert "Kueue has not looked at it yet" in waited

        usage = {"flavorUsage": [{"name": "f", "resources": [{"name": GPU, "total": "2"}]}]}
        cluster.api.patch(cluster.path("LocalQueue", "l", "default") + "/status", {"status": usage})
        info = modules.info()
        assert (info["api_version"], info["cluster_queues"][0]["cohort"]) == ("kueue.x-k8s.io/v1beta1", "c")
        assert info["local_queues"][0]["usage"] == {"f": {GPU: "2"}}
        assert [(cohort["name"], cohort["parent"]) for cohort in info["cohorts"]] == [("c", "root"), ("root", None)]
        for kind, name, options in [objects[i] for i in (6, 5, 4, 3, 2, 1, 0)]:
            modules.change(kind, name, **options, state="absent")


def playbook(cluster, tasks, *arguments, **options):
    """The inventory's credentials are useless here, so only module_defaults can make the run work."""
    defaults = {
        "group/gpufleet.kueue.kueue": {"kubeconfig": str(cluster.box.kubeconfig)},
        "group/gpufleet.kueue.kueue_objects": {"labels": {"from": "defaults"}},
    }
    play = {"hosts": "all", "gather_facts": False, "collections": ["gpufleet.kueue"], "module_defaults": defaults}
    path = cluster.write("play.yml", yaml.safe_dump([{**play, "tasks": tasks}], sort_keys=False))
    return cluster.playbook(path, {"gpufleet_kubeconfig": "/no/such/file"}, *arguments, **options)


class TestWithKueue:
    @pytest.fixture(scope="class")
    @staticmethod
    def cluster(tmp_path_factory):
        with started(tmp_path_factory, fleet.mixed()) as cluster:
            cluster.converge()
            yield cluster

    def test_a_playbook_is_predicted_applied_and_then_converged(self, cluster):
        quotas = {"z-first": {GPU: {"nominal": 8, "borrowing_limit": 2}}, "a-second": {GPU: 8.0}}
        # Each call costs seconds, so these run once. The tests in process cover their check mode and convergence.
        others = [
            {"gpufleet.kueue.topology": {"name": "play", "levels": ["kubernetes.io/hostname"]}},
            {"cohort": {"name": "play", "wait": None}},
            {"workload_priority_class": {"name": "play", "value": "100", "description": "First"}},
            {"admission_check": {"name": "play", "controller_name": "example.com/x", "parameters": CHECK}},
        ]
        tasks = [
            {"resource_flavor": {"name": "{{ item }}"}, "loop": list(quotas)},
            {"cluster_queue": {"name": "play", "cohort": "play", "quotas": quotas}},
            {"local_queue": {"name": "play", "namespace": "play", "cluster_queue": "play", "create_namespace": "yes"}},
        ]
        predicted = playbook(cluster, tasks, "--check", "--diff")
        assert (predicted.changed, predicted.writes) == (3, [])
        assert "+  cohortName: play" in predicted.output

        assert playbook(cluster, others + tasks).changed == 7
        assert cluster.get("ClusterQueue", "play")["metadata"]["labels"] == {"from": "defaults"}

        expected = "info.cluster_queues[0].flavors == ['z-first', 'a-second'] and info.local_queues[0].active"
        tasks += [{"queue_info": {"name": "play"}, "register": "info"}, {"assert": {"that": expected}}]
        again = playbook(cluster, tasks[1:])
        assert (again.changed, again.writes) == (0, [])

    def test_what_yaml_made_ambiguous_is_refused_in_a_playbook(self, cluster):
        options = yaml.safe_load("{name: no, node_labels: {cuda: 1.10, on: x}, annotations: {until: 2030-01-01}}")
        tasks = [{"gpufleet.kueue.queue_info": {}}, {"gpufleet.kueue.resource_flavor": options}]
        run = cluster.tasks(tasks, ok=False)
        assert run.writes == []
        assert "ok=1" in run.text
        for place in ("name", "node_labels.cuda", "node_labels.True", "annotations.until"):
            assert f"{place}: YAML read this as" in run.text

    def test_no_spelling_or_api_version_is_a_change_but_a_hand_edit_is(self, cluster, modules):
        modules.run("ResourceFlavor", "spelt")
        options = {"quotas": {"spelt": {"cpu": "12000m", "memory": "1024Gi"}}, "cohort": "c"}
        options |= {"when_can_preempt": "may_stop_search", "fair_sharing_weight": 0.5}
        modules.change("ClusterQueue", "spelt", **options)
        resources = [{"name": "memory", "nominalQuota": 2**40}, {"name": "cpu", "nominalQuota": 12}]
        spec = {
            "cohort": "c",
            "fairSharing": {"weight": "500m"},
            "flavorFungibility": {"whenCanPreempt": "Preempt"},
            "resourceGroups": [
                {"coveredResources": ["cpu", "memory"], "flavors": [{"name": "spelt", "resources": resources}]}
            ],
        }
        modules.converged("ClusterQueue", "spelt", spec=spec)
        cluster.patch("ClusterQueue", "spelt", {"spec": {"cohortName": "edited"}})
        assert "edited" in modules.change("ClusterQueue", "spelt", **options)["diff"][0]["before"]
        assert "would remove all quota" in modules.refusal("ClusterQueue", "spelt", stop_policy="hold")
        limited = {"spelt": {"cpu": {"borrowing_limit": 1}}}
        assert "quotas (as spec.resourceGroups[0]" in modules.refusal("ClusterQueue", "spelt", quotas=limited)
        modules.change("ClusterQueue", "spelt", quotas={})
        assert not cluster.get("ClusterQueue", "spelt")["spec"].get("resourceGroups")

    def test_an_unlabelled_object_is_managed_and_keeps_its_selector(self, cluster, modules):
        selector = {"matchLabels": {"team": "a"}}
        cluster.create("ClusterQueue", "theirs", labels={"a": "b"}, spec={"namespaceSelector": selector})
        modules.converged("ClusterQueue", "theirs")
        queue = modules.change("ClusterQueue", "theirs", cohort="c")["resource"]
        assert (queue["spec"]["namespaceSelector"], queue["metadata"]["labels"]) == (selector, {"a": "b"})
        opened = modules.change("ClusterQueue", "theirs", namespace_selector={})["resource"]
        assert opened["spec"]["namespaceSelector"] == {}

    def test_a_wait_that_cannot_succeed_gives_kueues_reason(self, modules, monkeypatch):
        monkeypatch.setattr(manage, "HOPELESS_WAIT_SECONDS", 1)
        modules.run("ResourceFlavor", "typo")

        def failure(kind, **options):
            results = []

            def explained():
                results.append(modules.attempt(kind, "typo", **options))
                return "FlavorNotFound" in results[-1]["msg"]

            wait_for("Kueue's reason", explained)
            assert results[0]["changed"]
            assert results[-1]["failed"]
            return results[-1]["msg"]

        assert "Did you mean 'typo'?" in failure("ClusterQueue", quotas={"typpo": {GPU: 1}})
        local = {"namespace": "default", "cluster_queue": "typo"}
        assert "ClusterQueue typo is not Active" in failure("LocalQueue", **local)
        modules.change("ClusterQueue", "typo", quotas={"typo": {GPU: 1}}, stop_policy="hold")
        assert "has a stopPolicy" in modules.run("LocalQueue", "typo", **local)["warnings"]

    def test_what_is_in_use_is_neither_deleted_nor_replaced(self, cluster, modules):
        flavor = {"node_labels": {"a": "b"}, "topology": "used"}
        modules.run("Topology", "used", levels="zone")
        modules.run("ResourceFlavor", "used", **flavor)
        modules.run("AdmissionCheck", "used", controller_name="example.com/a")
        modules.run("ClusterQueue", "used", quotas={"used": {GPU: 1}}, admission_checks="used", wait=False)
        changes = {
            "AdmissionCheck": ("ClusterQueue", {"controller_name": "example.com/b"}),
            "ResourceFlavor": ("ClusterQueue", {"node_labels": {"a": "c"}}),
            "Topology": ("ResourceFlavor", {"levels": "rack"}),
        }
        for kind, (user, options) in changes.items():
            assert f"used by {user} used" in modules.refusal(kind, "used", state="absent")
            assert f"used by {user} used" in modules.refusal(kind, "used", **options, allow="replace")
            assert "earlier task" in modules.run(kind, "used", state="absent", check=True)["warnings"]
        modules.change("ClusterQueue", "used", state="absent")
        for kind, (_, options) in changes.items():
            assert "add `replace` to allow" in modules.refusal(kind, "used", **options)
            assert modules.change(kind, "used", **options, allow="replace")["changes"] == [f"replace {kind} used"]
            modules.change(kind, "used", state="absent")
            assert cluster.get(kind, "used") is None

    def test_a_cohort_cycle_is_refused(self, modules):
        modules.change("Cohort", "low", parent="high")
        assert "high > low > high" in modules.refusal("Cohort", "high", parent="low")

    def test_work_is_reported_and_only_evicted_with_consent(self, cluster, modules):
        modules.queue("busy")
        modules.queue("spare")
        first = cluster.submit(job("first", "busy", "busy", {GPU: 1}))
        wait_for("the first job to be admitted", lambda: cluster.flavor(first))
        cluster.wait_pending(cluster.submit(job("second", "busy", "busy", {GPU: 1})))

        def counted():
            (queue,) = modules.info(namespace="busy")["cluster_queues"]
            return (queue["pending"], queue["admitted"], queue["local_queues"][0]["admitted"]) == (1, 1, 1) and queue

        queue = wait_for("Kueue to count the jobs", counted)
        assert (queue["reason"], queue["quotas"]["busy"]["memory"]["used"]) == ("Ready", "1Gi")
        assert queue["local_queues"][0]["usage"]["busy"][GPU] == "1"

        moved = {"namespace": "busy", "cluster_queue": "spare"}
        for refusal in (
            modules.refusal("ClusterQueue", "busy", state="absent"),
            modules.refusal("LocalQueue", "busy", namespace="busy", state="absent"),
            modules.refusal("LocalQueue", "busy", **moved, allow="replace"),
        ):
            assert "Job busy/first (admitted), Job busy/second (pending)" in refusal
        changes = modules.change("LocalQueue", "busy", **moved, allow="replace, drain")["changes"]
        assert [change.split()[0] for change in changes] == ["evict", "replace"]
        wait_for("a job to move", lambda: modules.info(name="spare")["cluster_queues"][0]["admitted"])
        modules.change("ClusterQueue", "spare", state="absent", allow=["drain"])
        assert cluster.get("ClusterQueue", "spare") is None
        assert [item["spec"]["suspend"] for item in cluster.list("Job", "busy")] == [True, True]

    def test_local_queues_written_at_once_all_reach_the_namespaces_list(self, cluster, modules):
        modules.run("ClusterQueue", "listed")
        options = {"namespace": "listed", "cluster_queue": "listed", "wait": False}
        assert "Set create_namespace" in modules.refusal("LocalQueue", "a", **options)
        cluster.create("Namespace", "listed")
        modules.change("LocalQueue", "quiet", **options, label_namespace=False)
        assert "kueue-managed" not in cluster.get("Namespace", "listed")["metadata"]["labels"]
        cluster.patch("Namespace", "listed", {"metadata": {"annotations": {"gpufleet/queues": "other"}}})
        with ThreadPoolExecutor(6) as executor:
            list(executor.map(lambda name: modules.run("LocalQueue", name, **options), "fedcba"))
        modules.change("LocalQueue", "c", **options, state="absent")
        metadata = cluster.get("Namespace", "listed")["metadata"]
        assert metadata["labels"]["kueue-managed"] == "true"
        assert metadata["annotations"] == {
            "gpufleet/queues": "a,b,d,e,f,other",
            "gpufleet/owned": '{"labels":["kueue-managed"]}',
        }

    def test_site_and_the_modules_leave_each_others_objects_alone(self, cluster, modules):
        modules.queue("mine")
        classes = [{"name": name, "value": 1} for name in ("taken", "restored", "dropped")]
        cluster.converge({"gpufleet_priority_classes": classes})
        path = cluster.path("WorkloadPriorityClass", "restored")
        live = cluster.api.get(path)
        cluster.api.apply(path, {**live, "metadata": {"name": "restored", "labels": live["metadata"]["labels"]}})
        for name in ("taken", "restored"):
            for options in ({"value": 1}, {"state": "absent"}):
                assert "managed by site.yml" in modules.refusal("WorkloadPriorityClass", name, **options)
            adopted = modules.change("WorkloadPriorityClass", name, value=1, allow="adopt")["resource"]
            assert MANAGED_BY not in adopted["metadata"].get("labels", {})
        changes = cluster.converge().changes
        assert [change for change in changes if change.startswith("delete")] == ["delete WorkloadPriorityClass dropped"]
        modules.converged("LocalQueue", "mine", namespace="mine", cluster_queue="mine")
        cluster.assert_converged()

    def test_the_admission_policy_follows_a_local_queue(self, cluster, modules):
        def accepted(queue):
            try:
                body = job("probe", "gpufleet", queue, {GPU: 1})
                return cluster.api.create(cluster.path("Job", "", "gpufleet"), body, dry_run=True)
            except ApiError:
                return None

        def annotations():
            return cluster.get("Namespace", "gpufleet")["metadata"]["annotations"]

        options = {"namespace": "gpufleet", "cluster_queue": "gpufleet"}
        wait_for("the policy to refuse an unknown queue", lambda: not accepted("extra"))
        modules.change("LocalQueue", "extra", **options)
        wait_for("the policy to accept the new queue", lambda: accepted("extra"))
        cluster.assert_converged()
        assert "limits.gpufleet/gpufleet" in annotations()
        modules.change("LocalQueue", "gpufleet", **options, allow="adopt")
        assert "limits.gpufleet/gpufleet" not in annotations()
