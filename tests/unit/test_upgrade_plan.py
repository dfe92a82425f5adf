"""Which changes of release and configuration are refused, and which give a warning."""

import re
from dataclasses import replace

import pytest
from ansible_collections.gpufleet.kueue.plugins.module_utils._cluster.cluster import Cluster, Installation
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.helm.chart import Chart
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.kinds import KNOWN_KINDS
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.objects import Objects, new_object, with_stage_labels
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.install.release import release_of

from tests.support.planning import plan_of
from tests.support.releases import small_release

GROUPS = {kind.api_version.rpartition("/")[0]: ["v1"] for kind in KNOWN_KINDS.values()}


class Upgrade:
    def __init__(self, old, new, stored=None, controller=True, ours=True, helm=False, live=(), **variables):
        old, new = (small_release(item) if isinstance(item, str) else item for item in (old, new))
        old = [with_stage_labels(obj, "install") if ours else obj for obj in old]
        crds = [{**obj, "status": {"storedVersions": stored}} for obj in old[:2]]
        problems = Problems()
        before, release = release_of(old, "old", "", problems), release_of(new, "new", "", problems)
        release = replace(release, chart=Chart("helm", "chart", None) if helm else None)
        installed = Installation(before.deployment, before.version, before.config) if controller else None
        cluster = Cluster(groups=GROUPS, objects=Objects([*crds, *live]), installation=installed)
        given = {f"gpufleet_{name}": value for name, value in variables.items()}
        self.plan = plan_of(given, cluster, ["install"], problems, release)
        self.errors, self.warnings = "\n".join(map(str, problems.errors)), "\n".join(problems.warnings)
        self.steps = re.findall(r"^  \d\. (.*)", self.errors, re.MULTILINE)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("v0.10.2", "v0.12.0"),
        ("v0.14.0", "v0.19.2"),
        ("v0.15.8", "v0.17.0"),
        ("v0.17.0", "v0.17.0"),
        ("v0.19.2", "v0.20.0"),
    ],
)
def test_safe_upgrades_pass(old, new):
    assert Upgrade(old, new).errors == ""


@pytest.mark.parametrize(("old", "new"), [("v0.19.2", "v0.17.0"), ("v0.17.2", "v0.17.0"), ("v0.16.0", "v0.15.8")])
def test_a_downgrade_is_refused_with_the_way_back(old, new):
    upgrade = Upgrade(old, new)
    assert f"{new} would be a downgrade from {old}" in upgrade.errors
    assert "gpufleet.kueue.uninstall" in upgrade.steps[1]


def test_crds_alone_reveal_a_downgrade_or_a_jump():
    assert "downgrade from the CRDs of a later release" in Upgrade("v0.17.0", "v0.15.8", controller=False).errors
    assert "cohorts may be stored as v1alpha1" in Upgrade("v0.10.2", "v0.19.2", controller=False).errors


def test_the_way_from_0_10_to_0_20_is_listed_in_order():
    words = ["Save", "Delete their CRDs", "v0.19.2", "migrate_storage", "v0.20.0", "Restore"]
    steps = Upgrade("v0.10.2", "v0.20.0").steps
    assert [word in step for word, step in zip(words, steps, strict=True)] == [True] * 6


def test_0_20_needs_the_migration_only_while_v1beta1_is_stored():
    assert Upgrade("v0.19.2", "v0.20.0", stored=["v1beta1", "v1beta2"]).steps == [
        "Run the playbook gpufleet.kueue.migrate_storage.",
        "Run site.yml with v0.20.0.",
    ]


def test_helm_must_stop_at_the_first_release_that_converts():
    assert Upgrade("v0.14.0", "v0.19.2", helm=True).steps[0] == "Run site.yml with a v0.15 release."
    assert Upgrade("v0.15.8", "v0.19.2", helm=True).steps == []


def test_frameworks_that_come_and_go_are_announced_unless_the_inventory_keeps_them():
    kept = ["batch/job", "kubeflow.org/pytorchjob"]
    old, new = small_release("v0.15.8", kept), small_release("v0.17.0", ["batch/job", "pod", "deployment"])
    assert "no longer manage kubeflow.org/pytorchjob" in Upgrade(old, new).warnings
    assert "also manage pod, deployment" in Upgrade(old, new).warnings
    assert Upgrade(old, new, kueue_config={"integrations": {"frameworks": kept}}).warnings == ""


def test_a_priority_class_named_default_is_announced_for_0_20():
    assert (
        "named default" in Upgrade("v0.19.2", "v0.20.0", live=[new_object("WorkloadPriorityClass", "default")]).warnings
    )
    assert Upgrade("v0.19.2", "v0.20.0").warnings == ""


def test_adoption_names_the_settings_that_it_would_lose():
    theirs = small_release(
        "v0.17.0", config={"waitForPodsReady": {"timeout": "5m"}}, arguments=["--feature-gates=X=true"]
    )
    warnings = Upgrade(theirs, "v0.17.0", ours=False).warnings
    assert "of its configuration: waitForPodsReady." in warnings
    assert "drops the feature gates X" in warnings
    copied = {"waitForPodsReady": {"timeout": "5m"}, "featureGates": {"X": True}}
    assert Upgrade(theirs, "v0.17.0", ours=False, kueue_config=copied).warnings == ""


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"waitForPodReady": {}}, "Did you mean 'waitForPodsReady'?"),
        ({"integrations": {"frameworks": ["batch/jobs"]}}, "Did you mean 'batch/job'?"),
        ({"featureGates": {"LendingLimit": True}}, "is gone from v0.19.2"),
        ({"fairSharing": {"enable": True}}, "is gone from this release's Configuration"),
        ({"managedJobsNamespaceSelector": {"matchLabels": {}}}, "selects kube-system"),
        ({"managedJobsNamespaceSelector": {"matchExpressions": [{"key": "a"}]}}, "managedJobsNamespaceSelector"),
    ],
)
def test_a_configuration_that_would_stop_the_controller_is_refused(config, cause):
    assert cause in Upgrade("v0.19.2", "v0.19.2", kueue_config=config).errors


def test_gates_in_both_places_are_refused():
    release = small_release("v0.17.0", arguments=["--feature-gates=X=true"])
    assert (
        "refuses to start with both" in Upgrade("v0.17.0", release, kueue_config={"featureGates": {"Y": True}}).errors
    )


def test_a_selector_of_ones_own_scopes_the_webhooks_too():
    config = {"managedJobsNamespaceSelector": {"matchLabels": {"queued": "yes"}, "matchExpressions": None}}
    upgrade = Upgrade("v0.17.0", "v0.17.0", kueue_config=config)
    webhook = upgrade.plan.desired["install"].objects[-1]["webhooks"][0]
    assert (upgrade.errors, webhook["namespaceSelector"]) == ("", {"matchLabels": {"queued": "yes"}})
