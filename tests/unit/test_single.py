"""The per-object modules' options, without a cluster."""

import importlib
import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.connection import CONNECTION_OPTIONS
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.failure import Failure
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.objects import Objects, new_object
from ansible_collections.gpufleet.kueue.plugins.module_utils._objects.info import FILTERS, report
from ansible_collections.gpufleet.kueue.plugins.module_utils._objects.request import argument_spec, read_request

from tools.driver.ansible import environment

GPU = "nvidia.com/gpu"
KINDS = {
    "admission_check": "AdmissionCheck",
    "cluster_queue": "ClusterQueue",
    "cohort": "Cohort",
    "local_queue": "LocalQueue",
    "resource_flavor": "ResourceFlavor",
    "topology": "Topology",
    "workload_priority_class": "WorkloadPriorityClass",
}


def read(kind, problems=None, **options):
    defaults = {name: option.get("default") for name, option in argument_spec(kind).items()}
    return read_request(kind, {**defaults, "name": "x", **options}, problems or Problems()).obj


def groups(quotas, problems=None):
    return read("ClusterQueue", problems, quotas=quotas)["spec"]["resourceGroups"]


@pytest.mark.parametrize(
    "quotas",
    [
        {"a": {"memory": "1024Gi", "cpu": "12000m", GPU: 8.0}},
        {"a": {GPU: {"nominal": "8"}, "cpu": 12, "memory": "1 Ti", "pods": None}},
        [{"flavor": "a", "resources": {GPU: 8, "cpu": "12", "memory": 2**40}}],
        "{a: {nvidia.com/gpu: 8, cpu: 12, memory: 1Ti}}",
    ],
)
def test_every_spelling_of_a_quota_gives_the_same_group(quotas):
    resources = [{"name": name, "nominalQuota": q} for name, q in (("cpu", "12"), ("memory", "1Ti"), (GPU, "8"))]
    assert groups(quotas) == [
        {"coveredResources": ["cpu", "memory", GPU], "flavors": [{"name": "a", "resources": resources}]}
    ]


def test_flavors_that_share_a_resource_form_one_group_in_the_order_written():
    problems = Problems()
    quotas = {"z": {GPU: 1}, "licence": {"example.com/seat": 2}, "plain": {"cpu": 4}, "both": {GPU: 1, "cpu": 4}}
    shared, alone = groups(quotas, problems)
    assert [flavor["name"] for flavor in shared["flavors"]] == ["z", "plain", "both"]
    assert shared["flavors"][1]["resources"][1] == {"name": GPU, "nominalQuota": "0"}
    assert alone["coveredResources"] == ["example.com/seat"]
    assert problems.warnings == ["quotas.z lists no cpu, as others do, so it gets a quota of 0."]


def test_an_option_replaces_its_one_field_in_a_spec_of_either_version():
    spec = {"cohort": "old", "admissionChecks": ["c"], "preemption": {"withinClusterQueue": "LowerPriority"}}
    assert read("ClusterQueue", spec=spec, cohort="new", reclaim_within_cohort="any")["spec"] == {
        "cohortName": "new",
        "admissionChecksStrategy": {"admissionChecks": [{"name": "c"}]},
        "preemption": {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"},
    }


def test_taints_and_tolerations_in_short_and_long_form():
    tolerations = [GPU, "a=b:NoExecute", {"key": "c", "effect": "no_execute", "tolerationSeconds": "5"}]
    assert read("ResourceFlavor", node_taints="spot=true", tolerations=tolerations)["spec"] == {
        "nodeTaints": [{"key": "spot", "value": "true", "effect": "NoSchedule"}],
        "tolerations": [
            {"key": GPU, "operator": "Exists"},
            {"key": "a", "value": "b", "effect": "NoExecute"},
            {"key": "c", "effect": "NoExecute", "tolerationSeconds": 5},
        ],
    }


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("ResourceFlavor", {"name": False}, "name: YAML read this as the boolean false"),
        ("ResourceFlavor", {"name": " "}, "name: is required"),
        ("ResourceFlavor", {"node_labels": {"cuda": 1.10}}, "node_labels.cuda: YAML read this as the number"),
        ("ResourceFlavor", {"labels": {"app.kubernetes.io/managed-by": "gpufleet"}}, "would delete this object"),
        ("ResourceFlavor", {"allow": "drian"}, "Did you mean 'drain'"),
        ("ResourceFlavor", {"wait_timeout": 0}, "wait_timeout: must be from 1"),
        ("ClusterQueue", {"quotas": {"a": {"memory": "16GB"}}}, "quotas.a.memory: .* Write 16Gi"),
        ("ClusterQueue", {"quotas": {"a": {"memory": "512m"}}}, "Write 512Mi"),
        ("ClusterQueue", {"quotas": {"a": {GPU: {"borrow_limit": 1}}}}, "Did you mean 'borrowing_limit'"),
        ("ClusterQueue", {"quotas": {"a": 8}}, "quotas.a: must map resources to quantities"),
        ("ClusterQueue", {"quotas": {"a": None}}, "quotas.a: lists no resource"),
        ("ClusterQueue", {"quotas": [{"flavor": "a", "resources": {GPU: 1}}] * 2}, "listed twice"),
        ("ClusterQueue", {"namespaces": []}, "would admit nothing"),
        ("ClusterQueue", {"namespaces": [None, ""]}, "would admit nothing"),
        ("ClusterQueue", {"namespaces": "a", "namespace_selector": {}}, "cannot be combined with namespaces"),
        ("LocalQueue", {"namespace": "a"}, "cluster_queue: is required"),
        ("LocalQueue", {"namespace": "kube-system", "cluster_queue": "q"}, "must not manage 'kube-system'"),
        ("WorkloadPriorityClass", {"value": 1, "spec": {"metadata": {}}}, "spec.metadata: unknown key"),
    ],
)
def test_bad_input_is_refused_with_its_cause(kind, options, message):
    with pytest.raises(Failure, match=message):
        read(kind, **options)


