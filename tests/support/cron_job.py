"""Runs the schedule's CronJob as a kubelet would: its own command, environment, mounts and token.

The checkout stands in for the image. What the pod has under /var/run is mounted there, in a namespace of its own.
"""

import base64
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.client import Client
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.connection import connect
from ansible_collections.gpufleet.kueue.plugins.module_utils._run import scheduled

from tools.driver.ansible import environment, finish

NAMESPACE, NAME = "gpufleet-system", "gpufleet-schedule"
ACCOUNT = f"system:serviceaccount:{NAMESPACE}:{NAME}"


def token_of(cluster, account=NAME):
    return cluster.api.create(f"/api/v1/namespaces/{NAMESPACE}/serviceaccounts/{account}/token", {})["status"]["token"]


def mounted_secret(cluster, folder, name=NAME):
    folder.mkdir(parents=True)
    for key, content in cluster.get("Secret", name, NAMESPACE)["data"].items():
        (folder / key).write_bytes(base64.b64decode(content))
    return folder


def start_cron_job(cluster):
    pod = cluster.get("CronJob", NAME, NAMESPACE)["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    [container], root = pod["containers"], Path(tempfile.mkdtemp(dir=cluster.box.directory))
    volumes, env = (
        {volume["name"]: volume for volume in pod["volumes"]},
        {e["name"]: e["value"] for e in container["env"]},
    )
    for mount in container["volumeMounts"]:
        path, volume = mount["mountPath"], volumes[mount["name"]]
        if "secret" in volume:
            mounted_secret(cluster, root / path[1:], volume["secret"]["secretName"])
        else:
            # A mount over /tmp could hide the checkout.
            (root / path[1:]).mkdir()
            env = {name: f"{root}{value}" if value.startswith(path) else value for name, value in env.items()}
    (account := root / "var/run/secrets/kubernetes.io/serviceaccount").mkdir(parents=True)
    (account / "token").write_text(token_of(cluster, pod["serviceAccountName"]))
    shutil.copy(cluster.box.ca_file, account / "ca.crt")
    server, of_image = urlsplit(cluster.box.server), environment()
    env |= {"KUBERNETES_SERVICE_HOST": server.hostname, "KUBERNETES_SERVICE_PORT": str(server.port)}
    # As in a container, every process ends with the first.
    isolating = ["unshare", "--map-root-user", "--mount", "--pid", "--kill-child"]
    mounting = [*isolating, "sh", "-c", 'mount --bind "$0" /var/run && exec "$@"']
    return subprocess.Popen(
        [*mounting, root / "var/run", *container["command"]],
        cwd=root,
        env={**{name: of_image[name] for name in ("PATH", "ANSIBLE_COLLECTIONS_PATH")}, "LANG": "C.UTF-8", **env},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def run_cron_job(cluster, ok=True):
    mark = cluster.box.audit.mark()
    run = finish(start_cron_job(cluster), ok)
    run.writes = cluster.box.audit.writes_since(mark, ACCOUNT)
    return run


def in_process(cluster, folder):
    """A scheduled run without the seconds that Ansible takes to start."""
    options = {"host": cluster.box.server, "ca_cert": str(cluster.box.ca_file), "api_key": token_of(cluster)}
    changes = scheduled.scheduled_run(Client(connect(options)), folder, problems := Problems())
    return changes, " ".join(problems.warnings)
