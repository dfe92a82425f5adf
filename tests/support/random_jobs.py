"""Jobs that ask for a given total in the many ways that Kubernetes allows."""

from tools.driver.jobs import QUEUE_LABEL


def random_job(rng, name, namespace, queue, resource, total, labels, pod_level):
    """`total` is in millicores, bytes or devices. The job selects a flavor's `labels` more often than not."""
    count = rng.choice([n for n in range(1, 41) if total % n == 0][-3:])
    spec = {"restartPolicy": "Never", **_containers(rng, resource, total // count, pod_level)}
    if labels and (way := rng.choice(["selector", "selector", "affinity", None])):
        key, value = rng.choice(sorted(labels.items()))
        term = {"matchExpressions": [{"key": key, "operator": "In", "values": [value, "other"]}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        spec.update({"nodeSelector": {key: value}} if way == "selector" else {"affinity": {"nodeAffinity": required}})
    if rng.random() < 0.5:
        spec["tolerations"] = [{"key": "spot", "operator": "Exists"}]
    more = count + rng.randint(1, 5)
    size, annotations = rng.choice(
        [
            ({"parallelism": count}, {}),
            ({"parallelism": count, "completions": more}, {}),
            ({"parallelism": more, "completions": count}, {}),
            ({"parallelism": more, "completions": more}, {"kueue.x-k8s.io/job-min-parallelism": str(count)}),
        ]
    )
    metadata = {"name": name, "namespace": namespace, "labels": {QUEUE_LABEL: queue}, "annotations": annotations}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": {**size, "template": {"spec": spec}}}


def _containers(rng, resource, amount, pod_level):
    names = iter("abcd")

    def quantity(value):
        return {resource: f"{value}m" if resource == "cpu" else str(value)}

    def container(value, **fields):
        ways = [{"limits": quantity(value)}, {"requests": quantity(value), "limits": quantity(value)}]
        if "/" not in resource and not resource.startswith("hugepages-"):
            ways += [{"requests": quantity(value)}, {"requests": quantity(value), "limits": quantity(2 * value)}]
        return {"name": next(names), "image": "example.invalid/work", "resources": rng.choice(ways), **fields}

    def sidecar(value):
        return container(value, restartPolicy="Always")

    part = rng.randint(0, amount)
    rest = amount - part
    forms = [
        lambda: {"containers": [container(amount)]},
        lambda: {"containers": [container(part), container(rest)]},
        lambda: {"initContainers": [container(amount), container(rest)], "containers": [container(part)]},
        lambda: {"initContainers": [sidecar(part)], "containers": [container(rest)]},
        lambda: {"initContainers": [sidecar(part), container(rest)], "containers": [container(rest // 2)]},
        lambda: {"initContainers": [container(amount), sidecar(part)], "containers": [container(rest // 2)]},
    ]
    if pod_level and resource in ("cpu", "memory"):
        bare = {"name": "main", "image": "example.invalid/work"}
        forms.append(lambda: {"resources": {"requests": quantity(amount)}, "containers": [bare]})
    return rng.choice(forms)()