@pytest.mark.parametrize(
    ("filters", "queues", "local_queues", "cohorts"),
    [
        ({}, ["a", "b"], ["lost", "to-a", "to-b"], ["leaf", "root"]),
        ({"cohort": ["root"]}, ["a"], ["to-a"], ["leaf", "root"]),
        ({"namespace": ["one"]}, ["a"], ["lost", "to-a"], ["leaf", "root"]),
        ({"flavor": ["f"]}, ["b"], ["to-b"], []),
        ({"active": False}, ["a"], ["to-a"], ["leaf", "root"]),
        ({"name": ["a"], "active": True}, [], [], []),
        ({"name": []}, [], [], []),
        ({"label_selector": {"matchLabels": {"no": "such"}}}, [], [], []),
    ],
)
def test_filters(filters, queues, local_queues, cohorts):
    active = {"conditions": [{"type": "Active", "status": "True"}]}
    objects = [
        new_object("Cohort", "leaf", spec={"parentName": "root"}),
        new_object("ClusterQueue", "a", spec={"cohortName": "leaf"}),
        new_object("ClusterQueue", "b", spec={"resourceGroups": groups({"f": {GPU: 1}})}, status=active),
        new_object("LocalQueue", "to-a", "one", spec={"clusterQueue": "a"}),
        new_object("LocalQueue", "lost", "one", spec={"clusterQueue": "gone"}),
        new_object("LocalQueue", "to-b", "two", spec={"clusterQueue": "b"}),
    ]
    names = {key: [item["name"] for item in items] for key, items in report(Objects(objects), filters).items()}
    assert (names["cluster_queues"], names["local_queues"], names["cohorts"]) == (queues, local_queues, cohorts)


def test_ansible_doc_shows_exactly_the_options_that_each_module_takes():
    specs = {name: argument_spec(kind) for name, kind in KINDS.items()}
    specs["queue_info"] = {name: {"type": "raw"} for name in FILTERS}
    command = [Path(sys.executable).with_name("ansible-doc"), "--json", *(f"gpufleet.kueue.{name}" for name in specs)]
    shown = json.loads(subprocess.run(command, env=environment(), capture_output=True, check=True).stdout)
    for name, spec in specs.items():
        page = shown[f"gpufleet.kueue.{name}"]
        documented = {
            option: {key: value for key, value in entry.items() if key in ("type", "default", "required", "choices")}
            for option, entry in page["doc"]["options"].items()
            if option not in CONNECTION_OPTIONS
        }
        assert documented == spec
        assert page["return"]


@pytest.mark.parametrize("name", KINDS)
def test_the_examples_are_valid(name):
    module = importlib.import_module(f"ansible_collections.gpufleet.kueue.plugins.modules.{name}")
    tasks = [task[key] for task in yaml.safe_load(module.EXAMPLES) if (key := f"gpufleet.kueue.{name}") in task]
    assert tasks
    for options in tasks:
        assert options.keys() <= argument_spec(KINDS[name]).keys()
        # The one spec among them comes from a lookup.
        assert read(KINDS[name], **{**options, "spec": None})["metadata"]["name"] == options["name"]
