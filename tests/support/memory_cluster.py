"""The sample inventories on clusters in memory, with small stand-ins for Kueue's release and KAI's chart."""

import base64
import gzip
import json

import yaml
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.encoding import pack_steps
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.execute import run_steps
from ansible_collections.gpufleet.kueue.plugins.module_utils._engine.helm_call import HelmCall
from ansible_collections.gpufleet.kueue.plugins.module_utils._inventory.problems import Problems
from ansible_collections.gpufleet.kueue.plugins.module_utils._kube.kinds import QUEUEING_KINDS
from ansible_collections.gpufleet.kueue.plugins.module_utils._multikueue.tokens import IssueToken
from ansible_collections.gpufleet.kueue.plugins.module_utils._run.pipeline import plan_run
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.registry import STAGE_NAMES
from ansible_collections.gpufleet.kueue.plugins.module_utils._stages.step_types import unpack_steps

from tests.support.claims import device_class, dra_node, resource_slice
from tests.support.memory_api import MemoryApi, plural_of
from tests.support.releases import small_release
from tools.driver.ansible import ROOT
from tools.sandbox import fleet

KUEUE = "kueue.x-k8s.io/v1beta2"


def sample(name):
    path = ROOT / f"inventories/{name}/group_vars/gpu_clusters.yml"
    variables = yaml.safe_load(path.read_text()) if path.exists() else {}
    return {**variables, "gpufleet_now": "2027-01-01T00:00Z"} if "gpufleet_reservations" in variables else variables


def made(api_version, kind, name, namespace="", labels=None, **fields):
    metadata = {"name": name, "namespace": namespace, "labels": labels}
    return {"apiVersion": api_version, "kind": kind, "metadata": {k: v for k, v in metadata.items() if v}, **fields}


def crd(api_version, kind, namespaced=False):
    group, version = api_version.split("/")
    spec = {
        "group": group,
        "scope": "Namespaced" if namespaced else "Cluster",
        "names": {"kind": kind, "plural": plural_of(kind)},
        "versions": [{"name": version, "served": True, "storage": True}],
    }
    return made("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural_of(kind)}.{group}", spec=spec)


def kueue_release(further_kinds=()):
    config_map, deployment, webhooks = small_release("v0.17.0", ["batch/job", "pod", "deployment"])[2:]
    deployment["metadata"]["labels"] = {"control-plane": "controller-manager"}
    return [
        made("v1", "Namespace", "kueue-system"),
        *(
            crd(KUEUE, kind, kind in ("LocalQueue", "Workload"))
            for kind in (*QUEUEING_KINDS, "Workload", *further_kinds)
        ),
        made("v1", "ServiceAccount", "kueue", "kueue-system"),
        made("rbac.authorization.k8s.io/v1", "ClusterRole", "kueue", rules=[]),
        config_map,
        deployment,
        webhooks,
    ]


_KAI_CRDS = [
    crd("kai.scheduler/v1", "Config"),
    crd("kai.scheduler/v1", "SchedulingShard"),
    crd("scheduling.run.ai/v2", "Queue"),
    crd("scheduling.run.ai/v2alpha2", "PodGroup", True),
]
_KAI_OPERATOR = made("apps/v1", "Deployment", "kai-operator", "kai-scheduler", {"app": "kai-operator"}, spec={})
_KAI_DEPLOYER = made("v1", "ConfigMap", "deployer", data={"kai-config.yaml": "spec: {binder: {}}"})
_KAI_DEPLOYER["metadata"]["annotations"] = {"helm.sh/hook": "post-install"}
_AUTOSCALERS = {
    "karpenter": [
        crd("karpenter.sh/v1", "NodePool"),
        crd("karpenter.sh/v1", "NodeClaim"),
        crd("karpenter.sh/v1alpha1", "NodeOverlay"),
        crd("karpenter.kwok.sh/v1alpha1", "KWOKNodeClass"),
        made("karpenter.kwok.sh/v1alpha1", "KWOKNodeClass", "default"),
    ],
    "exostellar": [crd("karpenter.k8s.exo/v1alpha1", "ExoNodeClass"), crd("exokarpenter.sh/v1beta1", "ExoNodePool")],
}
_MULTIKUEUE = ("MultiKueueCluster", "MultiKueueConfig")
_NODES = {
    "cpu_only": fleet.cpu_only,
    "dra": lambda: [device_class(), *(make(name) for name in "ab" for make in (dra_node, resource_slice))],
    "multikueue": lambda: [fleet.h100("h100-1")],
}


