"""Settings on which Kueue would not start."""

import pytest
import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.version import Version
from ansible_collections.gpufleet.kueue.plugins.module_utils._model.releases import PINNED_KUEUE
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.install.kueue_config import (
    merged_config,
    with_needs,
)
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.registry import STAGES, read_settings
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.resolve import needed_kueue_config

BASE = {"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration"}
OLDER = Version(0, 17, 0)


def checked(text, version=PINNED_KUEUE, base=BASE):
    problems = Problems()
    config = merged_config(base, yaml.safe_load(text), version, problems)
    return config, " ".join(map(str, problems.errors)), " ".join(problems.warnings)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("featureGates: {DRAExtendedResources: false}", "is gone from v0.19.2"),
        ("featureGates: {SanitizePodSets: true}", "is gone"),
        ("featureGates: {MultiKueueBatchJobWithManagedBy: true}", "is gone"),
        ("featureGates: {HierarchicalCohorts: false}", "is always true"),
        ("featureGates: {PartialAdmision: true}", "Did you mean 'PartialAdmission'"),
        ("featureGates: {PartialAdmision: }", "Did you mean 'PartialAdmission'"),
        ("featureGates: {TopologyAwareScheduling: false}", "TopologyAwareScheduling: is off, but TASProfileMixed"),
        ("featureGates: {KueueDRAIntegration: false}", "KueueDRAIntegrationExtendedResource"),
        ("featureGates: {UnadmittedWorkloadsExplicitStatus: true}", "UnadmittedWorkloadsObservability: is off"),
        ("integrations: {frameworks: [kubeflow.org/mxjob]}", "has had no"),
        ("waitForPodsReady: {timeout: 30}", "is not a duration"),
        ("waitForPodsReady: {enable: false}", "featureGates.DisableWaitForPodsReady"),
        ("waitForPodsReady: {requeuingStrategy: {timestamp: Now}}", "is not one of"),
        ("fairSharing: {preemptionStrategies: [LessThanInitialShare, LessThanOrEqualToFinalShare]}", "in this order"),
    ],
)
def test_what_would_crash_the_default_release_is_refused(text, cause):
    assert cause in checked(text)[1]


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ("tls: {curvePreferences: [29]}\nmultiKueue: {incrementalDispatcherConfig: {stepSize: 2}}", PINNED_KUEUE),
        ("featureGates: {VisibilityOnDemand: false, HierarchicalCohorts: true}", PINNED_KUEUE),
        ("featureGates: {SanitizePodSets: true, TopologyAwareScheduling: false, TASProfileMixed: false}", OLDER),
        ("integrations: {frameworks: [kubeflow.org/mxjob]}", Version(0, 10, 2)),
    ],
)
def test_what_a_release_accepts_passes_in_silence(text, version):
    assert checked(text, version)[1:] == ("", "")


def test_a_gate_that_is_newer_than_the_table_only_draws_a_warning():
    assert "does not know" in checked("featureGates: {BrandNew: true}", Version(0, 19, 9))[2]
    assert "no such feature gate" in checked("featureGates: {DisableWaitForPodsReady: true}", OLDER)[1]


@pytest.mark.parametrize(("version", "known"), [((16, 5), False), ((16, 6), True), ((17, 0), False), ((18, 0), True)])
def test_a_gate_that_came_with_patches_is_known_from_those_on(version, known):
    assert (checked("featureGates: {FinishOrphanedWorkloads: false}", Version(0, *version))[1] == "") == known


@pytest.mark.parametrize(
    ("given", "written"), [("1d", "24h"), ("1h 30m", "1h30m"), ("1.5h", "1.5h"), ("500ms", "500ms")]
)
def test_durations_are_written_as_go_reads_them(given, written):
    assert checked(f"waitForPodsReady: {{timeout: {given}}}")[0]["waitForPodsReady"]["timeout"] == written


@pytest.mark.parametrize("version", [OLDER, PINNED_KUEUE])
def test_what_the_stages_need_passes_the_same_rules(version):
    team = {"name": "a", "per_user": True, "members": {"users": ["alice"]}}
    variables = {"gpufleet_placement": "nodes", "gpufleet_fair_sharing": True, "gpufleet_teams": [team]}
    needed = with_needs(BASE, needed_kueue_config(read_settings(variables, Problems()), STAGES, []), version)
    assert needed.keys() > {"fairSharing", "waitForPodsReady", "admissionFairSharing"}
    assert checked(yaml.safe_dump(needed), version) == (needed, "", "")
