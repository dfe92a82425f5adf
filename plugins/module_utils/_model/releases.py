"""Which releases of Kubernetes, Kueue and KAI are supported, and what each can do."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from .._kube.version import Version

OLDEST_KUBERNETES = (1, 30)
MUTATING_POLICIES_IN_ALPHA, MUTATING_POLICIES_IN_BETA, MUTATING_POLICIES_IN_V1 = (1, 32), (1, 34), (1, 36)
# A Job can be left to another controller than Kubernetes' own.
JOBS_MANAGED_BY_OTHERS = (1, 32)
OLDEST_KUEUE = Version(0, 10)
# This collection, as in galaxy.yml.
COLLECTION = Version(0, 4, 0)
PINNED_KUEUE = Version(0, 19, 2)
# The first release whose chart can leave the Config and the shards to someone else.
OLDEST_KAI = Version(0, 16, 0)
PINNED_KAI = Version(0, 16, 9)


@dataclass(frozen=True)
class Feature:
    """Something that Kueue does by default from one release on."""

    since: Version
    # The feature gate that switches it on or off, if there is one.
    gate: str = ""

    def is_in(self, version: Version | None) -> bool:
        """Tell whether the release has the feature by default. One that is unknown is taken for PINNED_KUEUE."""
        return (version or PINNED_KUEUE).series >= self.since.series


PARTIAL_ADMISSION = Feature(Version(0, 5), "PartialAdmission")
LENDING_LIMIT = Feature(Version(0, 9), "LendingLimit")
VISIBILITY = Feature(Version(0, 9), "VisibilityOnDemand")
HIERARCHICAL_COHORTS = Feature(Version(0, 11), "HierarchicalCohorts")
DEFAULT_LOCAL_QUEUE = Feature(Version(0, 12), "LocalQueueDefaulting")
TOPOLOGY_AWARE_SCHEDULING = Feature(Version(0, 14), "TopologyAwareScheduling")
ADMISSION_FAIR_SHARING = Feature(Version(0, 15), "AdmissionFairSharing")
# A leader and its workers can ask for one place in a topology together.
POD_SET_GROUPS = Feature(Version(0, 15))
CONVERSION_WEBHOOK = Feature(Version(0, 15))
# Earlier releases round a fair share to thousandths, and so take a small one for none.
EXACT_FAIR_SHARES = Feature(Version(0, 15))
# waitForPodsReady can also evict a job that has started. From the second release on it does, unless that is set to 0s.
RECOVERY_TIMEOUT = Feature(Version(0, 11))
RECOVERY_TIMEOUT_BY_DEFAULT = Feature(Version(0, 16))
# A new value of a WorkloadPriorityClass reaches the Workloads that exist.
PRIORITIES_FOLLOW_CLASS = Feature(Version(0, 16))
QUOTA_CHECK_STRATEGY = Feature(Version(0, 19), "QuotaCheckStrategy")
STORES_V1BETA2 = Feature(Version(0, 16))
POD_FRAMEWORKS_BY_DEFAULT = Feature(Version(0, 16))
LOCAL_QUEUE_METRICS = Feature(Version(0, 17), "LocalQueueMetrics")
# Earlier releases may count only the containers, which never ask for more.
POD_LEVEL_RESOURCES = Feature(Version(0, 17))
# These two are about a flavor that has a topology.
MUTABLE_FLAVOR_TAINTS = Feature(Version(0, 17))
MUTABLE_FLAVOR_LABELS = Feature(Version(0, 20))
# The Configuration may have fields that our table of them lacks.
UNLISTED_CONFIG_FIELDS = Feature(Version(0, 18))
# Before this release, the same feature is behind the gate OLD_DRA_GATE, from CLAIMS_BEHIND_A_GATE on.
DRA = Feature(Version(0, 18), "KueueDRAIntegration")
CLAIMS_BEHIND_A_GATE, OLD_DRA_GATE = Feature(Version(0, 14)), "DynamicResourceAllocation"
CLAIMS_WITH_SELECTORS = Feature(Version(0, 18))
CLAIMS_WITH_CONSTRAINTS_AND_CONFIG = Feature(Version(0, 19))
WITHOUT_MXJOB = Feature(Version(0, 11))
WAITS_FOR_PODS_BY_DEFAULT = Feature(Version(0, 19))
DEFAULT_PRIORITY_CLASS = Feature(Version(0, 20))
ONLY_V1BETA2 = Feature(Version(0, 20))


# With this gate on, these releases look for tolerations only in a job and not in its flavor. So with a topology they
# take a tainted node for a failed one, and evict jobs that have just been admitted to it.
NODE_TAINTS_GATE = "TASReplaceNodeOnNodeTaints"


def misjudges_node_taints(version: Version | None) -> bool:
    return version is not None and version.series == (0, 17) and (version.patch or 0) < 3


def _has_patch(version: Version | None, first_patch: Mapping[tuple[int, int], int]) -> bool:
    """Tell whether a release has a change that came with these patch releases, and with every later series."""
    version = version or PINNED_KUEUE
    return version.series >= min(first_patch) and (version.patch or 0) >= first_patch.get(version.series, 0)


def places_by_pod_spec(version: Version | None) -> bool:
    """Tell whether the release looks on nodes for what a pod's spec requests, and not for what its queue charges.

    Earlier releases never admit a claim to a flavor with a topology. These never admit a pod without requests.
    """
    return _has_patch(version, {(0, 17): 5, (0, 18): 1})


def compares_own_labels(version: Version | None) -> bool:
    """Tell whether the release passes over a selector's key that a flavor lacks, even if another flavor has it."""
    return _has_patch(version, {(0, 17): 6, (0, 18): 2})


# With this gate, the GPUs that a job has evicted others for are held for it until all of them have stopped.
PREEMPTORS_FIRST_GATE = "PrioritizePreemptorWorkloads"


def can_put_preemptors_first(version: Version | None) -> bool:
    """Tell whether the release is known to have the gate. Kueue does not start with one that it lacks."""
    return version is not None and version.series < (0, 20) and _has_patch(version, {(0, 18): 6, (0, 19): 2})


def rounds_usage_samples(version: Version | None) -> bool:
    """Tell whether the release cuts each sample of a LocalQueue's use to thousandths."""
    return not _has_patch(version, {(0, 18): 5, (0, 19): 1})
