"""Names that the collection stores in clusters. Later releases must keep reading every one of them."""

from __future__ import annotations

FIELD_MANAGER = "gpufleet"
MANAGED_BY_LABEL = "app.kubernetes.io/managed-by"
MANAGED_BY = "gpufleet"
STAGE_LABEL = "gpufleet/stage"
# Digest of the object as last applied.
APPLIED_ANNOTATION = "gpufleet/applied"
# Which labels and taints outside the gpufleet/ prefix we put on a node or a namespace.
OWNED_ANNOTATION = "gpufleet/owned"

POOL_LABEL = "gpufleet/pool"
POOL_TAINT = "gpufleet/pool"
# On nodes that an autoscaler launched for their pool. The autoscaler manages their labels and taints.
AUTOSCALER_LABEL = "gpufleet/autoscaler"
AUTOSCALE_ANNOTATION = "gpufleet/autoscale"
TEAM_LABEL = "gpufleet/team"
# On a department's Cohort, and on its queue in a KAI pool.
DEPARTMENT_LABEL = "gpufleet/department"
MANAGED_NAMESPACE_LABEL = "kueue-managed"
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
HOSTNAME_LABEL = "kubernetes.io/hostname"

MEMBERS_BINDING = "gpufleet-members"
COHORT = "gpufleet"
DEFAULT_TEAM = "gpufleet"
SYSTEM_NAMESPACE = "gpufleet-system"
LOCK_NAME = "gpufleet-lock"
# The name of the CronJob, and of all that it needs.
SCHEDULE_NAME = "gpufleet-schedule"
KUEUE_NAMESPACE = "kueue-system"


