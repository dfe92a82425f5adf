"""What the admission stage stores on namespaces, and the names of Kueue's that its policies read."""

from __future__ import annotations

MODE_LABEL = "gpufleet/admission"
# Comma-separated. A listed queue without a limits annotation is unlimited.
QUEUES_ANNOTATION = "gpufleet/queues"
# Comma-separated, each as queue=pool.
KAI_QUEUES_ANNOTATION = "gpufleet/kai-queues"
# Followed by a LocalQueue's name.
LIMITS_PREFIX = "limits.gpufleet/"
LIMITS_FORMAT = "v1"
PROBE_LABEL = "gpufleet/probe"

DEFAULT_QUEUE = "default"
KUEUE_PREFIX = "kueue.x-k8s.io/"
ADMISSION_GATE = f"{KUEUE_PREFIX}admission"
PARENT_ANNOTATION = f"{KUEUE_PREFIX}pod-suspending-parent"
MIN_PARALLELISM_ANNOTATION = f"{KUEUE_PREFIX}job-min-parallelism"
