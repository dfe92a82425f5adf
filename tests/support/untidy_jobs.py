"""Jobs with each of the constraints that kube-scheduler enforces, and the nodes and volumes that they need."""

from tools.driver.jobs import GPU, job
from tools.sandbox import fleet

HOST = "kubernetes.io/hostname"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
ZONES = {"h100-1": "zone-a", "h100-2": "zone-b", "h100-3": "zone-c"}
TOLERATIONS = [{"key": GPU, "operator": "Exists"}]
SANDBOXED = {"example.com/sandboxed": "true"}


def nodes():
    made = [fleet.h100(name, zone) for name, zone in ZONES.items()]
    made[1]["metadata"]["labels"] |= SANDBOXED
    return made


def add_volume(cluster, namespace, claim, *zones):
    """Make a bound claim whose disk only these zones reach."""
    name, size = f"{namespace}-{claim}", {"storage": "1Gi"}
    terms = [{"matchExpressions": [{"key": fleet.ZONE, "operator": "In", "values": list(zones)}]}]
    shared = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    volume = {
        "capacity": size,
        "csi": {"driver": "disk.example.com", "volumeHandle": name},
        "claimRef": {"namespace": namespace, "name": claim},
        "nodeAffinity": {"required": {"nodeSelectorTerms": terms}},
    }
    cluster.api.create("/api/v1/persistentvolumes", {"metadata": {"name": name}, "spec": {**shared, **volume}})
    # An earlier claim of the same name has left its volume behind, in a zone without nodes.
    gone = [{"matchExpressions": [{"key": fleet.ZONE, "operator": "In", "values": ["gone"]}]}]
    retained = {**shared, **volume, "nodeAffinity": {"required": {"nodeSelectorTerms": gone}}}
    cluster.api.create("/api/v1/persistentvolumes", {"metadata": {"name": f"{name}-old"}, "spec": retained})
    cluster.api.patch(f"/api/v1/persistentvolumes/{name}-old/status", {"status": {"phase": "Released"}})
    claims = f"/api/v1/namespaces/{namespace}/persistentvolumeclaims"
    metadata = {"name": claim, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
    cluster.api.create(
        claims, {"metadata": metadata, "spec": {**shared, "volumeName": name, "resources": {"requests": size}}}
    )
    cluster.api.patch(f"{claims}/{claim}/status", {"status": {"phase": "Bound"}})


def add_runtime_class(cluster):
    body = {"metadata": {"name": "sandboxed"}, "handler": "kata", "scheduling": {"nodeSelector": SANDBOXED}}
    cluster.api.create("/apis/node.k8s.io/v1/runtimeclasses", body)


def mount(claim):
    return {"volumes": [{"name": claim, "persistentVolumeClaim": {"claimName": claim}}]}


def _about(app, key):
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}


def _on_nodes(**term):
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term]}}}}


def _spread(app, key):
    return {"topologySpreadConstraints": [{**_about(app, key), "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]}


def _port(spec, **port):
    return {"containers": [{**spec["containers"][0], "ports": [{"containerPort": 29500, **port}]}]}


# Each takes the value of the pods' label `app` and their spec, and returns fields for that spec.
CONSTRAINTS = {
    "no requests": lambda app, spec: {"containers": [{**spec["containers"][0], "resources": {}}]},
    "zonal volume": lambda app, spec: mount("home"),
    "regional volume": lambda app, spec: mount("regional"),
    "runtime class": lambda app, spec: {"runtimeClassName": "sandboxed"},
    "node selector": lambda app, spec: {"nodeSelector": {fleet.ZONE: "zone-c"}},
    "node affinity": lambda app, spec: _on_nodes(
        matchExpressions=[{"key": fleet.ZONE, "operator": "NotIn", "values": ["zone-a"]}]
    ),
    "node's name": lambda app, spec: _on_nodes(
        matchFields=[{"key": "metadata.name", "operator": "In", "values": ["h100-3"]}]
    ),
    "one a node": lambda app, spec: {"affinity": {"podAntiAffinity": {REQUIRED: [_about(app, HOST)]}}},
    "one a zone": lambda app, spec: {"affinity": {"podAntiAffinity": {REQUIRED: [_about(app, fleet.ZONE)]}}},
    "beside a pod": lambda app, spec: {"affinity": {"podAffinity": {REQUIRED: [_about("resident", fleet.ZONE)]}}},
    "spread over nodes": lambda app, spec: _spread(app, HOST),
    "spread over zones": lambda app, spec: _spread(app, fleet.ZONE),
    "host port": lambda app, spec: _port(spec, hostPort=29500),
    "host network": lambda app, spec: {"hostNetwork": True, **_port(spec)},
}


def untidy(name, namespace, queue, *constraints, gpus=1, pods=1):
    made = job(name, namespace, queue, {GPU: gpus}, pods)
    template = made["spec"]["template"]
    template["metadata"] = {"labels": {"app": name}}
    template["spec"]["tolerations"] = TOLERATIONS
    for constraint in constraints:
        fields = CONSTRAINTS[constraint](name, template["spec"])
        affinity = {**template["spec"].get("affinity", {}), **fields.get("affinity", {})}
        template["spec"] |= {**fields, **({"affinity": affinity} if affinity else {})}
    return made


def selecting(made, labels):
    made["spec"]["template"]["spec"]["nodeSelector"] |= labels
    return made
