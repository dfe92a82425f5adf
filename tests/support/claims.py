"""Nodes, classes and jobs for DRA. The slices are model-written, after the attributes of NVIDIA's driver."""

from tools.driver.jobs import job
from tools.sandbox import fleet

API = "resource.k8s.io/v1"
NVIDIA, CHANNELS = "gpu.nvidia.com", "compute-domain.nvidia.com"


def dra_node(name, plugin=False, product="NVIDIA-H100-80GB-HBM3"):
    return fleet.node(name, fleet.nvidia_labels(product, 8), {"nvidia.com/gpu": 8} if plugin else {})


def resource_slice(node, driver=NVIDIA, product="NVIDIA H100 80GB HBM3"):
    attributes = {"type": {"string": "gpu"}, "productName": {"string": product}} if driver == NVIDIA else {}
    spec = {
        "driver": driver,
        "nodeName": node,
        "pool": {"name": node, "generation": 1, "resourceSliceCount": 1},
        "devices": [{"name": f"device-{number}", "attributes": attributes} for number in range(8)],
    }
    return {"apiVersion": API, "kind": "ResourceSlice", "metadata": {"name": f"{node}-{driver}"}, "spec": spec}


def device_class(name=NVIDIA, driver=None, **spec):
    selectors = [{"cel": {"expression": f"device.driver == '{driver or name}'"}}]
    return {
        "apiVersion": API,
        "kind": "DeviceClass",
        "metadata": {"name": name},
        "spec": {"selectors": selectors, **spec},
    }


def template(name, namespace, request):
    spec = {"spec": {"devices": {"requests": [{"name": "main", **request}]}}}
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": API, "kind": "ResourceClaimTemplate", "metadata": metadata, "spec": spec}


def exactly(count, name=NVIDIA):
    return {"exactly": {"deviceClassName": name, "count": count}}


def claiming(name, team, *templates, queue=None, resources=None, field="resourceClaimTemplateName"):
    made = job(name, team, queue or team, resources)
    spec = made["spec"]["template"]["spec"]
    spec["resourceClaims"] = [{"name": each, field: each} for each in templates]
    spec["containers"][0]["resources"]["claims"] = [{"name": each} for each in templates]
    return made
