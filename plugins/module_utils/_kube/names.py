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
# On nodes that are born into their pool. Their labels and taints are their autoscaler's to keep.
AUTOSCALER_LABEL = "gpufleet/autoscaler"
AUTOSCALE_ANNOTATION = "gpufleet/autoscale"
TEAM_LABEL = "gpufleet/team"
MANAGED_NAMESPACE_LABEL = "kueue-managed"
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"

MEMBERS_BINDING = "gpufleet-members"
COHORT = "gpufleet"
DEFAULT_TEAM = "gpufleet"
SYSTEM_NAMESPACE = "gpufleet-system"
KUEUE_NAMESPACE = "kueue-system"
