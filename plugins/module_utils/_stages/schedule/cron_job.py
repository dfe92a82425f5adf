"""The CronJob that makes the scheduled runs."""

from __future__ import annotations

from ..._inventory.schedule import Schedule
from ..._kube.names import POOL_TAINT, SCHEDULE_NAME, SYSTEM_NAMESPACE
from ..._kube.objects import Obj, new_object, with_metadata
from .stored import MOUNT

# A digest of the Secret, which a plan may not read.
STORED_ANNOTATION = "gpufleet/stored-settings"
_ENVIRONMENT = {
    "HOME": "/tmp",
    "ANSIBLE_REMOTE_TMP": "/tmp/.ansible/tmp",
    "ANSIBLE_CALLBACK_RESULT_FORMAT": "yaml",
    "ANSIBLE_LOCALHOST_WARNING": "false",
    "ANSIBLE_INVENTORY_UNPARSED_WARNING": "false",
}
# A cluster may have no other nodes than those with GPUs.
_TOLERATED = (POOL_TAINT, "nvidia.com/gpu", "amd.com/gpu")
# A run that hangs must not keep the later ones from starting.
_DEADLINE_SECONDS = 900


def cron_job(schedule: Schedule, stored: str) -> Obj:
    container = {
        "name": "run",
        "image": schedule.image,
        "command": ["ansible-playbook", "gpufleet.kueue.scheduled_run"],
        "env": [{"name": name, "value": value} for name, value in _ENVIRONMENT.items()],
        "resources": {"requests": {"cpu": "100m", "memory": "256Mi"}},
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
        },
        "volumeMounts": [
            {"name": "settings", "mountPath": MOUNT, "readOnly": True},
            {"name": "tmp", "mountPath": "/tmp"},
        ],
    }
    pod = {
        "restartPolicy": "Never",
        "serviceAccountName": SCHEDULE_NAME,
        "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
        "tolerations": [{"key": key, "operator": "Exists", "effect": "NoSchedule"} for key in _TOLERATED],
        "containers": [container],
        "volumes": [
            {"name": "settings", "secret": {"secretName": SCHEDULE_NAME}},
            {"name": "tmp", "emptyDir": {"sizeLimit": "1Gi"}},
        ],
        **({"imagePullSecrets": [{"name": schedule.pull_secret}]} if schedule.pull_secret else {}),
    }
    job = {"backoffLimit": 0, "activeDeadlineSeconds": _DEADLINE_SECONDS, "template": {"spec": pod}}
    spec = {
        "schedule": schedule.cron,
        "timeZone": "Etc/UTC",
        "concurrencyPolicy": "Forbid",
        "startingDeadlineSeconds": schedule.every,
        "successfulJobsHistoryLimit": 1,
        "failedJobsHistoryLimit": 3,
        "jobTemplate": {"spec": job},
    }
    obj = new_object("CronJob", SCHEDULE_NAME, SYSTEM_NAMESPACE, spec=spec)
    return with_metadata(obj, "annotations", {STORED_ANNOTATION: stored})
