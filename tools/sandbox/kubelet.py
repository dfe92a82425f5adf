"""Stands in for every node's kubelet: a bound pod runs once it has what it needs, and a deleted one goes."""

import datetime
import logging
import queue
import threading
import time
from collections.abc import Callable, Iterator

from .api import Api, ApiError, Object
from .watching import follow

log = logging.getLogger(__name__)

_KILLED = 143
_RETRY_SECONDS = 0.5


def start(api: Api, started_elsewhere: Callable[[Object], bool] = lambda _: False) -> None:
    # Bounded, so that a flood of pods waits in the API server and not in our memory.
    pods: queue.Queue[Object] = queue.Queue(maxsize=1000)

    def notice(event: str, pod: Object) -> None:
        waiting = pod["status"]["phase"] == "Pending" and not started_elsewhere(pod)
        if event != "DELETED" and (waiting or "deletionTimestamp" in pod["metadata"]):
            pods.put(pod)

    def work() -> None:
        while True:
            _advance_or_retry(api, pods.get())

    for _ in range(4):
        threading.Thread(target=work, daemon=True).start()
    follow(api, "/api/v1/pods", notice, fieldSelector="spec.nodeName!=")


def report_running(api: Api, pod: Object, ready: bool) -> None:
    _report(api, pod, "Running", {"running": {"startedAt": timestamp()}}, ready)


def finish(api: Api, pod: Object, exit_code: int) -> None:
    """Report that the pod's containers have exited."""
    reason = "Error" if exit_code else "Completed"
    started = pod["status"].get("startTime", timestamp())
    state = {"terminated": {"exitCode": exit_code, "reason": reason, "startedAt": started, "finishedAt": timestamp()}}
    _report(api, pod, "Failed" if exit_code else "Succeeded", state, ready=False)


def timestamp() -> str:
    return datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _advance_or_retry(api: Api, pod: Object) -> None:
    for attempt in range(5):
        try:
            _advance(api, pod)
        except Exception as error:
            # After a conflict, the newer version of the pod is already on its way here.
            if isinstance(error, ApiError) and error.status in (404, 409):
                return
            log.warning("Pod %s: %r", _path(pod), error)
            time.sleep(0.2 * 2**attempt)
        else:
            return


def _advance(api: Api, pod: Object) -> None:
    metadata = pod["metadata"]
    if "deletionTimestamp" not in metadata:
        _start(api, pod)
    elif pod["status"]["phase"] not in ("Succeeded", "Failed"):
        finish(api, pod, _KILLED)
    elif metadata.get("deletionGracePeriodSeconds"):
        api.delete(_path(pod), gracePeriodSeconds=0, preconditions={"uid": metadata["uid"]})


def _start(api: Api, pod: Object) -> None:
    """Run the pod, or hold it as a kubelet does: a volume's fault shows in an event, a variable's in the status."""
    for volume, kind, name in _references(pod["spec"]):
        if not api.get(f"/api/v1/namespaces/{pod['metadata']['namespace']}/{kind}s/{name}"):
            _hold(api, pod, volume, f'{kind} "{name}" not found')
            return
    report_running(api, pod, ready=True)


def _references(spec: Object) -> Iterator[tuple[str, str, str]]:
    """Yield the volume, kind and name of each Secret and ConfigMap that the pod must have."""
    containers = [*spec.get("initContainers", []), *spec["containers"]]
    # Every pod has the service account's volume, and checking that would cost a request for each.
    mounts = [mount for container in containers for mount in container.get("volumeMounts", [])]
    mounted = {mount["name"] for mount in mounts if not mount["name"].startswith("kube-api-access-")}
    sources = [
        (volume["name"], source)
        for volume in spec.get("volumes", [])
        if volume["name"] in mounted
        for source in (volume, *(volume.get("projected", {}).get("sources") or []))
    ]
    for container in containers:
        sources += [("", source) for source in container.get("envFrom", [])]
        sources += [("", variable.get("valueFrom", {})) for variable in container.get("env", [])]
    for volume, source in sources:
        for field, reference in source.items():
            kind = field.removesuffix("Ref").removesuffix("Key").lower()
            if kind in ("secret", "configmap") and not reference.get("optional"):
                yield volume, kind, reference.get("secretName") or reference["name"]


def _hold(api: Api, pod: Object, volume: str, message: str) -> None:
    metadata = pod["metadata"]
    waiting = (
        {"reason": "ContainerCreating"} if volume else {"reason": "CreateContainerConfigError", "message": message}
    )
    if [each["state"] for each in pod["status"].get("containerStatuses", [])[:1]] == [{"waiting": waiting}]:
        # The watch brings every newer version of the pod, so only this one is retried.
        def retry() -> None:
            now = api.get(_path(pod))
            if now and now["metadata"]["resourceVersion"] == metadata["resourceVersion"]:
                _advance_or_retry(api, now)

        timer = threading.Timer(_RETRY_SECONDS, retry)
        timer.daemon = True
        timer.start()
        return
    # The watch brings the pod back after this change.
    _report(api, pod, "Pending", {"waiting": waiting}, ready=False)
    if volume:
        event = {
            "metadata": {"generateName": f"{metadata['name']}."},
            "involvedObject": {"kind": "Pod", **{key: metadata[key] for key in ("namespace", "name", "uid")}},
            "type": "Warning",
            "reason": "FailedMount",
            "message": f'MountVolume.SetUp failed for volume "{volume}" : {message}',
            "lastTimestamp": timestamp(),
        }
        api.create(f"/api/v1/namespaces/{metadata['namespace']}/events", event)


def _report(api: Api, pod: Object, phase: str, state: Object, ready: bool) -> None:
    now = timestamp()
    conditions = {"PodScheduled": True, "Initialized": True, "ContainersReady": ready, "Ready": ready}
    status = {
        "phase": phase,
        "startTime": pod["status"].get("startTime", now),
        "conditions": [
            {"type": kind, "status": str(holds), "lastTransitionTime": now} for kind, holds in conditions.items()
        ],
        "containerStatuses": [
            {
                "name": container["name"],
                "image": container["image"],
                "imageID": "",
                "ready": ready,
                "started": phase == "Running",
                "restartCount": 0,
                "state": state,
            }
            for container in pod["spec"]["containers"]
        ],
    }
    body = {"metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]}, "status": status}
    api.request("PATCH", f"{_path(pod)}/status", body, "application/strategic-merge-patch+json")


def _path(pod: Object) -> str:
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/pods/{pod['metadata']['name']}"