class MemoryCluster:
    def __init__(self, folder, name="teams"):
        nodes = _NODES.get(name, fleet.mixed)()
        self.api, self.folder = MemoryApi([*nodes, *_AUTOSCALERS.get(name, ())]), folder
        (folder / "kueue.yaml").write_text(
            yaml.safe_dump_all(kueue_release(_MULTIKUEUE if name == "multikueue" else ()))
        )
        (folder / "chart.yaml").write_text(yaml.safe_dump_all([_KAI_OPERATOR, _KAI_DEPLOYER]))
        (folder / "crds.yaml").write_text(yaml.safe_dump_all(_KAI_CRDS, explicit_start=True))
        helm = folder / "helm"
        helm.write_text(
            '#!/bin/sh\n[ "$1" = version ] && exec echo v3.19.0\n'
            'cd "${0%/*}"\ncat chart.yaml\ncase "$*" in *--include-crds*) cat crds.yaml;; esac\n'
        )
        helm.chmod(0o755)
        self.base = {"gpufleet_kueue_manifest": str(folder / "kueue.yaml"), "gpufleet_kueue_helm_binary": str(helm)}

    def plan(self, variables, stages=STAGE_NAMES):
        """Return the plan, each stage's steps, and the warnings."""
        problems = Problems()
        return (*plan_run({**self.base, **variables}, stages, lambda: self.api, problems), problems.warnings)

    def converge(self, variables, stages=STAGE_NAMES):
        for stage in self.plan(variables, stages)[1].values():
            self.run(unpack_steps(pack_steps(stage.ordered)))

    def run(self, steps):
        for step in steps:
            if isinstance(step, HelmCall):
                self._install_kai(step.values)
            elif not isinstance(step, IssueToken):
                run_steps(self.api, [step], 0)

    def _install_kai(self, values):
        operator = json.loads(json.dumps(_KAI_OPERATOR))
        operator["metadata"]["labels"]["app.kubernetes.io/managed-by"] = "Helm"
        operator["metadata"]["annotations"] = {
            f"meta.helm.sh/release-{key}": "kai-scheduler" for key in ("name", "namespace")
        }
        release = {"config": values, "manifest": json.dumps(operator), "chart": {"metadata": {"version": "v0.16.9"}}}
        data = {"release": base64.b64encode(base64.b64encode(gzip.compress(json.dumps(release).encode()))).decode()}
        labels = {"owner": "helm", "name": "kai-scheduler", "status": "deployed", "version": "1"}
        self.api.add([*_KAI_CRDS, operator, made("v1", "Secret", "helm", "kai-scheduler", labels, data=data)])
        for kind, name in (("Config", "kai-config"), ("SchedulingShard", "h100")):
            service = made("v1", "Service", f"of-{name}", "kai-scheduler")
            service["metadata"]["ownerReferences"] = [{"apiVersion": "kai.scheduler/v1", "kind": kind, "name": name}]
            self.api.add([service])

    def run_job(self, name, namespace, queue, flavor, requests=None, **spec):
        """Add a job's Workload, whose LocalQueue and ClusterQueue are both `queue`. Without a flavor, it waits."""
        requests = requests or {"cpu": 1}
        assigned = {"name": "main", "flavors": dict.fromkeys(requests, flavor), "resourceUsage": requests}
        status = {"admission": {"clusterQueue": queue, "podSetAssignments": [assigned]}} if flavor else {}
        template = {"spec": {"containers": [{"name": "main", "resources": {"requests": requests}}]}}
        spec = {"queueName": queue, "podSets": [{"name": "main", "count": 1, "template": template}], **spec}
        workload = made(KUEUE, "Workload", name, namespace, spec=spec, status=status)
        workload["metadata"]["creationTimestamp"] = "2026-12-01T09:00:00Z"
        self.api.add([workload])