# What the admission stage stores on namespaces.
MODE_LABEL = "gpufleet/admission"
# Its value on a namespace that has left the inventory, until an administrator removes the label.
CLOSED = "closed"
# Comma-separated. A listed queue without a limits annotation is unlimited.
QUEUES_ANNOTATION = "gpufleet/queues"
# Comma-separated, each as queue=pool.
KAI_QUEUES_ANNOTATION = "gpufleet/kai-queues"
# The cluster's WorkloadPriorityClasses, comma-separated.
PRIORITIES_ANNOTATION = "gpufleet/priority-classes"
# Comma-separated, each as queue=level. A queue without a topology has an empty level, and an unlisted one is unknown.
LEVELS_ANNOTATION = "gpufleet/topology-levels"
# The queues in which Kueue pins pods to nodes, comma-separated.
PINNING_ANNOTATION = "gpufleet/pinning-queues"
# Extended resources of which a node has one each. Pods that ask for the same token get different nodes.
TOKEN_PREFIX = "gpufleet/apart-"
TOKENS = tuple(f"{TOKEN_PREFIX}{number}" for number in range(8))
# The priority classes that are kept for other teams, comma-separated, and the highest value that is left.
DENIED_PRIORITIES_ANNOTATION = "gpufleet/denied-priority-classes"
HIGHEST_PRIORITY_ANNOTATION = "gpufleet/highest-priority"
DEFAULT_PRIORITY_ANNOTATION = "gpufleet/default-priority-class"
# Comma-separated, each as queue=seconds.
MAX_RUNTIMES_ANNOTATION = "gpufleet/max-runtimes"
DEFAULT_RUNTIMES_ANNOTATION = "gpufleet/default-runtimes"
# Comma-separated, each as queue=number.
MAX_GPUS_ANNOTATION = "gpufleet/max-gpus"
# The LocalQueues in place of which a listed user must name their own, comma-separated.
SHARED_QUEUES_ANNOTATION = "gpufleet/shared-queues"
# The workload defaults, in the format that docs/defaults.md describes.
WORKLOAD_DEFAULTS_ANNOTATION = "gpufleet/workload-defaults"
# `refused` in the namespaces of a team whose pods may not reach into their nodes.
HOST_ACCESS_ANNOTATION = "gpufleet/host-access"
QUEUE_ANNOTATIONS = (
    HOST_ACCESS_ANNOTATION,
    *(QUEUES_ANNOTATION, KAI_QUEUES_ANNOTATION, PRIORITIES_ANNOTATION, LEVELS_ANNOTATION, SHARED_QUEUES_ANNOTATION),
    *(DENIED_PRIORITIES_ANNOTATION, HIGHEST_PRIORITY_ANNOTATION, DEFAULT_PRIORITY_ANNOTATION, PINNING_ANNOTATION),
    *(MAX_RUNTIMES_ANNOTATION, DEFAULT_RUNTIMES_ANNOTATION, MAX_GPUS_ANNOTATION, WORKLOAD_DEFAULTS_ANNOTATION),
)
# Followed by the name of a user's LocalQueue. The value is that user's name.
USERS_PREFIX = "users.gpufleet/"
USER_QUEUE_PREFIX = "user."
# Followed by a LocalQueue's name.
LIMITS_PREFIX = "limits.gpufleet/"
LIMITS_FORMAT = "v1"
# On the policy for pods' priorities: the PriorityClasses as last seen, and those that were allowed, as JSON.
POD_PRIORITIES_ANNOTATION = "gpufleet/pod-priority-classes"
# On a job: what the defaults have filled in, and its owner's wish to get none for its pods.
FILLED_IN_ANNOTATION = "gpufleet/filled-in"
SKIP_DEFAULTS_ANNOTATION = "gpufleet/skip-defaults"
PROBE_LABEL = "gpufleet/probe"
# Ends the name of a team's second queue, which leads to autoscaled pools. No team's name has a dot.
AUTOSCALED_SUFFIX, DRA_SUFFIX = ".autoscaled", ".dra"
# The ends of the names of all ClusterQueues that one of a team's queues can have.
QUEUE_SUFFIXES = ("", AUTOSCALED_SUFFIX, DRA_SUFFIX)
# Ends the name of the cohort that a renamed team's old and new queues share.
RENAMED_SUFFIX = ".renamed"
# On a ClusterQueue whose stopPolicy is Hold only while Kueue restarts or the tree of cohorts changes.
RESTART_HOLD_ANNOTATION = "gpufleet/held-for-restart"
# Its value while the tree of cohorts changes.
RESHAPING = "reshaping"
RECOUNTED_CONDITION = "gpufleet/Recounted"
# On a ClusterQueue: `false` if its work must never be evicted.
PREEMPTIBLE_ANNOTATION = "gpufleet/preemptible"
# On a ClusterQueue: the flavors that admit nothing for maintenance, comma-separated, each as flavor=end.
MAINTENANCE_ANNOTATION = "gpufleet/maintenance"
# On a team's LocalQueues while its spent budget restricts it, as JSON.
BUDGET_ANNOTATION = "gpufleet/spent-budget"
# On the LocalQueues of a paused team.
PAUSED_ANNOTATION = "gpufleet/paused"
# On a node that is in service and has no working device. The time of our write says since when.
DEVICES_DOWN_ANNOTATION = "gpufleet/devices-down"
# On the record of the pools, comma-separated: the reservations that are in force, and digests of all that passed.
RESERVATIONS_ANNOTATION = "gpufleet/reservations"
ACCEPTED_RESERVATIONS_ANNOTATION = "gpufleet/accepted-reservations"
# Also on that record: why the default placement is `quota`, and a digest of the settings that Kueue schedules by.
BY_QUOTA_ANNOTATION = "gpufleet/placed-by-quota"
SETTINGS_ANNOTATION = "gpufleet/applied-settings"
# On a Workload: `warned` and the time of the warning, or `stopped` and its queue's max_idle.
IDLE_ANNOTATION = "gpufleet/idle"
# On a team's own ClusterQueue: its budget, as JSON.
ALLOWANCE_ANNOTATION = "gpufleet/budget"
# On a job: who has submitted it.
USER_ANNOTATION = "gpufleet/submitted-by"
# With the name of a DeviceClass after it, this is a resource that a container can request.
DEVICE_CLASS_PREFIX = "deviceclass.resource.kubernetes.io/"
# On Kueue's Deployment, from before a queue's admissionScope changes until the restart that this needs.
RESTART_DUE_ANNOTATION = "gpufleet/restart-due"


# Kueue's own names that the policies read.
DEFAULT_QUEUE = "default"
KUEUE_PREFIX = "kueue.x-k8s.io/"
ADMISSION_GATE = f"{KUEUE_PREFIX}admission"
# On every pod that Kueue has admitted.
POD_SET_LABEL = f"{KUEUE_PREFIX}podset"
PARENT_ANNOTATION = f"{KUEUE_PREFIX}pod-suspending-parent"
PRIORITY_LABEL = f"{KUEUE_PREFIX}priority-class"
TIME_LIMIT_LABEL = f"{KUEUE_PREFIX}max-exec-time-seconds"
MIN_PARALLELISM_ANNOTATION = f"{KUEUE_PREFIX}job-min-parallelism"

# The container runtimes give a container the devices that these name, whatever it has requested.
DEVICE_VARIABLES = ("AMD_VISIBLE_DEVICES", "HABANA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES")

# MultiKueue. On a manager: the AdmissionCheck and its configuration, and the label of what it has for each worker.
WORKERS_CHECK, WORKER_LABEL = "gpufleet-workers", "gpufleet/worker"
# On a worker: the manager's account, the label of the copies that it sends, and the mark of a team that only it has.
MANAGERS_ACCOUNT = "gpufleet-multikueue"
MANAGERS_USER = f"system:serviceaccount:{SYSTEM_NAMESPACE}:{MANAGERS_ACCOUNT}"
ORIGIN_LABEL = "kueue.x-k8s.io/multikueue-origin"
FOR_MANAGER_ANNOTATION = "gpufleet/for-manager"
