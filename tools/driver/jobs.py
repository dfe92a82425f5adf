"""Jobs as users write them."""

from collections.abc import Mapping

from tools.sandbox.api import Object

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"
PRIORITY_LABEL = "kueue.x-k8s.io/priority-class"
TIME_LIMIT_LABEL = "kueue.x-k8s.io/max-exec-time-seconds"
GPU = "nvidia.com/gpu"


def pod_spec(resources: Mapping[str, object] | None = None, selector: Mapping[str, str] | None = None) -> Object:
    amounts = {name: str(amount) for name, amount in {"cpu": 1, "memory": "1Gi", **(resources or {})}.items()}
    container = {"name": "main", "image": "example.invalid/work", "resources": {"limits": amounts}}
    return {"restartPolicy": "Never", "containers": [container], "nodeSelector": selector or {}}


def job(
    name: str,
    namespace: str,
    queue: str | None,
    resources: Mapping[str, object] | None = None,
    pods: int = 1,
    selector: Mapping[str, str] | None = None,
    labels: Mapping[str, str] | None = None,
) -> Object:
    """`resources` are those of one pod. A queue of None leaves the label out."""
    labels = {**({QUEUE_LABEL: queue} if queue else {}), **(labels or {})}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "namespace": namespace, "labels": labels},
        "spec": {"parallelism": pods, "completions": pods, "template": {"spec": pod_spec(resources, selector)}},
    }
