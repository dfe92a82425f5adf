"""Each kind's options, and the field of the v1beta2 object that each stands for."""

from __future__ import annotations

from typing import NamedTuple

from .._inventory.fields import Field, ListOf, Number, Option, Text
from .._inventory.kubernetes_fields import LABELS, OBJECT_NAME
from .quotas import Quotas
from .readers import Fields, Levels, Namespaces, NamespaceSelector, Taint, Toleration, Weight, Word


class SpecOption(NamedTuple):
    reader: Field
    path: str
    # Whether the field must be given, by this option or in `spec`.
    required: bool = False


_INT32 = Number(-(2**31), 2**31 - 1)
_SEARCH = Word(("MayStopSearch", "TryNextFlavor"))
_ADMISSION_CHECK = Fields(
    {
        "name": Option(OBJECT_NAME, "The AdmissionCheck.", required=True),
        "on_flavors": Option(ListOf(OBJECT_NAME, words=True), "The flavors that it applies to."),
    },
    shorthand="name",
)
_PARAMETERS = Fields(
    {
        "api_group": Option(OBJECT_NAME, "The API group of the object.", required=True),
        "kind": Option(Text(), "Its kind.", required=True),
        "name": Option(OBJECT_NAME, "Its name.", required=True),
    }
)
_QUOTAS = SpecOption(Quotas(), "spec.resourceGroups")
_STOP_POLICY = SpecOption(Word(("None", "Hold", "HoldAndDrain"), {False: "None"}), "spec.stopPolicy")
_WEIGHT = SpecOption(Weight(), "spec.fairSharing.weight")

SPEC_OPTIONS = {
    "AdmissionCheck": {
        "controller_name": SpecOption(Text(), "spec.controllerName", required=True),
        "parameters": SpecOption(_PARAMETERS, "spec.parameters"),
    },
    "ClusterQueue": {
        "quotas": _QUOTAS,
        "cohort": SpecOption(OBJECT_NAME, "spec.cohortName"),
        "namespaces": SpecOption(Namespaces(), "spec.namespaceSelector"),
        "namespace_selector": SpecOption(NamespaceSelector(), "spec.namespaceSelector"),
        "queueing_strategy": SpecOption(Word(("BestEffortFIFO", "StrictFIFO")), "spec.queueingStrategy"),
        "preempt_within_queue": SpecOption(
            Word(("Never", "LowerPriority", "LowerOrNewerEqualPriority")), "spec.preemption.withinClusterQueue"
        ),
        "reclaim_within_cohort": SpecOption(
            Word(("Never", "LowerPriority", "Any")), "spec.preemption.reclaimWithinCohort"
        ),
        "preempt_to_borrow": SpecOption(Word(("Never", "LowerPriority")), "spec.preemption.borrowWithinCohort.policy"),
        "preempt_to_borrow_max_priority": SpecOption(_INT32, "spec.preemption.borrowWithinCohort.maxPriorityThreshold"),
        "when_can_borrow": SpecOption(_SEARCH, "spec.flavorFungibility.whenCanBorrow"),
        "when_can_preempt": SpecOption(_SEARCH, "spec.flavorFungibility.whenCanPreempt"),
        "admission_checks": SpecOption(
            ListOf(_ADMISSION_CHECK, words=True), "spec.admissionChecksStrategy.admissionChecks"
        ),
        "fair_sharing_weight": _WEIGHT,
        "stop_policy": _STOP_POLICY,
    },
    "Cohort": {
        "quotas": _QUOTAS,
        "parent": SpecOption(OBJECT_NAME, "spec.parentName"),
        "fair_sharing_weight": _WEIGHT,
    },
    "LocalQueue": {
        "cluster_queue": SpecOption(OBJECT_NAME, "spec.clusterQueue", required=True),
        "fair_sharing_weight": _WEIGHT,
        "stop_policy": _STOP_POLICY,
    },
    "ResourceFlavor": {
        "node_labels": SpecOption(LABELS, "spec.nodeLabels"),
        "node_taints": SpecOption(ListOf(Taint()), "spec.nodeTaints"),
        "tolerations": SpecOption(ListOf(Toleration()), "spec.tolerations"),
        "topology": SpecOption(OBJECT_NAME, "spec.topologyName"),
    },
    "Topology": {"levels": SpecOption(Levels(), "spec.levels", required=True)},
    "WorkloadPriorityClass": {
        "value": SpecOption(_INT32, "value", required=True),
        "description": SpecOption(Text(), "description"),
    },
}
