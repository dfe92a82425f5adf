"""Objects and verdicts for the tests of the admission policies."""

from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.kinds import KindInfo

from tools.driver.jobs import GPU, QUEUE_LABEL, pod_spec
from tools.sandbox.api import ApiError

_API_VERSIONS = {
    "Pod": "v1",
    "ReplicationController": "v1",
    "CronJob": "batch/v1",
    "JobSet": "jobset.x-k8s.io/v1alpha2",
}


def path(obj, named=True):
    kind = KindInfo(obj["kind"], obj["apiVersion"], f"{obj['kind'].lower()}s", True)
    return kind.path(obj["metadata"]["namespace"], obj["metadata"]["name"] if named else "")


def create(api, obj):
    return api.create(path(obj, named=False), obj)


def denial(request, *arguments, **options):
    """Return a policy's reason for refusing the request, or None if it went through."""
    try:
        request(*arguments, **options)
    except ApiError as error:
        if "ValidatingAdmissionPolicy 'gpufleet-" not in error.message:
            raise
        return error.message.partition("denied request: ")[2]
    return None


def refusal(api, obj):
    """Try to create an object, as a dry run."""
    return denial(api.create, path(obj, named=False), obj, dry_run=True)


def _labels(queue):
    return {QUEUE_LABEL: queue} if queue else {}


def _object(kind, name, namespace, queue, spec):
    metadata = {"name": name, "namespace": namespace, "labels": _labels(queue)}
    return {"apiVersion": _API_VERSIONS.get(kind, "apps/v1"), "kind": kind, "metadata": metadata, "spec": spec}


def pod(name, namespace, queue=None, gpus=1):
    return _object("Pod", name, namespace, queue, pod_spec({GPU: gpus}))


def service(kind, name, namespace, queue=None, gpus=1):
    """A Deployment, StatefulSet, ReplicaSet, ReplicationController or DaemonSet."""
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": {**pod_spec({GPU: gpus}), "restartPolicy": "Always"}}
    selector = labels if kind == "ReplicationController" else {"matchLabels": labels}
    return _object(kind, name, namespace, queue, {"selector": selector, "template": template})


def cron_job(job):
    template = {"metadata": {"labels": job["metadata"]["labels"]}, "spec": job["spec"]}
    spec = {"schedule": "0 0 29 2 *", "jobTemplate": template}
    return _object("CronJob", job["metadata"]["name"], job["metadata"]["namespace"], None, spec)


def job_set(name, namespace, queue, *parts):
    """Each part is (replicas, a Job)."""
    jobs = [{"name": job["metadata"]["name"], "replicas": n, "template": {"spec": job["spec"]}} for n, job in parts]
    return _object("JobSet", name, namespace, queue, {"replicatedJobs": jobs})


def owner_reference(owner):
    metadata = owner["metadata"]
    reference = {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"]}
    return {**reference, "uid": metadata["uid"], "controller": True}


def owned(obj, owner):
    return {**obj, "metadata": {**obj["metadata"], "ownerReferences": [owner_reference(owner)]}}


def resource_group(**flavors):
    """Each flavor maps a resource to its nominal quota, or to (nominal, borrowing limit, lending limit)."""

    def quota(resource, value):
        values = zip(("nominalQuota", "borrowingLimit", "lendingLimit"), _padded(value), strict=True)
        return {"name": resource, **{field: str(amount) for field, amount in values if amount is not None}}

    listed = [{"name": name, "resources": [quota(*item) for item in of.items()]} for name, of in flavors.items()]
    return {"coveredResources": list(next(iter(flavors.values()))), "flavors": listed}


def _padded(value):
    return value if isinstance(value, tuple) else (value, None, None)
