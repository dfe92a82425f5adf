"""The feature gates of each Kueue release, and the settings of them with which it refuses to start."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from ..._inventory.problems import Problems
from ..._inventory.wording import join_truncated, nearest
from ..._kube.version import Version

# By minor and patch version, as in each release's pkg/features/kube_features.go. A gate that comes with a patch is
# listed for each minor version that got it that way.
_ADDED = {
    (10, 0): """AdmissionCheckValidationRules ConfigurableResourceTransformations ExposeFlavorsInLocalQueue
        FlavorFungibility KeepQuotaForProvReqRetry LendingLimit LocalQueueDefaulting LocalQueueMetrics
        ManagedJobsNamespaceSelector MultiKueue MultiKueueBatchJobWithManagedBy MultiplePreemptions
        PartialAdmission PrioritySortingWithinCohort ProvisioningACC QueueVisibility
        TopologyAwareScheduling VisibilityOnDemand WorkloadResourceRequestsSummary""",
    (11, 0): """TASProfileLeastFreeCapacity TASProfileMixed TASProfileMostFreeCapacity""",
    (11, 4): """HierarchicalCohorts""",
    (12, 0): """AdmissionFairSharing HierarchicalCohorts ObjectRetentionPolicies TASFailedNodeReplacement""",
    (13, 0): """ElasticJobsViaWorkloadSlices FlavorFungibilityImplicitPreferenceDefault
        ManagedJobsNamespaceSelectorAlwaysRespected TASFailedNodeReplacementFailFast
        TASReplaceNodeOnPodTermination""",
    (13, 8): """MultiKueueAllowInsecureKubeconfigs SanitizePodSets""",
    (13, 9): """ReclaimablePods""",
    (13, 10): """PropagateBatchJobLabelsToWorkload""",
    (14, 0): """DynamicResourceAllocation MultiKueueAdaptersForCustomJobs WorkloadRequestUseMergePatch""",
    (14, 3): """MultiKueueAllowInsecureKubeconfigs SanitizePodSets""",
    (14, 4): """ReclaimablePods""",
    (14, 5): """PropagateBatchJobLabelsToWorkload""",
    (14, 8): """MultiKueueWaitForWorkloadAdmitted SkipFinalizersForPodsSuspendedByParent""",
    (15, 0): """FailureRecoveryPolicy MultiKueueAllowInsecureKubeconfigs MultiKueueClusterProfile
        PropagateBatchJobLabelsToWorkload ReclaimablePods SanitizePodSets TASBalancedPlacement""",
    (15, 3): """MultiKueueWaitForWorkloadAdmitted SkipFinalizersForPodsSuspendedByParent""",
    (15, 4): """RemoveFinalizersWithStrictPatch""",
    (15, 5): """FairSharingPrioritizeNonBorrowing TASReplaceNodeOnNodeTaints""",
    (15, 6): """FairSharingPreemptWithinNominal SchedulerLongRequeueInterval SchedulerTimestampPreemptionBuffer
        SchedulingEquivalenceHashing""",
    (15, 8): """ShortWorkloadNames""",
    (16, 0): """MultiKueueRedoAdmissionOnEvictionInWorker MultiKueueWaitForWorkloadAdmitted
        SkipFinalizersForPodsSuspendedByParent TLSOptions""",
    (16, 1): """RemoveFinalizersWithStrictPatch""",
    (16, 2): """FairSharingPrioritizeNonBorrowing TASReplaceNodeOnNodeTaints""",
    (16, 3): """FairSharingPreemptWithinNominal SchedulerLongRequeueInterval SchedulerTimestampPreemptionBuffer
        SchedulingEquivalenceHashing""",
    (16, 5): """ShortWorkloadNames""",
    (16, 6): """FinishOrphanedWorkloads RejectUpdatesToCQWithInvalidOnFlavors""",
    (16, 9): """TASHandleOverlappingFlavors""",
    (17, 0): """AdmissionGatedBy AssignQueueLabelsForPods CustomMetricLabels DRAExtendedResources
        ElasticJobsViaWorkloadSlicesWithTAS FairSharingPreemptWithinNominal
        FairSharingPrioritizeNonBorrowing FastQuotaReleaseInPodIntegration
        MultiKueueOrchestratedPreemption PriorityBoost RemoveFinalizersWithStrictPatch
        SchedulerLongRequeueInterval SchedulerTimestampPreemptionBuffer SchedulingEquivalenceHashing
        ShortWorkloadNames SparkApplicationIntegration TASMultiLayerTopology TASReplaceNodeOnNodeTaints""",
    (17, 1): """FinishOrphanedWorkloads RejectUpdatesToCQWithInvalidOnFlavors""",
    (17, 4): """TASHandleOverlappingFlavors WorkloadIdentifierAnnotations""",
    (17, 6): """TASRecomputeAssignmentWithinSchedulingCycle""",
    (17, 7): """CleanupProvisioningRequestsOnEviction DeferRayServiceFinalizationForRedisCleanup""",
    (17, 8): """SkipReassignmentForPodOwnedWorkloads TASCacheNodeMatchResults TASCachingRemainingResources
        TASReplaceNodeDueToNotReadyOverFixedTime VectorizedResourceRequests""",
    (18, 0): """ConcurrentAdmission FinishOrphanedWorkloads KueueDRAIntegration
        KueueDRAIntegrationExtendedResource KueueDRAIntegrationPartitionableDevices
        KueueDRARejectWorkloadsWhenDRADisabled MetricForWorkloadCreationLatency MetricsForCohorts
        MultiKueueManagerQuotaAutomation QuotaCheckStrategy RejectUpdatesToCQWithInvalidOnFlavors
        TASHandleOverlappingFlavors TASRespectNodeAffinityPreferred WorkloadIdentifierAnnotations
        WorkloadPriorityClassDefaulting""",
    (18, 2): """TASRecomputeAssignmentWithinSchedulingCycle""",
    (18, 3): """CleanupProvisioningRequestsOnEviction DeferRayServiceFinalizationForRedisCleanup""",
    (18, 4): """SkipReassignmentForPodOwnedWorkloads TASCacheNodeMatchResults TASCachingRemainingResources
        TASReplaceNodeDueToNotReadyOverFixedTime VectorizedResourceRequests""",
    (18, 5): """FlavorFungibilityPreserveScanProgress LWSImmutableGroupSize MultiKueueRemoteSpecSync
        RecomputeAssignmentUponPreemptionTargetsOverlap SkipAncestorCheckForDeletedWorkloads
        TASValidateWorkloadSliceSize UnadmittedWorkloadsExplicitStatus UnadmittedWorkloadsObservability
        WorkloadValidateResourcesAreNonNegative WorkloadValidationForPodSetMetadata""",
    (18, 6): """PodIntegrationValidateGroupOwner PrioritizePreemptorWorkloads TASCacheTopologyTree
        ValidateRayAndSparkJobUpdates""",
    (19, 0): """CleanupProvisioningRequestsOnEviction DeferRayServiceFinalizationForRedisCleanup
        DisableWaitForPodsReady KueueDRAIntegrationConsumableCapacity
        MultiKueueIncrementalDispatcherConfig MultiKueueIncrementalDispatcherRespectConfigOrder
        MultiKueueKubeConfigPathValidation SchedulerLibraryIntegration
        SkipReassignmentForPodOwnedWorkloads TASAssignmentsEncodingByHostnamePrefix
        TASCacheNodeMatchResults TASCachingRemainingResources
        TASRecomputeAssignmentWithinSchedulingCycle TASReplaceNodeDueToNotReadyOverFixedTime
        UnadmittedWorkloadsExplicitStatus UnadmittedWorkloadsObservability VectorizedResourceRequests""",
    (19, 1): """FlavorFungibilityPreserveScanProgress LWSImmutableGroupSize MultiKueueRemoteSpecSync
        RecomputeAssignmentUponPreemptionTargetsOverlap SkipAncestorCheckForDeletedWorkloads
        TASValidateWorkloadSliceSize WorkloadValidateResourcesAreNonNegative
        WorkloadValidationForPodSetMetadata""",
    (19, 2): """PodIntegrationValidateGroupOwner PrioritizePreemptorWorkloads TASCacheTopologyTree
        ValidateRayAndSparkJobUpdates""",
    # As its development branch had them shortly before the release, so there may be more.
    (20, 0): """AdmissionFairSharingAnchorAtQuotaReservation FlavorFungibilityPreserveScanProgress
        LWSImmutableGroupSize MultiKueueRemoteSpecSync PodIntegrationValidateGroupOwner PrioritizePreemptorWorkloads
        RecomputeAssignmentUponPreemptionTargetsOverlap SkipAncestorCheckForDeletedWorkloads TASCacheTopologyTree
        TASValidateWorkloadSliceSize ValidateRayAndSparkJobUpdates WorkloadValidateResourcesAreNonNegative
        WorkloadValidationForPodSetMetadata""",
}
_REMOVED = {
    12: """AdmissionCheckValidationRules KeepQuotaForProvReqRetry""",
    13: """MultiplePreemptions TASProfileMostFreeCapacity WorkloadResourceRequestsSummary""",
    14: """QueueVisibility""",
    15: """ExposeFlavorsInLocalQueue ManagedJobsNamespaceSelector ProvisioningACC""",
    16: """ConfigurableResourceTransformations""",
    17: """FlavorFungibilityImplicitPreferenceDefault TASProfileLeastFreeCapacity""",
    19: """DRAExtendedResources DynamicResourceAllocation LendingLimit LocalQueueDefaulting
        MultiKueueBatchJobWithManagedBy SanitizePodSets""",
    20: """HierarchicalCohorts MultiKueueAllowInsecureKubeconfigs MultiKueueRedoAdmissionOnEvictionInWorker
        MultiKueueWaitForWorkloadAdmitted ObjectRetentionPolicies PropagateBatchJobLabelsToWorkload
        SchedulerLongRequeueInterval SchedulerTimestampPreemptionBuffer SkipFinalizersForPodsSuspendedByParent""",
}
# From that release on, a gate may only be set to that value.
_LOCKED = {
    (11, True): """MultiplePreemptions WorkloadResourceRequestsSummary""",
    (13, True): """ManagedJobsNamespaceSelector""",
    (14, True): """ConfigurableResourceTransformations ProvisioningACC""",
    (17, True): """HierarchicalCohorts LendingLimit LocalQueueDefaulting MultiKueueBatchJobWithManagedBy
        ObjectRetentionPolicies PropagateBatchJobLabelsToWorkload SanitizePodSets""",
    (18, False): """DRAExtendedResources DynamicResourceAllocation""",
    (18, True): """MultiKueueRedoAdmissionOnEvictionInWorker MultiKueueWaitForWorkloadAdmitted
        SkipFinalizersForPodsSuspendedByParent""",
    (19, False): """MultiKueueAllowInsecureKubeconfigs""",
    (19, True): """ManagedJobsNamespaceSelectorAlwaysRespected""",
    (20, True): """TLSOptions""",
}
# The last patch that the tables cover, of the minor versions that may get more.
_LAST_PATCH = {17: 8, 18: 6, 19: 2}

_TAS, _REPLACEMENT, _DRA = "TopologyAwareScheduling", "TASFailedNodeReplacement", "KueueDRAIntegration"
# Each gate that needs others: from which release Kueue checks that, and the minor versions that have it on by default.
_NEEDS: dict[str, tuple[tuple[str, ...], tuple[int, int], range]] = {
    "TASProfileMixed": ((_TAS,), (17, 4), range(15, 99)),
    "TASProfileLeastFreeCapacity": ((_TAS,), (17, 4), range(0)),
    _REPLACEMENT: ((_TAS,), (17, 4), range(14, 99)),
    "TASFailedNodeReplacementFailFast": ((_TAS, _REPLACEMENT), (17, 4), range(14, 99)),
    "TASReplaceNodeOnPodTermination": ((_TAS, _REPLACEMENT), (17, 4), range(14, 99)),
    "TASReplaceNodeDueToNotReadyOverFixedTime": ((_TAS, _REPLACEMENT), (18, 4), range(17, 19)),
    "TASBalancedPlacement": ((_TAS,), (17, 4), range(0)),
    "TASReplaceNodeOnNodeTaints": ((_TAS,), (17, 4), range(17, 99)),
    "TASMultiLayerTopology": ((_TAS,), (17, 4), range(19, 99)),
    "TASHandleOverlappingFlavors": ((_TAS,), (17, 4), range(18, 99)),
    "TASRespectNodeAffinityPreferred": ((_TAS,), (18, 0), range(0)),
    "TASRecomputeAssignmentWithinSchedulingCycle": ((_TAS,), (19, 1), range(17, 99)),
    "ElasticJobsViaWorkloadSlicesWithTAS": ((_TAS, "ElasticJobsViaWorkloadSlices"), (17, 4), range(0)),
    "DRAExtendedResources": (("DynamicResourceAllocation",), (17, 4), range(0)),
    "KueueDRAIntegrationExtendedResource": ((_DRA,), (18, 0), range(19, 99)),
    "KueueDRAIntegrationPartitionableDevices": ((_DRA,), (18, 0), range(19, 99)),
    "KueueDRAIntegrationConsumableCapacity": ((_DRA,), (19, 0), range(0)),
    "UnadmittedWorkloadsExplicitStatus": (("UnadmittedWorkloadsObservability",), (18, 5), range(0)),
    "AdmissionFairSharingAnchorAtQuotaReservation": (("AdmissionFairSharing",), (20, 0), range(0)),
}
# The minor version from which each gate that others need is on by default.
_ON_FROM = {_TAS: 14, _REPLACEMENT: 14, _DRA: 18, "ElasticJobsViaWorkloadSlices": 18, "AdmissionFairSharing": 15}


def _gone(minor: int) -> set[str]:
    return {gate for since, names in _REMOVED.items() if minor >= since for gate in names.split()}


def _added(minor: int, patch: int | None) -> set[str]:
    releases = (
        key
        for key in _ADDED
        if (key[0] < minor and not key[1]) or (key[0] == minor and (patch is None or key[1] <= patch))
    )
    return {gate for key in releases for gate in _ADDED[key].split()}


def check_gate_names(gates: Iterable[str], version: Version | None, path: str, problems: Problems) -> None:
    if version is None or version.series[0]:
        return
    minor, patch = version.series[1], version.patch
    is_covered = minor < min(_LAST_PATCH) or (patch is not None and patch <= _LAST_PATCH.get(minor, -1))
    gone = _gone(minor)
    known = _added(minor, patch) - gone
    for gate in (gate for gate in gates if gate not in known):
        here, like = f"{path}.{gate}", nearest(gate, known, strict=True)
        if gate in gone:
            problems.error(here, f"is gone from {version}. Remove it.")
        elif is_covered or like:
            hint = f"Did you mean '{like}'?" if like else "Remove it."
            problems.error(here, f"Kueue {version} has no such feature gate, and would not start. {hint}")
        else:
            problems.warn(f"{here} is a gate that this collection does not know. Kueue must, or it will not start.")


def check_gates(gates: Mapping[str, bool], version: Version | None, path: str, problems: Problems) -> None:
    check_gate_names(gates, version, path, problems)
    if version is None or version.series[0]:
        return
    minor, patch, gone = version.series[1], version.patch, _gone(version.series[1])
    for (since, on), names in _LOCKED.items():
        for gate in (
            gate for gate in names.split() if minor >= since and gate not in gone and gates.get(gate, on) != on
        ):
            problems.error(
                f"{path}.{gate}", f"is always {str(on).lower()} in {version}, which would not start. Remove it."
            )
    for needed, dependents in _unmet(gates, (minor, patch or 0), gone):
        problems.error(
            f"{path}.{needed}",
            f"is off, but {join_truncated(dependents, 20)} cannot be on without it, and Kueue would not start. "
            "Set it to true, or those to false.",
        )


def _unmet(gates: Mapping[str, bool], release: tuple[int, int], gone: set[str]) -> Iterator[tuple[str, list[str]]]:
    needs = {
        gate: needed
        for gate, (needed, checked_from, on_in) in _NEEDS.items()
        if release >= checked_from and gate not in gone and gates.get(gate, release[0] in on_in)
    }
    for needed in sorted({gate for each in needs.values() for gate in each}):
        if not gates.get(needed, release[0] >= _ON_FROM.get(needed, 99)):
            yield needed, [gate for gate, each in needs.items() if needed in each]
